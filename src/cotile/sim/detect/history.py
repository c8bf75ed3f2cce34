"""Every access of one kind that a later access to the same cell may race with."""

from __future__ import annotations

import mmap
from typing import Any

import numpy as np

from .order import Actors, Array, Order, actors_of

_SMALLEST_LOG = 1 << 16
_LAZY_BYTES = 1 << 28


def zeros(count: int, dtype: Any) -> Array:
    """Zeros that take memory only where they are touched, however many they are."""
    size = count * np.dtype(dtype).itemsize
    if size < _LAZY_BYTES:
        return np.zeros(count, dtype)
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | getattr(mmap, "MAP_NORESERVE", 0)
    return np.frombuffer(mmap.mmap(-1, size, flags), dtype)


def refined(table: Array, parts: int) -> Array:
    """`table` with each cell made into `parts` cells."""
    if table.nbytes * parts < _LAZY_BYTES:
        return table.repeat(parts)
    finer, used = zeros(len(table) * parts, table.dtype), np.flatnonzero(table)
    finer.reshape(-1, parts)[used] = table[used, None]
    return finer


def subset(values: Any, chosen: Any) -> Any:
    """`values[chosen]`, where one number stands for all."""
    return values[chosen] if isinstance(values, np.ndarray) else values


class History:
    """Accesses that need not be ordered among themselves, such as reads.

    Each cell holds its latest stamp. One that this does not follow moves to a log,
    and the cell is then `crowded`. So the answer is exact for any number of readers,
    and costs one stamp a cell where there is one at a time.
    """

    def __init__(self, order: Order, size: int) -> None:
        self._order = order
        self._latest = zeros(size, np.int64)
        self._crowded = zeros(size, bool)
        self._marks = zeros(size, bool)
        self._log: list[tuple[Array, Array]] = []
        self._logged, self._limit = 0, _SMALLEST_LOG

    def add(self, cells: Array, stamps: Any, actors: Actors, *, own: bool) -> None:
        """Record accesses. With `own`, they displace those of earlier units."""
        order, old = self._order, self._latest[cells]
        if (kept := order.unordered(old, actors)) is not None:
            foreign = kept & (old < order.unit)
            if not order.linked and foreign.any():
                # Nothing can follow a finished unit, so one stamp speaks for them all.
                kept &= ~foreign
                if not own:
                    cells, old, kept = cells[~foreign], old[~foreign], kept[~foreign]
                    stamps = subset(stamps, ~foreign)
            self._keep(cells[kept], old[kept])
        self._latest[cells] = stamps
        if isinstance(stamps, np.ndarray):
            lost = self._latest[cells] != stamps
            self._keep(cells[lost], stamps[lost])

    def is_behind(self, cell: int, actor: int) -> bool:
        """Whether `actor` plainly follows all that is recorded on `cell`."""
        latest = self._latest.item(cell)
        return not self._crowded.item(cell) and self._order.surely_ordered(
            latest, actor
        )

    def supersede(self, cell: int, stamp: int) -> None:
        """`add`, for an actor that follows all that is recorded on `cell`."""
        self._latest[cell] = stamp

    def conflict(self, cells: Array, actors: Actors) -> tuple[int, int] | None:
        """A position in `cells`, and a stamp there that its actor does not follow."""
        stamps = self._latest[cells]
        if (found := self._order.unordered(stamps, actors)) is not None:
            position = int(found.argmax())
            return position, int(stamps[position])
        if not self._logged or not self._crowded[cells].any():
            return None
        if isinstance(actors, int):
            logged, stamps = self._entries()
            touched = self._among(logged, cells)
            if self._order.unordered(stamps[touched], actors) is None:
                return None
        positions, stamps = self._pairs(cells)
        found = self._order.unordered(stamps, subset(actors, positions))
        if found is None:
            return None
        return int(positions[found.argmax()]), int(stamps[found.argmax()])

    def followed(self, cells: Array, actors: Actors, since: Array) -> Array:
        """Which accesses follow a recorded one that is no older than `since`."""
        positions, stamps = self._pairs(cells)
        positions = np.concatenate([np.arange(len(cells)), positions])
        stamps = np.concatenate([self._latest[cells], stamps])
        good = stamps - actors_of(stamps) >= (since - actors_of(since))[positions]
        if (
            bad := self._order.unordered(stamps, subset(actors, positions))
        ) is not None:
            good &= ~bad
        return np.bincount(positions[good], minlength=len(cells)) > 0

    def forget(self, cells: Array) -> None:
        """Drop what the log holds on `cells`, once a write follows all of it."""
        if self._logged and self._crowded[cells].any():
            logged, stamps = self._entries()
            others = ~self._among(logged, cells)
            self._replace(logged[others], stamps[others])
            self._crowded[cells] = False

    def erase(self, cells: Array) -> None:
        self.forget(cells)
        self._latest[cells] = 0

    def refine(self, parts: int) -> None:
        self._latest, self._crowded, self._marks = (
            refined(table, parts)
            for table in (self._latest, self._crowded, self._marks)
        )
        cells, stamps = self._entries()
        cells = (cells[:, None] * parts + np.arange(parts)).ravel()
        self._replace(cells, stamps.repeat(parts))

    def _keep(self, cells: Array, stamps: Array) -> None:
        if cells.size:
            self._crowded[cells] = True
            self._log.append((cells, stamps))
            self._logged += cells.size
            if self._logged > self._limit:
                self._compact()

    def _compact(self) -> None:
        """Keep only the latest stamp of each actor on each cell."""
        order, (cells, stamps) = self._order, self._entries()
        actors = actors_of(stamps)
        foreign = stamps < order.unit
        actors[foreign] = -stamps[foreign] if order.linked else -1
        rank = np.lexsort((stamps, actors, cells))
        cells, stamps, actors = cells[rank], stamps[rank], actors[rank]
        last = np.append((np.diff(cells) != 0) | (np.diff(actors) != 0), True)
        last &= stamps >= order.launch
        self._replace(cells[last], stamps[last])
        self._limit = max(_SMALLEST_LOG, 4 * self._logged)

    def _entries(self) -> tuple[Array, Array]:
        if len(self._log) != 1:
            none = np.empty(0, np.int64)
            cells, stamps = zip((none, none), *self._log, strict=True)
            self._replace(np.concatenate(cells), np.concatenate(stamps))
        return self._log[0]

    def _replace(self, cells: Array, stamps: Array) -> None:
        self._log, self._logged = [(cells, stamps)], cells.size

    def _among(self, logged: Array, cells: Array) -> Array:
        self._marks[cells] = True
        found: Array = self._marks[logged]
        self._marks[cells] = False
        return found

    def _pairs(self, cells: Array) -> tuple[Array, Array]:
        """Each position in `cells` with each logged stamp of its cell."""
        logged, stamps = self._entries()
        touched = self._among(logged, cells)
        logged, stamps = logged[touched], stamps[touched]
        rank = np.argsort(cells, kind="stable")
        first = np.searchsorted(cells[rank], logged)
        counts = np.searchsorted(cells[rank], logged, "right") - first
        starts = np.repeat(first - (np.cumsum(counts) - counts), counts)
        return rank[starts + np.arange(len(starts))], np.repeat(stamps, counts)
