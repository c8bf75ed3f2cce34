"""How accumulators and reductions are held, on every target."""

from __future__ import annotations

import math

from ..ir import F32, F64, I32, I64, ScalarType
from ..ir.types import integer_range


def compute_type(acc: ScalarType) -> ScalarType:
    """The type in which an accumulator is held and its products are formed."""
    if acc.is_float:
        return F64 if acc is F64 else F32
    return I64 if acc.bits == 64 else I32


def reduction_type(result: ScalarType) -> ScalarType:
    """The type of the result, or f32 where that is a narrower float."""
    return F32 if result.is_float and result.size <= 4 else result


def reduction_identity(kind: str, elem: ScalarType) -> float:
    if kind == "add":
        return 0
    low, high = (-math.inf, math.inf) if elem.is_float else integer_range(elem)
    return low if kind == "max" else high
