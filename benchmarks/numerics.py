"""Accuracy and speed of the f32 math functions and of widening, beside PyTorch.

`--stride 1` measures the error on every f32, which takes minutes for each function.
"""

from __future__ import annotations

import argparse
import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
from harness import describe_machine, print_header, print_row, race

from cotile import ir
from cotile.arch import host_cpu
from cotile.ir.arithmetic import convert, evaluate

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.lanes import Maps
from support.numbers import assert_same, ulps

# Small enough to stay in the cache, and large enough to hide the cost of a call.
COUNT = 1 << 16
BATCH = 1 << 20
EXACT = ("floor", "ceil", "trunc", "round", "rint", "copysign")
NARROW = (ir.F16, ir.BF16, ir.FP8E4M3, ir.BF8E5M2)
PEERS = {
    "gelu": torch.ops.aten.gelu.out,
    "softplus": torch.ops.aten.softplus.out,
}


def worst_error(run: Maps, fn: str, stride: int) -> float:
    """Over every `stride`th f32. A second operand is drawn at random."""
    rng, worst = np.random.default_rng(0), 0.0
    for start in range(0, 2**32, BATCH * stride):
        codes = np.arange(start, min(start + BATCH * stride, 2**32), stride)
        xs = [codes.astype(np.uint32).view(np.float32) * np.float32(1)]
        if ir.MATH_FUNCTIONS[fn] == 2:
            xs.append(rng.normal(0, 4, len(codes)).astype(np.float32))
        exact = evaluate(fn, ir.F64, *(x.astype(float) for x in xs))
        worst = max(worst, ulps(run(fn, *xs), exact).max())
    return worst


def speeds(run: Maps, name: str, inputs: list[np.ndarray], peer: partial) -> list[str]:
    """Nanoseconds an element for us and for the peer, and the ratio."""
    out = np.empty(COUNT, "f")
    ours = run.native.bind(f"map_{name}", COUNT, out, *inputs)
    times = race({"ours": ours, "peer": peer}, rounds=3, turn=0.02)
    each = [f"{seconds / COUNT * 1e9:.2f}" for seconds in times.values()]
    return [*each, f"{times['peer'] / times['ours']:.1f}x"]


def measure_function(fn: str, stride: int) -> None:
    arity, cpu = ir.MATH_FUNCTIONS[fn], host_cpu()
    case = (lambda b, *xs: b.math(fn, *xs), [ir.F32] * arity)
    run = Maps({fn: case}, cpu, cpu.lanes(4))
    error = worst_error(run, fn, stride)
    inputs = list(np.random.default_rng(0).uniform(0.01, 1, (arity, COUNT)).astype("f"))
    function = PEERS.get(fn) or getattr(torch, fn)
    peer = partial(function, *map(torch.from_numpy, inputs), out=torch.empty(COUNT))
    print_row(fn, f"{error:.2f}", *speeds(run, fn, inputs, peer))


def measure_widening(type: ir.ScalarType) -> None:
    cpu = host_cpu()
    run = Maps({"f": (lambda b, x: b.cast(x, ir.F32), [type])}, cpu, cpu.lanes(4))
    x = convert(np.random.default_rng(0).normal(size=COUNT), ir.F64, type)
    assert_same(run("f", x), x.astype("f"))
    tensor = torch.from_numpy(x.view("u1")).view(getattr(torch, type.numpy_name))
    peer = partial(torch.empty(COUNT).copy_, tensor)
    print_row(f"{type} to f32", "exact", *speeds(run, "f", [x], peer))


def main() -> None:
    inexact = [fn for fn in ir.MATH_FUNCTIONS if fn not in EXACT]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", help="by default all, and widening")
    parser.add_argument("--stride", type=int, default=1009)
    options = parser.parse_args()
    np.seterr(all="ignore")
    torch.set_num_threads(1)
    print(f"{describe_machine()}, {host_cpu().name}, one thread")
    print_header(["Function", "Worst ulp", "ns", "PyTorch ns", "Speed"])
    for fn in options.functions or inexact:
        measure_function(fn, options.stride)
    for type in () if options.functions else NARROW:
        measure_widening(type)


if __name__ == "__main__":
    main()
