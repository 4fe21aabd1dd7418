import os
import subprocess
import sys

import psutil
import pytest
import torch

from medlabel.modeling.runtime import thread_pool
from medlabel.training import devices


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
        ({}, 8),
    ],
)
def test_training_threads_respect_affinity_and_cgroup_quota(files, expected, threads, tmp_path, monkeypatch):
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    monkeypatch.setattr(thread_pool, "_CGROUP_DIRECTORY", tmp_path)
    monkeypatch.setattr(thread_pool, "_read_cpu_quota", thread_pool._read_cpu_quota.__wrapped__)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    threads(64)
    devices.configure_threads()
    assert torch.get_num_threads() == expected


def test_accelerate_launch_trains_on_every_core(tmp_path):
    script = tmp_path / "threads.py"
    script.write_text(
        "import torch\nfrom medlabel.training import devices\n"
        "devices.configure_threads()\nprint(torch.get_num_threads())"
    )
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    command = [sys.executable, "-m", "accelerate.commands.launch", script]
    process = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert int(process.stdout) == min(psutil.cpu_count(logical=False), thread_pool.get_cpu_limit())
