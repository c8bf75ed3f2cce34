"""What a register holds, for all the lanes that run together.

A scalar that is the same in all of them is a Python `int` or `bool`, or a NumPy float.
One that varies is an array with an entry for every lane, active or not. A vector is an
array with a row for every lane, or with one row for all. Pointers and futures are i64.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..ir import Const, ScalarType, Type, VarType, VectorType
from ..ir.arithmetic import Array, dtype_of

Register = Any


def dtype_for(type: Type) -> np.dtype[Any]:
    """The NumPy type of a register of `type`."""
    if isinstance(type, VarType):
        return dtype_for(type.content)
    if isinstance(type, VectorType):
        return dtype_of(type.elem)
    return dtype_of(type) if isinstance(type, ScalarType) else np.dtype(np.int64)


def uniform(scalar: Any) -> Register:
    """The register that holds a NumPy scalar, or an array of one element."""
    item = scalar.item()
    if not isinstance(item, float):
        return item
    return scalar.flat[0] if isinstance(scalar, np.ndarray) else scalar


def settle(result: Array) -> Register:
    """The register that holds the result of a NumPy function."""
    return result if result.ndim else uniform(result)


def constant(value: Const) -> Register:
    array = np.asarray(value.value, dtype_for(value.type))
    return array[None] if array.ndim else uniform(array)


def zero(type: Type) -> Register:
    if isinstance(type, VarType):
        return zero(type.content)
    shape = (1, type.count) if isinstance(type, VectorType) else ()
    return settle(np.zeros(shape, dtype_for(type)))


def at(value: Register, lane: int) -> Register:
    """What one lane sees, as a register that is the same in all."""
    if not isinstance(value, np.ndarray) or (value.ndim > 1 and len(value) == 1):
        return value
    return uniform(value[lane]) if value.ndim == 1 else value[lane : lane + 1]


def pick(value: Register, lanes: Array) -> Register:
    """An entry for each of `lanes`, unless they all see the same."""
    if not isinstance(value, np.ndarray):
        return value
    return at(value, lanes[0]) if 1 in (len(lanes), len(value)) else value[lanes]


def blend(mask: Array, chosen: Register, other: Register, dtype: Any) -> Register:
    """`chosen` in the lanes of `mask`, and `other` in the rest."""
    if chosen is other or (
        isinstance(chosen, int) and type(other) is type(chosen) and chosen == other
    ):
        return chosen
    chosen, other = np.asarray(chosen, dtype), np.asarray(other, dtype)
    return np.where(mask[:, None] if chosen.ndim > 1 else mask, chosen, other)


def bits_of(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def spell(value: Register) -> str:
    """A scalar as `print` writes it."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return str(value)
    return "nan" if math.isnan(value) else f"{float(value):g}"


def per_lane(value: Register, count: int, dtype: np.dtype | None = None) -> Array:
    """What `pick` gave, as an array with an entry for each lane."""
    return value if isinstance(value, np.ndarray) else np.full(count, value, dtype)
