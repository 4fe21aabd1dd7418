"""The Arrow types of pipeline results, and labelled notes as a Parquet file."""

from collections.abc import Iterable
from itertools import islice
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from .rows import LabelledNote, Task

_NOTES_PER_ROW_GROUP = 5_000
_SPAN_FIELDS = {"start": pa.int32(), "end": pa.int32(), "assertion": pa.string(), "section": pa.string()}
_EVIDENCE_TYPE = pa.struct({"text": pa.string(), "score": pa.float64(), **_SPAN_FIELDS})
_CODE_TYPE = pa.struct(
    {
        "label": pa.string(),
        "score": pa.float64(),
        "description": pa.string(),
        "principal": pa.bool_(),
        "billable": pa.bool_(),
        "evidence": pa.list_(_EVIDENCE_TYPE),
    }
)
_ENTITY_TYPE = pa.struct({"entity_group": pa.string(), "score": pa.float64(), "word": pa.string(), **_SPAN_FIELDS})
RESULT_TYPES: dict[Task, pa.DataType] = {"codes": pa.list_(_CODE_TYPE), "entities": pa.list_(_ENTITY_TYPE)}


def write_parquet(file: BinaryIO, notes: Iterable[LabelledNote], task: Task) -> None:
    """Write one row for each note, with the columns `id`, `group` and `task`."""
    schema = pa.schema({"id": pa.string(), "group": pa.string(), task: RESULT_TYPES[task]})
    # Dropping the text here keeps a row group small, whatever the length of its notes.
    rows = ({"id": note["id"], "group": note.get("group"), task: note[task]} for note in notes)
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        while row_group := list(islice(rows, _NOTES_PER_ROW_GROUP)):
            writer.write_table(pa.Table.from_pylist(row_group, schema))
