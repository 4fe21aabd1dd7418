"""Entities and evidence in a row: a list of objects or triples, which a table's cell holds as JSON."""

import re
from dataclasses import replace
from typing import Any

from ..alignment import Annotation
from ..annotations import ASSERTIONS
from ..errors import InputError
from ..files import check_text
from ..formats.jsonl import parse_json
from .columns import Column, normalize_header
from .rows import Row

# Normalized keys, by priority: ours, then those of transformers' pipelines, doccano, CBLUE, CCKS and spaCy.
START_KEYS = ("start", "startoffset", "startidx", "startpos", "startchar", "startindex", "begin")
END_KEYS = ("end", "endoffset", "endidx", "endpos", "endchar", "endindex")
LABEL_KEYS = ("label", "labels", "entitygroup", "code", "type", "labeltype", "entitytype", "tag", "category", "entity")
_QUOTE_KEYS = ("text", "word")
# These keys may hold a quote, but also a concept's name or id.
_POSSIBLE_QUOTE_KEYS = ("entity", "mention", "value", "name")


def parse_annotations(row: Row, column: Column, text: str) -> list[Annotation]:
    """Return the spans of `text` in a row's column. Evidence items that share a `mention` are one annotation.

    Raises:
        InputError: The cell is not a list of spans.
    """
    mentions: dict[tuple[str, str | int], list[Annotation]] = {}
    for index, item in enumerate(parse_list(row.get(column), column.role, row.location)):
        mention = item.get("mention") if isinstance(item, dict) and column.role == "evidence" else None
        for annotation in parse_span(item, text, row.location):
            key = (annotation.label, mention if isinstance(mention, str) and mention.isdigit() else index)
            mentions.setdefault(key, []).append(annotation)
    return [_merge_fragments(annotations) for annotations in mentions.values()]


def parse_list(value: Any, role: str, location: str) -> list[Any]:
    """Return a list that may be stored as JSON in a string. A null or blank cell is an empty list.

    Raises:
        InputError: `value` is not a list.
    """
    if isinstance(value, str):
        value = parse_json(value, location) if value.strip() else None
    if value is not None and not isinstance(value, list):
        raise InputError(f"{location}: the {role} must be a list.")
    return value or []


def parse_span(item: Any, text: str, location: str) -> list[Annotation]:
    """Return one annotation per label of a span object or a `[start, end, label]` triple.

    Raises:
        InputError: An offset or the label is missing or invalid.
    """
    if isinstance(item, list) and len(item) == 3:
        item = dict(zip(("start", "end", "label"), item, strict=True))
    if not isinstance(item, dict):
        raise InputError(f"{location}: each span must have a start, an end and a label.")
    fields = {normalize_header(key): value for key, value in item.items() if value is not None}
    label_key = next((key for key in LABEL_KEYS if key in fields), "")
    labels = fields.pop(label_key, [])
    labels = labels if isinstance(labels, list) else [labels]
    if not labels or not all(isinstance(label, str) and label.strip() for label in labels):
        raise InputError(f"{location}: a span has no label.")
    span = (_parse_offset(fields, START_KEYS, location), _parse_offset(fields, END_KEYS, location))
    assertion = str(fields.get("assertion")).lower()
    annotation = Annotation(
        "", (span,), _find_quote(fields, text), location, assertion if assertion in ASSERTIONS else None
    )
    return [replace(annotation, label=check_text(label.strip(), location)) for label in labels]


def is_span_list(value: Any) -> bool:
    """Return whether `value` is a non-empty list of spans, or the JSON of one."""
    if isinstance(value, str):
        return re.match(r'\s*\[\s*(\[\s*\d+\s*,\s*\d+\s*,|\{.*?"start)', value[:1000], re.DOTALL) is not None
    if not isinstance(value, list) or not value:
        return False
    if isinstance(value[0], dict):
        return any(normalize_header(key) in START_KEYS for key in value[0])
    return isinstance(value[0], list) and len(value[0]) == 3


def _merge_fragments(annotations: list[Annotation]) -> Annotation:
    if len(annotations) == 1:
        return annotations[0]
    annotations = sorted(annotations, key=lambda annotation: annotation.fragments)
    quotes = [annotation.quote for annotation in annotations if annotation.quote is not None]
    # Each fragment may repeat the quote of the whole mention.
    has_own_quotes = len(set(quotes)) == len(annotations)
    fragments = tuple(annotation.fragments[0] for annotation in annotations)
    return replace(annotations[0], fragments=fragments, quote=" ".join(quotes) if has_own_quotes else None)


def _find_quote(fields: dict[str, Any], text: str) -> str | None:
    for key in (*_QUOTE_KEYS, *_POSSIBLE_QUOTE_KEYS):
        # A `Number` is not a quote: `mention` numbers the fragments of evidence.
        if type(value := fields.get(key)) is str and value and (key in _QUOTE_KEYS or value in text):
            return value
    return None


def _parse_offset(fields: dict[str, Any], keys: tuple[str, ...], location: str) -> int:
    value = next((fields[key] for key in keys if key in fields), None)
    if not isinstance(value, str) or not (match := re.fullmatch(r"(\d{1,9})(\.0+)?", value.strip())):
        raise InputError(f"{location}: a span's start and end must be non-negative integers.")
    return int(match[1])
