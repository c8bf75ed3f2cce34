"""From any chain of views to an address and a validity condition."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_, mul

from ..analysis.bounds import Bounds
from ..ir import I1, I64, IRBuilder, PtrType, ScalarType, Value, as_int
from ..ir.builder import Index

Values = tuple[Value, ...]
Place = tuple[Value, Value]


@dataclass(frozen=True)
class Box:
    """A view whose element `i` is at `ptr + sum(i * strides)`.

    The element exists if `inside` holds and `low <= i < high` on every axis. `low` is
    at least 0 and `high` at most the extent, but `high` may be below `low`. `ptr`
    points to the type that stores the elements, which may be wider than `elem`.
    """

    elem: ScalarType
    ptr: Value
    extents: Values
    strides: Values
    low: Values
    high: Values
    inside: Value

    @property
    def stored(self) -> ScalarType:
        return pointee(self.ptr)


@dataclass(frozen=True)
class Mapped:
    """Any other view. `locate` emits an element's address and whether it exists."""

    elem: ScalarType
    extents: Values
    locate: Callable[[Sequence[Value]], Place]


@dataclass(frozen=True)
class Sliding(Mapped):
    """A matrix whose row `i` is the window of `line` at `offset + i * stride`."""

    line: Box
    offset: Value
    stride: Value


Tile = Box | Mapped


def pointee(ptr: Value) -> ScalarType:
    assert isinstance(ptr.type, PtrType)
    return ptr.type.pointee


