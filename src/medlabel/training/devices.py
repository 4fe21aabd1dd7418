"""Selects the device, the precision and the number of CPU threads of a training run."""

import logging
import os
from typing import Any

import psutil
import torch

from ..modeling.runtime.precision import get_default_compute
from ..modeling.runtime.thread_pool import get_cpu_limit

logger = logging.getLogger(__name__)


def configure_threads() -> None:
    """Use every physical core within the process's CPU affinity and cgroup quota, unless the user chose fewer."""
    thread_count = torch.get_num_threads()
    # Without `--cpu`, `accelerate launch` sets OMP_NUM_THREADS=1 for its one process.
    if "ACCELERATE_MIXED_PRECISION" in os.environ and "WORLD_SIZE" not in os.environ:
        launcher = psutil.Process().parent()
        has_thread_flag = any("threads" in word for word in launcher.cmdline() if word.startswith("--"))
        if not has_thread_flag and "OMP_NUM_THREADS" not in launcher.environ():
            thread_count = psutil.cpu_count(logical=False) or 1
    limit_per_process = max(get_cpu_limit() // int(os.environ.get("LOCAL_WORLD_SIZE", "1")), 1)
    torch.set_num_threads(min(thread_count, limit_per_process))


def get_device_defaults(overrides: dict[str, Any]) -> dict[str, Any]:
    """Return the `TrainingArguments` that suit this machine, given those that the user set."""
    use_cpu = overrides.get("use_cpu", not torch.accelerator.is_available())
    device = torch.device("cpu") if use_cpu else torch.accelerator.current_accelerator()
    if not use_cpu and torch.accelerator.device_count() > 1 and "WORLD_SIZE" not in os.environ:
        logger.info("Training on one GPU. To use all of them, start with `accelerate launch --multi_gpu`.")
    fp16 = overrides.get("fp16") or os.environ.get("ACCELERATE_MIXED_PRECISION") == "fp16"
    bf16 = not fp16 and device is not None and get_default_compute(device) == "bf16"
    return {"use_cpu": use_cpu, "bf16": bf16, "dataloader_pin_memory": not use_cpu}
