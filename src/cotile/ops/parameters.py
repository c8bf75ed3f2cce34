"""The small arguments of operators."""

from __future__ import annotations

import math
from contextlib import suppress
from numbers import Real

import numpy as np

from ..kernels.activations import ACTIVATIONS
from .arrays import Tensor
from .call import Call


def number(call: Call, name: str, value: object, least: float = -math.inf) -> float:
    with suppress(OverflowError):
        if isinstance(value, float | Real) and float(value) >= least:
            return float(value)
    bound = f" of at least {least:g}" if least > -math.inf else ""
    problem = f"{name} is {value!r}"
    raise call.error("argument-range", problem, f"pass a number{bound}")


def flag(call: Call, name: str, value: object) -> bool:
    """Anything but a bool is most likely an argument in the wrong place."""
    if not isinstance(value, bool | np.bool_):
        problem = f"'{name}' is of type {type(value).__name__}"
        hint = "pass True or False, and later arguments by name"
        raise call.error("argument-type", problem, hint)
    return bool(value)


def check_activation(call: Call, name: object) -> None:
    if name is not None and not (isinstance(name, str) and name in ACTIVATIONS):
        hint = f"pass None or one of {', '.join(ACTIVATIONS)}"
        raise call.error("argument-range", f"there is no activation {name!r}", hint)


def dtype_beside(call: Call, dtype: str, **tensors: Tensor) -> str:
    """The one type of those that are not None: that of the data, `dtype`, or f32."""
    if all(tensor is None for tensor in tensors.values()):
        return dtype
    return call.dtype(*tensors, among=dict.fromkeys((dtype, "f32")))


def present(*tensors: Tensor) -> list[Tensor]:
    return [tensor for tensor in tensors if tensor is not None]
