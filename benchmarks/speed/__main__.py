"""Time medlabel, and print each table as Markdown while it is measured."""

import argparse
import importlib
from functools import partial
from pathlib import Path

import torch
import transformers

from benchmarks.speed.models import get_or_train_model
from benchmarks.speed.tables import format_markdown_lines
from benchmarks.speed.timing import get_processor_name
from medlabel.modeling.runtime.precision import get_default_compute

# Each is a module with `measure_rows(data_dir, get_model)`, where `get_model(name)` gives a trained model's directory.
TABLES = {
    "tagging": "The tagger against its peers",
    "coding": "The default and fast coders against their peers",
    "longformer": "Longformer against the stock one",
    "reading": "Building MIMIC-III-50",
    "precision": "What a faster precision costs",
    "fast_scale": "The fast coder at MIMIC's size",
    "scale": "Time and memory as the input grows",
    "everyday": "Startup, single calls and training stages",
    "cores": "Use of the processor",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--data_dir", type=Path, required=True, help="holds the corpora codiesp/ and ruijin/")
    parser.add_argument("--models_dir", type=Path, required=True, help="missing models are trained into it")
    parser.add_argument("--rows", nargs="+", choices=TABLES, default=list(TABLES), help="all unless given")
    options = parser.parse_args()
    if not options.data_dir.is_dir():
        parser.error(f"--data_dir {options.data_dir} is not a directory.")
    get_model = partial(get_or_train_model, data_dir=options.data_dir, models_dir=options.models_dir)
    transformers.logging.disable_progress_bar()

    print(
        f"{get_processor_name()}; threads: {torch.get_num_threads()};",
        f"default precision: {get_default_compute('cpu')};",
        f"torch {torch.__version__}, transformers {transformers.__version__}.",
    )
    for name in options.rows:
        print(f"\n### {TABLES[name]}\n", flush=True)
        rows = importlib.import_module(f"benchmarks.speed.{name}").measure_rows(options.data_dir, get_model)
        for line in format_markdown_lines(rows):
            print(line, flush=True)


if __name__ == "__main__":
    main()
