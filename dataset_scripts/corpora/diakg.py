"""DiaKG (Chang et al. 2021): Chinese diabetes guidelines with nested entities, one JSON file per document."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..records import TaggedText
from .splits import TaggedSplits, find_split_directories


def read_splits(directory: Path) -> TaggedSplits:
    """Return one record per sentence, grouped by document."""
    return {split: _read_directory(path) for split, path in find_split_directories(directory).items()}


def _read_directory(directory: Path) -> Iterator[TaggedText]:
    for file in sorted(directory.glob("*.json")):
        try:
            records = list(_parse_document(json.loads(file.read_bytes()), file.stem))
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{file} is not a DiaKG document with `paragraphs` of `sentences`.") from None
        yield from records


def _parse_document(document: dict[str, Any], name: str) -> Iterator[TaggedText]:
    sentences = (sentence for paragraph in document["paragraphs"] for sentence in paragraph["sentences"])
    for number, sentence in enumerate(sentences, 1):
        spans = {(entity["start_idx"], entity["end_idx"], entity["entity_type"]) for entity in sentence["entities"]}
        yield {
            "id": f"{name}-{number}",
            "text": sentence["sentence"],
            "entities": [{"start": start, "end": end, "label": label} for start, end, label in sorted(spans)],
            "group": name,
        }
