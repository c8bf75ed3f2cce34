"""The libraries whose GPU tensors a caller may pass. This module never imports one."""

from __future__ import annotations

import operator
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...backends.gpu.host.abi import DEFAULT_STREAM
from ..tensors.arguments import wrong_type
from ..tensors.dlpack import describe_dlpack, device_type
from ..tensors.memory import Description
from ..tensors.pytorch import describe_torch, is_torch, loaded_torch, to_torch
from .vendors import AMD, NVIDIA, Vendor


def vendor_of(value: Any) -> Vendor | None:
    """The maker of the GPU that holds a tensor, if one does."""
    if is_torch(value):
        # A torch for ROCm calls its GPUs "cuda" too.
        return (
            (AMD if loaded_torch().version.hip else NVIDIA) if value.is_cuda else None
        )
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return None
    device = device_type(value)
    return next((each for each in (NVIDIA, AMD) if device in each.devices), None)


def stream_handle(value: Any) -> int:
    """A stream argument as the driver knows it, or 0 for None."""
    if value is None:
        return 0
    if hasattr(value, "__cuda_stream__"):
        return int(value.__cuda_stream__()[1]) or DEFAULT_STREAM
    handle = getattr(value, "cuda_stream", getattr(value, "ptr", value))
    if not hasattr(handle, "__index__") or not 0 <= operator.index(handle) < 1 << 64:
        hint = "pass a torch or CuPy stream, a stream's handle, or None"
        raise wrong_type(value, "a stream", hint)
    return operator.index(handle) or DEFAULT_STREAM


class Framework:
    """That of a call's first GPU tensor. This one stands for any unknown library.

    Nothing tells which stream such a library will use next, so the call `waits`, and a
    result is a NumPy array.
    """

    allocates = False

    def __init__(self, first: Any, vendor: Vendor) -> None:
        self.first, self._default_stream = first, vendor.default_stream
        self.device = self._device()
        self.stream = self._current_stream()
        self.waits = False

    def _device(self) -> int:
        return int(self.first.__dlpack_device__()[1])

    def _current_stream(self) -> int:
        return 0

    def _is_own(self, value: Any) -> bool:
        return False

    def describe(self, value: Any, *, written: bool) -> Description:
        """A GPU tensor, which is ready for work in `stream`."""
        self.waits |= not self._is_own(value)
        if not is_torch(value):
            return describe_dlpack(value, stream=self.stream or self._default_stream)
        if not self._is_own(value):
            loaded_torch().cuda.current_stream(value.device).synchronize()
        return describe_torch(value, written=written)

    def allocate(self, size: int) -> tuple[Any, int]:
        """A tensor of `size` bytes, and its address."""
        raise NotImplementedError

    def reinterpret(self, memory: Any, dtype: np.dtype, shape: Sequence[int]) -> object:
        """What `allocate` gave, as a result."""
        raise NotImplementedError

    def upload(self, array: np.ndarray) -> object:
        """A result that lies in host memory."""
        return array


class _Torch(Framework):
    allocates = True

    def _device(self) -> int:
        return int(self.first.get_device())

    def _current_stream(self) -> int:
        return int(loaded_torch().cuda.current_stream(self.device).cuda_stream)

    def _is_own(self, value: Any) -> bool:
        return is_torch(value)

    def allocate(self, size: int) -> tuple[Any, int]:
        memory = self.first.new_empty(size, dtype=loaded_torch().uint8)
        return memory, memory.data_ptr()

    def reinterpret(self, memory: Any, dtype: np.dtype, shape: Sequence[int]) -> object:
        own = getattr(loaded_torch(), dtype.name, None)
        if own is None:
            return memory.cpu().numpy().view(dtype).reshape(shape)
        return memory.view(own).view(tuple(shape))

    def upload(self, array: np.ndarray) -> object:
        tensor: Any = to_torch(array)
        return tensor.to(self.first.device) if is_torch(tensor) else tensor


class _CuPy(Framework):
    allocates = True

    def _current_stream(self) -> int:
        with self.first.device:
            return int(sys.modules["cupy"].cuda.get_current_stream().ptr)

    def _is_own(self, value: Any) -> bool:
        return _is_cupy(value)

    def allocate(self, size: int) -> tuple[Any, int]:
        with self.first.device:
            memory = sys.modules["cupy"].empty(size, np.uint8)
        return memory, memory.data.ptr

    def reinterpret(self, memory: Any, dtype: np.dtype, shape: Sequence[int]) -> object:
        return memory.view(dtype).reshape(shape)

    def upload(self, array: np.ndarray) -> object:
        with self.first.device:
            return sys.modules["cupy"].asarray(array)


def _is_cupy(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def framework_of(first: object, vendor: Vendor) -> Framework:
    kind = _Torch if is_torch(first) else _CuPy if _is_cupy(first) else Framework
    return kind(first, vendor)
