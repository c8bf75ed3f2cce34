"""Time and peak memory of the warp-specialised GEMM in the simulator, all checks on."""

from __future__ import annotations

import multiprocessing
import resource
import sys
import time

import numpy as np
from harness import EXAMPLES, describe_machine, print_header, print_row

import cotile

DEPTH = 512
SHAPES = ((128, 256), (256, 512), (512, 512), (1024, 1024), (2048, 2048))
TILE = (128, 256)


def measure(m: int, n: int) -> tuple[float, float]:
    """Seconds for one call, and the most megabytes that this process has held."""
    generator = np.random.default_rng(0)
    a, b = (generator.uniform(-1, 1, (x, DEPTH)).astype(np.float16) for x in (m, n))
    c = np.empty((m, n), np.float16)
    kernel = cotile.load(EXAMPLES / "matmul_hopper.co", "sim").matmul
    start = time.perf_counter()
    kernel(a, b, c)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    expected = a.astype(np.float32) @ b.T.astype(np.float32)
    np.testing.assert_allclose(c, expected, rtol=2e-3, atol=2e-3)
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def main() -> None:
    print(describe_machine())
    print_header(["M", "N", "K", "blocks", "seconds", "ms a block", "peak MB"])
    for m, n in SHAPES:
        # A new process for each size, so that the peak is that size's own.
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            seconds, megabytes = pool.apply(measure, (m, n))
        blocks = m // TILE[0] * (n // TILE[1])
        figures = f"{seconds:.2f}", f"{1e3 * seconds / blocks:.0f}", f"{megabytes:.0f}"
        print_row(m, n, DEPTH, blocks, *figures)


if __name__ == "__main__":
    main()
