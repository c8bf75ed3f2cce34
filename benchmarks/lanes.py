"""Kernels written per lane, on one thread of the CPU, beside NumPy."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from harness import describe_machine, print_header, print_row, race

import cotile
from cotile import F32, IRBuilder, PtrType, Value

N, THREADS = 1 << 20, 256
Body = Callable[[IRBuilder, Value, Value, Value], None]


def scale(b: IRBuilder, value: Value, out: Value, i: Value) -> None:
    b.global_store(out, i, value * 2.0)


def tree_sum(b: IRBuilder, value: Value, out: Value, i: Value) -> None:
    t, part = b.thread_id_x(), b.smem_alloc(F32, [THREADS])
    b.smem_store(part, [t], value)
    for bit in reversed(range(THREADS.bit_length() - 1)):
        b.sync()
        with b.scf_if(t < 1 << bit):
            other = b.smem_load(part, t + (1 << bit))
            b.smem_store(part, [t], b.smem_load(part, t) + other)
    with b.scf_if(b.cmp_eq(t, 0)):
        b.global_store(out, b.block_id_x(), b.smem_load(part, 0))


def shuffled_sum(b: IRBuilder, value: Value, out: Value, i: Value) -> None:
    for bit in range(5):
        value += b.warp_shuffle_xor(value, 1 << bit)
    with b.scf_if(b.cmp_eq(b.lane_id(), 0)):
        b.global_store(out, i // 32, value)


def compare(
    body: Body, peer: Callable[[np.ndarray, np.ndarray], object], n: int
) -> None:
    """`body` and `peer` each make `n` results of `N` numbers."""
    b = IRBuilder(body.__name__)
    source, out = b.param("x", PtrType(F32)), b.param("out", PtrType(F32))
    b.launch(N // THREADS, THREADS)
    i = b.block_id_x() * THREADS + b.thread_id_x()
    body(b, b.global_load(source, i, F32), out, i)
    (kernel,) = cotile.compile(b.kernel)
    x = np.random.default_rng(0).integers(-8, 9, N).astype(np.float32)
    ours, theirs = np.empty(n, np.float32), np.empty(n, np.float32)
    contenders = {"cotile": lambda: kernel(x, ours), "NumPy": lambda: peer(x, theirs)}
    for run in contenders.values():
        run()
    np.testing.assert_array_equal(ours, theirs)
    times = race(contenders, 3, turn=0.05).values()
    print_row(body.__name__, *(f"{time * 1e6:,.0f}" for time in times))


def main() -> None:
    cotile.set_num_threads(1)
    print(f"{describe_machine()}; {N:,} numbers; in µs")
    print_header(["Kernel", "cotile", "NumPy"])
    compare(scale, lambda x, out: np.multiply(x, 2, out=out), N)
    for body, n in ((tree_sum, N // THREADS), (shuffled_sum, N // 32)):
        compare(body, lambda x, out: x.reshape(len(out), -1).sum(1, out=out), n)


if __name__ == "__main__":
    main()
