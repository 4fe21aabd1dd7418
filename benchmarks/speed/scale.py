"""Time and peak memory as inputs grow. Each case has its own process."""

import contextlib
import json
import multiprocessing
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import medlabel
from benchmarks.speed import inputs
from benchmarks.speed.memory import read_peak_megabytes
from benchmarks.speed.tables import Cells, format_figure
from benchmarks.speed.timing import measure_seconds
from medlabel.dataset_scripts.terminology.code_systems import list_billable_codes
from medlabel.training import train_icd

TEXT_COUNTS = (10_000, 100_000)
TEXT_LENGTHS = (100_000, 1_000_000, 10_000_000)
CODE_COUNT, NOTE_TOKENS, NOTE_COUNT, STEP_COUNT = 9000, 4000, 60, 4
VALIDATION_NOTE_COUNT = 2


def _measure(work: str, job: Callable[[], object]) -> Cells:
    seconds = measure_seconds(job)
    return {"Work": work, "Seconds": format_figure(seconds), "Peak memory, MB": format_figure(read_peak_megabytes())}


def run_in_new_process(function: Callable[..., list[Cells]], *arguments: Any, **options: Any) -> list[Cells]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **options).result()


def measure_prediction(directory: Path, cases: dict[str, list[str]], **options: Any) -> list[Cells]:
    """The peak never falls, so the cases go from small to large. Results are dropped as they come."""
    pipeline = medlabel.load(directory, device="cpu")
    pipeline(next(iter(cases.values()))[0][:200])

    def run(texts: list[str]) -> None:
        deque(pipeline(iter(texts), **options), maxlen=0)

    return [_measure(work, partial(run, texts)) for work, texts in cases.items()]


def measure_training(work: str, flags: list[str]) -> list[Cells]:
    def train() -> None:
        with contextlib.redirect_stdout(sys.stderr):
            if train_icd(flags):
                raise RuntimeError("Training failed.")

    return [_measure(work, train)]


def _measure_many_codes(notes: list[str], directory: Path) -> Iterator[Cells]:
    """Real ICD-10 codes, assigned to the notes round-robin: the model has the real size, and learns nothing."""
    billable_codes = list_billable_codes("icd10")
    codes = billable_codes[:: len(billable_codes) // CODE_COUNT][:CODE_COUNT]
    records = [
        {"id": str(n), "text": note, "codes": codes[n % NOTE_COUNT :: NOTE_COUNT]} for n, note in enumerate(notes)
    ]
    flags = [
        "--code_system",
        "icd10",
        "--min_code_count",
        "1",
        "--max_steps",
        str(STEP_COUNT),
        "--output_dir",
        str(directory / "model"),
    ]
    flags += ["--config_overrides", "frozen_share=0.5"]  # so few notes would leave the encoder frozen
    for split, part in (("train", records[:NOTE_COUNT]), ("validation", records[NOTE_COUNT:])):
        (path := directory / f"{split}.jsonl").write_text("\n".join(map(json.dumps, part)))
        flags += [f"--{split}_file", str(path)]
    size = f"Coder, {CODE_COUNT:,} codes, notes of {NOTE_TOKENS:,} tokens"
    yield from run_in_new_process(
        measure_training, f"{size}: a whole training run of {STEP_COUNT} steps on {NOTE_COUNT} notes", flags
    )
    validation_notes = notes[NOTE_COUNT:]
    cases = {
        f"{size}: {len(validation_notes)} notes": validation_notes,
        f"{size}: {10 * len(validation_notes)} notes": notes[: 10 * len(validation_notes)],
    }
    # A model that has learned nothing returns nearly every code at its threshold.
    yield from run_in_new_process(measure_prediction, directory / "model", cases, top_k=20)


def measure_rows(data_dir: Path, get_model: Callable[[str], Path]) -> Iterator[Cells]:
    texts = {task: inputs.read_documents(task, data_dir) for task in inputs.MODELS}
    for task, name in inputs.MODELS.items():
        title, documents = task.capitalize(), texts[task]
        short_cases = {
            f"{title}: {count:,} short texts": inputs.extract_short_texts(documents, count) for count in TEXT_COUNTS
        }
        long_cases = {
            f"{title}: one text of {size:,} characters": [inputs.build_long_text(documents, size)]
            for size in TEXT_LENGTHS
        }
        for cases in (short_cases, long_cases):
            yield from run_in_new_process(measure_prediction, get_model(name), cases)
    tokenizer = medlabel.load(get_model(inputs.MODELS["coder"]), device="cpu").tokenizer
    notes = inputs.build_notes_of_length(
        texts["coder"], tokenizer, tokens=NOTE_TOKENS, count=NOTE_COUNT + VALIDATION_NOTE_COUNT
    )
    with tempfile.TemporaryDirectory() as directory:
        yield from _measure_many_codes(notes, Path(directory))
