"""Tagged texts in tables and JSON: medlabel's own records, and the exports of annotation tools and benchmarks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from .alignment import AnnotatedText, Annotation
from .annotations import extract_entities
from .errors import InputError, raise_input_error
from .files import check_text
from .formats import label_studio
from .formats.registry import read_rows
from .formats.token_rows import TOKENS, convert_token_rows, is_token_row
from .notes import NoteReader
from .offsets import CODE_POINTS, UTF16_UNITS, OffsetConvention
from .records import TaggedText
from .tables.columns import ENTITIES, Column
from .tables.headers import Layout
from .tables.rows import Row
from .tables.span_cells import END_KEYS, LABEL_KEYS, START_KEYS, is_span_list, parse_annotations, parse_list, parse_span

# With one entity per row, `code` would be the evidence of a coded note.
_SPAN_COLUMNS = {
    "start": Column("start", START_KEYS),
    "end": Column("end", END_KEYS),
    "label": Column("label", tuple(key for key in LABEL_KEYS if key != "code")),
}
_OPTIONAL_SPAN_KEYS = ("word", "entity", "mention", "assertion")
_DOCCANO_LABELS = Column("entities", ("label", "labels"))
# doccano 1.4 to 1.6 export the text as `data`.
_DOCCANO_TEXT = Column("text", ("data",))
_LABELLED_TYPES = Column("labelled_types", ("labell?edtypes",))
# Rows without entities do not show whether a `label` column holds spans or codes.
_MAX_DETECTION_ROWS = 1000


def read_tagged_rows(file: Path, file_id: str, reader: NoteReader) -> Iterator[TaggedText]:
    """Yield the tagged texts of a table or JSON file.

    Raises:
        InputError: A row is invalid or has no entities column, or the offsets are shifted.
    """
    rows = list(_read_rows(file, reader))
    if not rows:
        raise InputError(f"{file} holds no text.")
    if label_studio.is_task(rows[0]):
        rows = list(label_studio.convert_tasks(rows, reader.text, str(file)))
    elif is_token_row(rows[0]) and not ENTITIES.matches(rows[0].header):
        rows, reader = list(convert_token_rows(rows, file)), replace(reader, text=reader.text.with_name(None))
    elif any(map(label_studio.is_flat_annotation, rows)):
        rows = list(label_studio.convert_flat_annotations(rows, str(file)))

    texts: dict[tuple[str | None, ...], tuple[TaggedText, AnnotatedText]] = {}
    for number, row in enumerate(rows, 1):
        text, text_id, group = _get_text(row, reader.text), row.get_key(reader.id), row.get_key(reader.group)
        record: TaggedText = {"id": text_id or f"{file_id}-{number}", "text": text, "entities": [], "group": group}
        if (labelled_types := _parse_labelled_types(row)) is not None:
            record["labelled_types"] = labelled_types
        column = _find_entities_column(row)
        # With one entity per row, the text is repeated.
        key = (record["id"] if column else text_id, text, group)
        document = texts.setdefault(key, (record, AnnotatedText(text, [], _get_convention(row, column))))[1]
        document.annotations += parse_annotations(row, column, text) if column else _parse_span_columns(row, text)

    entity_lists = extract_entities([document for _, document in texts.values()], file)
    for (record, _), entities in zip(texts.values(), entity_lists, strict=True):
        yield {**record, "entities": entities}


def has_entity_columns(file: Path, reader: NoteReader) -> bool:
    """Return whether the first rows of a table or JSON file have entities rather than codes."""
    for row in islice(read_rows(file, _build_layout(reader), reader.encoding), _MAX_DETECTION_ROWS):
        if isinstance(row, Row) and (
            ENTITIES.matches(row.header)
            or _has_span_columns(row)
            or is_token_row(row)
            or label_studio.is_task(row)
            or label_studio.is_flat_annotation(row)
            or any(is_span_list(row.get_cell(index)) for index in _DOCCANO_LABELS.matches(row.header))
        ):
            return True
    return False


def _read_rows(file: Path, reader: NoteReader) -> Iterator[Row]:
    for row in read_rows(file, _build_layout(reader), reader.encoding):
        yield raise_input_error(row) if isinstance(row, InputError) else row


def _build_layout(reader: NoteReader) -> Layout:
    return Layout(replace(reader.text, tiers=(*reader.text.tiers, *TOKENS.tiers)), (reader.id, reader.group))


def _get_text(row: Row, column: Column) -> str:
    is_doccano = not column.matches(row.header) and column.explicit_name is None and _DOCCANO_TEXT.matches(row.header)
    return row.get_text(_DOCCANO_TEXT if is_doccano else column)


def _find_entities_column(row: Row) -> Column | None:
    """Return the column with a list of spans, or None for a row that is one span."""
    if ENTITIES.matches(row.header):
        return ENTITIES
    if _has_span_columns(row):
        return None
    if _DOCCANO_LABELS.matches(row.header):
        return _DOCCANO_LABELS
    raise InputError(f"{row.location}: there is no `entities` column, nor `start`, `end` and `label`.")


def _get_convention(row: Row, column: Column | None) -> OffsetConvention:
    """doccano counts UTF-16 code units, as JavaScript does, and exports no quotes that would show it."""
    spans = row.get(column) if column else None
    has_doccano_keys = isinstance(spans, list) and any(
        isinstance(span, dict) and "start_offset" in span for span in spans
    )
    return UTF16_UNITS if column is _DOCCANO_LABELS or has_doccano_keys else CODE_POINTS


def _has_span_columns(row: Row) -> bool:
    return all(column.matches(row.header) for column in _SPAN_COLUMNS.values())


def _parse_span_columns(row: Row, text: str) -> list[Annotation]:
    item = {key: row.get(column) for key, column in _SPAN_COLUMNS.items()}
    if not any(item.values()):
        return []
    cells = dict(zip(row.header, row.cells, strict=False))
    label_name = row.header[_SPAN_COLUMNS["label"].matches(row.header)[0]]
    optional = {key: cells[key] for key in _OPTIONAL_SPAN_KEYS if key in cells and key != label_name}
    return parse_span({**optional, **item}, text, row.location)


def _parse_labelled_types(row: Row) -> list[str] | None:
    """Return the types that are annotated in a partly labelled text. A null or blank cell means all types."""
    value = row.get(_LABELLED_TYPES)
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    is_delimited = isinstance(value, str) and not value.lstrip().startswith("[")
    types: Sequence[object] = (
        re.split("[;,|]", value) if is_delimited else parse_list(value, "labelled_types", row.location)
    )
    if not all(isinstance(name, str) for name in types):
        raise InputError(f"{row.location}: `labelled_types` must be a list of entity types.")
    return [check_text(name, row.location) for name in map(str.strip, map(str, types)) if name]
