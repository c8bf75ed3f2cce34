"""Wide reads of an operand's tile in LDS, as the fragments that atoms take."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import islice
from typing import Literal

import numpy as np

from ..arch import LaneMap
from ..arch.banks import WIDEST_ACCESS
from ..arch.lane_maps import Coordinate
from ..arch.mma import fragment_type
from ..ir import I32, IRBuilder, ScalarType, Value
from .grid import WarpGrid
from .lds import LdsAccess, LdsLayout, words

Fragments = list[list[Value]]

# `ds_read_tr16_b64` turns 4 rows of 16 elements, among 16 lanes.
_TURNED_ROWS, _TURNED_COLUMNS = 4, 16


@dataclass(frozen=True)
class FragmentReader:
    """How the waves of `grid` read `depth` elements along K of A or of B.

    K runs along the rows in LDS, or down them if the reads are `transposing`. A lane
    takes consecutive elements, enough for several atoms if they fit in 16 bytes. That
    is not the atom's order of K, but A and B agree on it, so the product is the same.
    """

    grid: WarpGrid
    operand: Literal["a", "b"]
    dtype: ScalarType
    depth: int
    transposing: bool = False

    def __post_init__(self) -> None:
        if self.depth % self.grid.atom.k:
            raise ValueError(
                f"tile_k is {self.depth}, but the atom is {self.grid.atom.k} deep: use "
                "a multiple of that"
            )

    @cached_property
    def _lanes(self) -> LaneMap:
        atom = self.grid.atom
        return atom.b_layout() if self.operand == "a" else atom.a_layout()

    @cached_property
    def _span(self) -> int:
        """The consecutive elements that a lane takes."""
        widest = WIDEST_ACCESS // self.dtype.size
        return max(
            self._lanes.slots, math.gcd(widest, self.depth // self._lanes.groups)
        )

    @property
    def _count(self) -> int:
        """The elements of one read."""
        if self.transposing:
            return _TURNED_ROWS
        return min(self._span, WIDEST_ACCESS // self.dtype.size)

    def origin(self, thread: Coordinate) -> tuple[Coordinate, Coordinate]:
        """The row and column in LDS of a thread's first read."""
        top, left = self.grid.wave_origin(thread)
        if self.operand == "a":
            k, outer = self._lanes.origin(thread)
        else:
            outer, k = self._lanes.origin(thread)
        outer += top if self.operand == "a" else left
        k = k // self._lanes.run * self._span
        if not self.transposing:
            return outer, k
        lane = thread % _TURNED_COLUMNS
        per_row = _TURNED_COLUMNS // _TURNED_ROWS
        return k + lane // per_row, outer - lane + lane % per_row * _TURNED_ROWS

    def access(self) -> LdsAccess:
        """How a wave reads LDS."""
        lanes = np.arange(self.grid.atom.wave_size)
        return LdsAccess(*self.origin(lanes), self._count * self.dtype.size)

    def bind(self, b: IRBuilder, layout: LdsLayout) -> Callable[[Value], Fragments]:
        """Compute this lane's addresses, and give the function that reads a tile.

        Its result is indexed as `WarpGrid.multiply` takes it.
        """
        grid, stride = self.grid, self._span * self._lanes.groups
        bands = range(0, grid.tile_n, grid.band_n)
        if self.operand == "a":
            bands = range(0, grid.tile_m, grid.band_m)
        steps = [
            (k, outer) if self.transposing else (outer, k)
            for first in range(0, self.depth, stride)
            for outer in bands
            for k in range(first, first + self._span, self._count)
        ]
        cursor = layout.cursor(b, self.origin, grid.threads, steps)

        def read(tile: Value) -> Fragments:
            parts = (self._read(b, pointer) for pointer in cursor.pointers(b, tile))
            fragments: Fragments = []
            for _ in range(0, self.depth, stride):
                spans = [self._split(b, parts) for _ in bands]
                fragments += map(list, zip(*spans, strict=True))
            return fragments

        return read

    def _read(self, b: IRBuilder, pointer: Value) -> Value:
        size = self._count * self.dtype.size
        if self.transposing:
            turned = b.ds_read_tr16_b64(pointer, dtype=self.dtype)
            return b.bitcast(turned, words(size))
        return b.ptr_load(pointer, words(size), align=size)

    def _split(self, b: IRBuilder, parts: Iterator[Value]) -> list[Value]:
        """Take the reads of one span, and give an atom's fragments."""
        span = reduce(b.vec_concat, islice(parts, self._span // self._count))
        slots = self._lanes.slots
        type = fragment_type(self.dtype, slots)
        if slots == self._span:
            return [b.bitcast(span, type)]
        length = slots * self.dtype.size // I32.size
        starts = range(0, length * self._span // slots, length)
        return [b.bitcast(b.vec_slice(span, at, length), type) for at in starts]
