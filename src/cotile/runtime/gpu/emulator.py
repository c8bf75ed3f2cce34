"""The driver table over an emulated device, which runs all work at once and in order.

A vendor's subclass supplies `_find` and `_start`.
"""

from __future__ import annotations

import ctypes
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Protocol, TypeVar

from ...backends.cpu.structs import Struct
from ...backends.gpu.host import abi
from ...diagnostics import Diagnostic
from ..statistics import note_launch
from .driver import Driver

if TYPE_CHECKING:
    from ...sim.gpu.statistics import Statistics

FunctionT = TypeVar("FunctionT")

_LOCK = threading.RLock()
_FAILED = ctypes.create_string_buffer(b"the emulator has raised an error")


def read_field(struct: Struct, address: int, field: str) -> tuple[int, ...]:
    return struct.unpack(ctypes.string_at(address, struct.size), field)


class Memory(Protocol):
    """An emulated device's global memory."""

    def contains(self, address: int, /) -> bool: ...

    def alloc(self, size: int, /) -> int: ...

    def free(self, address: int, /) -> None: ...

    def read(self, address: int, size: int, /) -> bytes: ...

    def write(self, address: int, content: bytes | memoryview, /) -> None: ...


class Grid(NamedTuple):
    """The fields of a `GRID` that follow its function."""

    blocks: tuple[int, ...]
    threads: tuple[int, ...]
    shared: int
    cluster: int
    cooperative: bool
    params: int

    def values(self, sizes: Sequence[int]) -> list[bytes]:
        """The bytes of each parameter, given how many each has."""
        places = (ctypes.c_uint64 * len(sizes)).from_address(self.params)
        return list(map(ctypes.string_at, places, sizes))


class EmulatedDriver(Driver, Generic[FunctionT]):
    """For one kernel. A method `_name` is the table's function `name`."""

    is_native = False

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        # A function's handle is one more than its position.
        self._functions: list[tuple[str, FunctionT]] = []
        self._findings: list[Diagnostic | BaseException] = []
        self._callbacks = {name: self._callback(name) for name in abi.DRIVER_FUNCTIONS}
        addresses = {
            name: ctypes.cast(callback, ctypes.c_void_p).value or 0
            for name, callback in self._callbacks.items()
        }
        self._table = ctypes.create_string_buffer(abi.DRIVER.pack(**addresses))
        super().__init__(ctypes.addressof(self._table))

    def holds(self, address: int) -> bool:
        return self._memory.contains(address)

    def run(self, enter: Callable[[], object]) -> list[Diagnostic | BaseException]:
        with _LOCK:
            self._findings = []
            enter()
            return self._findings

    def _find(self, image: int | None, name: str) -> FunctionT:
        """A function of the kernel's `IMAGE`, or without one the copier."""
        raise NotImplementedError

    def _start(self, function: FunctionT, grid: Grid) -> Statistics:
        """Run a launch to its end."""
        raise NotImplementedError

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
        ctypes.c_uint64.from_address(address).value = self._memory.alloc(size)

    def _release(self, link: int, address: int) -> None:
        self._memory.free(address)

    def _upload(self, link: int, to: int, source: int, size: int) -> None:
        self._memory.write(to, memoryview((ctypes.c_char * size).from_address(source)))

    def _download(self, link: int, to: int, source: int, size: int) -> None:
        ctypes.memmove(to, self._memory.read(source, size), size)

    def _zero(self, link: int, to: int, size: int) -> None:
        self._memory.write(to, bytes(size))

    def _load(self, link: int, image: int, name: int, grid: int) -> None:
        is_copier = image == self.table + abi.DRIVER.offset("copier")
        text = ctypes.string_at(name).decode()
        self._functions.append((text, self._find(None if is_copier else image, text)))
        handle = ctypes.c_uint64.from_address(grid + abi.GRID.offset("function"))
        handle.value = len(self._functions)

    def _encode(self, link: int, encoded: int, map: int) -> None:
        raise NotImplementedError("this GPU has no tensor maps")

    def _launch(self, link: int, grid: int) -> None:
        (handle,), blocks, threads, (shared,), (cluster,), (joint,), (params,) = (
            read_field(abi.GRID, grid, field) for field in abi.GRID.names
        )
        name, function = self._functions[handle - 1]
        shape = Grid(blocks, threads, shared, cluster, bool(joint), params)
        statistics = self._start(function, shape)
        self._findings += statistics.warnings
        if name != abi.COPIER:
            note_launch(statistics)
