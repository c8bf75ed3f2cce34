"""What a kernel costs besides its own work: compiling, starting, calling and memory.

python benchmarks/latency.py
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from unittest import mock

import numpy as np
import torch
from harness import EXAMPLES, describe_machine, print_header, print_row

import cotile

MATMUL = EXAMPLES / "matmul.co"
ROUNDS = 7
MEMORY_THREADS = 8

# Prints the resident memory in kB that a product adds, on one thread and then on more.
MEMORY_PROBE = """
import sys, numpy as np, cotile

def resident():
    with open("/proc/self/smaps_rollup") as file:
        return next(int(line.split()[1]) for line in file if line.startswith("Rss:"))

matmul = cotile.load(sys.argv[1]).matmul
matmul.load()
a, b, c = np.ones((3, 2048, 2048), np.float32)
for threads in sys.argv[2:]:
    before = resident()
    cotile.set_num_threads(int(threads))
    matmul(a, b, c)
    assert (c == 2048).all()
    print(resident() - before)
"""


def median_seconds(action: Callable[[], object]) -> float:
    return statistics.median(timeit.repeat(action, number=1, repeat=ROUNDS))


def python(*words: object) -> str:
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def load_and_check(**defines: object) -> cotile.Kernel:
    matmul = cotile.load(MATMUL, defines=defines).matmul
    a, b, c = np.arange(12, dtype=np.float32).reshape(3, 2, 2)
    matmul(a, b, c)
    assert (c == a @ b).all()
    return matmul


def load_with_an_empty_cache() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, COTILE_CACHE_DIR=folder),
    ):
        load_and_check()


def report_loading() -> None:
    load_and_check()
    cold = median_seconds(load_with_an_empty_cache)
    print_row("source to first result, warm process", f"{cold * 1e3:.0f} ms", "")
    edited = median_seconds(lambda: load_and_check(UNIQUE=time.time_ns()))
    print_row("the same, after an edit", f"{edited * 1e3:.0f} ms", "")
    cached = median_seconds(load_and_check)
    print_row("the same, from the cache", f"{cached * 1e3:.1f} ms", "")
    run = median_seconds(lambda: python("-m", "cotile", "run", MATMUL))
    floor = median_seconds(lambda: python("-c", "import numpy"))
    peer = f"{floor * 1e3:.0f} ms (`import numpy`)"
    print_row("cached `cotile run`, whole process", f"{run * 1e3:.0f} ms", peer)


def microseconds(call: Callable[[], object]) -> str:
    count = 5000
    seconds = median_seconds(lambda: timeit.timeit(call, number=count))
    return f"{seconds / count * 1e6:.2f} µs"


def report_calls(library: str, convert: Callable[[np.ndarray], object], peer) -> None:
    matmul = load_and_check()
    a, b, c = (convert(np.ones((4, 4), np.float32)) for _ in range(3))
    matmul(a, b, c)
    assert (np.asarray(c) == 4).all()
    print_row(
        f"a call on 4x4 {library} tensors",
        microseconds(lambda: matmul(a, b, c)),
        f"{microseconds(lambda: peer(a, b, out=c))} (its `matmul`)",
    )


def report_memory() -> None:
    first, rest = map(
        int, python("-c", MEMORY_PROBE, MATMUL, 1, MEMORY_THREADS).split()
    )
    print_row("memory of a 2048³ product, one thread", f"{first / 1024:.1f} MB", "")
    print_row("each further thread", f"{rest / 1024 / (MEMORY_THREADS - 1):.1f} MB", "")


def main() -> None:
    print(f"{describe_machine()}; {MATMUL.name}; medians of {ROUNDS}")
    print_header(["what", "cotile", "beside"])
    with tempfile.TemporaryDirectory() as folder:
        os.environ["COTILE_CACHE_DIR"] = folder
        report_loading()
        report_calls("NumPy", np.asarray, np.matmul)
        report_calls("torch", torch.from_numpy, torch.matmul)
        if sys.platform == "linux":
            report_memory()


if __name__ == "__main__":
    main()
