"""Matching a caller's values to a kernel's parameters, on any target that runs here."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...diagnostics import Diagnostic, LaunchError
from ...ir import F64, I1, U64, KernelDef, Param, PtrType, ScalarType, TensorType, Type
from ...ir.arithmetic import convert, dtype_of, integer_range
from .dlpack import view_dlpack
from .memory import Unusable, element_type
from .pytorch import is_torch, to_torch, view_torch


def wrong_type(value: object, wanted: str, hint: str) -> Unusable:
    problem = f"is of type {type(value).__name__}, but the kernel takes {wanted}"
    return Unusable("argument-type", problem, hint)


def _view(value: Any, written: bool) -> np.ndarray:
    if isinstance(value, np.ndarray):
        return value
    if is_torch(value):
        return view_torch(value, written=written)
    if hasattr(value, "__dlpack__"):
        return view_dlpack(value)
    hint = "pass a NumPy array, a torch tensor or any DLPack tensor"
    raise wrong_type(value, "a tensor", hint)


def _tensor(value: object, written: bool) -> np.ndarray:
    array = _view(value, written)
    element_type(array.dtype)
    if type(array).__name__ == "MaskedArray":
        problem = "is a masked array, whose mask the kernel would not see"
        raise Unusable("argument-type", problem, "pass its .filled() or its .data")
    return np.asarray(array)


def _float(value: Any, elem: ScalarType) -> np.ndarray:
    real = hasattr(value, "__float__") and not isinstance(value, np.complexfloating)
    if real and not isinstance(value, str | bytes) and not getattr(value, "shape", ()):
        with suppress(TypeError, ValueError, OverflowError):
            return convert(np.asarray(float(value)), F64, elem)
    raise wrong_type(value, f"a number of type {elem}", "pass a float")


def _integer(value: Any, elem: ScalarType) -> np.ndarray:
    try:
        number = int(value) if isinstance(value, np.bool_) else operator.index(value)
    except TypeError:
        hint = "pass True or False" if elem is I1 else "pass an int"
        raise wrong_type(value, f"a number of type {elem}", hint) from None
    low, high = (0, 1) if elem is I1 else integer_range(elem)
    if not low <= number <= high:
        shown = number if number.bit_length() < 256 else "a huge number"
        problem = f"is {shown}, which {elem} cannot hold"
        hint = f"pass a value from {low} to {high}"
        raise Unusable("argument-range", problem, hint)
    return np.asarray(number, dtype_of(elem))


def bind_value(value: object, type: Type, written: bool) -> np.ndarray | None:
    """One item of `bind_arguments`. Raises `Unusable`."""
    if isinstance(type, TensorType):
        return _tensor(value, written)
    if isinstance(type, ScalarType):
        return _float(value, type) if type.is_float else _integer(value, type)
    if not isinstance(type, PtrType):
        return None
    if getattr(value, "shape", None):
        hint = "only a lane kernel takes a tensor for a pointer: state `b.launch`"
        raise wrong_type(value, "an address", hint)
    return _integer(value, U64)


def refuse(param: Param, reason: Unusable) -> LaunchError:
    message = f"argument '{param.name}' {reason.problem}"
    return LaunchError(Diagnostic(reason.code, message, param.loc, reason.hint))


def bind_arguments(
    kernel: KernelDef, args: Sequence[object], written: Sequence[bool]
) -> list[np.ndarray | None]:
    """An array for each argument, or `LaunchError` for one that cannot be had as such.

    A tensor shares the caller's memory, and holds some element type. Whether that type
    and its shape suit the parameter is left to the target. A scalar is converted to the
    parameter's type, with rank 0. A stream gives None, as the host runs work in order.
    """
    bound = []
    for param, value, is_written in zip(kernel.params, args, written, strict=True):
        try:
            bound.append(bind_value(value, param.type, is_written))
        except Unusable as reason:
            raise refuse(param, reason) from None
    return bound


def export_result(
    array: np.ndarray, kernel: KernelDef, args: Sequence[object]
) -> object:
    """A returned buffer as the kind of tensor that the first tensor argument is.

    It stays a NumPy array where that kind cannot hold it, or is unknown.
    """
    pairs = zip(kernel.params, args, strict=True)
    first: Any = next((v for p, v in pairs if isinstance(p.type, TensorType)), array)
    if isinstance(first, np.ndarray):
        return array
    if is_torch(first):
        return to_torch(array)
    with suppress(AttributeError, BufferError):
        return first.__array_namespace__().from_dlpack(array)
    return array
