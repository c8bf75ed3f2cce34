"""How many threads a CPU kernel may use."""

from __future__ import annotations

import math
import operator
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ...backends.cpu.abi import MAX_THREADS
from ..settings import read_setting

_CGROUPS = Path("/sys/fs/cgroup")

_chosen: int | None = None
_pools: list[Callable[[int], None]] = []


def quota_cpus(cgroups: Path = _CGROUPS) -> int | None:
    """The CPUs' worth of time that a container allows, rounded up, if limited."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            words = " ".join((cgroups / name).read_text() for name in names).split()
            quota, period = map(int, words)
            if quota > 0 and period > 0:
                return math.ceil(quota / period)
    return None


def usable_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        count = len(os.sched_getaffinity(0))
    else:
        count = os.cpu_count() or 1
    return min(count, quota_cpus() or count, MAX_THREADS)


def get_num_threads() -> int:
    global _chosen
    if _chosen is None:
        _chosen = read_setting("COTILE_NUM_THREADS", 1, MAX_THREADS) or usable_cpus()
    return _chosen


def set_num_threads(count: int) -> None:
    global _chosen
    if not 1 <= operator.index(count) <= MAX_THREADS:
        raise ValueError(f"the thread count must be 1 to {MAX_THREADS}, not {count}")
    _chosen = operator.index(count)
    for tell in _pools:
        tell(_chosen)


def follow_num_threads(tell: Callable[[int], None]) -> None:
    """Call `tell` with the count now, and whenever it changes."""
    _pools.append(tell)
    tell(get_num_threads())
