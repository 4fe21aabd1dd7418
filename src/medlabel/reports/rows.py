"""Labelled notes as lines of JSONL or CSV."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NotRequired

from ..dataset_scripts.records import TextRecord
from ..pipelines.results import Code, Entity

Task = Literal["codes", "entities"]


class LabelledNote(TextRecord):
    """A text with the results of one pipeline, under the name of its task."""

    codes: NotRequired[list[Code]]
    entities: NotRequired[list[Entity]]


_CSV_COLUMNS = {
    "codes": (
        *("id", "code", "description", "score", "evidence", "start", "end", "other_evidence"),
        *("principal", "billable", "assertion", "section"),
    ),
    "entities": ("id", "entity_group", "word", "start", "end", "score", "assertion", "section"),
}
# Where Excel's separator is the semicolon it ignores our quotes, so a cell can start inside one of ours.
_FORMULA_START = re.compile(r'^(?=[\t\r])|(?:^|(?<=[;\t\r\n]))(?=(?:"|[^\S\t\r\n])*[-=+@－＝＋＠])')
_encode_json = json.JSONEncoder(ensure_ascii=False).encode


def render_jsonl(notes: Iterable[LabelledNote], task: Task) -> Iterator[str]:
    """Yield one line for each note: its id, its group if one is known, and its results."""
    for note in notes:
        group = {} if note.get("group") is None else {"group": note["group"]}
        yield _encode_json({"id": note["id"], **group, task: note[task]}) + "\n"


def render_csv(notes: Iterable[LabelledNote], task: Task) -> Iterator[str]:
    """Yield a header, then one row for each code or entity. No cell can be read as a formula."""
    columns = _CSV_COLUMNS[task]
    yield "\ufeff" + _format_csv_rows([columns])  # without the byte-order mark, Excel garbles Chinese
    for note in notes:
        rows = []
        for result in note[task]:
            cells = {**result, "id": note["id"], "score": round(result["score"], 4)}
            if task == "codes":
                cells |= _get_code_cells(result)
            rows.append(map(cells.get, columns))
        if rows:
            yield _format_csv_rows(rows)


def _get_code_cells(code: Mapping[str, Any]) -> dict[str, object]:
    best_evidence, *other_evidence = code.get("evidence") or [{}]
    return {
        "code": code["label"],
        "evidence": best_evidence.get("text"),
        "other_evidence": " | ".join(evidence["text"] for evidence in other_evidence),
        **{column: best_evidence.get(column) for column in ("start", "end", "assertion", "section")},
    }


def _format_csv_rows(rows: Iterable[Iterable[object]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(
        [_FORMULA_START.sub("'", cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return buffer.getvalue()
