"""A lane's operands for one slab of K, from memory or from registers."""

from __future__ import annotations

from collections.abc import Sequence
from math import gcd

from ....ir import U32, IRBuilder, Value, VectorType, as_int
from ...gpu import registers
from ...gpu.fragments import Fragment
from ...gpu.machine import Machine
from ...gpu.views import View, plus
from .feeds import TRANSPOSED_RUN, Feed, Slab


def join(b: IRBuilder, pieces: Sequence[Value]) -> Value:
    """One vector of a power of two of equal scalars or vectors; one scalar stays so."""
    if len(pieces) == 1:
        return pieces[0]
    if not isinstance(pieces[0].type, VectorType):
        return b.vec_pack(pieces, pieces[0].elem)
    half = len(pieces) // 2
    return b.vec_concat(join(b, pieces[:half]), join(b, pieces[half:]))


def cut(b: IRBuilder, whole: Value, count: int) -> list[Value]:
    """The inverse of `join`: pieces of `count` elements."""
    if not isinstance(whole.type, VectorType) or whole.type.count == count:
        return [whole]
    starts = range(0, whole.type.count, count)
    if count == 1:
        return [b.vec_extract(whole, start) for start in starts]
    return [b.shuffle(whole, whole, range(start, start + count)) for start in starts]


class Reader:
    """Reads `view`, whose second axis is K, as `feed` says.

    Up to `whole_depth` every element provably exists, and reads need no condition.
    There, a row beyond the view stands for its last: no one sees its sums.
    """

    def __init__(self, m: Machine, view: View, feed: Feed) -> None:
        self.m, self.view, self.feed = m, view, feed
        self.lane = m.thread % m.lanes
        self.rows, depth = (as_int(extent) or 0 for extent in view.extents)
        whole = (
            view.is_regular and self.rows and m.viewer.covers(view, (self.rows, depth))
        )
        self.whole_depth = depth if whole else 0
        axis = 1 if feed.style == "along" else 0
        self.run = gcd(
            feed.run, m.viewer.run_length(view, axis), 0 if axis else self.rows
        )

    def read(self, row: Value, k: Value, *, whole: bool) -> list[Value]:
        """For each part of the tile at `row`, a lane's elements of the slab at `k`."""
        feed, b = self.feed, self.m.b
        slots = range(feed.slab.count)
        if whole and feed.style == "transposing" and self.run == TRANSPOSED_RUN:
            return self._transposed(row, k)
        row, k = map(plus, (row, k), feed.origin(self.lane))
        at = [k + feed.slab.offset(slot) for slot in slots]
        if not whole:
            read, view = self.m.viewer.read, self.view
            return [join(b, [read(view, (row + n, k)) for k in at]) for n in feed.parts]
        if feed.style == "across":
            rows = [row + part for part in feed.parts[:: self.run]]
            pieces = [
                [self._load(r, k, self.run, across=True) for k in at] for r in rows
            ]
            return [
                join(b, part)
                for piece in pieces
                for part in zip(*(cut(b, each, 1) for each in piece), strict=True)
            ]
        run = self.run if feed.style == "along" else 1
        return [
            join(b, [self._load(row + part, k, run) for k in at[::run]])
            for part in feed.parts
        ]

    def _address(self, row: Value, k: Value, rows: int) -> Value:
        return self.m.viewer.address(
            self.view, (self.m.views.least(row, self.rows - rows), k)
        )

    def _load(self, row: Value, k: Value, run: int, *, across: bool = False) -> Value:
        b, box = self.m.b, self.view.box
        assert box is not None
        ptr = self._address(row, k, run if across else 1)
        type = box.stored if run == 1 else VectorType(box.stored, run)
        return b.cast(b.ptr_load(ptr, type, align=run * box.stored.size), box.elem)

    def _transposed(self, row: Value, k: Value) -> list[Value]:
        feed, b = self.feed, self.m.b
        row, k = map(plus, (row, k), feed.named_by(self.lane))
        slots = range(0, feed.slab.count, TRANSPOSED_RUN)
        at = [k + feed.slab.offset(slot) for slot in slots]

        def read(row: Value, k: Value) -> Value:
            ptr = self._address(row, k, TRANSPOSED_RUN)
            return b.ds_read_tr16_b64(ptr, dtype=self.view.elem)

        return [join(b, [read(row + part, k) for k in at]) for part in feed.parts]


def read_registers(m: Machine, a: Fragment, slab: Slab, row: int, k: int) -> Value:
    """A lane's elements of the slab at `k`, from a result's layout."""
    b, tile, columns = m.b, a.layout.tile, a.shape[1]
    left = registers.origin_of(m, a)[1]

    def element(column: int) -> Value:
        if column >= a.layout.warp_columns(columns):
            return b.const(0, a.root.elem)
        value = registers.read(m, a, (row, column))
        return b.select(m.views.all_of(left + column < columns), value, 0)

    runs = [
        join(b, [element(start + n) for n in range(tile.run)])
        for start in range(k, k + slab.depth, tile.columns)
    ]
    if slab.groups == tile.groups:
        return join(b, runs)
    return join(b, [_with_other_half(m, a, run) for run in runs])


def _with_other_half(m: Machine, a: Fragment, run: Value) -> Value:
    """On RDNA 3, both lanes that share a row must give all of it."""
    b, tile = m.b, a.layout.tile
    words = b.bitcast(run, VectorType(U32, tile.run * run.elem.size // U32.size))
    (distance,) = tile.row_mates
    moved = [m.exchange(word, distance) for word in cut(b, words, 1)]
    other = b.bitcast(join(b, moved), run.type)
    first = tile.group_of(m.thread) < 1
    return join(b, [b.select(first, run, other), b.select(first, other, run)])
