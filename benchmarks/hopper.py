"""The warp-specialised f16 product beside the plain f32 one, both on this CPU."""

from __future__ import annotations

from functools import partial

import numpy as np
from harness import EXAMPLES, describe_machine, print_header, print_row, race

import cotile

SIZES = (512, 1024, 2048)


def measure(size: int, threads: int) -> None:
    cotile.set_num_threads(threads)
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, size, size)).astype(np.float16)
    wide_a, wide_b = a.astype(np.float32), np.ascontiguousarray(b.T, np.float32)
    narrow, wide = np.empty_like(a), np.empty_like(wide_a)
    plain = cotile.load(EXAMPLES / "matmul.co").matmul
    hopper = cotile.load(EXAMPLES / "matmul_hopper.co").matmul
    runs = {
        "plain": partial(plain, wide_a, wide_b, wide),
        "hopper": partial(hopper, a, b, narrow),
    }
    for run, result in zip(runs.values(), (wide, narrow), strict=True):
        run()
        np.testing.assert_allclose(result, wide_a @ wide_b, rtol=2e-3, atol=2e-3)
    rates = [2e-9 * size**3 / seconds for seconds in race(runs).values()]
    ratio = rates[1] / rates[0]
    print_row(size, threads, *(f"{rate:.1f}" for rate in rates), f"{ratio:.2f}")


def main() -> None:
    print(describe_machine())
    print_header(["M = N = K", "threads", "f32 GFLOP/s", "Hopper f16 GFLOP/s", "ratio"])
    for threads in (1, 2):
        for size in SIZES:
            measure(size, threads)


if __name__ == "__main__":
    main()
