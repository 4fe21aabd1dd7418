"""Chinese medical questions and answers, from ChineseBLUE (Zhang et al. 2020)."""

from pathlib import Path

from ..files import find_corpus_file
from ..formats.conll import read_conll
from .splits import TaggedSplits

# The BIO files, because some offsets in the JSON files disagree with the text.
_FILES = {"train": "train.txt", "validation": "dev.txt", "test": "test.txt"}


def read_splits(directory: Path) -> TaggedSplits:
    """Return the three official splits."""
    return {split: read_conll(find_corpus_file(directory, name), "utf-8") for split, name in _FILES.items()}
