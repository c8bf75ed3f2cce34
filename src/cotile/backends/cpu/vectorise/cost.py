"""Rough times, in half cycles, by which one way to run a nest is preferred."""

from __future__ import annotations

from collections.abc import Iterable

from ....arch.cpu import CpuTarget
from ....ir.core import Op, as_int
from ....ir.types import I64, PtrType, ScalarType
from .body import trip_count
from .shapes import VARYING, Shapes

LOOP = 1.0
# An addition that has to wait for the one before it.
SERIAL_ADDITION = 6.0
ASSUMED_TRIPS = 128

_MATH = 20.0
_DIVISION = 8.0
_FREE = frozenset(("var", "get", "set", "stack", "bitcast", "ptr_add"))
_CHEAP_MATH = frozenset(("floor", "ceil", "trunc", "rint", "copysign"))


def trips(loop: Op) -> int:
    known = trip_count(loop) if loop.name == "for" else None
    return ASSUMED_TRIPS if known is None else known


def scalar_cost(op: Op) -> float:
    """The time of an op that has no regions."""
    if op.name in _FREE:
        return 0.0
    if op.name == "math" and op.text("fn") not in _CHEAP_MATH:
        return _MATH
    if op.name in ("div", "mod"):
        return _DIVISION
    # Index arithmetic mostly vanishes into addressing modes.
    return 0.25 if op.is_pure and op.value.type is I64 else 1.0


def is_contiguous(access: Op, shapes: Shapes) -> bool:
    return shapes.of(access.arg("ptr")) in (0, 1, -1)


def vector_cost(ops: Iterable[Op], shapes: Shapes, lanes: int, cpu: CpuTarget) -> float:
    """The time of ops for all of `lanes` iterations."""
    total = 0.0
    for op in ops:
        if op.regions:
            inner = sum(vector_cost(r.ops, shapes, lanes, cpu) for r in op.regions)
            masking = 0 if shapes.is_uniform(*op.operands) else 4
            total += (inner + LOOP + masking) * (1 if op.name == "if" else trips(op))
        elif op.name in ("ptr_load", "ptr_store") and not is_contiguous(op, shapes):
            shape = shapes.of(op.arg("ptr"))
            paired = shape == 2 and op.name == "ptr_load"
            total += 4 if paired else lanes * (2.0 if shape is VARYING else 1.5)
        elif op.result is None or shapes.of(op.result) is not VARYING:
            total += scalar_cost(op)
        else:
            total += _lanewise_cost(op, lanes, cpu)
    return total


def _lanewise_cost(op: Op, lanes: int, cpu: CpuTarget) -> float:
    if op.name in _FREE:
        return 0.0
    if op.name in ("div", "mod") and op.value.elem.is_integer:
        by_multiplying = as_int(op.arg("b")) is not None and op.value.elem.size <= 4
        return _DIVISION * (1 if by_multiplying else lanes)
    values = [v for v in (op.value, *op.operands) if not isinstance(v.type, PtrType)]
    size = max(v.type.size for v in values if isinstance(v.type, ScalarType))
    return max(scalar_cost(op), 1.0) * max(1.0, lanes * size / cpu.vector_bytes)
