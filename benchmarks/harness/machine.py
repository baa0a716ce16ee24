"""Describes the hardware, and measures how much CPU other programs used during a run."""

import os
import platform
import time
from pathlib import Path

import psutil


def describe() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return (
        f"{len(os.sched_getaffinity(0))} cores of {next(models, platform.machine())}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Linux {platform.machine()}, "
        f"{platform.python_implementation()} {platform.python_version()}"
    )


class LoadMeter:
    """Measures other programs' CPU. Wait for all child processes first, or they count as others."""

    def __init__(self) -> None:
        self._time, self._others = time.monotonic(), _others_cpu()

    def other_cores(self) -> float:
        return max(0, _others_cpu() - self._others) / (time.monotonic() - self._time)


def _others_cpu() -> float:
    system, own = psutil.cpu_times(), os.times()
    busy = sum(system) - system.idle - system.iowait - system.guest - system.guest_nice
    return busy - (own.user + own.system + own.children_user + own.children_system)
