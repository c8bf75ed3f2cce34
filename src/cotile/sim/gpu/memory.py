"""Stretches of memory, and the allocations of a device."""

from __future__ import annotations

from bisect import bisect_right
from dataclasses import dataclass

import numpy as np

from ...ir.arithmetic import Array
from ..detect.history import zeros
from .faults import require

# The most that one thread moves at once, and the unit of bulk copies.
CHUNK = 16
# Constants and kernel parameters are allocations in a window of their own, in which
# their addresses take 32 bits. The parameters of the running launch come first.
CONSTANT_WINDOW = 0x7E03 << 32
PARAMS_START = 1 << 12
# Linux maps nothing of a process this low, so an address tells whose memory it is.
_FIRST_ADDRESSES = {"global": 0x2000 << 32, "const": CONSTANT_WINDOW + (1 << 20)}
_GAPS = {"global": 1 << 20, "const": 1 << 12}
_MOST_BYTES = 80 << 30
# A larger allocation stays zero, so that it takes memory only where it is touched.
_MOST_POISONED = 1 << 26


def align_up(number: int, alignment: int) -> int:
    return -(-number // alignment) * alignment


@dataclass(eq=False)
class Region:
    """`size` bytes from the address `start`. Offsets must be multiples of the width."""

    name: str
    start: int
    size: int
    writable: bool = True

    def __post_init__(self) -> None:
        self.data = zeros(align_up(self.size, CHUNK), np.uint8)
        if self.size <= _MOST_POISONED:
            self.data.fill(0xFF)

    def get(self, offsets: Array, width: int) -> Array:
        """A row of `width` bytes for each offset."""
        return self.data.reshape(-1, width).take(offsets // width, axis=0)

    def put(self, offsets: Array, rows: Array) -> None:
        width = rows.shape[1]
        items = np.ascontiguousarray(rows).view(f"V{width}")[:, 0]
        self.data.view(f"V{width}")[offsets // width] = items


class GlobalMemory:
    """Allocations lie far apart, and an address is never given out twice."""

    def __init__(self) -> None:
        self._starts: list[int] = []
        self.regions: list[Region] = []
        self._next = dict(_FIRST_ADDRESSES)

    def alloc(self, size: int, name: str = "", space: str = "global") -> Region:
        """`space` is global, const or param."""
        require(0 <= size <= _MOST_BYTES, f"cannot allocate {size} bytes")
        start = self._next.get(space, CONSTANT_WINDOW + PARAMS_START)
        if gap := _GAPS.get(space):
            self._next[space] = align_up(start + size + gap, gap)
        name = name or f"the allocation {start:#x}"
        region = Region(name, start, size, writable=space == "global")
        position = bisect_right(self._starts, start)
        self._starts.insert(position, start)
        self.regions.insert(position, region)
        return region

    def free(self, address: int) -> None:
        require(address in self._starts, f"no allocation starts at {address:#x}")
        position = self._starts.index(address)
        del self._starts[position], self.regions[position]

    def before(self, address: int) -> Region | None:
        """The last allocation that starts at or before `address`."""
        position = bisect_right(self._starts, address)
        return self.regions[position - 1] if position else None

    def near(self, address: int) -> Region | None:
        """The allocation that `address` is in, or just before or after."""
        reach = _GAPS["global"] // 2
        region = self.before(address + reach)
        is_near = region and address < region.start + region.size + reach
        return region if is_near else None

    def bytes_at(self, address: int, size: int) -> Array:
        """A view for the host."""
        region = self.before(address)
        inside = region and 0 <= size <= region.start + region.size - address
        require(inside, f"the {size} bytes at {address:#x} are not in one allocation")
        assert region is not None
        return region.data[address - region.start :][:size]
