"""What the benchmarks share: a clean environment, alternating timing, and tables."""

from __future__ import annotations

import math
import os
import statistics
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from cotile.runtime.machine import cpu_model
from cotile.tune.timing import race as race

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"

# These would hold OpenBLAS back from its best kernels.
_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def restart_without_overrides() -> None:
    """OpenBLAS reads its variables as it loads, so start again if any is set."""
    if any([os.environ.pop(name, None) for name in _OVERRIDES]):  # noqa: C419
        os.execv(sys.executable, sys.orig_argv)


def describe_machine() -> str:
    return f"{cpu_model()}, {os.cpu_count()} cores"


def geometric_mean(values: Iterable[float]) -> float:
    return math.exp(statistics.fmean(map(math.log, values)))


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(names: Sequence[str]) -> None:
    """Start a Markdown table."""
    print()
    print_row(*names)
    print("|" + "---|" * len(names))
