"""Texts to label, streamed from any mix of files, directories and standard input."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from .admissions import NotePart, PartFactory, join_admissions
from .errors import InputError, OnBadRecord, raise_input_error
from .files import STDIN, check_encoding, get_file_id
from .formats.documents import DOCUMENT_EXTENSIONS
from .formats.registry import TABLE_EXTENSIONS, find_files
from .notes import Note, NoteReader
from .records import TextRecord
from .tables.columns import GROUP_BY_ID, ID, TEXT, get_group_column


def read_texts(
    paths: Iterable[str | Path],
    *,
    join_by_id: bool = False,
    text_column: str | None = None,
    id_column: str | None = None,
    group_column: str | None = None,
    encoding: str | None = None,
    with_location: bool = False,
    on_bad_record: OnBadRecord = raise_input_error,
) -> Iterator[TextRecord]:
    """Stream the texts of files and directories.

    Args:
        paths: Files and directories; `-` is standard input.
        join_by_id: Join the notes of one admission into one text.
        text_column: Name of the text column, if it is not a recognized one.
        id_column: Name of the id column, likewise.
        group_column: Name of the patient column, likewise; `id` makes each text its own patient.
        encoding: The files' encoding; detected by default.
        with_location: Add `location`, the file and row of each text, for messages.
        on_bad_record: Called with the error of a bad row, or of a bad file among several. Reading then continues.

    Returns:
        Records with `id` and `text`, and with `group` where the patient is known.

    Raises:
        InputError: A path does not exist, or the only file cannot be read at all.
    """
    reader = create_reader(text_column, id_column, group_column, encoding)
    notes = _read_notes(assign_file_ids([Path(path) for path in paths]), reader, on_bad_record)
    texts: Iterator[Note | NotePart] = (note for _, note in notes)
    if join_by_id:
        factory = PartFactory(reader, is_id_explicit=id_column is not None)
        texts = join_admissions((factory.create_part(note, file) for file, note in notes), on_bad_record)
    return (_to_record(text, is_own_group=reader.group is GROUP_BY_ID, with_location=with_location) for text in texts)


def create_reader(
    text_column: str | None, id_column: str | None, group_column: str | None, encoding: str | None
) -> NoteReader:
    """Return the reader that the user's options describe.

    Raises:
        InputError: `encoding` is not a known text encoding.
    """
    codec = encoding and check_encoding(encoding)
    return NoteReader(TEXT.with_name(text_column), ID.with_name(id_column), codec, group=get_group_column(group_column))


def assign_file_ids(
    paths: list[Path], extensions: tuple[str, ...] = DOCUMENT_EXTENSIONS + TABLE_EXTENSIONS
) -> dict[Path, str]:
    """Map each file under `paths` to a unique id: its name without the extension, or on a collision its path."""
    file_ids = {
        file: "stdin" if file == STDIN else get_file_id(file, path)
        for path in paths
        for file in find_files(path, extensions)
    }
    if len(set(file_ids.values())) < len(file_ids):
        common_directory = os.path.commonpath([file.absolute().parent for file in file_ids])
        file_ids = {file: file.absolute().relative_to(common_directory).as_posix() for file in file_ids}
    # A file name need not be valid Unicode.
    return {file: file_id.encode(errors="backslashreplace").decode() for file, file_id in file_ids.items()}


def _to_record(note: Note | NotePart, *, is_own_group: bool, with_location: bool) -> TextRecord:
    record = TextRecord(id=note.id, text=note.text)
    if note.group or is_own_group:
        record["group"] = note.group or note.id
    if with_location:
        record["location"] = note.location
    return record


def _read_notes(
    file_ids: dict[Path, str], reader: NoteReader, on_bad_record: OnBadRecord
) -> Iterator[tuple[Path, Note]]:
    for file, file_id in file_ids.items():
        for note in _catch_file_error(reader.read(file, file_id), is_only_file=len(file_ids) == 1):
            if isinstance(note, InputError):
                on_bad_record(note)
            else:
                yield file, note


def _catch_file_error(notes: Iterator[Note | InputError], *, is_only_file: bool) -> Iterator[Note | InputError]:
    """Yield an error that aborts a file as a bad record, unless the job would then have no output at all."""
    has_started = False
    try:
        for note in notes:
            has_started = True
            yield note
    except (InputError, OSError) as error:
        if is_only_file and not has_started:
            raise
        suffix = ". The rest of that file is unread." if has_started else "."
        yield InputError(str(error).removesuffix(".") + suffix)
