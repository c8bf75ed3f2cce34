"""Copies of a call's arguments, which keep their layout and travel to any machine."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arch.cpu import CACHE_LINE
from ..diagnostics import Diagnostic, LaunchError
from ..runtime.gpu.frameworks import vendor_of
from ..runtime.tensors.dlpack import view_dlpack
from ..runtime.tensors.memory import Unusable, element_type
from ..runtime.tensors.pytorch import is_torch, view_torch


def _unspread(strides: Sequence[int]) -> tuple[Any, ...]:
    """The index that leaves one element of each broadcast axis."""
    return (*(slice(None) if stride else slice(1) for stride in strides), ...)


def distinct_elements(array: np.ndarray) -> np.ndarray:
    view: np.ndarray = array[_unspread(array.strides)]
    return view


@dataclass(frozen=True)
class Snapshot:
    """`strides` are in bytes, and `offset` is the first element's in a cache line."""

    values: np.ndarray
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @staticmethod
    def of(array: np.ndarray) -> Snapshot:
        values = np.array(distinct_elements(array), order="K")
        offset = array.ctypes.data % CACHE_LINE
        return Snapshot(values, array.shape, array.strides, offset)

    def __str__(self) -> str:
        return f"{self.values.dtype} {self.shape} {self.strides}"

    def restore(self) -> np.ndarray:
        """A new array. The gaps in its memory are never touched."""
        dtype = self.values.dtype
        if 0 in self.shape:
            return np.empty(self.shape, dtype)
        reaches = [(n - 1) * s for n, s in zip(self.shape, self.strides, strict=True)]
        before = -sum(reach for reach in reaches if reach < 0)
        size = sum(map(abs, reaches)) + dtype.itemsize + CACHE_LINE
        memory = np.empty(size, np.uint8)
        start = before + (self.offset - memory.ctypes.data - before) % CACHE_LINE
        array: np.ndarray = np.ndarray(self.shape, dtype, memory, start, self.strides)
        array[_unspread(self.strides)] = self.values
        return array


def is_tensor(value: object) -> bool:
    return not isinstance(value, np.generic) and hasattr(value, "__dlpack__")


def on_host(tensor: Any) -> np.ndarray:
    """A view of any tensor, or a copy of one on a GPU. Raises `LaunchError`."""
    try:
        if is_torch(tensor):
            return view_torch(tensor.cpu() if tensor.is_cuda else tensor, written=False)
        if vendor_of(tensor) and hasattr(tensor, "get"):
            tensor = tensor.get(order="A")
        array = tensor if isinstance(tensor, np.ndarray) else view_dlpack(tensor)
        element_type(array.dtype)
        return np.asarray(array)
    except Unusable as reason:
        found = Diagnostic(reason.code, f"a tensor {reason.problem}", hint=reason.hint)
        raise LaunchError(found) from None


def freeze(args: Sequence[Any]) -> tuple[object, ...]:
    """A stream, or anything else that is no tensor or number, becomes None."""

    def copy(value: Any) -> object:
        if is_tensor(value):
            return Snapshot.of(on_host(value))
        if isinstance(value, np.bool_ | bool):
            return bool(value)
        if hasattr(value, "__index__"):
            return operator.index(value)
        return float(value) if hasattr(value, "__float__") else None

    return tuple(map(copy, args))


def thaw(frozen: Sequence[object]) -> list[Any]:
    return [arg.restore() if isinstance(arg, Snapshot) else arg for arg in frozen]
