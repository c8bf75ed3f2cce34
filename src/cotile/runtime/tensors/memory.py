"""NumPy views of memory that something else owns."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...ir import ScalarType
from ...ir.arithmetic import dtype_of
from ...ir.types import SCALAR_TYPES

_BY_NAME = {elem.numpy_name: elem for elem in SCALAR_TYPES}


class Unusable(Exception):
    """Why a value cannot be an argument. `problem` continues "argument 'x' ..."."""

    def __init__(self, code: str, problem: str, hint: str) -> None:
        super().__init__(problem)
        self.code, self.problem, self.hint = code, problem, hint


def wrong_device(device: object, hint: str) -> Unusable:
    problem = f"is on the device {device}, but the kernel runs on the CPU"
    return Unusable("argument-device", problem, hint)


def unknown_dtype(name: object) -> Unusable:
    problem = f"holds {name}, which no kernel can take"
    return Unusable("argument-dtype", problem, "convert it to the parameter's type")


def named_dtype(name: str) -> np.dtype:
    """The dtype of the element type that NumPy or `ml_dtypes` calls `name`."""
    if name not in _BY_NAME:
        raise unknown_dtype(name)
    return dtype_of(_BY_NAME[name])


@cache
def element_type(dtype: np.dtype) -> ScalarType:
    """The element type that `dtype` stores. It must be in this machine's byte order."""
    elem = _BY_NAME.get(dtype.name)
    if elem is None or dtype != dtype_of(elem):
        raise unknown_dtype(dtype)
    return elem


class _Memory:
    def __init__(self, owner: object, **interface: object) -> None:
        self.owner = owner
        self.__array_interface__ = {"version": 3, **interface}


def view_memory(
    owner: object,
    address: int,
    dtype: np.dtype,
    shape: Sequence[int],
    strides: Sequence[int] | None = None,
    *,
    read_only: bool = False,
) -> np.ndarray:
    """An array that keeps `owner` alive. `strides` are in elements; None is dense."""
    if 0 in shape:
        return np.empty(shape, dtype)
    if not address:
        raise Unusable("argument-type", "has no memory", "pass a tensor that has data")
    size = dtype.itemsize
    memory = _Memory(
        owner,
        data=(address, read_only),
        typestr=f"=u{size}",
        shape=tuple(shape),
        strides=None if strides is None else tuple(n * size for n in strides),
    )
    return np.asarray(memory).view(dtype)


class Description(NamedTuple):
    """A tensor on any device, in the terms of `view_memory`."""

    owner: object
    address: int
    dtype: np.dtype
    shape: Sequence[int]
    strides: Sequence[int] | None
    read_only: bool = False

    def view(self) -> np.ndarray:
        """For one in host memory."""
        layout = self.address, self.dtype, self.shape, self.strides
        return view_memory(self.owner, *layout, read_only=self.read_only)
