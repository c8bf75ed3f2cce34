"""How wide an accumulator is held, on every target."""

from __future__ import annotations

from ..ir import F32, F64, I32, I64, ScalarType


def compute_type(acc: ScalarType) -> ScalarType:
    """The type in which an accumulator is held and its products are formed."""
    if acc.is_float:
        return F64 if acc is F64 else F32
    return I64 if acc.bits == 64 else I32
