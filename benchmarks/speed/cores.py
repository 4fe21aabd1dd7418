"""Two cores against one, and each model's arithmetic rate as a share of the processor's peak."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

import medlabel
from benchmarks.speed import inputs
from benchmarks.speed.longformer import TOKENS, build_longformer_coders
from benchmarks.speed.tables import Cells, format_figure
from benchmarks.speed.timing import Job, measure_median_seconds, measure_seconds
from medlabel.modeling.runtime.precision import convert_precision, get_default_compute
from medlabel.pipelines.pipeline_coding import CodingPipeline

DOCUMENT_COUNT, LONG_NOTE_COUNT = 30, 4
LONGFORMER_LAYER_COUNT = 3  # they are alike, so more would scale no differently
PRODUCT_SIZES = (512, 1024, 2048)


def run_with_threads(threads: int, job: Job) -> None:
    previous_count = torch.get_num_threads()
    torch.set_num_threads(threads)
    with mock.patch.dict(os.environ, TOKENIZERS_PARALLELISM=str(threads > 1).lower()):
        job()
    torch.set_num_threads(previous_count)


@torch.no_grad()
def measure_peak_rate(compute: str) -> float:
    """Return the operations per second on two threads, in the fastest of several square matrix products."""
    rates = []
    for size in PRODUCT_SIZES:
        layer = convert_precision(nn.Sequential(nn.Linear(size, size, bias=False)), compute)
        product = partial(run_with_threads, 2, partial(layer, torch.randn(size, size).to(next(layer.parameters()))))
        rates.append(2 * size**3 / min(measure_seconds(product) for _ in range(10)))
    return max(rates)


def count_operations(pipeline: Any, texts: list[str]) -> int:
    """Count those of matrix products and convolutions, in bf16: torch cannot count oneDNN's fp32 layers."""
    with mock.patch.object(pipeline, "compute", "bf16"), FlopCounterMode(display=False) as counter:
        run_with_threads(1, partial(pipeline, texts))  # the counter sees its own thread only
    return counter.get_total_flops()


def _build_workloads(data_dir: Path, get_model: Callable[[str], Path]) -> Iterator[tuple[str, Any, list[str]]]:
    notes, texts = (inputs.read_documents(kind, data_dir)[:DOCUMENT_COUNT] for kind in ("coder", "tagger"))
    for name, model_name in (("Default", "ruijin"), ("Fast", "ruijin-fast"), ("Paper", "ruijin-paper")):
        yield f"{name} tagger", medlabel.load(get_model(model_name), device="cpu"), texts
    coder = medlabel.load(get_model(inputs.MODELS["coder"]), device="cpu")
    yield "Default coder", coder, notes
    longformer = CodingPipeline(
        build_longformer_coders(coder.model, num_hidden_layers=LONGFORMER_LAYER_COUNT)[0], device="cpu"
    )
    long_notes = inputs.build_notes_of_length(notes, coder.tokenizer, tokens=TOKENS, count=LONG_NOTE_COUNT)
    yield f"Longformer + DLAC, {LONGFORMER_LAYER_COUNT} layers, {LONG_NOTE_COUNT} notes", longformer, long_notes
    yield "The same, one note", longformer, long_notes[:1]


def measure_rows(data_dir: Path, get_model: Callable[[str], Path]) -> Iterator[Cells]:
    compute = get_default_compute("cpu")
    peak = measure_peak_rate(compute)
    for name, pipeline, texts in _build_workloads(data_dir, get_model):
        job = partial(pipeline, texts)
        seconds = measure_median_seconds(
            {"one": partial(run_with_threads, 1, job), "two": partial(run_with_threads, 2, job)}
        )
        rate = count_operations(pipeline, texts) / seconds["two"]
        yield {
            f"Predicting in {compute}": name,
            "Two cores against one": f"{format_figure(seconds['one'] / seconds['two'])}x",
            "GFLOP/s on two": format_figure(rate / 1e9),
            f"Share of the peak, {format_figure(peak / 1e9)} GFLOP/s": f"{rate / peak:.0%}",
        }
