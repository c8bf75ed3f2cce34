"""Timing contenders in turns, so that a change in the machine's speed hits all."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

K = TypeVar("K")

# Makes a call, and gives the seconds that it took.
Timer = Callable[[], float]


def time_call(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def spread_threads() -> None:
    """Give each thread of this process CPUs of its own, for good.

    Linux may leave a new thread on its parent's CPU for longer than a trial lasts.
    """
    with suppress(OSError, AttributeError):
        cpus = sorted(os.sched_getaffinity(0))
        threads = [int(task.name) for task in Path("/proc/self/task").iterdir()]
        for number, thread in enumerate(threads if len(threads) <= len(cpus) else ()):
            os.sched_setaffinity(thread, cpus[number :: len(threads)])


def _wait_until_idle() -> None:
    """Let the last contender's threads stop spinning, which takes them up to 0.1 s."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            return


def take_turns(
    timers: Mapping[K, Timer], rounds: int, turn: float
) -> dict[K, list[float]]:
    """For each round, the median of the calls in a turn of `turn` seconds or more."""
    turns: dict[K, list[float]] = {name: [] for name in timers}
    for _ in range(rounds):
        for name, timer in timers.items():
            _wait_until_idle()
            end = time.perf_counter() + turn
            times = [timer()]
            while time.perf_counter() < end:
                times.append(timer())
            turns[name].append(statistics.median(times))
    return turns


def race(
    contenders: Mapping[K, Callable[[], object]], rounds: int = 5, turn: float = 0.05
) -> dict[K, float]:
    """Each contender's median seconds a call."""
    timers = {name: partial(time_call, run) for name, run in contenders.items()}
    turns = take_turns(timers, rounds, turn)
    return {name: statistics.median(times) for name, times in turns.items()}
