"""Trains and packs the starters: `python -m medlabel.starters.build --data_dir DIR --runs_dir DIR [NAME ...]`."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

from ..dataset_scripts.corpus import Corpus
from ..dataset_scripts.loading import load_dataset
from ..loading import load_model
from ..training.arguments import RunOptions
from ..training.run import train
from ..training.tagger.task import TaggerTask
from . import clinical_en, medical_zh
from .packing import get_starter_directory, pack_starter

SEED = 42
# A starter reads text unlike its corpus, where the entity prior would count against most terms.
_TAGGER_SETTINGS = "score_weights=null,allow_overlap=false"


def train_tagger(
    dataset: str,
    build_corpus: Callable[[Path, int], Corpus],
    epoch_count: int,
    data_directory: Path,
    output_directory: Path,
    *,
    fused_layer_count: int = 3,
) -> None:
    """Train a tagger on `build_corpus(data_directory, SEED)`. `dataset` names its credit in `model_cards.corpora`."""
    overrides = f"{_TAGGER_SETTINGS},fused_layers={fused_layer_count}"
    options = RunOptions(dataset=dataset, output_dir=str(output_directory), config_overrides=overrides)
    train(TaggerTask, options, {"seed": SEED, "num_train_epochs": epoch_count}, build_corpus(data_directory, SEED))


def _load_ncbi_disease(data_directory: Path, _seed: int) -> Corpus:
    return load_dataset("ncbi-disease", data_directory / "ncbi_disease")


# Each recipe takes the data directory and the output directory, and saves a model there.
RECIPES: dict[str, Callable[[Path, Path], None]] = {
    "clinical-en": partial(train_tagger, "clinical-en", clinical_en.build_corpus, 12),
    "medical-zh": partial(train_tagger, "medical-zh", medical_zh.build_corpus, 14),
    "disease-en": partial(train_tagger, "ncbi-disease", _load_ncbi_disease, 20, fused_layer_count=5),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {', '.join(RECIPES)}")
    parser.add_argument("--data_dir", type=Path, required=True, help="holds one directory per corpus")
    parser.add_argument("--runs_dir", type=Path, required=True, help="a finished run there is packed as it is")
    options = parser.parse_args()
    if unknown := set(options.names).difference(RECIPES):
        parser.error(f"NAME must be one of {', '.join(RECIPES)}, got {min(unknown)!r}")
    for name in options.names or RECIPES:
        run_directory = options.runs_dir / name
        if not (run_directory / "config.json").exists():
            RECIPES[name](options.data_dir, run_directory)
        pack_starter(load_model(run_directory), get_starter_directory(name))


if __name__ == "__main__":
    main()
