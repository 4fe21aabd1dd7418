"""The one way in which every row of the speed tables is timed."""

import platform
import re
import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

REPEATS = 5

Job = Callable[[], object]


@dataclass(frozen=True)
class Row:
    """One piece of work, `amount` of `unit`, and the seconds that it took us and a peer."""

    work: str
    peer: str
    amount: float
    unit: str
    seconds: float
    peer_seconds: float
    fp32_seconds: float | None = None
    note: str = ""

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def measure_seconds(job: Job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def measure_median_seconds(jobs: Mapping[str, Job]) -> dict[str, float]:
    """Warm each job up, then time them in turn, so that background load affects all of them equally."""
    for job in jobs.values():
        job()
    rounds = [{name: measure_seconds(job) for name, job in jobs.items()} for _ in range(REPEATS)]
    return {name: statistics.median(times[name] for times in rounds) for name in jobs}


def find_best_batch_size(run: Callable[[int], object], sizes: Iterable[int]) -> int:
    """The size at which `run(size)` is fastest, each timed after a warm-up of its own."""

    def measure_warm_seconds(size: int) -> float:
        run(size)
        return measure_seconds(lambda: run(size))

    return min(sizes, key=measure_warm_seconds)


def compare(
    work: str,
    peer: str,
    *,
    ours: Job,
    theirs: Job,
    amount: float,
    unit: str,
    ours_fp32: Job | None = None,
    note: str = "",
) -> Row:
    """Time two jobs that do the same work. Give `ours_fp32` too where `ours` is in a faster precision."""
    jobs = {"ours": ours, "theirs": theirs} | ({"fp32": ours_fp32} if ours_fp32 else {})
    seconds = measure_median_seconds(jobs)
    return Row(work, peer, amount, unit, seconds["ours"], seconds["theirs"], seconds.get("fp32"), note)


def get_processor_name() -> str:
    """Virtual machines often hide the model's name, so its family and number are given too."""
    if platform.system() != "Linux":
        return platform.processor()
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "model name" not in fields:
        return platform.machine()
    return f"{fields['model name']} (family {fields.get('cpu family')}, model {fields.get('model')})"
