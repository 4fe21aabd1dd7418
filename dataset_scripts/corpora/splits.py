"""The splits of a tagged corpus, and the layout of those that have one file per document."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from ..records import TaggedText

TaggedSplits = Mapping[str, Iterable[TaggedText]]

_DIRECTORY_NAMES = {"train": "train", "validation": "dev", "test": "test"}


def find_split_directories(directory: Path) -> dict[str, Path]:
    """Return `train/`, `dev/` and `test/` by split name; an unsplit download is all training data."""
    if not (directory / "train").is_dir():
        return {"train": directory}
    return {split: directory / name for split, name in _DIRECTORY_NAMES.items() if (directory / name).is_dir()}
