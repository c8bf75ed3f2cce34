"""Views on a GPU: their elements, and where they lie in the buffer behind them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import gcd

from ...analysis.multiples import Multiples
from ...ir import I1, Op, ScalarType, Value, as_int
from ...ir.builder import Index
from ..addressing import Box, Mapped, Place, Tile, Values, pointee
from ..emitter import Emitter
from .memory import Buffer
from .swizzle import CHUNK


@dataclass(frozen=True)
class Frame:
    """A view's element `i` is its root's element `origin`, plus `i` along `axes`.

    An axis of extent 1 may have no axis in the root. While `exact` holds, the root's
    `extents` alone decide which elements exist.
    """

    root: Value
    buffer: Buffer | None
    base: Value
    extents: Values
    origin: Values
    axes: tuple[int | None, ...]
    exact: Value


@dataclass(frozen=True)
class View:
    """`box` knows which elements exist. Its pointer ignores any swizzle."""

    tile: Tile
    box: Box | None
    frame: Frame | None

    @property
    def elem(self) -> ScalarType:
        return self.tile.elem

    @property
    def extents(self) -> Values:
        return self.tile.extents

    @property
    def swizzled(self) -> Frame | None:
        frame = self.frame
        return frame if frame and frame.buffer and frame.buffer.swizzle else None

    @property
    def is_regular(self) -> bool:
        """Whether `Viewer.address` can find its elements."""
        return isinstance(self.tile, Box) or bool(self.box and self.swizzled)


def split_constant(value: Value) -> tuple[Value | None, int]:
    """What is left of a sum without its constant, and that constant."""
    if (known := as_int(value)) is not None:
        return None, known
    op = value.op
    if op is not None and op.name == "add":
        for rest, constant in (op.operands, op.operands[::-1]):
            if (known := as_int(constant)) is not None:
                inner, more = split_constant(rest)
                return inner, known + more
    return value, 0


def plus(start: Value, step: Value) -> Value:
    """A sum whose constant stays outermost, where addressing finds it."""
    rest, constant = split_constant(start)
    return (step if rest is None else rest + step) + constant


class Viewer:
    def __init__(self, e: Emitter) -> None:
        self.e, self.b, self.bounds, self.views = e, e.b, e.bounds, e.views
        self.divisor = Multiples().power_dividing
        # Pointers that are known to be aligned to 16 bytes.
        self.aligned: set[Value] = set()

    def of_root(self, root: Value, box: Box, buffer: Buffer | None = None) -> View:
        origin, axes = box.low, tuple(range(len(box.extents)))
        true = self.b.const(True, I1)
        frame = Frame(root, buffer, box.ptr, box.extents, origin, axes, true)
        if buffer is None or not buffer.swizzle:
            return View(box, box, frame)
        tile = Mapped(
            box.elem, box.extents, lambda at: (self._swizzle(frame, at), true)
        )
        return View(tile, box, frame)

    def derive(self, op: Op, sources: Sequence[View], *groups: Values) -> View:
        """The view that `op` makes. `groups` are its operands that are no tensors."""

        def apply(tiles: Sequence[Tile]) -> Tile:
            if op.name in ("choose", "select"):
                return self.views.choose(groups[0][0], tiles)
            if op.name == "permute":
                return self.views.permute(tiles[0], op.numbers("order"))
            if op.name == "strided":
                return self.views.strided(tiles[0], groups[0][0], *groups[1:])
            if op.name == "window":
                return self.views.window(tiles[0], *groups)
            return self.views.reshape(tiles[0], *groups)

        tile = shadow = apply([source.tile for source in sources])
        boxes = [source.box for source in sources if source.box]
        if not isinstance(tile, Box) and len(boxes) == len(sources):
            shadow = apply(boxes)
        frames = [source.frame for source in sources if source.frame]
        frame = None
        if len(frames) == len(sources):
            frame = self._reframe(op, frames, sources[0].extents, groups)
        return View(tile, shadow if isinstance(shadow, Box) else None, frame)

    def transposed(self, view: View) -> View:
        box, frame = view.box, view.frame
        shadow = box and self.views.permute(box, (1, 0))
        return View(
            self.views.permute(view.tile, (1, 0)),
            shadow if isinstance(shadow, Box) else None,
            frame and replace(frame, axes=frame.axes[::-1]),
        )

    def _reframe(
        self, op: Op, frames: Sequence[Frame], before: Values, groups: Sequence[Values]
    ) -> Frame | None:
        frame = frames[0]
        if op.name in ("choose", "select"):
            return self._choose(groups[0][0], frames)
        if op.name == "permute":
            return replace(
                frame, axes=tuple(frame.axes[n] for n in op.numbers("order"))
            )
        if op.name == "window" and not groups[2]:
            return self._shift(frame, before, *groups[:2])
        if op.name != "reshape":
            return None
        old = [n for n, extent in enumerate(before) if as_int(extent) != 1]
        new = [extent for extent in groups[0] if as_int(extent) != 1]
        kept = [before[n] for n in old]
        if len(old) != len(new) or not all(map(self.bounds.equal, kept, new)):
            return None
        axes = iter(frame.axes[n] for n in old)
        return replace(
            frame, axes=tuple(None if as_int(n) == 1 else next(axes) for n in groups[0])
        )

    def _shift(
        self, frame: Frame, before: Values, offsets: Values, extents: Values
    ) -> Frame | None:
        origin, conds = list(frame.origin), [frame.exact]
        for axis, outer, offset, extent in zip(
            frame.axes, before, offsets, extents, strict=True
        ):
            if axis is None and as_int(extent) != 1:
                return None
            if axis is None or as_int(origin[axis]) != 0:
                conds += [offset >= 0, offset + extent <= outer]
            elif not self.bounds.equal(outer, frame.extents[axis]):
                conds.append(offset + extent <= outer)
            if axis is not None:
                origin[axis] += offset
        return replace(frame, origin=tuple(origin), exact=self.views.all_of(*conds))

    def _choose(self, index: Value, frames: Sequence[Frame]) -> Frame | None:
        def geometry(frame: Frame) -> object:
            buffer = frame.buffer
            return frame.axes, (buffer.shape, buffer.order) if buffer else id(
                frame.root
            )

        if len(set(map(geometry, frames))) > 1:
            return None
        pick = self.views.picker(index)
        return replace(
            frames[0],
            base=pick(*(frame.base for frame in frames)),
            origin=tuple(map(pick, *(frame.origin for frame in frames))),
            exact=pick(*(frame.exact for frame in frames)),
        )

    def terms(
        self, frame: Frame, at: Sequence[Index]
    ) -> tuple[list[Value], list[Value]]:
        """The terms that add up to an element's row and column in its buffer."""
        assert frame.buffer is not None and frame.buffer.shape is not None
        parts = [[start] for start in frame.origin]
        for axis, index in zip(frame.axes, self.b.indices(at), strict=True):
            if axis is not None:
                parts[axis].append(index)
        pitches = self.views.row_major(self.b.indices(frame.buffer.shape[:-1]))
        rows = [
            term if as_int(pitch) == 1 else term * pitch
            for terms, pitch in zip(parts, pitches, strict=False)
            for term in terms
        ]
        return rows, parts[-1]

    def _sort(self, terms: Sequence[Value], unit: int) -> tuple[Value, int, Value]:
        """A sum as a multiple of `unit`, a constant multiple of it, and the rest."""
        whole = rest = self.b.index(0)
        constant = 0
        for term in terms:
            varying, known = split_constant(term)
            constant += known
            if varying is not None and self.divisor(varying) % unit == 0:
                whole += varying
            elif varying is not None:
                rest += varying
        return whole, constant - constant % unit, rest + constant % unit

    def panel_offset(
        self, frame: Frame, at: Sequence[Index], *, swizzle: bool
    ) -> tuple[Value, int]:
        """An element's offset in a swizzled buffer, as a value plus a constant."""
        buffer = frame.buffer
        assert buffer is not None and buffer.order is not None
        width, chunk = buffer.panel_columns, CHUNK // buffer.stored.size
        rows, columns = self.terms(frame, at)
        whole_rows, more_rows, row = self._sort(rows, buffer.order.period)
        varying, known_rows = split_constant(row)
        lane_rows = self.b.index(0) if varying is None else varying
        panels, more_columns, column = self._sort(columns, width)
        offset = whole_rows * width + panels * buffer.rows + lane_rows * width
        constant = (more_rows + known_rows) * width + more_columns * buffer.rows
        if not swizzle and (known := as_int(column)) is not None:
            return offset, constant + known
        if not (self.bounds.at_most(0, column) and self.bounds.below(column, width)):
            offset += (column & -width) * buffer.rows
            column &= width - 1
        if swizzle:
            # Rows that differ only in low, constant bits share most of their key.
            low = known_rows % gcd(self.divisor(lane_rows), buffer.order.period)
            key = buffer.order.key(lane_rows + (known_rows - low))
            column ^= (key ^ buffer.order.key(low)) * chunk
        return offset + column, constant

    def _swizzle(self, frame: Frame, at: Sequence[Index]) -> Value:
        offset, constant = self.panel_offset(frame, at, swizzle=True)
        return self.b.ptr_add(self.b.ptr_add(frame.base, offset), constant)

    def address(self, view: View, at: Sequence[Index]) -> Value:
        """Of an element of a regular view. Constants come last, as immediates."""
        if frame := view.swizzled:
            return self._swizzle(frame, at)
        b, box = self.b, view.box
        assert box is not None
        varying, constant = b.index(0), 0
        for index, stride in zip(b.indices(at), box.strides, strict=True):
            rest, known = split_constant(index)
            if (step := as_int(stride)) is None:
                varying += index * stride
            else:
                varying += 0 if rest is None else rest * step
                constant += known * step
        return b.ptr_add(b.ptr_add(box.ptr, varying), constant)

    def exists(self, box: Box, at: Sequence[Value], skip: int | None = None) -> Value:
        """Whether there is an element, leaving the axis `skip` out of account."""
        axes = [axis for axis in range(len(at)) if axis != skip]
        starts = [at[axis] >= box.low[axis] for axis in axes]
        ends = [at[axis] < box.high[axis] for axis in axes]
        return self.views.all_of(box.inside, *starts, *ends)

    def locate(self, view: View, at: Sequence[Value]) -> Place:
        """The address of an element and whether it exists, for any indices."""
        if view.box is None or not view.is_regular:
            return self.views.locate_any(view.tile, at)
        return self.address(view, at), self.exists(view.box, at)

    def read(self, view: View, at: Sequence[Value]) -> Value:
        return self.e.load(view.elem, self.locate(view, at))

    def covers(self, view: View, shape: Sequence[int]) -> bool:
        """Whether every element of a corner of this `shape` provably exists."""
        if view.box is None:
            return False
        corner = self.views.crop(view.box, [0] * len(shape), shape)
        return bool(as_int(self.views.is_whole(corner)))

    def run_length(self, view: View, axis: int) -> int:
        """How many elements along `axis` make one aligned access of at most 16 bytes.

        That holds at each index that is a multiple of the number.
        """
        box, divisor = view.box, self.divisor
        if box is None or not view.is_regular or as_int(box.strides[axis]) != 1:
            return 1
        if as_int(box.low[axis]) != 0:
            return 1
        others = [
            stride
            for n, stride in enumerate(box.strides)
            if n != axis and as_int(box.extents[n]) != 1
        ]
        return gcd(self._alignment(box.ptr), *map(divisor, others))

    def _alignment(self, ptr: Value) -> int:
        """In elements."""
        op = ptr.op
        if ptr in self.aligned:
            return CHUNK // pointee(ptr).size
        if op is not None and op.name == "ptr_add":
            return gcd(self._alignment(op.arg("ptr")), self.divisor(op.arg("offset")))
        if op is not None and op.name == "select":
            return gcd(*map(self._alignment, op.operands[1:]))
        return 1
