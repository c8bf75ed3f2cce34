"""The driver table over `sim.ptx`."""

from __future__ import annotations

import ctypes
from functools import cache

from ...arch.nvidia import NvidiaTarget
from ...backends.gpu.host import abi
from ...backends.nvidia.host.api import MAP_SWIZZLES, MAP_TYPES
from ...sim.ptx import Device, Function, Module, Statistics
from ..gpu.emulator import EmulatedDriver, Grid, read_field


@cache
def emulated_device(gpu: NvidiaTarget) -> Device:
    """The one device on which this process emulates a target."""
    return Device(gpu)


@cache
def _copier(gpu: NvidiaTarget) -> Module:
    from ...backends.nvidia.host.library import copier_ptx

    return emulated_device(gpu).load_module(copier_ptx(), "copier.ptx")


class CudaEmulator(EmulatedDriver[Function]):
    """For one kernel. Findings call its PTX `name`."""

    def __init__(self, gpu: NvidiaTarget, name: str) -> None:
        self._gpu, self._name = gpu, name
        self._device = emulated_device(gpu)
        self._module: Module | None = None
        super().__init__(self._device)

    def _find(self, image: int | None, name: str) -> Function:
        if image is None:
            return _copier(self._gpu).function(name)
        if self._module is None:
            text = ctypes.string_at(*read_field(abi.IMAGE, image, "text")).decode()
            self._module = self._device.load_module(text, self._name)
        return self._module.function(name)

    def _start(self, function: Function, grid: Grid) -> Statistics:
        return self._device.launch(
            *(function, grid.blocks, grid.threads, grid.shared),
            *(grid.values(function.param_sizes), grid.cooperative, grid.cluster),
        )

    def _encode(self, link: int, encoded: int, map: int) -> None:
        (address,), (dtype,), (rank,), (swizzle,), extents, strides, box = (
            read_field(abi.MAP, map, field) for field in abi.MAP.names
        )
        content = self._device.encode_tensor_map(
            *(MAP_TYPES[dtype], address),
            *(extents[:rank], strides[: rank - 1], box[:rank], [1] * rank),
            swizzle=MAP_SWIZZLES[swizzle],
        )
        ctypes.memmove(encoded, content, abi.MAP_BYTES)
