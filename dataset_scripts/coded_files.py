"""The user's own coded notes: one table, or notes and a second table of their codes."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from .admissions import NotePart, PartFactory, join_admissions
from .alignment import AnnotatedText
from .annotations import extract_evidence
from .errors import InputError, raise_input_error
from .formats.registry import read_rows_strict
from .inputs import assign_file_ids
from .notes import Note, NoteReader
from .records import CodedNote
from .tables.code_cells import CodeCell, get_code_cells, normalize_cells, resolve_system
from .tables.columns import ADMISSION, CODES, EVIDENCE, NO_ID, PRINCIPAL, Column
from .tables.headers import Layout
from .tables.span_cells import parse_annotations
from .terminology.code_systems import normalize_code

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class _CodedRow:
    """A row whose codes are still raw cells, as the code system is not yet known."""

    id: str
    location: str
    cells: list[CodeCell]
    part: NotePart | None = None


def read_coded(
    paths: Mapping[str, Path],
    reader: NoteReader,
    *,
    codes_column: Column,
    codes_file: Path | None,
    system: str | None,
) -> tuple[dict[str, list[CodedNote]], str]:
    """Read the admissions of each split.

    Args:
        paths: The file or directory of each split.
        reader: The text, id and group columns, and the encoding.
        codes_column: The column of codes, in the notes or in `codes_file`.
        codes_file: A table of ids and codes, if the codes are not in the notes.
        system: The code system that the user named, if any.

    Returns:
        The admissions by split, and the code system.

    Raises:
        InputError: A file cannot be read, or its codes or their assignment to notes are ambiguous.
    """
    is_id_explicit = reader.id.explicit_name is not None
    code_rows: list[_CodedRow] = []
    if codes_file is not None:
        reader, id_column = _select_join_columns(next(iter(paths.values())), codes_file, reader, codes_column)
        code_rows = _read_code_rows(codes_file, id_column, codes_column, reader.encoding)
    note_rows = {
        split: _read_note_rows(path, reader, None if codes_file else codes_column, is_id_explicit)
        for split, path in paths.items()
    }
    cells = {cell for rows in (code_rows, *note_rows.values()) for row in rows for cell in row.cells}
    system = resolve_system(cells, system)

    codes_by_id: dict[str, list[str]] = defaultdict(list)
    other_version_ids = set()
    for row, codes in _normalize_rows(code_rows, system):
        if codes is None:
            other_version_ids.add(row.id)
        else:
            codes_by_id[row.id] += codes
    other_version_ids -= codes_by_id.keys()

    splits = {}
    for split in paths:
        parts = _build_parts(note_rows.pop(split), system, other_version_ids)
        splits[split] = list(join_admissions(parts, raise_input_error))
    if codes_file is not None:
        _attach_codes(splits, codes_by_id, codes_file)
    return {split: [_to_record(note) for note in notes] for split, notes in splits.items()}, system


def _read_note_rows(
    path: Path, reader: NoteReader, codes_column: Column | None, is_id_explicit: bool
) -> list[_CodedRow]:
    """`codes_column` is None if the codes are in another file; a column named exactly `codes` is then still read."""
    rows, annotated = [], []
    reader = replace(reader, others=(codes_column or CODES,))
    factory = PartFactory(reader, is_id_explicit=is_id_explicit)
    for file, file_id in assign_file_ids([path]).items():
        for note in reader.read_strict(file, file_id):
            row = note.row
            if row is None and codes_column is not None:
                raise InputError(
                    f"{file} is a text with no columns: give --codes_file, a table of file names and codes."
                )
            if row is None and reader.group.explicit_name is not None:
                raise InputError(f"{file} is a text with no columns, so --group_column can only be id.")
            has_codes = row is not None and (codes_column is not None or "codes" in row.header)
            cells = get_code_cells(row, codes_column or CODES) if row and has_codes else []
            part = factory.create_part(note, file, has_one_code_per_row=not any(cell.in_list for cell in cells))
            if row is not None and isinstance(row.get(EVIDENCE), list):
                annotated.append((part, AnnotatedText(note.text, parse_annotations(row, EVIDENCE, note.text))))
            if row is not None and isinstance(row.get(PRINCIPAL), str):
                part.principal = row.get_key(PRINCIPAL)
            rows.append(_CodedRow(part.id, part.location, cells, part))
    if not any(row.part and row.part.text.strip() for row in rows):
        raise InputError(f"{path} holds no text.")
    evidence_lists = extract_evidence([document for _, document in annotated], path)
    for (part, _), evidence in zip(annotated, evidence_lists, strict=True):
        part.evidence = evidence
    return rows


def _normalize_rows(rows: list[_CodedRow], system: str) -> Iterator[tuple[_CodedRow, list[str] | None]]:
    """Pair each row with its normalized codes, or with None if it is marked as being of another ICD version."""
    locations: dict[CodeCell, str] = {}
    for row in rows:
        for cell in row.cells:
            if cell.fits(system):
                locations.setdefault(cell, row.location)
    codes_by_cell = normalize_cells(locations, system)
    for row in rows:
        is_same_version = all(cell.fits(system) for cell in row.cells)
        yield row, [code for cell in row.cells for code in codes_by_cell[cell]] if is_same_version else None


def _build_parts(rows: list[_CodedRow], system: str, other_version_ids: set[str]) -> Iterator[NotePart]:
    """Yield the notes with their codes, less those that are coded only in the other ICD version."""
    skipped_count = 0
    for row, codes in _normalize_rows(rows, system):
        part, row.part = row.part, None  # release each text once it is buffered
        if part is None or codes is None or row.id in other_version_ids:
            skipped_count += 1
            continue
        part.codes = codes
        part.principal = part.principal and normalize_code(part.principal, system)
        for span in part.evidence:
            span["code"] = normalize_code(span["code"], system)
        yield part
    if skipped_count:
        logger.warning("Skipped %d rows that are coded in an ICD version other than %s.", skipped_count, system)


def _to_record(note: NotePart) -> CodedNote:
    if note.codes and not note.text.strip() and not note.has_id:
        raise InputError(f"{note.location}: there are codes, but no text and no id to say whose they are.")
    return CodedNote(
        id=note.id,
        text=note.text,
        group=note.group,
        codes=list(dict.fromkeys(note.codes)),
        # A `principal` column may also be a flag or a name.
        principal=note.principal if note.principal in note.codes else None,
        evidence=note.evidence,
    )


def _get_code_layout(id_column: Column, codes_column: Column) -> Layout:
    default_names = () if codes_column.explicit_name else (id_column.explicit_name or "id", "codes")
    return Layout(codes_column, (id_column,), default_names=default_names)


def _select_join_columns(
    notes_path: Path, codes_file: Path, reader: NoteReader, codes_column: Column
) -> tuple[NoteReader, Column]:
    """Return the notes' reader and the code table's id column. Of several id columns, the shared one is used."""
    code_row = next(read_rows_strict(codes_file, _get_code_layout(NO_ID, codes_column), reader.encoding), None)
    if code_row is None:
        raise InputError(f"{codes_file} holds no codes.")
    if reader.id.explicit_name is not None:
        return reader, reader.id if reader.id.matches(code_row.header) else reader.id.with_name(None)
    note = next(replace(reader, id=NO_ID).read(*next(iter(assign_file_ids([notes_path]).items()))), None)
    if isinstance(note, Note) and note.row is not None:
        shared_names = tuple(name for name in note.row.header if name in code_row.header and name != "rowid")
        if len(indices := reader.id.matches(shared_names)) == 1:
            name = shared_names[indices[0]]
            # A table's own `id` may be its row number, and a patient has many admissions.
            if ADMISSION.matches(code_row.header) and not ADMISSION.matches((name,)):
                raise InputError(f"{codes_file} has several id columns: name the one to join on with --id_column.")
            reader = replace(reader, id=reader.id.with_name(name))
    return reader, reader.id


def _read_code_rows(path: Path, id_column: Column, codes_column: Column, encoding: str | None) -> list[_CodedRow]:
    rows = []
    for row in read_rows_strict(path, _get_code_layout(id_column, codes_column), encoding):
        if not id_column.matches(row.header):
            raise id_column.build_missing_error(str(path))
        if (note_id := row.get_key(id_column)) is None:
            raise InputError(f"{row.location}: the id is empty, so its codes belong to no note.")
        rows.append(_CodedRow(note_id, row.location, get_code_cells(row, codes_column)))
    return rows


def _attach_codes(splits: dict[str, list[NotePart]], codes_by_id: dict[str, list[str]], codes_file: Path) -> None:
    for split_notes in splits.values():
        id_counts = Counter(note.id for note in split_notes)
        for note in reversed(split_notes):
            if id_counts[note.id] > 1 and note.id in codes_by_id:
                raise InputError(
                    f"{note.location}: its id also belongs to another patient or visit, so its rows in {codes_file}"
                    " are ambiguous; name the admission's --id_column."
                )

    notes = [note for split_notes in splits.values() for note in split_notes]
    uncoded_notes = [note for note in notes if note.id not in codes_by_id and not note.codes]
    unused_ids = codes_by_id.keys() - {note.id for note in notes}
    unused_numbers = set(map(_strip_zeros, unused_ids))
    for note in uncoded_notes:
        if _strip_zeros(note.id) in unused_numbers:
            raise InputError(
                f"{note.location}: its id matches one in {codes_file} but for zeros; export both id columns as text."
            )
    if notes and len(unused_ids) == len(codes_by_id):
        raise InputError(f"No id in {codes_file} is a note's id: name the column that they share with --id_column.")
    if uncoded_notes:
        logger.warning(
            "%d of the %d notes have no row in %s, and so no codes.", len(uncoded_notes), len(notes), codes_file
        )
    if unused_ids:
        logger.warning("%d of the %d ids in %s have no note.", len(unused_ids), len(codes_by_id), codes_file)
    for note in notes:
        note.codes += codes_by_id.get(note.id, [])


def _strip_zeros(note_id: str) -> str:
    return note_id.removesuffix(".0").lstrip("0")
