"""The peak memory of causal attention by sequence length, in fresh processes."""

from __future__ import annotations

import argparse
import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from harness import describe_machine, print_header, print_row

from cotile import ops

HEADS, SIZE = 12, 64
MIB = 1 << 20
# A short sequence that takes the same kernel as long ones.
_WARM_UP = 64


def peak_bytes() -> int:
    """On Linux, `ru_maxrss` would start from the peak of the parent."""
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def growth(length: int) -> int:
    """How far the inputs and one call raise the peak, once the kernel is loaded."""
    ops.attention(*np.zeros((3, 1, 1, _WARM_UP, SIZE), np.float32))
    before = peak_bytes()
    random = np.random.default_rng(0)
    q, k, v = random.standard_normal((3, 1, HEADS, length, SIZE), np.float32)
    result = ops.attention(q, k, v, causal=True)
    used = peak_bytes() - before
    weights = np.exp(k[0, 0] @ q[0, 0, -1] / np.sqrt(SIZE))
    expected = weights @ v[0, 0] / weights.sum()
    np.testing.assert_allclose(result[0, 0, -1], expected, atol=1e-5)
    return used


def in_fresh_process(length: int) -> int:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(growth, length).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lengths", type=int, nargs="+", default=[1024, 10240])
    lengths = parser.parse_args().lengths
    print(f"{describe_machine()}; {HEADS} heads of {SIZE}, f32")
    # The compiler's own peak stays out of the figures: it fills the cache here.
    in_fresh_process(_WARM_UP)
    print_header(["Tokens", "Peak MiB", "q, k, v and o", "KiB a token", "All scores"])
    for length in lengths:
        used = in_fresh_process(length)
        tensors, scores = (4 * HEADS * length * n / MIB for n in (4 * SIZE, length))
        figures = used / MIB, tensors, used / length / 1024, scores
        print_row(length, *(f"{figure:.1f}" for figure in figures))


if __name__ == "__main__":
    main()
