"""Runs the independent batches of a prediction in parallel, one on each CPU core.

torch's intra-op parallelism leaves all threads but one idle during small operations, numpy and Python code.
With one batch per thread, every core stays busy.
"""

import contextvars
import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

CACHE_LOCK = threading.RLock()  # held while a cache that all workers share is filled
_MIN_BATCH_SIZE = 2048  # characters or tokens: a smaller batch does not amortize the dispatch to a worker
_THREAD_NAME = "medlabel-worker"
_IMPORTING_PID = os.getpid()
_CGROUP_DIRECTORY = Path("/sys/fs/cgroup")


@cache
def raise_mmap_threshold() -> None:
    """Free one large block, so that glibc stops unmapping activations and faulting them in again at each layer."""
    torch.empty(31 << 20, dtype=torch.uint8, device="cpu")


@cache
def _read_cpu_quota() -> float:
    """Return the cgroup's CPU quota in cores, as `docker run --cpus` or a Kubernetes limit sets it."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup v2, then v1
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((_CGROUP_DIRECTORY / name).read_text() for name in names).split())
            if quota > 0:
                return quota / period
    return math.inf


def get_cpu_limit() -> int:
    """Return the number of cores that the process's CPU affinity and cgroup quota allow."""
    cpu_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cpu_count, _read_cpu_quota()))


def _get_thread_limit() -> int:
    # In a forked child, OpenMP would wait forever for the parent's threads.
    return min(torch.get_num_threads(), get_cpu_limit()) if os.getpid() == _IMPORTING_PID else 1


@contextmanager
def limit_threads() -> Iterator[None]:
    """Temporarily lower torch's thread count to the CPU limit, or to 1 in a forked child."""
    thread_count, limit = torch.get_num_threads(), _get_thread_limit()
    if limit == thread_count:
        yield
        return
    torch.set_num_threads(limit)
    try:
        yield
    finally:
        torch.set_num_threads(thread_count)


@cache
def _get_executor(worker_count: int) -> ThreadPoolExecutor:
    executor, barrier = ThreadPoolExecutor(worker_count, _THREAD_NAME), threading.Barrier(worker_count)

    def init_worker(_: int) -> None:
        torch.get_num_threads()  # torch's lazy per-thread initialization would overwrite the next setting
        torch.set_num_threads(1)
        barrier.wait()

    thread_count = torch.get_num_threads()
    list(executor.map(init_worker, range(worker_count)))
    torch.set_num_threads(thread_count)  # new threads inherit the last value that any thread has set
    return executor


def get_worker_count(device: torch.device) -> int:
    """Return torch's thread count within the CPU limit; 1 on other devices, in a worker, and in a forked child."""
    is_worker = threading.current_thread().name.startswith(_THREAD_NAME)
    return 1 if is_worker or device.type != "cpu" else _get_thread_limit()


def compute_batch_size(total_size: int, max_size: int, device: torch.device) -> int:
    """Return the batch size, up to `max_size`, that gives every worker the same number of batches."""
    size_per_worker = math.ceil(total_size / get_worker_count(device))
    batches_per_worker = max(math.ceil(size_per_worker / max_size), 1)
    return min(max(math.ceil(size_per_worker / batches_per_worker), _MIN_BATCH_SIZE), max_size)


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item], device: torch.device) -> Iterator[Result]:
    """Apply `function` to `items` on the workers, in the caller's precision, and yield the results in order.

    It runs on the calling thread if the items would occupy half of the workers or fewer, or if gradients or
    autocast, which are thread-local, are enabled.
    """
    worker_count = get_worker_count(device)
    is_worthwhile = worker_count > 1 and 2 * len(items) > worker_count
    if not is_worthwhile or torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"):
        return map(function, items)
    context, is_inference_mode = contextvars.copy_context(), torch.is_inference_mode_enabled()

    def run_item(item: Item) -> Result:
        with torch.inference_mode(is_inference_mode), torch.no_grad():
            return context.copy().run(function, item)

    try:
        with CACHE_LOCK:
            executor = _get_executor(worker_count)
        return executor.map(run_item, items)
    except RuntimeError:  # executors reject work after the main thread has exited, while a server's threads continue
        return map(function, items)
