"""Buffers that know what has been written, and who has touched what."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..ir import ScalarType, Value
from ..ir.arithmetic import Array, dtype_of
from .detect import Kind, Shadow, Site
from .detect.history import zeros
from .detect.order import Actors
from .values import Register

if TYPE_CHECKING:
    from .findings import Findings

# A *taint* is 0 for a cell that holds a value and this for one that was never written.
# A greater one was computed from such a cell, and `Findings` knows which.
UNWRITTEN = 1

# The first cell of each value, or a run of cells.
Cells = Array | slice


class Access(NamedTuple):
    """Who touches memory. Without `actors`, races are not looked for."""

    site: Site
    actors: Actors | None


@dataclass(frozen=True)
class Layout:
    """How a buffer is held.

    Elements of `elem` are kept as `stored`. A *cell* of `grain` bytes is the least that
    any access covers. A `watched` buffer can be raced on.
    """

    root: Value
    name: str
    space: str
    elem: ScalarType
    stored: ScalarType
    grain: int
    watched: bool


class Buffer:
    """Copies of a tensor, end to end: a *row* for every `span` of a unit's threads.

    Given `data`, it is the caller's memory and all of it counts as written. With a
    `shift`, a thread uses just the row of the thread that many further on.
    """

    def __init__(
        self,
        layout: Layout,
        shape: tuple[int, ...],
        findings: Findings,
        rows: int = 1,
        span: int = 1,
        data: Array | None = None,
    ) -> None:
        self.layout, self.shape, self.size = layout, shape, math.prod(shape)
        self.rows, self.span = rows, span
        self.shift: int | None = None
        self.dtype = dtype_of(layout.stored)
        self.data = zeros(rows * self.size, self.dtype) if data is None else data
        self._ratio = self.dtype.itemsize // layout.grain
        self.length = self.size * self._ratio
        self._cells = self.data.view(f"u{layout.grain}")
        # Kept as `taint ^ UNWRITTEN`, so that untouched pages stay untouched.
        self._state = zeros(len(self._cells), np.uint16) if data is None else None
        self._shadow = None
        if layout.watched:
            self._shadow = Shadow(
                findings.order, len(self._cells), layout.name, self.spell, findings.warn
            )

    def row_of(self, threads: Register) -> Register:
        if self.rows == 1:
            return 0
        return (threads + self.shift if self.shift else threads) // self.span

    def is_blank(self, thread: int) -> bool:
        """Whether nothing has been written to the row of `thread`."""
        first = self.row_of(thread) * self.length
        state = self._state
        return state is not None and not state[first : first + self.length].any()

    def cells(self, rows: Register, offsets: Register) -> Register:
        """The first cell of the elements at row-major `offsets`."""
        if self._ratio > 1:
            offsets = offsets * self._ratio
        return offsets + rows * self.length if self.rows > 1 else offsets

    def spell(self, cell: int) -> str:
        """The element that holds `cell`, as a source would name it."""
        index = np.unravel_index(cell // self._ratio % self.size, self.shape)
        name, indices = self.layout.name, ", ".join(map(str, index))
        if name.startswith("'"):
            return f"{name[1:-1]}.at({indices})"
        return f"element ({indices}) of {name}"

    def read(
        self, first: Cells, by: Access, dtype: Any = None
    ) -> tuple[Array, Array | None]:
        """Values and, unless all are 0, their taints."""
        dtype = self.dtype if dtype is None else dtype
        cells, actors = self._expand(first, by.actors, dtype)
        if self._shadow is not None and actors is not None:
            self._shadow.access(by.site, listed(cells), actors)
        values = self._cells[cells].view(dtype)
        if isinstance(cells, slice):
            values = values.copy()
        if self._state is None or not (taints := self._state[cells] ^ UNWRITTEN).any():
            return values, None
        return values, taints.reshape(len(values), -1).max(axis=1)

    def write(
        self, first: Cells, values: Array, by: Access, taints: Array | None = None
    ) -> None:
        cells, actors = self._expand(first, by.actors, values.dtype)
        new = np.ascontiguousarray(values).view(self._cells.dtype)
        if self._shadow is not None and actors is not None:
            bits = None if by.site.asynchronous else lambda: (self._cells[cells], new)
            self._shadow.access(by.site, listed(cells), actors, bits)
        self._cells[cells] = new
        if self._state is not None and taints is None:
            self._state[cells] = UNWRITTEN
        elif self._state is not None and taints is not None:
            self._state[cells] = taints.repeat(len(new) // len(taints)) ^ UNWRITTEN

    def touch_one(self, cell: int, site: Site, actor: int | None) -> bool:
        """Record a plain access to one element, which the caller then makes in `data`.

        If there is more to it than that, this does nothing and gives False.
        """
        state, writes = self._state, site.kind is Kind.WRITE
        if self._ratio > 1 or self.layout.stored is not self.layout.elem:
            return False
        if state is not None and not writes and state.item(cell) != UNWRITTEN:
            return False
        shadow = self._shadow
        if shadow and actor is not None and not shadow.access_one(site, cell, actor):
            return False
        if state is not None and writes:
            state[cell] = UNWRITTEN
        return True

    def renew(self, rows: Array) -> None:
        """Make these rows new memory, with no contents."""
        self._mark(rows, 0)
        if self._shadow is not None:
            self._shadow.erase(self.cells_of(rows))

    def trust(self, rows: Array) -> None:
        """Count these rows as written, by code that cannot be followed."""
        self._mark(rows, UNWRITTEN)

    def cells_of(self, rows: Array) -> Array:
        return np.ravel(rows[:, None] * self.length + np.arange(self.length))

    def adopt(self, old: Buffer) -> None:
        """Take over the contents of a buffer with as many rows, but shorter ones."""
        for mine, its in ((self._cells, old._cells), (self._state, old._state)):
            assert mine is not None and its is not None
            rows = mine.reshape(self.rows, self.length)
            rows[:, : old.length] = its.reshape(old.rows, old.length)

    def _mark(self, rows: Array, state: int) -> None:
        if self._state is not None:
            self._state.reshape(self.rows, self.length)[rows] = state

    def _expand(
        self, first: Cells, actors: Actors | None, dtype: Any
    ) -> tuple[Cells, Actors | None]:
        """All the cells of values of `dtype`, and the actor of each."""
        count = dtype.itemsize // self.layout.grain
        if count == 1 or isinstance(first, slice):
            return first, actors
        cells = (first[:, None] + np.arange(count)).ravel()
        return cells, actors.repeat(count) if isinstance(actors, np.ndarray) else actors


class Spot(NamedTuple):
    """The lanes at `positions` touch `cells` of one buffer; None stands for all."""

    buffer: Buffer
    cells: Array
    by: Access
    positions: Array | None


def listed(cells: Cells) -> Array:
    return np.arange(cells.start, cells.stop) if isinstance(cells, slice) else cells
