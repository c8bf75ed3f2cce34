"""What operators need of a tensor library: views, allocation and copies."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from ..ir.arithmetic import dtype_of
from ..ir.types import scalar_type
from ..runtime.tensors.memory import Unusable, element_type, named_dtype
from ..runtime.tensors.pytorch import in_huge_pages, loaded_torch
from .recording import touch_data

# A NumPy or CuPy array, or a torch tensor.
Tensor = Any


@cache
def _numpy_name(dtype: np.dtype) -> str:
    name = element_type(dtype).name
    return _SHARED_STORAGE.get(name, name)


@cache
def _torch_name(dtype: object) -> str:
    return _numpy_name(named_dtype(str(dtype).removeprefix("torch.")))


@cache
def _torch_dtype(name: str) -> object:
    return getattr(loaded_torch(), scalar_type(name).numpy_name)


@cache
def _numpy_dtype(name: str) -> np.dtype:
    return dtype_of(scalar_type(name))


_SHARED_STORAGE = {"tf32": "f32", "i6": "i8", "u6": "u8", "u1": "u8"}


class Arrays:
    """NumPy. Element types go by their names in the IR, and strides count elements.

    `x.shape`, `x.ndim`, `x.reshape`, `x.swapaxes` and slicing are alike in all.
    """

    name = "NumPy"

    @property
    def module(self) -> Any:
        return np

    def dtype(self, x: Tensor) -> str:
        """Raises `Unusable` for a type that no kernel takes."""
        return _numpy_name(x.dtype)

    def device(self, x: Tensor) -> object:
        """None for the CPU."""
        return None

    def strides(self, x: Tensor) -> tuple[int, ...]:
        size = x.itemsize
        return tuple([stride // size for stride in x.strides])

    def is_contiguous(self, x: Tensor) -> bool:
        return bool(x.flags.c_contiguous)

    def contiguous(self, x: Tensor) -> Tensor:
        return x if x.flags.c_contiguous else x.copy(order="C")

    def permute(self, x: Tensor, order: Sequence[int]) -> Tensor:
        return x.transpose(order)

    def broadcast(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return self.module.broadcast_to(x, shape)

    def aligned(self, x: Tensor) -> Tensor:
        """`x`, or a copy if its strides may be no whole numbers of elements."""
        flags = x.flags
        return x if getattr(flags, "aligned", True) or flags.c_contiguous else x.copy()

    def strided(
        self, x: Tensor, shape: Sequence[int], strides: Sequence[int]
    ) -> Tensor:
        """A view that starts at the first element of `x`. Nothing checks its reach."""
        size = x.itemsize
        steps = [stride * size for stride in strides]
        if self is NUMPY and x.flags.forc:
            return np.ndarray(shape, x.dtype, x, 0, steps)
        bits = x.view(f"u{size}")
        return self.module.lib.stride_tricks.as_strided(bits, shape, steps).view(
            x.dtype
        )

    def empty(self, like: Tensor, shape: Sequence[int], dtype: str) -> Tensor:
        """A row-major tensor on the device of `like`."""
        return np.empty(shape, _numpy_dtype(dtype))

    def copy(self, to: Tensor, source: Tensor) -> None:
        touch_data()
        to[...] = source

    def may_overlap(self, x: Tensor, y: Tensor) -> bool:
        return bool(self.module.may_share_memory(x, y))


class _CuPy(Arrays):
    name = "CuPy"

    @property
    def module(self) -> Any:
        return sys.modules["cupy"]

    def device(self, x: Tensor) -> object:
        return x.device

    def empty(self, like: Tensor, shape: Sequence[int], dtype: str) -> Tensor:
        with like.device:
            return self.module.empty(shape, _numpy_dtype(dtype))


class _Torch(Arrays):
    name = "torch"

    def dtype(self, x: Tensor) -> str:
        return _torch_name(x.dtype)

    def device(self, x: Tensor) -> object:
        return None if x.is_cpu else x.device

    def strides(self, x: Tensor) -> tuple[int, ...]:
        strides: tuple[int, ...] = x.stride()
        return strides

    def is_contiguous(self, x: Tensor) -> bool:
        return bool(x.is_contiguous())

    def contiguous(self, x: Tensor) -> Tensor:
        return x.contiguous()

    def permute(self, x: Tensor, order: Sequence[int]) -> Tensor:
        return x.permute(order)

    def broadcast(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return x.expand(shape)

    def aligned(self, x: Tensor) -> Tensor:
        return x

    def strided(
        self, x: Tensor, shape: Sequence[int], strides: Sequence[int]
    ) -> Tensor:
        return x.as_strided(shape, strides)

    def empty(self, like: Tensor, shape: Sequence[int], dtype: str) -> Tensor:
        return in_huge_pages(like.new_empty(shape, dtype=_torch_dtype(dtype)))

    def copy(self, to: Tensor, source: Tensor) -> None:
        touch_data()
        to.copy_(source)

    def may_overlap(self, x: Tensor, y: Tensor) -> bool:
        a, b = x.untyped_storage(), y.untyped_storage()
        start, other = a.data_ptr(), b.data_ptr()
        return bool(start < other + b.nbytes() and other < start + a.nbytes())


NUMPY, CUPY, TORCH = Arrays(), _CuPy(), _Torch()


@cache
def library_of(kind: type) -> Arrays | None:
    """The library of a class of tensors, or None where only DLPack can show them."""
    if issubclass(kind, np.ndarray):
        if kind.__name__ == "MaskedArray":
            problem = "is a masked array, whose mask the kernel would not see"
            raise Unusable("argument-type", problem, "pass its .filled() or its .data")
        return None if issubclass(kind, np.matrix) else NUMPY
    if issubclass(kind, getattr(loaded_torch(), "Tensor", ())):
        return TORCH
    is_cupy = issubclass(kind, getattr(sys.modules.get("cupy"), "ndarray", ()))
    return CUPY if is_cupy else None
