"""Latencies other than bulk prediction: start-up, single calls, and the parts of a training run."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch

import medlabel
from benchmarks.speed import inputs
from benchmarks.speed.tables import Cells, format_figure
from benchmarks.speed.timing import Job, measure_median_seconds, measure_seconds
from medlabel.training.arguments import CoderOptions, RunOptions
from medlabel.training.coder.task import CoderTask
from medlabel.training.tagger.task import TaggerTask

Timings = Iterator[tuple[str, float]]

DOCUMENT_COUNT = 8
TASKS = {"coder": (CoderTask, CoderOptions), "tagger": (TaggerTask, RunOptions)}
FIRST_RESULT = "import sys, medlabel; medlabel.load(sys.argv[1], device='cpu')(sys.argv[2])"


def _time_startup(directory: Path, sentence: str) -> Timings:
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", FIRST_RESULT, str(directory), sentence]
        start = partial(subprocess.run, command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
        for state in ("cold", "warm"):
            yield f"From process start to the first result, numba's cache {state}", measure_seconds(start)


def _time_calls(pipeline: Any, sentence: str, documents: list[str]) -> Timings:
    @torch.no_grad()
    def call_model() -> None:
        pipeline.model(**pipeline.tokenizer(documents, padding=True, return_tensors="pt"))

    yield from measure_median_seconds({"One short sentence": partial(pipeline, sentence)}).items()
    jobs: dict[str, Job] = {
        "the pipeline": partial(pipeline, documents),
        "the tokenizer and `AutoModel`": call_model,
    }
    for route, seconds in measure_median_seconds(jobs).items():
        yield f"{len(documents)} documents through {route}", seconds


def _time_training_stages(kind: str, data_dir: Path, trained: Any) -> Timings:
    yield "Reading the corpus", measure_seconds(partial(inputs.load_corpus, kind, data_dir))
    corpus, (task_class, options_class) = inputs.load_corpus(kind, data_dir), TASKS[kind]
    task = task_class(options_class(output_dir=""), corpus, seed=0)
    yield (
        "Before the first step: terms (coder), or vocabulary and word2vec (tagger)",
        measure_seconds(task.build_model),
    )
    records = corpus["validation"].to_list()
    texts = [record["text"] for record in records]
    yield (
        "One validation during training",
        measure_seconds(lambda: task.tune_thresholds(trained, records, task.predict(trained, texts))),
    )


def _time_model(kind: str, data_dir: Path, directory: Path) -> Timings:
    documents, pipeline = inputs.read_documents(kind, data_dir), medlabel.load(directory, device="cpu")
    [sentence] = inputs.extract_short_texts(documents, 1)
    yield from _time_startup(directory, sentence)
    yield from _time_calls(pipeline, sentence, documents[:DOCUMENT_COUNT])
    yield from _time_training_stages(kind, data_dir, pipeline.model)


def measure_rows(data_dir: Path, get_model: Callable[[str], Path]) -> Iterator[Cells]:
    coder, tagger = (_time_model(kind, data_dir, get_model(name)) for kind, name in inputs.MODELS.items())
    for (work, coding), (_, tagging) in zip(coder, tagger, strict=True):
        yield {"Work": work, "Coder, seconds": format_figure(coding), "Tagger, seconds": format_figure(tagging)}
