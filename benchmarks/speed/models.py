"""The trained models that are timed."""

import subprocess
import sys
from pathlib import Path

from medlabel.dataset_scripts.loading import load_dataset

REPOSITORY = Path(__file__).parents[2]
# The corpus's directory, and the training command.
RECIPES = {
    "codiesp-50-en": ("codiesp", "train_icd.py --dataset codiesp-50 --language en"),
    "codiesp-50-en-fast": ("codiesp", "train_icd.py --dataset codiesp-50 --language en --preset fast"),
    "ruijin": ("ruijin", "train_ner.py --dataset ruijin"),
    "ruijin-fast": ("ruijin", "train_ner.py --dataset ruijin --preset fast"),
    "ruijin-paper": ("ruijin", "train_ner.py --dataset ruijin --preset paper"),
}


def get_or_train_model(name: str, *, data_dir: Path, models_dir: Path) -> Path:
    """The model's directory. A missing model is trained first."""
    directory = models_dir.resolve() / name
    if (directory / "config.json").exists():
        return directory
    print(f"Training {name} into {directory}.", file=sys.stderr)
    if name == "crfsuite-ruijin":
        from benchmarks.taggers.crfsuite import CrfSuiteTagger

        CrfSuiteTagger.fit(load_dataset("ruijin", data_dir / "ruijin")["train"]).save(directory)
    else:
        corpus, command = RECIPES[name]
        directory_flags = ["--data_dir", str(data_dir.resolve() / corpus), "--output_dir", str(directory)]
        subprocess.run(
            [sys.executable, *command.split(), *directory_flags], cwd=REPOSITORY, stdout=sys.stderr, check=True
        )
    return directory
