"""Detects the format of each file of the user's tagged texts, and calls its reader."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from .errors import InputError
from .files import STDIN, get_extension, list_files, read_lines
from .formats.bioc import read_bioc
from .formats.brat import find_sibling, read_brat
from .formats.conll import is_conll, read_conll
from .formats.delimited import read_head_lines
from .formats.jsonl import JSON_START
from .formats.pubtator import PASSAGE, read_pubtator
from .formats.registry import TABLE_EXTENSIONS
from .formats.token_rows import DATASET_INFO_FILE
from .inputs import assign_file_ids
from .notes import NoteReader
from .records import TaggedText
from .tagged_rows import has_entity_columns, read_tagged_rows

logger = logging.getLogger(__name__)

TaggedFormat = Literal["brat", "conll", "pubtator", "bioc", "rows"]

_FORMATS_BY_EXTENSION: dict[str, TaggedFormat] = {
    ".ann": "brat",
    ".pubtator": "pubtator",
    **dict.fromkeys((".conll", ".bio", ".bioes", ".bmes", ".iob", ".iob2"), "conll"),
    **{extension: "rows" for extension in TABLE_EXTENSIONS if extension not in (".csv", ".tsv")},
}
_EXTENSIONS = (*_FORMATS_BY_EXTENSION, ".csv", ".tsv", ".txt", ".xml")


def read_tagged(path: Path, reader: NoteReader) -> Iterator[TaggedText]:
    """Yield the tagged texts in a file or directory.

    Raises:
        InputError: A file has no labels or is malformed, or `--group_column` names a column that it cannot have.
    """
    if path.is_file() and get_extension(path) == ".txt":
        path = find_sibling(path, ".ann") or path
    formats = {file: detect_format(file, reader.encoding) for file in list_files(path) if not _is_metadata(file, path)}
    detected_extensions = {get_extension(file) for file, file_format in formats.items() if file_format}
    file_ids = assign_file_ids([path], tuple(dict.fromkeys((*_EXTENSIONS, *detected_extensions))))
    if reader.group.explicit_name is not None and set(formats.values()) - {"rows", None}:
        raise InputError(f"{path} is in a format without columns: the only --group_column that it takes is `id`.")

    has_brat = any(get_extension(file) == ".ann" for file in file_ids)
    if has_brat:
        yield from read_brat(path, reader.encoding)
    unannotated_count = 0
    for file, file_id in file_ids.items():
        if (file_format := formats.get(file)) == "pubtator":
            yield from read_pubtator(file, reader.encoding)
        elif file_format == "conll":
            yield from read_conll(file, reader.encoding, file_id)
        elif file_format == "bioc":
            yield from read_bioc(file, reader.encoding, file_id)
        elif file_format == "rows":
            yield from read_tagged_rows(file, file_id, reader)
        elif file_format is None and has_brat:
            unannotated_count += get_extension(file) == ".txt"
        elif file_format is None and (file == path or get_extension(file) in (".txt", ".xml")):
            raise InputError(f"{file} has no labels: it is not CoNLL, PubTator, BioC or JSON, and has no .ann file.")
    if unannotated_count:
        logger.warning("Skipped %d texts in %s that have no .ann file.", unannotated_count, path)


def has_entities(path: Path, reader: NoteReader) -> bool:
    """Return whether data of no stated kind has entities rather than codes."""
    files = [file for file in list_files(path) if not _is_metadata(file, path)]
    if any(get_extension(file) == ".ann" for file in files):
        return True
    for file in files:
        if (file_format := detect_format(file, reader.encoding)) == "rows":
            return has_entity_columns(file, reader)
        if file_format is not None or get_extension(file) in (".txt", ".docx"):
            return file_format is not None
    return False


def detect_format(file: Path, encoding: str | None) -> TaggedFormat | None:
    """Return a file's format, from its extension or else its first lines. Plain text and unknown files give None."""
    extension = get_extension(file)
    if extension in _FORMATS_BY_EXTENSION:
        return _FORMATS_BY_EXTENSION[extension]
    if file == STDIN:
        return "rows"
    if extension == ".txt" and find_sibling(file, ".ann"):
        return "brat"
    try:
        lines = [line.rstrip("\r\n") for line in read_head_lines(read_lines(file, encoding)) if line.strip()]
    except InputError:
        if extension in _EXTENSIONS:
            raise
        return None
    head = "\n".join(lines)
    if head.lstrip().startswith("<") and ("<collection" in head or "<document" in head):
        return "bioc"
    if JSON_START.match(head):
        return "rows"
    if lines and PASSAGE.fullmatch(lines[0]):
        return "pubtator"
    if is_conll(lines):
        return "conll"
    return "rows" if extension in (".csv", ".tsv") else None


def _is_metadata(file: Path, path: Path) -> bool:
    """Return whether `file` is a configuration file in a directory of data."""
    return file != path and (file.name == DATASET_INFO_FILE or get_extension(file) == ".conf")
