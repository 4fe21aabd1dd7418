"""MACCROBAT2020 (Caufield et al.): English case reports in brat, with 41 entity types."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..formats.brat import AssertionMap, read_brat
from ..records import Entity, TaggedText
from .splits import TaggedSplits, find_split_directories

CLINICAL_TYPES = {
    "Disease_disorder": "Problem",
    "Sign_symptom": "Problem",
    "Medication": "Drug",
    "Diagnostic_procedure": "Test",
    "Therapeutic_procedure": "Procedure",
}
# An event without the POLARITY attribute gets no assertion.
_ASSERTIONS: AssertionMap = {
    ("POLARITY", "POS"): "present",
    ("POLARITY", "NEG"): "absent",
    ("POLARITY", "MAYBE_POS"): "possible",
    ("POLARITY", "MAYBE_NEG"): "possible",
    ("POLARITY", "UNCERTAIN"): "possible",
}


def read_splits(directory: Path) -> TaggedSplits:
    """Return all entity types; an event's POLARITY becomes its entity's `assertion`."""
    return {split: read_brat(path, "utf-8", _ASSERTIONS) for split, path in find_split_directories(directory).items()}


def read_clinical_splits(directory: Path) -> TaggedSplits:
    """Return only the entities that map to `Problem`, `Drug`, `Test` and `Procedure`."""
    return {split: _map_types(records) for split, records in read_splits(directory).items()}


def _map_types(records: Iterable[TaggedText]) -> Iterator[TaggedText]:
    for record in records:
        # A span that is both a disease and a symptom is one Problem.
        entities: dict[tuple[int, int, str], Entity] = {
            (entity["start"], entity["end"], label): {**entity, "label": label}
            for entity in record["entities"]
            if (label := CLINICAL_TYPES.get(entity["label"]))
        }
        yield {**record, "entities": list(entities.values())}
