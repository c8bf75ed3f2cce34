"""examples/matmul.co beside MKL (through torch) and OpenBLAS (through NumPy)."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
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
    restart_without_overrides,
)
from threadpoolctl import threadpool_limits

import cotile
from cotile.arch import host_cpu
from cotile.ir import F32
from cotile.tune.roofline import fma_peak

Shape = tuple[int, int, int]
Kernel = Callable[..., object]

SHAPES = ("256", "512", "1024", "2048", "4096", "1000x1001x999")
TILES = ((64, 64, 16), (80, 176, 48), (96, 80, 40), (128, 128, 64), (250, 100, 30))
PEERS = ("MKL", "OpenBLAS")


@dataclass(frozen=True)
class Result:
    shape: Shape
    threads: int
    gflops: dict[str, float]

    def ratio(self, name: str = "cotile") -> float:
        return self.gflops[name] / max(self.gflops[peer] for peer in PEERS)


def parse_shape(text: str) -> Shape:
    m, n, k = map(int, text.split("x") if "x" in text else [text] * 3)
    return m, n, k


def label(shape: Shape) -> str:
    return str(shape[0]) if len(set(shape)) == 1 else "x".join(map(str, shape))


def use_threads(count: int) -> None:
    cotile.set_num_threads(count)
    torch.set_num_threads(count)
    threadpool_limits(count)


def measure(
    kernels: dict[str, Kernel], shape: Shape, threads: int, rounds: int
) -> Result:
    """Check, then time. A kernel whose name ends in `[N, K]` gets B stored that way."""
    m, n, k = shape
    random = np.random.default_rng(0)
    a = random.standard_normal((m, k), np.float32)
    b = random.standard_normal((k, n), np.float32)
    c = np.empty((m, n), np.float32)
    ta, tb, tc = map(torch.from_numpy, (a, b, c))
    contenders = {
        name: partial(kernel, a, b.T.copy() if name.endswith("[N, K]") else b, c)
        for name, kernel in kernels.items()
    }
    contenders["MKL"] = partial(torch.mm, ta, tb, out=tc)
    contenders["OpenBLAS"] = partial(np.matmul, a, b, out=c)
    rows = np.unique([0, m - 1, *random.integers(m, size=126)])
    expected = a[rows].astype(np.float64) @ b.astype(np.float64)
    for name, run in contenders.items():
        c.fill(np.nan)
        run()
        np.testing.assert_allclose(c[rows], expected, atol=2e-5 * k**0.5, err_msg=name)
        assert np.isfinite(c).all(), name
    seconds = race(contenders, rounds)
    gflops = {name: 2 * m * n * k / time / 1e9 for name, time in seconds.items()}
    return Result(shape, threads, gflops)


def compare_example(args: argparse.Namespace) -> list[Result]:
    kernels = {"cotile": cotile.load(EXAMPLES / "matmul.co").matmul}
    print_header(
        ["Threads", "Shape", "cotile", *PEERS, "To faster peer", "Of FMA peak"]
    )
    results = []
    for threads in args.threads:
        use_threads(threads)
        peak = fma_peak(F32, seconds=1) / 1e9
        for shape in args.shapes:
            results.append(result := measure(kernels, shape, threads, args.rounds))
            rates = [f"{rate:.1f}" for rate in result.gflops.values()]
            share = f"{result.gflops['cotile'] / peak:.0%} of {peak:.0f}"
            print_row(threads, label(shape), *rates, f"{result.ratio():.2f}", share)
    ratios = [result.ratio() for result in results]
    print(f"\nGeometric mean {geometric_mean(ratios):.3f}, lowest {min(ratios):.3f}")
    return results


def compare_variants(args: argparse.Namespace) -> None:
    kernels = {}
    for tile in TILES:
        defines = dict(zip(("TILE_M", "TILE_N", "TILE_K"), tile, strict=True))
        module = cotile.load(EXAMPLES / "matmul.co", defines=defines)
        kernels["x".join(map(str, tile))] = module.matmul
    kernels["B as [N, K]"] = cotile.load(EXAMPLES / "linear.co").linear
    print_header(["Threads", "Shape", *kernels])
    for threads in args.threads:
        use_threads(threads)
        for shape in args.shapes:
            result = measure(kernels, shape, threads, args.rounds)
            ratios = [f"{result.ratio(name):.2f}" for name in kernels]
            print_row(threads, label(shape), *ratios)


def plot(results: Sequence[Result], path: Path) -> None:
    from matplotlib.figure import Figure

    counts = sorted({result.threads for result in results})
    figure = Figure(figsize=(5.5 * len(counts), 3.4), layout="constrained")
    panels = figure.subplots(1, len(counts), squeeze=False)[0]
    for axes, threads in zip(panels, counts, strict=True):
        shown = [result for result in results if result.threads == threads]
        places = np.arange(len(shown))
        for n, name in enumerate(("cotile", *PEERS)):
            rates = [result.gflops[name] for result in shown]
            axes.bar(places + 0.27 * (n - 1), rates, 0.27, label=name)
        axes.set_xticks(places, [label(result.shape) for result in shown], fontsize=8)
        axes.set(title=f"{threads} thread{'s' * (threads > 1)}", ylabel="GFLOP/s")
    panels[0].legend(loc="lower right", framealpha=1)
    figure.suptitle(f"f32 GEMM on {describe_machine()} ({host_cpu().name})")
    figure.savefig(path)


def main() -> None:
    restart_without_overrides()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    shapes = [parse_shape(text) for text in SHAPES]
    parser.add_argument("--shapes", type=parse_shape, nargs="+", default=shapes)
    parser.add_argument("--rounds", type=int, default=5)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--plot", type=Path, help="draw the table into this file")
    mode.add_argument(
        "--variants",
        action="store_true",
        help="other tiles, and B stored [N, K], as ratios to the faster peer",
    )
    args = parser.parse_args()
    print(f"{describe_machine()}, {host_cpu().name}; rates in GFLOP/s")
    if args.variants:
        compare_variants(args)
        return
    results = compare_example(args)
    if args.plot:
        plot(results, args.plot)


if __name__ == "__main__":
    main()
