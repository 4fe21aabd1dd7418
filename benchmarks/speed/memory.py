"""The one way in which the benchmarks measure memory. It imports nothing that would add to the figure."""

import re
from pathlib import Path


def read_peak_megabytes() -> float:
    """Return this process's peak resident size. `getrusage` would give a peak inherited from the parent process."""
    [kibibytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kibibytes) * 1024 / 1e6
