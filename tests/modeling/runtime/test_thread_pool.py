import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from medlabel.modeling.runtime import thread_pool
from medlabel.modeling.runtime.precision import get_active_compute, use_compute
from medlabel.modeling.runtime.thread_pool import compute_batch_size, parallel_map

CPU = torch.device("cpu")


def get_thread_state(_):
    return threading.current_thread(), torch.get_num_threads(), torch.is_grad_enabled()


@pytest.fixture(autouse=True)
def cpu_limit(monkeypatch):
    monkeypatch.setattr(thread_pool, "get_cpu_limit", lambda: 8)


@pytest.mark.parametrize(("thread_count", "worker_count"), [(2, 2), (6, 6), (64, 8)])
def test_every_allowed_core_gets_one_single_threaded_worker(threads, thread_count, worker_count):
    threads(thread_count)
    barrier = threading.Barrier(worker_count, timeout=30)
    with torch.no_grad():
        states = list(parallel_map(lambda _: get_thread_state(barrier.wait()), range(2 * worker_count), CPU))
    assert len({thread for thread, *_ in states}) == worker_count
    assert {state[1:] for state in states} == {(1, False)}
    assert torch.get_num_threads() == thread_count


def test_workers_inherit_the_callers_precision(threads):
    threads(2)
    with torch.no_grad(), use_compute("int8"):
        assert set(parallel_map(lambda _: get_active_compute(), range(8), CPU)) == {"int8"}


def test_other_threads_keep_their_thread_count(threads):
    threads(3)
    with torch.no_grad():
        assert list(parallel_map(abs, range(-9, 0), CPU)) == list(range(9, 0, -1))
    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(torch.get_num_threads).result() == torch.get_num_threads() == 3


@pytest.mark.parametrize("setting", [torch.enable_grad, lambda: torch.autocast("cpu")])
def test_work_with_gradients_or_autocast_stays_on_its_thread(threads, setting):
    threads(2)
    with torch.no_grad(), setting():
        assert set(parallel_map(get_thread_state, range(8), CPU)) == {get_thread_state(0)}


def test_nested_call_runs_on_its_worker(threads):
    def runs_inline(_):
        return set(parallel_map(get_thread_state, range(8), CPU)) == {get_thread_state(0)}

    threads(8)
    with torch.no_grad():
        assert all(parallel_map(runs_inline, range(8), CPU))


def test_an_error_reaches_the_caller(threads):
    threads(2)
    with torch.no_grad(), pytest.raises(ZeroDivisionError):
        list(parallel_map(lambda number: 1 / number, [1, 0, 2], CPU))


def test_a_thread_that_outlives_the_main_one_is_still_served():
    script = """
import threading, torch
from medlabel.modeling.runtime.thread_pool import parallel_map

@torch.no_grad()
def serve():
    threading.main_thread().join()
    torch.set_num_threads(2)
    print(sum(parallel_map(abs, [-1, -2, -3], torch.device("cpu"))))

threading.Thread(target=serve).start()
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "6\n"


@pytest.mark.parametrize(("total", "size"), [(0, 2048), (3000, 2048), (12_000, 6000), (24_000, 6000), (60_000, 10_000)])
def test_two_workers_get_equal_batch_counts(threads, total, size):
    threads(2)
    assert compute_batch_size(total, 10_000, CPU) == size
