"""Reading and writing all the elements of a view, for a collective."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..analysis.roots import sources_of
from ..ir import Op, ScalarType, Value
from ..ir.arithmetic import Array, convert
from .memory import Access, Cells, listed
from .unit import Unit
from .views import Reader, extents_of, locate


class Contents(NamedTuple):
    """Values of `elem`, and their taints unless all are 0."""

    values: Array
    elem: ScalarType
    taints: Array | None = None

    def converted(self, elem: ScalarType) -> Contents:
        return Contents(convert(self.values, self.elem, elem), elem, self.taints)


@lru_cache(maxsize=256)
def _open_grid(shape: tuple[int, ...]) -> tuple[Array, ...]:
    return tuple(np.indices(shape, sparse=True))


class Tile:
    """The leading `shape` elements of a view, as one `team` sees them.

    `valid` masks those that exist and are not left out, unless all are so.
    """

    def __init__(
        self,
        unit: Unit,
        team: Array,
        view: Value,
        read: Reader,
        shape: Sequence[int] | None = None,
    ) -> None:
        self._unit, self._team, self.elem = unit, team, view.elem
        extents = tuple(extents_of(view, read))
        self.shape = extents if shape is None else tuple(shape)
        self.valid: Array | None = None
        self._offsets: Array | None = None
        root = view
        if sources_of(view) or self.shape != extents:
            ((root, offsets, valid),) = locate(view, _open_grid(self.shape), read)
            self._offsets = _filled(offsets, self.shape)
            self.valid = None if valid is True else _filled(valid, self.shape)
        self.buffer = unit.buffer(root)

    def restrict(self, wanted: Array) -> None:
        """Leave out the elements that are not `wanted`."""
        if self._offsets is None:
            self._offsets = np.arange(wanted.size).reshape(self.shape)
        self.valid = wanted if self.valid is None else self.valid & wanted

    def cells(self, row: int | None = None) -> Cells:
        row = self.buffer.row_of(int(self._team[0])) if row is None else row
        if self._offsets is None:
            count = math.prod(self.shape)
            return slice(self.buffer.cells(row, 0), self.buffer.cells(row, count))
        offsets = (
            self._offsets.ravel() if self.valid is None else self._offsets[self.valid]
        )
        return np.asarray(self.buffer.cells(row, offsets))

    def read(self, by: Access, *, wide: bool = False) -> Contents:
        """With `wide`, an accumulator is not rounded to its declared type."""
        cells, stored = self.cells(), self.buffer.layout.stored
        values, taints = self.buffer.read(cells, by)
        if taints is not None:
            first = listed(cells)[:: len(listed(cells)) // len(taints)]
            taints = self._spread(
                self._unit.findings.trace(self.buffer, first, taints, by)
            )
        contents = Contents(self._spread(values), stored, taints)
        return contents if wide else contents.converted(self.elem)

    def write(
        self, op: Op, contents: Contents, by: Access, threads: Array | None = None
    ) -> None:
        """Store `contents`, already rounded, for the team or else for `threads`."""
        unit, buffer = self._unit, self.buffer
        values = self._gather(contents.converted(buffer.layout.stored).values)
        taints = None if contents.taints is None else self._gather(contents.taints)
        if taints is not None and not taints.any():
            taints = None
        if taints is not None and buffer.layout.space == "global":
            unit.findings.use(taints, op.loc)
        threads = self._team if threads is None else threads
        rows = (
            [0]
            if buffer.rows == 1
            else np.unique(unit.rows_written(op, buffer, threads))
        )
        unit.run.changes += 1
        for row in rows:
            buffer.write(self.cells(int(row)), values, by, taints)

    def _spread(self, flat: Array) -> Array:
        if self.valid is None:
            return flat.reshape(self.shape)
        full = np.zeros(self.shape, flat.dtype)
        full[self.valid] = flat
        return full

    def _gather(self, full: Array) -> Array:
        return full.ravel() if self.valid is None else full[self.valid]


def _filled(values: Array, shape: tuple[int, ...]) -> Array:
    same = isinstance(values, np.ndarray) and values.shape == shape
    return values if same else np.broadcast_to(values, shape)
