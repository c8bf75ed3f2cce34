"""Tensors in an emulated GPU's memory, as DLPack, CuPy and torch would show them."""

import ctypes
import sys
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import numpy as np

from cotile.runtime.cpu import fastcall
from cotile.runtime.cpu.plans import TORCH
from cotile.runtime.tensors.dlpack import DLTensor, capsule_pointer

CUDA, ROCM = 2, 10


def _owner(array):
    while array.base is not None:
        array = array.base
    return array


class GpuArray:
    """`array`, with its strides, in a copy of all the memory that it is a view of.

    `driver` has `device`, and `alloc` and `run` as `driver_mock.StreamMock`. Its
    `dlpack_type`, if it has one, says that the GPU is not NVIDIA's.
    """

    def __init__(self, driver, array, gpu=0, start=None):
        self.driver, self.shadow, self.streams, self.gpu = driver, array, [], gpu
        self.memory = _owner(array).reshape(-1, order="A").view(np.uint8)
        self.start, self.kind = start, getattr(driver, "dlpack_type", CUDA)
        if start is None:
            self.start = driver.alloc(max(self.memory.size, 1), gpu)
            driver.device.write(self.start, self.memory)

    @property
    def address(self):
        return self.start + self.shadow.ctypes.data - self.memory.ctypes.data

    def of(self, change):
        """Another view of the same device memory."""
        return type(self)(self.driver, change(self.shadow), self.gpu, self.start)

    def get(self, stream=None):
        """The contents, after the work in `stream` if one is given."""
        if stream is not None:
            self.driver.run(stream)
        content = self.driver.device.read(self.start, self.memory.size)
        self.memory[:] = np.frombuffer(content, np.uint8)
        return self.shadow.copy()

    def __dlpack_device__(self):
        return self.kind, self.gpu

    def __dlpack__(self, *, stream):
        self.streams.append(stream)
        capsule = self.shadow.__dlpack__()
        tensor = DLTensor.from_address(capsule_pointer(capsule, b"dltensor"))
        tensor.data, tensor.byte_offset, tensor.device_type = self.address, 0, self.kind
        return capsule


class CuPyArray(GpuArray):
    device = nullcontext()

    @property
    def data(self):
        return SimpleNamespace(ptr=self.address)

    def view(self, dtype):
        return self.of(lambda array: array.view(dtype))

    def reshape(self, shape):
        return self.of(lambda array: array.reshape(shape))


def install_cupy(monkeypatch, driver, stream):
    """A `cupy` module whose current stream is `stream`."""
    cupy = SimpleNamespace(
        ndarray=CuPyArray,
        cuda=SimpleNamespace(get_current_stream=lambda: SimpleNamespace(ptr=stream)),
        empty=lambda size, dtype: CuPyArray(driver, np.empty(size, dtype)),
        asarray=lambda array: CuPyArray(driver, array.copy()),
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    return cupy


def install_torch(monkeypatch, driver, stream):
    """A function from a `GpuArray` to a torch tensor that claims to lie there."""
    import torch

    class Claiming(torch.Tensor):
        is_cuda, is_cpu = True, False

        def data_ptr(self):
            offset = torch.Tensor.data_ptr(self)
            far = next(
                f for f in known if 0 <= offset - f.memory.ctypes.data < f.memory.size
            )
            return far.start + offset - far.memory.ctypes.data

        def new_empty(self, size, dtype):
            assert dtype is torch.uint8
            return claim(GpuArray(driver, np.empty(size, np.uint8)))

    def claim(far):
        known.append(far)
        return torch.from_numpy(far.shadow).as_subclass(Claiming)

    known = claim.known = []
    current = SimpleNamespace(cuda_stream=stream)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: current)
    if getattr(driver, "dlpack_type", CUDA) == ROCM:
        monkeypatch.setattr(torch.version, "hip", "7.1")
    return claim


@contextmanager
def torch_exchanging(far, stream):
    """torch's C functions say that views of `far.shadow` lie in it, on `stream`."""
    fastcall.notice_torch()
    before, word, status = fastcall._torch.raw, ctypes.c_uint64, ctypes.c_int
    describing = ctypes.PYFUNCTYPE(status, word, word)
    real = describing(*TORCH.unpack(before, "describe"))

    @describing
    def describe(value, place):
        failed, tensor = real(value, place), DLTensor.from_address(place)
        tensor.data += far.start - far.memory.ctypes.data
        tensor.device_type, tensor.device_id = far.kind, far.gpu
        return failed

    @ctypes.CFUNCTYPE(status, ctypes.c_int, ctypes.c_int, word)
    def current_stream(type, device, place):
        word.from_address(place).value = (
            stream if (type, device) == (far.kind, far.gpu) else 0
        )
        return 0

    for name, function in (("describe", describe), ("current_stream", current_stream)):
        address = ctypes.cast(function, ctypes.c_void_p).value
        word.from_buffer(fastcall._torch, TORCH.offset(name)).value = address
    try:
        yield
    finally:
        fastcall._torch.raw = before
