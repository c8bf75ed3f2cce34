"""Finds the memory behind each address, and checks every access to it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...ir.arithmetic import Array
from ..detect import Kind, Site
from ..gpu.faults import Fault
from ..gpu.memory import CHUNK, Region, align_up
from ..gpu.watch import RaceWatch
from .banks import bank_conflicts

if TYPE_CHECKING:
    from .unit import Unit

# Every pointer is a flat address. LDS, the launch's sizes and each private or constant
# memory of the program lie in an aperture of their own, far above all allocations.
_APERTURE_BITS = 36
LDS_APERTURE = 0x7E << 40
SIZES_APERTURE = LDS_APERTURE + (1 << _APERTURE_BITS)
_OWN_APERTURES = 2

_LDS_HINTS = {
    "race": "put `sync()` between the two; a bare barrier orders only what each wave "
    "has waited for, and lanes of one wave need a wave barrier",
    "in-flight": "wait until `vmcnt` covers the load, and then let a barrier tell the "
    "other waves; start it only after a barrier that follows every earlier use",
}
_GLOBAL_HINTS = {
    "race": "put `sync()` between the two; between blocks, release and acquire through "
    "an atomic, all at the scope of the device",
}


def aperture(memory: int) -> int:
    """The address of one of `Program.memories`."""
    return LDS_APERTURE + (_OWN_APERTURES + memory << _APERTURE_BITS)


class Access(NamedTuple):
    """`align` is what the addresses promise, and `entry` counts bank conflicts.

    Each `space` but "flat" has instructions of its own, which reach nothing else.
    """

    site: Site
    space: str
    align: int
    entry: int | None


@dataclass(eq=False)
class Window:
    """`size` bytes from the address `start`. A thread's own begin at its `origins`.

    `defined` has a 1 for each byte that has been written, unless all have.
    """

    name: str
    space: str
    region: Region
    start: int
    size: int
    origins: Array | None = None
    defined: Region | None = None
    watch: RaceWatch | None = None


class Piece(NamedTuple):
    """The part of an access that goes to one window, as aligned chunks of `width`.

    `where` picks its threads from those of the access, and `actors` has each chunk's.
    """

    window: Window
    where: Array | slice
    actors: Array
    offsets: Array
    width: int


def _fresh(name: str, space: str, start: int, size: int, owners: Array) -> Window:
    """Memory with no contents, of which each owner has its own."""
    stride = align_up(size, CHUNK)
    total = stride * (int(owners[-1]) + 1)
    defined = Region(name, 0, total)
    defined.data.fill(0)
    return Window(
        name, space, Region(name, start, total), start, size, owners * stride, defined
    )


def _constant(name: str, start: int, content: bytes) -> Window:
    region = Region(name, start, len(content), writable=False)
    region.data[: len(content)] = np.frombuffer(content, np.uint8)
    return Window(name, "global", region, start, len(content))


class Spaces:
    def __init__(self, unit: Unit) -> None:
        self._unit, self._launch = unit, unit.launch
        size = unit.launch.shape.lds_bytes
        self.lds = _fresh("LDS", "shared", LDS_APERTURE, size, unit.block_of)
        self.lds.watch = RaceWatch(
            unit.ordering.lds.order,
            self.lds.region,
            lambda offset: f"byte {offset % align_up(size, CHUNK)} of LDS",
            unit.launch.warn,
            _LDS_HINTS,
        )
        self._apertures = {0: self.lds}

    def read(
        self, access: Access, threads: Array, addresses: Array, size: int
    ) -> Array:
        """A row of `size` bytes for each thread."""
        rows = np.empty((len(threads), size), np.uint8)
        for piece in self.locate(access, threads, addresses, size):
            self.touch(access.site, piece)
            rows[piece.where] = self.get(access.site, piece).reshape(-1, size)
        return rows

    def write(
        self, access: Access, threads: Array, addresses: Array, rows: Array
    ) -> None:
        self._unit.changes += 1
        for piece in self.locate(access, threads, addresses, rows.shape[1]):
            chunks = rows[piece.where].reshape(-1, piece.width)
            self.touch(access.site, piece, chunks)
            self.put(piece, chunks)

    def touch(self, site: Site, piece: Piece, chunks: Array | None = None) -> None:
        """Look for races, before a write puts `chunks` in memory."""
        window, _, actors, offsets, width = piece
        writes = site.kind is Kind.WRITE or site.kind is Kind.UPDATE
        if writes and not window.region.writable:
            problem = f"{site.kind.value} {window.name}"
            raise Fault("invalid-address", problem, int(actors[0]), "copy it first")
        watch = window.watch
        if window.start < LDS_APERTURE:
            watch = self._launch.watch(window.region, width, _GLOBAL_HINTS, writes)
        if watch is not None:
            watch.access(site, offsets, width, actors, chunks)

    def get(self, site: Site, piece: Piece) -> Array:
        window, _, actors, offsets, width = piece
        chunks = window.region.get(offsets, width)
        if window.defined is None:
            return chunks
        defined = window.defined.get(offsets, width)
        if np.count_nonzero(defined) < defined.size:

            def message() -> str:
                assert window.origins is not None
                at, byte = divmod(int(defined.argmin()), width)
                byte += offsets[at] - window.origins[actors[at]]
                place = f"byte {byte} of {window.name}"
                return (
                    f"{self._unit.who(actors[at])} reads {place} before it is written"
                )

            hint = "write it first, or select another value for what is not written"
            chunks[defined == 0] = self._launch.garbage(site.location, message, hint)
        return chunks

    def put(self, piece: Piece, chunks: Array) -> None:
        window, offsets = piece.window, piece.offsets
        if window.defined is None:
            self._launch.record(window.region, offsets, chunks)
        else:
            window.defined.put(offsets, np.ones_like(chunks))
        window.region.put(offsets, chunks)

    def expose(self, threads: Array, addresses: Array) -> Array:
        """The host's addresses, for code that may write anywhere in these memories."""
        real = addresses.copy()
        for address in np.unique(addresses).tolist():
            if (window := self._window(address)) is None:
                continue
            chosen = addresses == address
            real[chosen] += window.region.data.ctypes.data - window.start
            if window.origins is not None and window.defined is not None:
                origins = window.origins[threads[chosen]]
                real[chosen] += origins
                for origin in np.unique(origins):
                    window.defined.data[origin : origin + window.size] = 1
        return real

    def locate(
        self, access: Access, threads: Array, addresses: Array, size: int
    ) -> Iterator[Piece]:
        if not len(addresses):
            return
        low, high = int(addresses.min()), int(addresses.max())
        window = self._window(low)
        if window and window.start <= low and high + size <= window.start + window.size:
            yield self._piece(access, window, slice(None), threads, addresses, size)
            return
        left = np.arange(len(addresses))
        while left.size:
            window = self._window(int(addresses[left[0]]))
            offsets = addresses[left] - (window.start if window else 0)
            inside = (offsets >= 0) & (offsets <= (window.size if window else 0) - size)
            if window is None or not inside[0]:
                raise _outside(
                    access.site, int(threads[left[0]]), window, offsets, size
                )
            at, left = left[inside], left[~inside]
            yield self._piece(access, window, at, threads[at], addresses[at], size)

    def _piece(
        self,
        access: Access,
        window: Window,
        where: Array | slice,
        threads: Array,
        addresses: Array,
        size: int,
    ) -> Piece:
        if access.space not in (window.space, "flat"):
            deed = f"{access.site.kind.value} {window.name}"
            problem = f"{deed} through a pointer to {access.space} memory"
            raise Fault("invalid-address", problem, int(threads[0]))
        offsets = addresses - window.start
        bits = int(np.bitwise_or.reduce(offsets))
        if bits % access.align:
            at = int((offsets % access.align != 0).argmax())
            raise Fault(
                "misaligned",
                f"{access.site.kind.value} {size} bytes at byte {offsets[at]} of "
                f"{window.name}",
                int(threads[at]),
                f"make the offset a multiple of {access.align} bytes, or promise less",
            )
        bits |= size | CHUNK
        width = bits & -bits
        if window is self.lds and access.entry is not None:
            self._launch.conflicts[access.entry] += bank_conflicts(
                *(self._launch.gpu, threads.tobytes(), offsets.tobytes(), size, width),
                access.site.kind in (Kind.WRITE, Kind.UPDATE),
            )
        if window.origins is not None:
            offsets += window.origins[threads]
        if width < size:
            offsets = (offsets[:, None] + np.arange(0, size, width)).ravel()
            threads = threads.repeat(size // width)
        return Piece(window, where, threads, offsets, width)

    def _window(self, address: int) -> Window | None:
        """The memory that `address` is in, or has most likely strayed from."""
        number = address - LDS_APERTURE + (1 << _APERTURE_BITS - 1) >> _APERTURE_BITS
        if number < 0:
            region = self._launch.memory.near(address)
            if region is None:
                return None
            name = self._launch.name(region)
            return Window(name, "global", region, region.start, region.size)
        if number not in self._apertures:
            if number >= _OWN_APERTURES + len(self._launch.program.memories):
                return None
            self._apertures[number] = self._open(number - _OWN_APERTURES)
        return self._apertures[number]

    def _open(self, memory: int) -> Window:
        if memory < 0:
            grid, block, _, _ = self._launch.shape
            sizes = np.array(grid, "u4").tobytes() + np.array(block, "u2").tobytes()
            return _constant("the launch's sizes", SIZES_APERTURE, sizes)
        name, content = self._launch.program.memories[memory]
        if isinstance(content, bytes):
            return _constant(name, aperture(memory), content)
        return _fresh(
            name, "local", aperture(memory), content, np.arange(self._unit.size)
        )


def _outside(
    site: Site, thread: int, window: Window | None, offsets: Array, size: int
) -> Fault:
    if window is None:
        address = int(offsets[0]) % (1 << 64)
        problem = f"{site.kind.value} address {address:#x}, which is in no allocation"
        return Fault("invalid-address", problem, thread, "derive it from a parameter")
    problem = (
        f"{site.kind.value} {size} bytes at byte {offsets[0]} of {window.name}, "
        f"which has {window.size}"
    )
    hint = "mask or guard the access, or correct its offset"
    return Fault("index-outside", problem, thread, hint)
