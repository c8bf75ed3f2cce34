"""Counting the arithmetic of one call from the kernel's IR, without running it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from ..ir import KernelDef, Op, Region, Value
from ..ir.lanes import is_lane_kernel
from .instances import Facts, Instances, Numbers, Unknown

_FLOPS = {
    "fma": 2,
    **dict.fromkeys(["add", "sub", "mul", "div", "min", "max", "math"], 1),
}

# A loop's index, start, stop and step.
_Axis = tuple[Value, Value | int, Value, Value | int]


def _flops_of(op: Op) -> int:
    if op.name in _FLOPS and op.value.elem.is_float:
        return _FLOPS[op.name] * getattr(op.value.type, "count", 1)
    return 0


def _has_work(op: Op) -> bool:
    return any(each.name in ("mma", "reduce") or _flops_of(each) for each in op.walk())


def _leaves(region: Region) -> bool:
    return bool(region.ops) and region.ops[-1].name in (
        "break",
        "continue",
        "exit",
        "return",
    )


def _product(at: Instances, op: Op) -> Numbers:
    """A sparse product counts only the values that A keeps."""
    a, b = op.arg("a"), op.arg("b")
    rows_of_b = at.filled(b, 0) / (2 if op.args("meta") else 1)
    depth = np.minimum(at.filled(a, 1), rows_of_b)
    rows = np.minimum(at.filled(a, 0), at.kept(op, 0))
    return 2.0 * depth * rows * np.minimum(at.filled(b, 1), at.kept(op, 1))


def _loops(at: Instances, axes: Sequence[_Axis], body: Region, team: float) -> float:
    """Trips are told apart only where the count depends on their index."""
    if not axes:
        return _region(at, body, team)
    index, *bounds = axes[0]
    start, stop, step = (at[n] if isinstance(n, Value) else n for n in bounds)
    trips = np.maximum(-((np.int64(0) + start - stop) // np.maximum(step, 1)), 0)
    try:
        return _loops(at.times(trips), axes[1:], body, team)
    except Unknown as unknown:
        if unknown.value is not index:
            raise
    return _loops(at.looped(index, start, trips, step), axes[1:], body, team)


def _condition(at: Instances, op: Op) -> Numbers | None:
    try:
        return np.asarray(at[op.arg("cond")], bool)
    except Unknown as unknown:
        if unknown.value is not None:
            raise
        return None


def _op(at: Instances, op: Op, team: float) -> float:
    """A `team` of threads does a collective op once."""
    if op.definition.collective:
        at, team = at.times(1 / team), 1
    if op.name == "mma":
        return float((at.weight * _product(at, op)).sum())
    if op.name == "reduce":
        source = op.arg("src")
        extents = (at.filled(source, axis) for axis in range(source.tensor.rank))
        return float(math.prod(extents, start=at.weight).sum())
    if op.name == "if":
        if (holds := _condition(at, op)) is None:
            if not all(any(map(_has_work, part.ops)) for part in op.regions):
                return 0
            return min(_region(at, part, team) for part in op.regions)
        branches = zip((holds, ~holds), op.regions, strict=True)
        return sum(_region(at.times(share), part, team) for share, part in branches)
    if op.name == "for":
        bounds = op.arg("start"), op.arg("stop"), op.arg("step")
        return _loops(at, [(op.body.args[0], *bounds)], op.body, team)
    if op.name in ("parallel", "apply"):
        counts = op.args("extents")
        if op.attrs.get("level") == "thread":
            team *= math.prod(int(np.max(at[n], initial=1)) for n in counts)
        axes = [(i, 0, n, 1) for i, n in zip(op.body.args, counts, strict=True)]
        return _loops(at, axes, op.body, team)
    if op.regions:
        raise Unknown
    return _flops_of(op) * float(at.weight.sum())


def _region(at: Instances, region: Region, team: float) -> float:
    total = 0.0
    for op in region.ops:
        if _has_work(op):
            total += _op(at, op, team)
        leaves = op.name == "if" and _leaves(op.body)
        if leaves and (holds := _condition(at, op)) is not None:
            at = at.times(~holds)
    return total


def count_flops(kernel: KernelDef, args: Sequence[object]) -> float | None:
    """None where a loop's length cannot be told from the arguments."""
    if not is_lane_kernel(kernel):
        with suppress(Unknown, RecursionError):
            return _region(Instances(Facts(kernel, args), np.ones(1)), kernel.body, 1)
    return None
