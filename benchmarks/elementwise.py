"""Element loops, reductions and a transpose beside NumPy and torch."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
from harness import (
    EXAMPLES,
    describe_machine,
    geometric_mean,
    print_header,
    print_row,
    race,
)

import cotile
from cotile.arch import host_cpu

Shape = tuple[int, int]

# Within the second-level cache, ragged, and far beyond the last-level cache.
SHAPES = ((64, 512), (1000, 1001), (4096, 4096))


@dataclass(frozen=True)
class Case:
    """Each contender writes `out` or returns its result. NumPy has no `erf`."""

    out: np.ndarray
    expected: np.ndarray
    cotile: Callable[[], object]
    torch: Callable[[], object]
    numpy: Callable[[], object] | None
    tolerance: float = 1e-5


@cache
def kernel(name: str) -> Callable[..., object]:
    example = EXAMPLES / f"{name}.co"
    path = example if example.exists() else Path(__file__).with_suffix(".co")
    return getattr(cotile.load(path), name)


def numbers(shape: tuple[int, ...], seed: int = 0) -> tuple[np.ndarray, torch.Tensor]:
    array = np.random.default_rng(seed).standard_normal(shape, np.float32)
    return array, torch.from_numpy(array)


def saxpy(shape: Shape) -> Case:
    (x, tx), (y, ty) = (numbers((shape[0] * shape[1],), seed) for seed in (0, 1))
    run, scaled = kernel("saxpy"), np.empty_like(x)
    return Case(
        y,
        0.5 * x.astype(np.float64) + y,
        lambda: run(0.5, x, y),
        lambda: ty.add_(tx, alpha=0.5),
        lambda: np.add(np.multiply(x, 0.5, out=scaled), y, out=y),
    )


def gelu(shape: Shape) -> Case:
    (x, tx), (y, ty) = (numbers((shape[0] * shape[1],), seed) for seed in (0, 1))
    run, expected = kernel("gelu"), torch.nn.functional.gelu(tx.double()).numpy()
    peer = torch.ops.aten.gelu.out
    return Case(y, expected, lambda: run(x, y), lambda: peer(tx, out=ty), None)


def swiglu(shape: Shape) -> Case:
    size = (shape[0] * shape[1],)
    gate, x, y = (numbers(size, seed)[0].astype(np.float16) for seed in range(3))
    tgate, tx, ty = map(torch.from_numpy, (gate, x, y))
    run, wide = kernel("swiglu"), gate.astype(np.float64)
    return Case(
        y,
        wide / (1 + np.exp(-wide)) * x,
        lambda: run(gate, x, y),
        lambda: torch.ops.aten.silu.out(tgate, out=ty).mul_(tx),
        lambda: np.multiply(gate / (1 + np.exp(-gate)), x, out=y),
        tolerance=4e-3,
    )


def row_sum(shape: Shape) -> Case:
    (x, tx), (y, ty) = numbers(shape), numbers(shape[:1])
    run = kernel("row_sum")
    return Case(
        y,
        x.sum(1, np.float64),
        lambda: run(x, y),
        lambda: torch.sum(tx, 1, out=ty),
        lambda: np.sum(x, 1, out=y),
        tolerance=1e-4,
    )


def softmax(shape: Shape) -> Case:
    (x, tx), (y, ty) = numbers(shape), numbers(shape, 1)
    run = kernel("softmax")

    def in_numpy() -> None:
        np.exp(np.subtract(x, x.max(1, keepdims=True), out=y), out=y)
        np.divide(y, y.sum(1, keepdims=True), out=y)

    expected = torch.softmax(tx.double(), 1).numpy()
    peer = torch.ops.aten._softmax.out
    return Case(
        y, expected, lambda: run(x, y), lambda: peer(tx, 1, False, out=ty), in_numpy
    )


def rms_norm(shape: Shape) -> Case:
    (x, tx), (y, _), (w, tw) = numbers(shape), numbers(shape, 1), numbers(shape[1:], 2)
    run, peer = kernel("rms_norm"), torch.nn.functional.rms_norm

    def in_numpy() -> None:
        mean = np.einsum("ij,ij->i", x, x)[:, None] / shape[1]
        np.multiply(np.multiply(x, (mean + 1e-6) ** -0.5, out=y), w, out=y)

    expected = peer(tx.double(), shape[1:], tw.double(), 1e-6).numpy()
    return Case(
        y,
        expected,
        lambda: run(x, w, y),
        lambda: peer(tx, shape[1:], tw, 1e-6),
        in_numpy,
    )


def transpose(shape: Shape) -> Case:
    (x, tx), (y, ty) = numbers(shape), numbers(shape[::-1], 1)
    run = kernel("transpose")
    return Case(
        y, x.T, lambda: run(x, y), lambda: ty.copy_(tx.T), lambda: np.copyto(y, x.T)
    )


CASES = {
    case.__name__: case
    for case in (saxpy, gelu, swiglu, row_sum, softmax, rms_norm, transpose)
}


def measure(case: Case, rounds: int) -> dict[str, float]:
    """Check each contender, then time them."""
    contenders = {"cotile": case.cotile, "torch": case.torch}
    if case.numpy is not None:
        contenders["NumPy"] = case.numpy
    initial, tolerance = case.out.copy(), case.tolerance
    for name, run in contenders.items():
        case.out[...] = initial
        returned = run()
        result = case.out if returned is None else np.asarray(returned)
        np.testing.assert_allclose(
            result, case.expected, tolerance, tolerance, err_msg=name
        )
    return race(contenders, rounds, turn=0.02)


def compare(args: argparse.Namespace) -> Iterator[float]:
    """Print the table, and give each speed relative to the faster peer."""
    print_header(["Kernel", "Shape", "cotile", "torch", "NumPy", "To faster peer"])
    for name in args.kernels:
        for shape in SHAPES:
            seconds = measure(CASES[name](shape), args.rounds)
            ours, *peers = seconds.values()
            times = [f"{time * 1e6:,.1f}" for time in seconds.values()]
            ratio = min(peers) / ours
            print_row(
                name, "x".join(map(str, shape)), *[*times, ""][:3], f"{ratio:.2f}"
            )
            yield ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1, help="NumPy always has one")
    parser.add_argument("--kernels", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    cotile.set_num_threads(args.threads)
    torch.set_num_threads(args.threads)
    print(f"{describe_machine()}, {host_cpu().name}, threads: {args.threads}; in µs")
    ratios = list(compare(args))
    print(f"\nGeometric mean {geometric_mean(ratios):.2f}, lowest {min(ratios):.2f}")


if __name__ == "__main__":
    main()
