"""The NCBI disease corpus (Doğan, Leaman and Lu 2014), with its four mention classes as one type."""

from collections.abc import Iterator
from pathlib import Path

from ..files import find_corpus_file
from ..formats.pubtator import read_pubtator
from ..records import TaggedText
from .splits import TaggedSplits

_FILES = {"train": "train", "validation": "develop", "test": "test"}


def read_splits(directory: Path) -> TaggedSplits:
    """Return the three official splits."""
    return {
        split: _read_file(find_corpus_file(directory, f"NCBI{name}set_corpus.txt")) for split, name in _FILES.items()
    }


def _read_file(path: Path) -> Iterator[TaggedText]:
    for record in read_pubtator(path, "utf-8"):
        yield {**record, "entities": [{**entity, "label": "Disease"} for entity in record["entities"]]}
