"""The driver table over `sim.ptx`, which runs all work at once and in order."""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from ...arch.nvidia import NvidiaTarget
from ...backends.cpu.structs import Struct
from ...backends.gpu.host import abi
from ...backends.nvidia.host.api import MAP_SWIZZLES, MAP_TYPES
from ...diagnostics import Diagnostic
from ...sim.ptx import Device, Function, Module, Statistics
from .driver import Driver

_LOCK = threading.RLock()
_RECORDS: list[list[Statistics]] = []
_FAILED = ctypes.create_string_buffer(b"the emulator has raised an error")


@cache
def emulated_device(gpu: NvidiaTarget) -> Device:
    """The one device on which this process emulates a target."""
    return Device(gpu)


@contextmanager
def record_statistics() -> Iterator[list[Statistics]]:
    """Enters as a list, to which each emulated launch of a kernel adds an item."""
    records: list[Statistics] = []
    _RECORDS.append(records)
    try:
        yield records
    finally:
        _RECORDS[:] = [other for other in _RECORDS if other is not records]


@cache
def _copier(gpu: NvidiaTarget) -> Function:
    from ...backends.nvidia.host.library import copier_ptx

    module = emulated_device(gpu).load_module(copier_ptx(), "copier.ptx")
    return module.function(abi.COPIER)


def _read(struct: Struct, address: int, field: str) -> tuple[int, ...]:
    return struct.unpack(ctypes.string_at(address, struct.size), field)


class EmulatedDriver(Driver):
    """For one kernel. Findings call its PTX `name`."""

    is_native = False

    def __init__(self, gpu: NvidiaTarget, name: str) -> None:
        self._gpu, self._name = gpu, name
        self._device = emulated_device(gpu)
        self._module: Module | None = None
        # A function's handle is one more than its position.
        self._functions: list[Function] = []
        self._findings: list[Diagnostic | BaseException] = []
        self._callbacks = {name: self._callback(name) for name in abi.DRIVER_FUNCTIONS}
        addresses = {
            name: ctypes.cast(callback, ctypes.c_void_p).value or 0
            for name, callback in self._callbacks.items()
        }
        self._table = ctypes.create_string_buffer(abi.DRIVER.pack(**addresses))
        super().__init__(ctypes.addressof(self._table))

    def holds(self, address: int) -> bool:
        return self._device.contains(address)

    def run(self, enter: Callable[[], object]) -> list[Diagnostic | BaseException]:
        with _LOCK:
            self._findings = []
            enter()
            return self._findings

    def _callback(self, name: str) -> Any:
        method = getattr(self, f"_{name}")

        def guarded(*args: int) -> int:
            try:
                method(*args)
            except BaseException as error:
                self._findings.append(error)
                return ctypes.addressof(_FAILED)
            return 0

        words = [ctypes.c_uint64] * method.__code__.co_argcount
        return ctypes.CFUNCTYPE(*words)(guarded)

    def _locate(self, link: int, address: int, device: int) -> None:
        ctypes.c_int32.from_address(device).value = 0 if self.holds(address) else -1

    def _open(self, link: int, image: int) -> None:
        ctypes.c_int32.from_address(link + abi.LINK.offset("device")).value = 0

    def _wait(self, link: int) -> None:
        """The work has been done already."""

    _close = _wait

    def _precede(self, link: int, stream: int) -> None:
        """All streams are one."""

    def _allocate(self, link: int, size: int, address: int) -> None:
        ctypes.c_uint64.from_address(address).value = self._device.alloc(size)

    def _release(self, link: int, address: int) -> None:
        self._device.free(address)

    def _upload(self, link: int, to: int, source: int, size: int) -> None:
        self._device.write(to, memoryview((ctypes.c_char * size).from_address(source)))

    def _download(self, link: int, to: int, source: int, size: int) -> None:
        ctypes.memmove(to, self._device.read(source, size), size)

    def _zero(self, link: int, to: int, size: int) -> None:
        self._device.write(to, bytes(size))

    def _load(self, link: int, image: int, name: int, grid: int) -> None:
        if image == self.table + abi.DRIVER.offset("copier"):
            self._functions.append(_copier(self._gpu))
        else:
            if self._module is None:
                text = ctypes.string_at(*_read(abi.IMAGE, image, "text")).decode()
                self._module = self._device.load_module(text, self._name)
            self._functions.append(
                self._module.function(ctypes.string_at(name).decode())
            )
        handle = ctypes.c_uint64.from_address(grid + abi.GRID.offset("function"))
        handle.value = len(self._functions)

    def _encode(self, link: int, encoded: int, map: int) -> None:
        (address,), (dtype,), (rank,), (swizzle,), extents, strides, box = (
            _read(abi.MAP, map, field) for field in abi.MAP.names
        )
        content = self._device.encode_tensor_map(
            *(MAP_TYPES[dtype], address),
            *(extents[:rank], strides[: rank - 1], box[:rank], [1] * rank),
            swizzle=MAP_SWIZZLES[swizzle],
        )
        ctypes.memmove(encoded, content, abi.MAP_BYTES)

    def _launch(self, link: int, grid: int) -> None:
        (handle,), blocks, threads, (shared,), (cluster,), (joint,), (params,) = (
            _read(abi.GRID, grid, field) for field in abi.GRID.names
        )
        function = self._functions[handle - 1]
        places = (ctypes.c_uint64 * len(function.param_sizes)).from_address(params)
        values = list(map(ctypes.string_at, places, function.param_sizes))
        statistics = self._device.launch(
            function, blocks, threads, shared, values, bool(joint), cluster
        )
        self._findings += statistics.warnings
        if function.name != abi.COPIER:
            for records in _RECORDS:
                records.append(statistics)
