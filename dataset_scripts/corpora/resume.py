"""Chinese résumés in BMES columns (Zhang and Yang 2018)."""

from pathlib import Path

from ..files import find_corpus_file
from ..formats.conll import read_conll
from .splits import TaggedSplits

_FILES = {"train": "train.char.bmes", "validation": "dev.char.bmes", "test": "test.char.bmes"}


def read_splits(directory: Path) -> TaggedSplits:
    """Return the three official splits."""
    return {split: read_conll(find_corpus_file(directory, name), "utf-8") for split, name in _FILES.items()}