class Addressing:
    """Emits the arithmetic of views, less whatever `bounds` proves needless."""

    def __init__(self, b: IRBuilder, bounds: Bounds) -> None:
        self.b = b
        self.bounds = bounds

    def least(self, a: Index, b: Index) -> Value:
        first, second = self.b.indices((a, b))
        if self.bounds.at_most(first, second):
            return first
        if self.bounds.at_most(second, first):
            return second
        return self.b.min(first, second)

    def most(self, a: Index, b: Index) -> Value:
        first, second = self.b.indices((a, b))
        if self.bounds.at_most(second, first):
            return first
        if self.bounds.at_most(first, second):
            return second
        return self.b.max(first, second)

    def all_of(self, *conds: Value) -> Value:
        open_conds = [cond for cond in conds if not self.bounds.holds(cond)]
        return reduce(and_, open_conds, self.b.const(True, I1))

    def product(self, factors: Sequence[Value]) -> Value:
        return reduce(mul, factors, self.b.const(1, I64))

    def dot(self, indices: Sequence[Value], strides: Sequence[Value]) -> Value:
        return sum(map(mul, indices, strides), self.b.const(0, I64))

    def row_major(self, extents: Sequence[Value], unit: Index = 1) -> Values:
        """The strides of a dense array whose last stride is `unit`."""
        strides = [self.b.index(unit)]
        for extent in reversed(extents[1:]):
            strides.insert(0, strides[0] * extent)
        return tuple(strides[: len(extents)])

    def buffer(
        self,
        elem: ScalarType,
        ptr: Value,
        extents: Sequence[Index],
        strides: Sequence[Index] | None = None,
    ) -> Box:
        """A box in which every element exists; row-major unless `strides` are given."""
        b = self.b
        sizes = tuple(b.indices(extents))
        steps = self.row_major(sizes) if strides is None else tuple(b.indices(strides))
        zeros = (b.const(0, I64),) * len(sizes)
        return Box(elem, ptr, sizes, steps, zeros, sizes, b.const(True, I1))

    def is_whole(self, box: Box) -> Value:
        """Whether every element exists."""
        starts = [low <= 0 for low in box.low]
        ends = [high >= n for high, n in zip(box.high, box.extents, strict=True)]
        return self.all_of(box.inside, *starts, *ends)

    def ordered(self, box: Box) -> Box:
        """The same box with `low <= high <= extent` on each axis, and `inside` true."""
        if not box.extents:
            return box
        first = self.b.select(box.inside, box.high[0], 0)
        high = tuple(self.most(end, 0) for end in (first, *box.high[1:]))
        low = tuple(map(self.least, box.low, high))
        return replace(box, low=low, high=high, inside=self.b.const(True, I1))

    def locate(self, tile: Tile, indices: Sequence[Value]) -> Place:
        """The address of an element within the extents, and whether it exists."""
        if isinstance(tile, Mapped):
            return tile.locate(indices)
        conds = [tile.inside]
        for axis, index in enumerate(indices):
            if as_int(tile.low[axis]) != 0:
                conds.append(index >= tile.low[axis])
            if tile.high[axis] != tile.extents[axis]:
                conds.append(index < tile.high[axis])
        offset = self.dot(indices, tile.strides)
        return self.b.ptr_add(tile.ptr, offset), self.all_of(*conds)

    def locate_any(self, tile: Tile, indices: Sequence[Value]) -> Place:
        """As `locate`, for indices that may lie outside the extents."""
        ptr, exists = self.locate(tile, indices)
        starts = [index >= 0 for index in indices]
        ends = [index < n for index, n in zip(indices, tile.extents, strict=True)]
        return ptr, self.all_of(exists, *starts, *ends)

    def window(
        self,
        tile: Tile,
        offsets: Sequence[Value],
        extents: Sequence[Value],
        steps: Sequence[Value] = (),
    ) -> Tile:
        if isinstance(tile, Box):
            return self.crop(tile, offsets, extents, steps)

        def locate(indices: Sequence[Value]) -> Place:
            moves = list(map(mul, indices, steps)) if steps else indices
            at = [start + move for start, move in zip(offsets, moves, strict=True)]
            return self.locate_any(tile, at)

        return Mapped(tile.elem, tuple(extents), locate)

    def crop(
        self,
        box: Box,
        offsets: Sequence[Index],
        extents: Sequence[Index],
        steps: Sequence[Value] = (),
    ) -> Box:
        """A window of a box."""
        b = self.b
        starts, sizes = b.indices(offsets), tuple(b.indices(extents))
        low = [self.most(n - at, 0) for n, at in zip(box.low, starts, strict=True)]
        high = [n - at for n, at in zip(box.high, starts, strict=True)]
        if steps:
            low = list(map(b.cdiv, low, steps))
            high = list(map(b.cdiv, (self.most(end, 0) for end in high), steps))
        return replace(
            box,
            ptr=b.ptr_add(box.ptr, self.dot(starts, box.strides)),
            extents=sizes,
            strides=tuple(map(mul, box.strides, steps)) if steps else box.strides,
            low=tuple(low),
            high=tuple(map(self.least, sizes, high)),
        )

    def permute(self, tile: Tile, order: Sequence[int]) -> Tile:
        if isinstance(tile, Box):
            return pick_axes(tile, order)
        back = [order.index(axis) for axis in range(len(order))]
        return Mapped(
            tile.elem,
            tuple(tile.extents[axis] for axis in order),
            lambda indices: tile.locate([indices[axis] for axis in back]),
        )

    def strided(
        self, tile: Tile, offset: Value, extents: Values, strides: Values
    ) -> Tile:
        last = offset + self.dot([extent - 1 for extent in extents], strides)
        if isinstance(tile, Box):
            forward = [stride >= 0 for stride in strides]
            fits = self.all_of(offset >= tile.low[0], last < tile.high[0], *forward)
            if as_int(fits):
                ptr = self.b.ptr_add(tile.ptr, offset * tile.strides[0])
                scaled = [stride * tile.strides[0] for stride in strides]
                box = self.buffer(tile.elem, ptr, extents, scaled)
                return replace(box, inside=tile.inside)

        def locate(indices: Sequence[Value]) -> Place:
            return self.locate_any(tile, [offset + self.dot(indices, strides)])

        if isinstance(tile, Box) and len(strides) == 2 and as_int(strides[1]) == 1:
            return Sliding(tile.elem, extents, locate, tile, offset, strides[0])
        return Mapped(tile.elem, extents, locate)

    def picker(self, index: Value) -> Callable[..., Value]:
        """A function that gives its argument number `index`, or else its last."""

        def pick(*options: Value) -> Value:
            chosen = options[-1]
            for number, option in enumerate(options[:-1]):
                chosen = self.b.select(self.b.cmp_eq(index, number), option, chosen)
            return chosen

        return pick

    def choose(self, index: Value, tiles: Sequence[Tile]) -> Tile:
        pick = self.picker(index)
        extents = tuple(map(pick, *(tile.extents for tile in tiles)))
        boxes = [tile for tile in tiles if isinstance(tile, Box)]
        if len(boxes) == len(tiles):
            return Box(
                tiles[0].elem,
                pick(*(box.ptr for box in boxes)),
                extents,
                tuple(map(pick, *(box.strides for box in boxes))),
                tuple(map(pick, *(box.low for box in boxes))),
                tuple(map(pick, *(box.high for box in boxes))),
                pick(*(box.inside for box in boxes)),
            )

        def locate(indices: Sequence[Value]) -> Place:
            ptr, exists = map(pick, *(self.locate(tile, indices) for tile in tiles))
            return ptr, exists

        return Mapped(tiles[0].elem, extents, locate)

    def reshape(self, tile: Tile, extents: Values) -> Tile:
        if isinstance(tile, Box) and (box := self._regroup(tile, extents)):
            return box

        def locate(indices: Sequence[Value]) -> Place:
            rest = self.dot(indices, self.row_major(extents))
            exists = rest < self.product(tile.extents)
            at: list[Value] = []
            for extent in reversed(tile.extents[1:]):
                at.insert(0, rest % extent)
                rest //= extent
            ptr, inner = self.locate(tile, [rest, *at][: len(tile.extents)])
            return ptr, self.all_of(exists, inner)

        return Mapped(tile.elem, extents, locate)

    def squeeze(self, box: Box) -> Box:
        """The box without its axes of extent 1."""
        units = [axis for axis, n in enumerate(box.extents) if as_int(n) == 1]
        conds = [c for n in units for c in (box.low[n] <= 0, box.high[n] > 0)]
        kept = [axis for axis in range(len(box.extents)) if axis not in units]
        return replace(pick_axes(box, kept), inside=self.all_of(box.inside, *conds))

    def _regroup(self, box: Box, extents: Values) -> Box | None:
        """A reshape as a box: the axes that change must be whole and contiguous."""
        bounds, b = self.bounds, self.b
        box = self.squeeze(box)
        old, new = box.extents, [n for n in extents if as_int(n) != 1]
        if not bounds.at_most(self.product(new), self.product(old)):
            return None
        tail = self._common_prefix(old[::-1], new[::-1])
        old_end, new_end = len(old) - tail, len(new) - tail
        head = 0
        if bounds.at_most(self.product(old), self.product(new)):
            head = self._common_prefix(old[:old_end], new[:new_end])
        middle = pick_axes(box, range(head, old_end))
        unit = middle.strides[-1] if middle.strides else 1
        dense = self.row_major(middle.extents, unit)
        whole = self.is_whole(replace(middle, inside=b.const(True, I1)))
        if not (as_int(whole) and all(map(bounds.equal, middle.strides, dense))):
            return None
        sizes = new[head:new_end]
        regrouped = self.buffer(box.elem, box.ptr, sizes, self.row_major(sizes, unit))

        def spliced(before: Values, inner: Values, filler: int) -> Values:
            values = iter((*before[:head], *inner, *before[old_end:]))
            return tuple(
                b.index(filler) if as_int(n) == 1 else next(values) for n in extents
            )

        return replace(
            box,
            extents=extents,
            strides=spliced(box.strides, regrouped.strides, 1),
            low=spliced(box.low, regrouped.low, 0),
            high=spliced(box.high, regrouped.high, 1),
        )

    def _common_prefix(self, a: Sequence[Value], b: Sequence[Value]) -> int:
        return [*map(self.bounds.equal, a, b), False].index(False)


def pick_axes(box: Box, axes: Sequence[int]) -> Box:
    """The box with these axes in this order, and index 0 on any other."""
    extents, strides, low, high = (
        tuple(values[axis] for axis in axes)
        for values in (box.extents, box.strides, box.low, box.high)
    )
    return replace(box, extents=extents, strides=strides, low=low, high=high)
