"""JSON as rows: one object a line, an array of objects, or indented objects, any of which may be FHIR."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, islice
from typing import Any

from .. import limits
from ..errors import InputError
from ..tables.columns import normalize_header
from ..tables.headers import Layout
from ..tables.rows import Number, Row
from .fhir import is_fhir_resource, read_fhir_rows

logger = logging.getLogger(__name__)

JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"[^"\n]*"\s*:')
# Numbers keep their digits, so that the code 250.00 and a 20-digit id survive.
_DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number, parse_constant=lambda _: None, strict=False)
_PADDING = " \t\r\n\ufeff\x1a"
_NOT_PADDING = re.compile(f"[^{_PADDING}]")


def read_json_rows(lines: Iterable[str], name: str, layout: Layout) -> Iterator[Row | InputError]:
    """Yield a row for each JSON object, or the error of a bad one. Unfinished reviews are counted and skipped.

    Args:
        lines: The file's lines, with their line endings.
        name: The file's name, for messages.
        layout: Identifies the list of records in a wrapper such as `{"data": [...]}`.

    Raises:
        InputError: A multi-line document is invalid or over a limit, or the file holds only unfinished reviews.
    """
    draft_count = row_count = other_resource_count = 0
    for item in _parse_values(iter(lines), name):
        if isinstance(item, InputError):
            yield item
            continue
        for location, record in _unwrap_records(*item, layout):
            if not isinstance(record, dict):
                yield InputError(f"{location}: expected a JSON object.")
            elif isinstance(record.get("draft"), dict) and "text" not in record:
                draft_count += 1
            elif is_fhir_resource(record):
                for row in read_fhir_rows(record, location):
                    other_resource_count += row is None
                    yield from [row] if row else []
            else:
                row_count += 1
                yield Row(location, _normalize_keys(tuple(record)), list(record.values()))
    if other_resource_count:
        logger.info("Skipped %d FHIR resources in %s that are not current notes.", other_resource_count, name)
    if draft_count and not row_count:
        raise InputError(f"{name} holds only unfinished reviews: mark notes as reviewed and save again.")
    if draft_count:
        logger.warning("Skipped %d unfinished reviews in %s.", draft_count, name)


def parse_json(text: str, location: str) -> Any:
    """Parse one JSON value, with its numbers as `Number` strings.

    Raises:
        InputError: `text` is not valid JSON, or is nested past the limit.
    """
    value, end = _decode_value(text, _skip_padding(text, 0), location)
    if (end := _skip_padding(text, end)) < len(text):
        raise _build_json_error(text, end, location)
    return value


def _parse_values(lines: Iterator[str], name: str) -> Iterator[tuple[str, Any] | InputError]:
    """Yield the top-level values with their locations."""
    numbered_lines = enumerate(lines, 1)
    head = list(islice((item for item in numbered_lines if _NOT_PADDING.search(item[1])), 2))
    if _is_multiline_document([line for _, line in head]):
        leading_lines = ["\n" * (head[0][0] - 1), *(line for _, line in head)]
        yield from _parse_document(chain(leading_lines, lines), name)
        return
    for number, line in chain(head, numbered_lines):
        if _NOT_PADDING.search(line):
            location = f"{name}, line {number}"
            try:
                yield location, parse_json(line.rstrip(_PADDING), location)
            except InputError as error:
                yield error


def _is_multiline_document(head: list[str]) -> bool:
    """Tell a value that continues on the second line from JSON Lines whose first line is merely invalid."""
    if len(head) < 2:
        return False
    first, second = (line.strip(_PADDING) for line in head)
    if first.startswith("["):
        return not first.endswith("]") or not second.startswith(("[", "{"))
    return first.startswith("{") and (first.endswith(("{", "[")) or second.startswith(('"', "}", ",")))


def _parse_document(lines: Iterable[str], name: str) -> Iterator[tuple[str, Any]]:
    text = limits.join_within_record_limit(lines, name)
    position, line_number = 0, 1
    while (start := _skip_padding(text, position)) < len(text):
        value, end = _decode_value(text, start, name)
        line_number += text.count("\n", position, start)
        yield name if position == 0 else f"{name}, line {line_number}", value
        position, line_number = end, line_number + text.count("\n", start, end)


def _unwrap_records(location: str, value: Any, layout: Layout) -> Iterable[tuple[str, Any]]:
    if (
        isinstance(value, dict)
        and not is_fhir_resource(value)
        and not layout.required.matches(_normalize_keys(tuple(value)))
    ):
        candidates = [child for child in value.values() if _is_record_list(child, layout)]
        # A record that lacks its text may still have a list of quoted spans.
        if len(candidates) == 1 and not any(column.matches(_normalize_keys(tuple(value))) for column in layout.others):
            value = candidates[0]
    if isinstance(value, list):
        return ((f"{location}, item {number}", item) for number, item in enumerate(value, 1))
    return [(location, value)]


def _is_record_list(value: Any, layout: Layout) -> bool:
    if not isinstance(value, list) or not value or not isinstance(value[0], dict):
        return False
    return "start" not in value[0] and bool(layout.required.matches(_normalize_keys(tuple(value[0]))))


def _decode_value(text: str, start: int, location: str) -> tuple[Any, int]:
    try:
        value, end = _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise _build_json_error(text, error.pos, location) from None
    except RecursionError:
        raise limits.build_json_depth_error(location) from None
    bracket_count = text.count("[", start, end) + text.count("{", start, end)
    if bracket_count > limits.MAX_JSON_DEPTH and _compute_depth(value) > limits.MAX_JSON_DEPTH:
        raise limits.build_json_depth_error(location)
    return value, end


def _skip_padding(text: str, position: int) -> int:
    match = _NOT_PADDING.search(text, position)
    return match.start() if match else len(text)


def _build_json_error(text: str, position: int, location: str) -> InputError:
    line_number, column = text.count("\n", 0, position) + 1, position - text.rfind("\n", 0, position)
    where = f"character {column}" if line_number == 1 else f"line {line_number}, character {column}"
    return InputError(f"{location}: the JSON is not valid at {where}.")


def _compute_depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [node for node in level if isinstance(node, dict | list)]:
        depth += 1
        level = [child for node in level for child in (node.values() if isinstance(node, dict) else node)]
    return depth


@lru_cache(maxsize=64)
def _normalize_keys(keys: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(normalize_header, keys))
