"""Converts the rows of Label Studio's JSON, JSON-MIN and CSV exports to rows with an `entities` column."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

from ..annotations import ASSERTIONS
from ..errors import InputError
from ..tables.columns import ENTITIES, Column, normalize_header
from ..tables.rows import Row
from ..tables.span_cells import is_span_list, parse_list

logger = logging.getLogger(__name__)

_DATA = Column("data", ("data",))
_TASK_ID = Column("id", ("id",))
# Exports before version 1.0 call annotations completions.
_ANNOTATIONS = Column("annotations", ("annotations", "completions"))
_PREDICTIONS = Column("predictions", ("predictions",))
_ANNOTATION_ID = Column("annotation_id", ("annotationid",))
_UPDATE_TIME = Column("updated_at", ("updatedat",))


def is_task(row: Row) -> bool:
    """Return whether `row` is a task in Label Studio's full JSON format."""
    has_results = _ANNOTATIONS.matches(row.header) or _PREDICTIONS.matches(row.header)
    return bool(has_results) and isinstance(row.get(_DATA), dict)


def is_flat_annotation(row: Row) -> bool:
    """Return whether `row` is from a JSON-MIN or CSV export, and has spans."""
    if ENTITIES.matches(row.header) and not _ANNOTATION_ID.matches(row.header):
        return False
    return any(is_span_list(cell) and _has_labels_key(cell) for cell in row.cells)


def convert_tasks(rows: Sequence[Row], text_column: Column, source: str) -> Iterator[Row]:
    """Yield a row for each task: its ground truth annotation, or else its latest one.

    Tasks that are skipped or not yet annotated are counted and left out. Predictions are read only from an import
    file, whose tasks have no `annotations` key, so that an export never trains on what nobody has reviewed.

    Raises:
        InputError: A task is malformed, or no task is annotated.
    """
    is_import_file = not any(_ANNOTATIONS.matches(row.header) for row in rows)
    if is_import_file:
        logger.warning("%s has predictions and no annotations; reading the predictions as labels.", source)
    skipped_count = 0
    for row in rows:
        column = _PREDICTIONS if is_import_file else _ANNOTATIONS
        annotations = _parse_objects(row.get(column), column.role, row.location)
        submitted = [item for item in annotations if not (item.get("was_cancelled") or item.get("skipped"))]
        if not submitted:
            skipped_count += 1
            continue
        annotation = max(
            reversed(submitted), key=lambda item: (bool(item.get("ground_truth")), str(item.get("updated_at", "")))
        )
        spans = _extract_spans(_parse_objects(annotation.get("result"), "result", row.location))
        yield _build_task_row(row, spans, text_column)
    _report_skipped(skipped_count, len(rows), source)


def convert_flat_annotations(rows: Sequence[Row], source: str) -> Iterator[Row]:
    """Yield a row for each annotated task of a JSON-MIN or CSV export, which has one row per annotation.

    Raises:
        InputError: A cell of spans is not valid JSON.
    """
    has_annotation_ids = any(_ANNOTATION_ID.matches(row.header) for row in rows)
    annotated = [row for row in rows if not has_annotation_ids or row.get(_ANNOTATION_ID)]
    latest: dict[str, Row] = {}
    for row in annotated:
        task_id = (has_annotation_ids and row.get_key(_TASK_ID)) or row.location
        if task_id not in latest or str(row.get(_UPDATE_TIME)) >= str(latest[task_id].get(_UPDATE_TIME)):
            latest[task_id] = row
    for row in latest.values():
        # The column is named after the project's `Labels` tag, and a project may have several.
        span_cells = [cell for cell in row.cells if is_span_list(cell) and _has_labels_key(cell)]
        spans = [span for cell in span_cells for span in parse_list(cell, "labels", row.location)]
        yield _build_row(row.location, dict(zip(row.header, row.cells, strict=False)), spans)
    _report_skipped(len(rows) - len(annotated), len(rows), source)


def _has_labels_key(cell: str | list[Any]) -> bool:
    return '"labels"' in cell if isinstance(cell, str) else isinstance(cell[0], dict) and "labels" in cell[0]


def _parse_objects(value: Any, role: str, location: str) -> list[dict[str, Any]]:
    items = parse_list(value, role, location)
    if not all(isinstance(item, dict) for item in items):
        raise InputError(f"{location}: each item of `{role}` must be an object.")
    return items


def _extract_spans(results: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the labelled regions. An assertion is in a region's `meta`, or in a per-region choice of the same id."""
    results = [result for result in results if isinstance(result.get("value"), dict)]
    assertions = {}
    for index, result in enumerate(results):
        meta = result["meta"].get("text") if isinstance(result.get("meta"), dict) else None
        # A choice overrides the `meta` that a pre-annotation came with.
        for priority, values in enumerate((meta, result["value"].get("choices"))):
            for value in values if isinstance(values, list) else ():
                if str(value).lower() in ASSERTIONS:
                    assertions[str(result.get("id", index)), priority] = value
    spans = []
    for index, result in enumerate(results):
        if result["value"].get("labels"):
            region_id = str(result.get("id", index))
            spans.append(
                {**result["value"], "assertion": assertions.get((region_id, 1), assertions.get((region_id, 0)))}
            )
    return spans


def _build_task_row(task: Row, spans: list[dict[str, Any]], text_column: Column) -> Row:
    data = task.get(_DATA)
    if not isinstance(data, dict):
        raise InputError(f"{task.location}: a Label Studio task must have a `data` object.")
    fields = {normalize_header(key): value for key, value in data.items()}
    if len(fields) == 1 and text_column.explicit_name is None:
        fields = {"text": next(iter(fields.values()))}
    return _build_row(task.location, {"id": task.get(_TASK_ID), **fields}, spans)


def _build_row(location: str, fields: dict[str, Any], spans: list[Any]) -> Row:
    fields = {**fields, "entities": spans}
    return Row(location, tuple(fields), list(fields.values()))


def _report_skipped(skipped_count: int, total_count: int, source: str) -> None:
    if skipped_count == total_count:
        raise InputError(f"No task in {source} has a submitted annotation.")
    if skipped_count:
        logger.warning("Skipped %d tasks in %s that have no submitted annotation.", skipped_count, source)
