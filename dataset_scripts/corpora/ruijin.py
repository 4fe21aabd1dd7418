"""Chinese diabetes literature in brat, from the Ruijin Hospital MMC competition (Tianchi, 2018)."""

from pathlib import Path

from ..corpus import Splits
from ..files import read_text
from ..formats.brat import read_brat
from .splits import find_split_directories


def read_splits(directory: Path) -> Splits:
    """Read `train/`, `dev/`, `test/` and `unlabelled/`, or the official download's one flat directory."""
    splits = {split: read_brat(path, "utf-8") for split, path in find_split_directories(directory).items()}
    unlabelled = sorted(directory.glob("unlabelled/*.txt"))
    return {**splits, "unlabelled": ({"id": file.stem, "text": read_text(file, "utf-8")} for file in unlabelled)}
