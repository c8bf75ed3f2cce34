"""The state spaces of a unit: from addresses to checked bytes."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..detect import Site
from ..gpu.faults import Fault
from ..gpu.memory import CHUNK, CONSTANT_WINDOW, Region, align_up
from .banks import bank_conflicts
from .formats import Array
from .lanes import Lanes
from .layout import RANK_SHIFT, SHARED_START
from .watch import Watch

if TYPE_CHECKING:
    from .unit import Unit

# Where each space lies among generic addresses. All else is global.
WINDOWS = {
    "shared": 0x7E01 << 32,
    "cluster": 0x7E01 << 32,
    "local": 0x7E02 << 32,
    "const": CONSTANT_WINDOW,
    "param": CONSTANT_WINDOW,
}
OFFSET_MASK = (1 << RANK_SHIFT) - 1
_ALL = slice(None)


class Piece(NamedTuple):
    """The part of an access that falls in one region: the positions `where`."""

    region: Region
    watch: Watch | None
    offsets: Array
    threads: Array
    where: slice | Array = _ALL


def in_window(addresses: Array, space: str) -> Array:
    return np.asarray(addresses >> 32 == WINDOWS[space] >> 32)


class Spaces:
    """The blocks' shared memories lie in one region, and so do the threads' stacks."""

    def __init__(self, unit: Unit) -> None:
        self._unit, self._launch = unit, unit.launch
        layout, blocks = unit.launch.function.layout, len(unit.block_ids)
        self._shared_end = layout.dynamic_start + unit.launch.shared_bytes
        self.stride = align_up(self._shared_end, 1024)
        self.shared = Region("shared memory", 0, blocks * self.stride)
        self.watch = Watch(unit.launch, self.shared, self.spell, starts_unwritten=True)
        self._frame = align_up(layout.size_of("local"), CHUNK)
        self._local = Region("local memory", 0, unit.everyone.count * self._frame)
        self.frames = self._local.data.reshape(unit.everyone.count, self._frame)

    def spell(self, offset: int) -> str:
        block, address = divmod(offset, self.stride)
        owner = f" of {self._unit.block_name(block)}" if self._unit.is_plural else ""
        return f"shared address {address:#x}{owner}"

    def load(
        self, site: Site, space: str, threads: Array, addresses: Array, width: int
    ) -> Array:
        """A row of `width` bytes for each thread."""
        rows = np.empty((len(threads), width), np.uint8)
        for piece in self.locate(space, threads, addresses, width):
            self.touch(site, piece, width)
            rows[piece.where] = piece.region.get(piece.offsets, width)
        return rows

    def store(
        self, site: Site, space: str, threads: Array, addresses: Array, rows: Array
    ) -> None:
        for piece in self.locate(space, threads, addresses, rows.shape[1]):
            self.touch(site, piece, rows.shape[1], rows[piece.where])
            self.put(piece, rows[piece.where])

    def put(self, piece: Piece, rows: Array) -> None:
        if not piece.region.writable:
            problem = f"writes to {piece.region.name}, which is read-only"
            raise Fault("invalid-address", problem, int(piece.threads[0]))
        if piece.watch and self._unit.stalls.anyone_spins:
            old = piece.region.get(piece.offsets, rows.shape[1])
            self._unit.progress += not np.array_equal(old, rows)
        piece.region.put(piece.offsets, rows)

    def touch(
        self, site: Site, piece: Piece, width: int, rows: Array | None = None
    ) -> None:
        """Check and count an access by the piece's threads."""
        if piece.watch:
            piece.watch.access(site, piece.offsets, width, piece.threads, rows)
        if piece.region is self.shared:
            threads, offsets = piece.threads.tobytes(), piece.offsets.tobytes()
            conflicts = bank_conflicts(threads, offsets, width)
            self._launch.conflicts[self._unit.pc] += conflicts
            if self._launch.cluster_size > 1:
                owners = piece.offsets // self.stride
                self._unit.lifetimes.visit(site, piece.threads, owners)

    def locate(
        self, space: str, threads: Array, addresses: Array, width: int
    ) -> list[Piece]:
        """Where each thread's `width` bytes are. They must be aligned to `width`."""
        check_alignment(threads, addresses, width)
        if space in ("shared", "cluster"):
            offsets = self.shared_offsets(space, threads, addresses, width)
            return [Piece(self.shared, self.watch, offsets, threads)]
        if space == "local":
            outside = (addresses < 0) | (addresses > self._frame - width)
            reason = f"a thread has {self._frame} bytes of local memory"
            _refuse(outside, threads, addresses, reason)
            return [
                Piece(self._local, None, threads * self._frame + addresses, threads)
            ]
        if space in ("const", "param"):
            addresses = addresses + CONSTANT_WINDOW
        elif space == "generic":
            for name in ("cluster", "local"):
                if (inside := in_window(addresses, name)).any():
                    inner = np.where(inside, addresses - WINDOWS[name], addresses)
                    return self._divide(inside, (name, space), threads, inner, width)
        return self._locate_global(threads, addresses, width)

    def identify(
        self, space: str, threads: Array, addresses: Array, width: int
    ) -> Array:
        """A number for each byte, the same however and by whom it is addressed."""
        places = np.empty_like(addresses)
        for piece in self.locate(space, threads, addresses, width):
            is_global = piece.region.start > 0
            start = piece.region.start if is_global else -self._launch.order.unit << 8
            places[piece.where] = start + piece.offsets
        return places

    def shared_offsets(
        self, space: str, threads: Array, addresses: Array, size: int
    ) -> Array:
        """The offsets in `shared` of `size` bytes at each address."""
        if space == "generic":
            outside = ~in_window(addresses, "shared")
            _refuse(outside, threads, addresses, "it is not in shared memory")
            addresses = addresses - WINDOWS["shared"]
        launch, last = self._launch, self._shared_end - size
        offsets, starts = addresses, None
        if self._unit.is_plural:
            offsets, ranks = addresses & OFFSET_MASK, addresses >> RANK_SHIFT
            blocks = threads // launch.block_stride
            own = blocks % launch.cluster_size
            if space == "shared":
                _refuse(ranks != own, threads, addresses, "it is not of this block")
            else:
                outside = (ranks < 0) | (ranks >= launch.cluster_size)
                _refuse(outside, threads, addresses, "its rank is outside the cluster")
            starts = (blocks - own + ranks) * self.stride
        if offsets.min() < SHARED_START or offsets.max() > last:
            reason = (
                f"{size} bytes there are not within the block's shared memory, "
                f"{SHARED_START:#x} to {self._shared_end:#x}"
            )
            outside = (offsets < SHARED_START) | (offsets > last)
            _refuse(outside, threads, addresses, reason)
        return offsets if starts is None else starts + offsets

    def shared_offset(self, space: str, lanes: Lanes, address: int, size: int) -> int:
        """`shared_offsets`, for the first of `lanes`."""
        addresses = np.array([address])
        return int(self.shared_offsets(space, lanes.threads[:1], addresses, size)[0])

    def _locate_global(
        self, threads: Array, addresses: Array, width: int
    ) -> list[Piece]:
        lowest = int(addresses.min())
        region = self._launch.memory.before(lowest)
        if region is None or lowest + width > region.start + region.size:
            reason = "it is in no allocation"
            if region:
                reason = (
                    f"{width} bytes at offset {lowest - region.start} pass the end of "
                    f"{region.name}, which has {region.size}"
                )
            _refuse(addresses == lowest, threads, addresses, reason)
        assert region is not None
        offsets = addresses - region.start
        if offsets.max() > region.size - width:
            inside = offsets <= region.size - width
            return self._divide(inside, ("global", "global"), threads, addresses, width)
        return [Piece(region, self._launch.watch(region, width), offsets, threads)]

    def _divide(
        self,
        mask: Array,
        spaces: tuple[str, str],
        threads: Array,
        addresses: Array,
        width: int,
    ) -> list[Piece]:
        """Locate what `mask` picks in the first space, and the rest in the second."""
        pieces = []
        for space, chosen in zip(spaces, (mask, ~mask), strict=True):
            if (at := np.flatnonzero(chosen)).size:
                found = self.locate(space, threads[at], addresses[at], width)
                pieces += [piece._replace(where=at[piece.where]) for piece in found]
        return pieces


def check_alignment(threads: Array, addresses: Array, alignment: int) -> None:
    if np.count_nonzero(odd := addresses & (alignment - 1)):
        at = int((odd != 0).argmax())
        problem = (
            f"uses the address {int(addresses[at]):#x}, which is not a multiple of "
            f"{alignment}"
        )
        raise Fault("misaligned", problem, int(threads[at]))


def _refuse(wrong: Array, threads: Array, addresses: Array, reason: str) -> None:
    if np.count_nonzero(wrong):
        at = int(wrong.argmax())
        problem = f"uses the address {int(addresses[at]) % (1 << 64):#x}, but {reason}"
        raise Fault("invalid-address", problem, int(threads[at]))
