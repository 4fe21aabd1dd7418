"""The ready coder beside one bare MiniLM pass, at start-up, and on very many and very long texts."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

from benchmarks.speed.timing import find_best_batch_size, measure_median_seconds
from medlabel.pipelines.pipeline_coding import CodingPipeline
from medlabel.training.coder.encoders import ENGLISH_ENCODER

NOTE_COUNT, CHUNK_LENGTH = 100, 128
# Prints the seconds since the script began, and the peak resident size.
_PROCESS = """
import time; start = time.perf_counter()
import sys, medlabel
from benchmarks.speed.memory import read_peak_megabytes
coder, text = medlabel.load(sys.argv[1]), sys.stdin.read()
inputs = {inputs}
if len(text) > 100: coder("Gout."); start = time.perf_counter()
sum(1 for _ in coder(iter(inputs)))
print(f"{{time.perf_counter() - start:.1f}} s, {{read_peak_megabytes():,.0f}} MB")
"""


def report_speed(coder: CodingPipeline, data_directory: Path) -> None:
    paths = sorted((data_directory / "codiesp/background/text_files_en").glob("*.txt"))
    notes = [path.read_text(encoding="utf-8") for path in paths]
    tokenizer, encoder = (
        AutoTokenizer.from_pretrained(ENGLISH_ENCODER),
        AutoModel.from_pretrained(ENGLISH_ENCODER).eval(),
    )

    @torch.inference_mode()
    def run_encoder(batch_size: int, texts: list[str]) -> None:
        chunks = tokenizer(texts, truncation=True, max_length=CHUNK_LENGTH, return_overflowing_tokens=True)["input_ids"]
        chunks.sort(key=len)
        for start in range(0, len(chunks), batch_size):
            encoder(**tokenizer.pad({"input_ids": chunks[start : start + batch_size]}, return_tensors="pt"))

    batch_size = find_best_batch_size(partial(run_encoder, texts=notes[:20]), (8, 16, 32))
    # New notes at every repeat, so that the coder's caches of words and codes get no unfair hits.
    batches = (notes[start : start + NOTE_COUNT] for start in range(0, len(notes), NOTE_COUNT))
    peer_batches = (notes[start : start + NOTE_COUNT] for start in range(0, len(notes), NOTE_COUNT))
    seconds = measure_median_seconds(
        {"ours": lambda: coder(next(batches)), "peer": lambda: run_encoder(batch_size, next(peer_batches))}
    )
    rates = {name: NOTE_COUNT / value for name, value in seconds.items()}
    ours, peer = rates["ours"], rates["peer"]
    print(f"Notes a second: {ours:.0f}; bare MiniLM in fp32: {peer:.1f}; ratio {ours / peer:.1f}")

    jobs = {
        "First result in a new process": ("[text]", "Admitted with pneumonia."),
        "100,000 short texts": ("[text[start * 50 : start * 50 + 50] for start in range(100_000)]", " ".join(notes)),
        "One note of ten million characters": ("[(3 * text)[:10_000_000]]", " ".join(notes)),
    }
    for name, (inputs, text) in jobs.items():
        command = [sys.executable, "-c", _PROCESS.format(inputs=inputs), coder.model.name_or_path]
        print(
            f"{name}: {subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout}", end=""
        )
