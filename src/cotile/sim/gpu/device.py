"""The memory of an emulated GPU, as its driver would present it."""

from __future__ import annotations

import numpy as np

from ...ir.arithmetic import Array
from .memory import GlobalMemory


class DeviceMemory:
    """What a driver refuses raises `LaunchError`."""

    def __init__(self) -> None:
        self._memory = GlobalMemory()

    def alloc(self, size: int) -> int:
        """The address of `size` new bytes of global memory."""
        return self._memory.alloc(size).start

    def free(self, address: int) -> None:
        self._memory.free(address)

    def contains(self, address: int) -> bool:
        """Whether `address` lies in an allocation."""
        region = self._memory.before(address)
        return region is not None and address < region.start + max(region.size, 1)

    def write(self, address: int, data: bytes | bytearray | memoryview | Array) -> None:
        """Copy bytes, or the elements of an array in row-major order, to `address`."""
        raw = np.frombuffer(
            data.tobytes() if isinstance(data, np.ndarray) else data, "u1"
        )
        self._memory.bytes_at(address, len(raw))[:] = raw

    def read(self, address: int, size: int) -> bytes:
        return self._memory.bytes_at(address, size).tobytes()
