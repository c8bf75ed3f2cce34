"""The small arguments of the norms."""

from __future__ import annotations

import math
from numbers import Real

from .arrays import Tensor
from .call import Call


def number(call: Call, name: str, value: object, least: float = -math.inf) -> float:
    if not isinstance(value, float | Real) or not float(value) >= least:
        bound = f" of at least {least:g}" if least > -math.inf else ""
        problem = f"{name} is {value!r}"
        raise call.error("argument-range", problem, f"pass a number{bound}")
    return float(value)


def dtype_beside(call: Call, dtype: str, **tensors: Tensor) -> str:
    """The one type of those that are not None: that of the data, `dtype`, or f32."""
    if all(tensor is None for tensor in tensors.values()):
        return dtype
    return call.dtype(*tensors, among=dict.fromkeys((dtype, "f32")))


def present(*tensors: Tensor) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor is not None]
