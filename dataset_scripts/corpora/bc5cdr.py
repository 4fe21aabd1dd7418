"""The BioCreative V CDR corpus (Li et al. 2016): abstracts with `Chemical` and `Disease` mentions."""

from pathlib import Path

from ..files import find_corpus_file
from ..formats.pubtator import read_pubtator
from .splits import TaggedSplits

_FILES = {"train": "Training", "validation": "Development", "test": "Test"}


def read_splits(directory: Path) -> TaggedSplits:
    """Return the three official splits."""
    return {
        split: read_pubtator(find_corpus_file(directory, f"CDR_{name}Set.PubTator.txt"), "utf-8")
        for split, name in _FILES.items()
    }
