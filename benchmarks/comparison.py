"""What both papers' tables share: each row is one ordinary training run, with the same flags."""

import argparse
import copy
import hashlib
import json
import logging
import math
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from medlabel.dataset_scripts.corpus import Corpus
from medlabel.training.arguments import RunOptions, parse_training_flags
from medlabel.training.run import train
from medlabel.training.task import Task

logger = logging.getLogger("medlabel.benchmarks")


@dataclass(frozen=True)
class Row:
    task: type[Task]
    config: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)


def build_table_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description,
        epilog="Flags of TrainingArguments, such as --num_train_epochs, work too, and hold for every row.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--dataset", required=True)
    parser.add_argument("--data_dir", required=True)
    parser.add_argument("--output_dir", required=True, help="a repeated command reuses the finished runs here")
    parser.add_argument("--folds", type=int, help="report mean and standard deviation over this many grouped folds")
    parser.add_argument("--train_share", type=float, default=1, help="train on this fraction of the documents")
    parser.add_argument("--learning_rates", type=float, nargs="+", help="each row keeps its best on validation data")
    parser.add_argument("--config_overrides", help="model settings for every row, as name=value,name=value")
    return parser


def take_fraction(records: Any, share: float) -> Any:
    """Return the same fraction of a `Dataset` for every row."""
    if share >= 1:
        return records
    return records.shuffle(seed=0, keep_in_memory=True).select(range(math.ceil(share * len(records))))


def add_epoch_timing(task_class: Any, train_share: float) -> type[Task]:
    """Return `task_class` on a fraction of the training data, with `seconds_per_epoch` among its metrics.

    The time is that of training steps alone: processor time on a CPU, which other programs do not inflate.
    """

    class TimedTask(task_class):
        def __init__(self, options: Any, corpus: Corpus, seed: int) -> None:
            corpus = copy.copy(corpus)
            for split in corpus.keys() & {"train", "unlabelled"}:
                corpus[split] = take_fraction(corpus[split], train_share)
            super().__init__(options, corpus, seed)
            self.step_seconds: list[float] = []
            self.step_start: float | None = None

        def build_examples(self, model: Any) -> Sequence[Any]:
            examples = super().build_examples(model)
            self.example_count = len(examples)
            return examples

        def create_optimizer(self, model: Any, arguments: Any) -> Any:
            self.steps_per_epoch = math.ceil(self.example_count / arguments.train_batch_size)
            return super().create_optimizer(model, arguments)

        def on_step_begin(self, model: Any, progress: float) -> None:
            now = time.process_time() if model.device.type == "cpu" else time.perf_counter()
            if self.step_start is not None:
                self.step_seconds.append(now - self.step_start)
            self.step_start = now
            super().on_step_begin(model, progress)

        def predict(self, model: Any, texts: list[str]) -> list[Any]:
            self.step_start = None
            return super().predict(model, texts)

        def compute_metrics(self, model: Any, records: list[Any], predictions: list[Any]) -> dict[str, Any]:
            steps = self.step_seconds[1:]  # the first one compiles kernels
            seconds = statistics.mean(steps) * self.steps_per_epoch if steps else None
            return super().compute_metrics(model, records, predictions) | {"seconds_per_epoch": seconds}

    return TimedTask


class Comparison:
    def __init__(self, flags: argparse.Namespace, training_flags: list[str], options: RunOptions) -> None:
        self.flags, self.options = flags, options
        self.overrides = parse_training_flags(training_flags)
        logging.basicConfig(format="%(message)s")
        logging.getLogger("medlabel").setLevel(logging.INFO)

    def find_best_run(self, name: str, row: Row, *, by: str) -> dict[str, Any]:
        """Return the row's metrics, at the learning rate with the best validation score."""
        rates = [{"learning_rate": rate} for rate in self.flags.learning_rates or ()] or [{}]
        runs = [self.run(name, row, self.overrides | rate) | rate for rate in rates]
        return max(runs, key=lambda metrics: metrics["validation"][by])

    def run(self, name: str, row: Row, overrides: dict[str, Any]) -> dict[str, Any]:
        settings = [f"{key}={json.dumps(value)}" for key, value in row.config.items()]
        config = ",".join(filter(None, [self.flags.config_overrides, *settings]))
        options = replace(self.options, folds=self.flags.folds, config_overrides=config, **row.options)
        identity = repr((options, sorted(overrides.items()), self.flags.train_share)).encode()
        directory = Path(self.flags.output_dir, f"{row.task.__name__}-{hashlib.sha256(identity).hexdigest()[:12]}")
        if (metrics_path := directory / "metrics.json").exists():
            return json.loads(metrics_path.read_text(encoding="utf-8"))
        logger.info("Training %s in %s.", name, directory)
        return train(
            add_epoch_timing(row.task, self.flags.train_share), replace(options, output_dir=str(directory)), overrides
        )


def get_reported_split(metrics: Mapping[str, Any]) -> str:
    return next(split for split in ("cross_validation", "test", "validation") if split in metrics)


def get_reported_score(metrics: Mapping[str, Any], key: str) -> tuple[float | None, float | None]:
    """Return a score, and its standard deviation over folds if there were any."""
    if folds := metrics.get("cross_validation", {}).get(key):
        return folds["mean"], folds["sd"]
    return metrics.get("test", metrics["validation"]).get(key), None


def format_markdown_table(results: Mapping[str, Mapping[str, Any]], columns: Mapping[str, str]) -> str:
    """`columns` maps each heading to a score, which is shown in percent."""

    def format_cell(value: float | None, deviation: float | None) -> str:
        return (
            "" if value is None else f"{100 * value:.1f}" + ("" if deviation is None else f" ± {100 * deviation:.1f}")
        )

    lines = [["Model", *columns, "Seconds per epoch", "Learning rate"], ["---"] * (len(columns) + 3)]
    for name, metrics in results.items():
        seconds, rate = metrics["validation"].get("seconds_per_epoch"), metrics.get("learning_rate")
        cells = [format_cell(*get_reported_score(metrics, key)) for key in columns.values()]
        lines.append([name, *cells, f"{seconds:.1f}" if seconds else "", f"{rate:g}" if rate else ""])
    if not any(line[-1] for line in lines[2:]):
        lines = [line[:-1] for line in lines]
    split = get_reported_split(next(iter(results.values()))).replace("_", "-")
    return f"Scores: {split}\n\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines)
