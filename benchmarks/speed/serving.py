"""Times `medlabel serve` with 32 clients on loopback, beside one batch call on the same texts.

python -m benchmarks.speed.serving --data_dir DATA [--models icd10-en clinical-en]
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import numpy as np
import psutil

import medlabel

CLIENT_COUNT = 32
# A score may differ in its last digits with the batch, and so cross a threshold or swap with an equal one.
MIN_RESULT_OVERLAP = 0.5


@dataclass(frozen=True)
class Round:
    """One pass over all texts through the service."""

    seconds: float
    cpu_seconds: float
    resident_bytes: int
    latencies: list[float]
    responses: list[bytes | None]


@contextmanager
def start_service(model: str, compute: str) -> Iterator[tuple[str, psutil.Process]]:
    """Yield the URL and the process of a service on a free loopback port."""
    command = [sys.executable, "-m", "medlabel", "serve", "--port=0", f"--model={model}", f"--compute={compute}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(match[0] for line in process.stderr if (match := re.search(r"http://127\.0\.0\.1:\d+", line)))
            yield url, psutil.Process(process.pid)
        finally:
            process.terminate()


async def run_round(url: str, process: psutil.Process, bodies: list[bytes]) -> Round:
    """Each client sends its next request as soon as it has a response."""
    responses: list[bytes | None] = [None] * len(bodies)
    latencies = []
    pending_bodies = enumerate(bodies)

    async def run_client(session: aiohttp.ClientSession) -> None:
        for index, body in pending_bodies:
            request_start = time.perf_counter()
            async with session.post(url, data=body) as response:
                content = await response.read()
            latencies.append(time.perf_counter() - request_start)
            responses[index] = content if response.status == 200 else None

    async with aiohttp.ClientSession() as session:
        start, cpu_start = time.perf_counter(), sum(process.cpu_times()[:2])
        await asyncio.gather(*(run_client(session) for _ in range(CLIENT_COUNT)))
        seconds, cpu_seconds = time.perf_counter() - start, sum(process.cpu_times()[:2]) - cpu_start
    return Round(seconds, cpu_seconds, process.memory_info().rss, latencies, responses)


def get_result_keys(results: list[dict]) -> set[tuple]:
    """Return what identifies one text's results: labels with their offsets."""
    return {
        (result.get("label") or result["entity_group"], span["start"], span["end"])
        for result in results
        for span in result.get("evidence", [result])
    }


def count_mismatches(responses: list[bytes | None], expected: list[list[dict]]) -> int:
    """Count the requests that failed, or that got another text's results."""
    mismatch_count = 0
    for response, expected_results in zip(responses, expected, strict=True):
        if response is None:
            mismatch_count += 1
            continue
        keys, expected_keys = get_result_keys(json.loads(response)[0]), get_result_keys(expected_results)
        mismatch_count += len(keys & expected_keys) < MIN_RESULT_OVERLAP * len(keys | expected_keys)
    return mismatch_count


def measure_model(model: str, texts: list[str], compute: str, round_count: int) -> dict[str, str]:
    """Return one row of the table. Batch calls and rounds alternate, after one warm-up of each."""
    pipeline = medlabel.load(model, compute=compute)
    expected = pipeline(texts)
    bodies = [json.dumps({"inputs": [text]}).encode() for text in texts]
    rounds, batch_seconds, batch_cpu_seconds = [], [], []
    with start_service(model, compute) as (url, process):
        asyncio.run(run_round(url, process, bodies))
        for _ in range(round_count):
            start, cpu_start = time.perf_counter(), time.process_time()
            pipeline(texts)
            batch_seconds.append(time.perf_counter() - start)
            batch_cpu_seconds.append(time.process_time() - cpu_start)
            rounds.append(asyncio.run(run_round(url, process, bodies)))
    seconds, cpu_seconds = np.median([(result.seconds, result.cpu_seconds) for result in rounds], axis=0)
    median_latency, p99_latency = np.percentile([result.latencies for result in rounds], [50, 99])
    return {
        "Model": model,
        "Batch, notes/s": f"{len(texts) / np.median(batch_seconds):,.0f}",
        "Service, notes/s": f"{len(texts) / seconds:,.0f}",
        "Of batch": f"{np.median(batch_seconds) / seconds:.0%}",
        "Of batch, by CPU time": f"{np.median(batch_cpu_seconds) / cpu_seconds:.0%}",
        "Median, ms": f"{1000 * median_latency:,.0f}",
        "99th percentile, ms": f"{1000 * p99_latency:,.0f}",
        "Requests": f"{round_count * len(texts):,}",
        "Lost or mixed up": str(sum(count_mismatches(result.responses, expected) for result in rounds)),
        "First round, MB": f"{rounds[0].resident_bytes / 1e6:,.0f}",
        "Last round, MB": f"{rounds[-1].resident_bytes / 1e6:,.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data_dir", type=Path, required=True, help="holds codiesp")
    parser.add_argument("--models", nargs="+", default=["icd10-en", "clinical-en"], help="models that read English")
    parser.add_argument("--compute", default="fp32")
    parser.add_argument("--note_count", type=int, default=1000)
    parser.add_argument("--round_count", type=int, default=5)
    options = parser.parse_args()
    corpus = medlabel.load_dataset("codiesp", options.data_dir / "codiesp")
    texts = list(corpus["unlabelled"]["text"])[: options.note_count]
    rows = [measure_model(model, texts, options.compute, options.round_count) for model in options.models]
    print(f"{len(texts):,} notes of {np.mean([len(text) for text in texts]):,.0f} characters on average\n")
    for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
