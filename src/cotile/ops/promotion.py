"""PyTorch's rule for the common type of tensors and Python numbers."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce

from ..kernels.pointwise_modes import INTEGERS
from ..kernels.spec import FLOATS

# What an operand is, from the one whose type counts most.
TENSOR, RANK_ZERO, NUMBER = range(3)


def _category(dtype: str) -> int:
    return 2 if dtype in FLOATS else int(dtype != "i1")


def _join(a: str, b: str) -> str:
    if a == b or _category(a) != _category(b):
        return max(a, b, key=_category)
    if a in FLOATS:
        return "f32"
    return "i16" if {a, b} == {"u8", "i8"} else max(a, b, key=INTEGERS.index)


def common_dtype(operands: Iterable[tuple[int, str]]) -> str:
    """A lesser operand counts only if it is a float beside integers, or the like."""
    groups: dict[int, list[str]] = {}
    for standing, dtype in sorted(operands):
        groups.setdefault(standing, []).append(dtype)
    return max((reduce(_join, group) for group in groups.values()), key=_category)
