"""What the benchmarks share: a clean environment, alternating timing, and tables."""

from __future__ import annotations

import math
import os
import platform
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"

# These would hold OpenBLAS back from its best kernels.
_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def restart_without_overrides() -> None:
    """OpenBLAS reads its variables as it loads, so start again if any is set."""
    if any([os.environ.pop(name, None) for name in _OVERRIDES]):  # noqa: C419
        os.execv(sys.executable, sys.orig_argv)


def describe_machine() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(":")[1].strip() for line in lines if "model name" in line]
    return f"{names[0] if names else platform.machine()}, {os.cpu_count()} cores"


def _wait_until_idle() -> None:
    """Let the last contender's threads stop spinning, which takes them up to 0.1 s."""
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.001:
            return


def race(
    contenders: Mapping[str, Callable[[], object]], rounds: int = 5, turn: float = 0.05
) -> dict[str, float]:
    """Each contender's median seconds a call, in turns of `turn` seconds or more."""
    turns: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            _wait_until_idle()
            times: list[float] = []
            while sum(times) < turn:
                start = time.perf_counter()
                run()
                times.append(time.perf_counter() - start)
            turns[name].append(statistics.median(times))
    return {name: statistics.median(times) for name, times in turns.items()}


def geometric_mean(values: Iterable[float]) -> float:
    return math.exp(statistics.fmean(map(math.log, values)))


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(names: Sequence[str]) -> None:
    """Start a Markdown table."""
    print()
    print_row(*names)
    print("|" + "---|" * len(names))
