"""Which threads take part in an op, as far as constants and level indices decide it.

A *table* is a NumPy array of a value for every thread. The axis at depth `d` of a
nest runs along dimension `-1 - d`, so that tables of one nest broadcast together.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..ir.arithmetic import OPERATORS, Array, convert, dtype_of, evaluate
from ..ir.core import Const, Op, Value, as_int
from ..ir.types import ScalarType
from .nesting import Guard, Nesting, Place, conjuncts, instances_of

_LARGEST_TABLE = 1 << 16


class Members(NamedTuple):
    """A table of the threads that may meet some guards. If `exact`, they all do."""

    mask: Array
    exact: bool


class Roles:
    """Tables for the values of one launch."""

    def __init__(self, nesting: Nesting) -> None:
        self.nesting = nesting
        self._tables: dict[Value, Array | None] = {}
        self._members: dict[Place, Members] = {}

    def table(self, value: Value) -> Array | None:
        """A scalar's table, or None if more than constants and axes go into it."""
        pending = [value]
        while value not in self._tables:
            op = pending[-1].op
            operands = op.operands if op is not None and _is_arithmetic(op) else []
            missing = [operand for operand in operands if operand not in self._tables]
            if missing:
                pending += missing
            else:
                ready = pending.pop()
                self._tables[ready] = self._derive(ready)
        return self._tables[value]

    def holds(self, guard: Guard) -> Array | None:
        """The table of the threads that meet `guard`, if there is one."""
        table = self.table(guard.cond)
        return None if table is None else np.asarray(table == guard.truth)

    def meeting(self, guards: Iterable[Guard]) -> Members:
        """The threads that meet all of `guards`."""
        mask, exact = np.asarray(True), True
        for guard in conjuncts(guards):
            table = self.holds(guard)
            if table is None:
                exact = False
            else:
                mask = np.asarray(mask & table)
        return Members(mask, exact)

    def members(self, place: Place) -> Members:
        """The threads that meet the guards of `place`. Loops are not considered."""
        if place not in self._members:
            self._members[place] = self.meeting(place.guards)
        return self._members[place]

    def spread(self, table: Array, axes: Sequence[Value]) -> Array | None:
        """`table` with its full extent along each of `axes`, if those are constant."""
        for axis in axes:
            indices = self.table(axis)
            if indices is None:
                return None
            table = np.broadcast_arrays(table, indices)[0]
        return table

    def dimensions(self, table: Array, axes: Iterable[Value]) -> tuple[int, ...]:
        """The dimensions that `table` has for `axes`."""
        depths = (self.nesting.depth_of[axis] for axis in axes)
        return tuple(-1 - depth for depth in depths if depth < table.ndim)

    def counts(self, mask: Array, axes: Sequence[Value]) -> Array | None:
        """The table of how many threads that differ in `axes` alone are in `mask`."""
        spread = self.spread(mask, axes)
        if spread is None:
            return None
        return np.asarray(spread.sum(self.dimensions(spread, axes), keepdims=True))

    def at_most_one(self, mask: Array, axes: Sequence[Value]) -> bool:
        """Whether no two threads in `mask` differ in `axes` alone."""
        counts = self.counts(mask, axes)
        return counts is not None and bool(np.all(counts <= 1))

    def first_threads(self, place: Place) -> Array | None:
        """The table of the first thread of each instance of the innermost level."""
        numbers = np.asarray(0)
        for level in place.levels:
            ordinal = np.asarray(0)
            for index, extent in zip(
                level.body.args, level.args("extents"), strict=True
            ):
                table, count = self.table(index), as_int(extent)
                if table is None or count is None:
                    return None
                ordinal = np.asarray(ordinal * count + table)
            numbers = np.asarray(numbers + ordinal * self.nesting.width(level))
        return numbers

    def _derive(self, value: Value) -> Array | None:
        op = value.op
        if not isinstance(value.type, ScalarType):
            return None
        if isinstance(value, Const):
            return np.asarray(value.value, dtype_of(value.type))
        if op is None:
            return self._indices(value)
        if not _is_arithmetic(op):
            return None
        tables = [t for v in op.operands if (t := self._tables[v]) is not None]
        if len(tables) < len(op.operands):
            return None
        if op.name == "select":
            return np.where(tables[0], tables[1], tables[2])
        source = op.operands[0].elem
        if op.name == "cast":
            return convert(tables[0], source, value.type)
        return evaluate(op.name, source, *tables)

    def _indices(self, index: Value) -> Array | None:
        nesting = self.nesting
        if index not in nesting.level_of:
            return np.zeros((), np.int64) if index in nesting.singles else None
        level, extent = nesting.level_of[index], as_int(nesting.extent_of[index])
        sizes = [instances_of(o) or 1 for o in (*nesting.places[level].levels, level)]
        if extent is None or not 0 < extent <= _LARGEST_TABLE:
            return None
        if math.prod(sizes) > _LARGEST_TABLE:
            return None
        return np.arange(extent).reshape(-1, *[1] * nesting.depth_of[index])


def _is_arithmetic(op: Op) -> bool:
    return op.name in OPERATORS or op.name in ("cast", "select")
