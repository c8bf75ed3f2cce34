"""`fill` and `copy` on tiles of any rank and kind."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from math import prod

from ....ir import ScalarType, Value, as_int
from ...addressing import Box, Sliding, Tile
from ...emitter import stored_type
from .context import Context
from .routines import MAX_STEP, Casts, Copy, Fill, convert

# Up to this many elements move in line, where the loops around can still vectorise.
_INLINE_ELEMENTS = 32


def is_tiny(shape: Sequence[int | None]) -> bool:
    known = [extent for extent in shape if extent is not None]
    return len(known) == len(shape) and prod(known) <= _INLINE_ELEMENTS


def _is_bulk(box: Box) -> bool:
    return not is_tiny([as_int(extent) for extent in box.extents])


def casts_between(src: Box, *steps: ScalarType) -> Casts:
    """The types that an element of `src` passes through, the last being `steps`."""
    return tuple(type for type, _ in groupby((src.stored, src.elem, *steps)))


def emit_fill(ctx: Context, dst: Tile, value: Value) -> None:
    if not isinstance(dst, Box) or not _is_bulk(dst):
        with ctx.elements([0] * len(dst.extents), dst.extents) as at:
            ctx.store(ctx.views.locate(dst, at), value)
        return
    dst = ctx.views.ordered(dst)
    with _matrices(ctx, dst, [dst]) as (sizes, (matrix,)):
        ctx.call(Fill(dst.stored), *matrix, *sizes, ctx.b.cast(value, dst.stored))


def emit_copy(ctx: Context, dst: Tile, src: Tile, via: Casts = ()) -> None:
    """Copy between tiles that do not overlap, rounding to the types `via` first."""
    views = ctx.views
    if isinstance(dst, Box) and isinstance(src, Sliding) and _is_bulk(dst):
        _emit_sliding_copy(ctx, dst, src, via)
        return
    if not (isinstance(dst, Box) and isinstance(src, Box) and _is_bulk(dst)):
        with ctx.elements([0] * len(dst.extents), dst.extents) as at:
            value = ctx.load(src.elem, views.locate_any(src, at))
            ctx.store(views.locate(dst, at), convert(ctx.b, value, (*via, dst.elem)))
        return
    low = tuple(map(views.most, dst.low, src.low))
    high = tuple(map(views.least, dst.high, src.high))
    both = replace(dst, low=low, high=high, inside=views.all_of(dst.inside, src.inside))
    _emit_margins(ctx, dst, src)
    casts = casts_between(src, *via, dst.elem, dst.stored)
    with _matrices(ctx, views.ordered(both), [dst, src]) as (sizes, (to, at)):
        step = as_int(at[-1]) or 0
        unit = as_int(to[-1]) == 1 and 1 <= step <= MAX_STEP
        ctx.call(Copy(casts, unit, step if unit else 1), *to, *at, *sizes)


def _emit_margins(ctx: Context, dst: Box, src: Box) -> None:
    """Zero `dst` where `src` has no element: the ends of its rows, or else all."""
    b, views = ctx.b, ctx.views
    starts = [inner <= outer for inner, outer in zip(src.low, dst.low, strict=True)]
    ends = [inner >= outer for inner, outer in zip(src.high, dst.high, strict=True)]
    has_rows = views.all_of(src.inside, *starts[:-1], *ends[:-1])

    def zero(low: Value, high: Value) -> None:
        low, high = views.most(low, dst.low[-1]), views.least(high, dst.high[-1])
        margin = replace(dst, low=(*dst.low[:-1], low), high=(*dst.high[:-1], high))
        emit_fill(ctx, margin, b.blank(dst.elem))

    ctx.branch(~starts[-1], lambda: zero(dst.low[-1], src.low[-1]))
    ctx.branch(
        ~views.all_of(has_rows, ends[-1]),
        lambda: zero(b.select(has_rows, src.high[-1], 0), dst.high[-1]),
    )


def _emit_sliding_copy(ctx: Context, dst: Box, src: Sliding, via: Casts) -> None:
    """The rows that lie wholly on the line as one box, and the others one by one."""
    b, views, line = ctx.b, ctx.views, src.line
    (rows, cols), stride = dst.extents, b.max(src.stride, 1)
    inner_rows = views.least(rows, src.extents[0])
    before = b.cdiv(views.most(line.low[0] - src.offset, 0), stride)
    room = line.high[0] - cols - src.offset
    fitting = b.select((room >= 0) & (src.stride > 0), room // stride + 1, 0)
    first = b.min(before, inner_rows)
    count = b.max(b.min(fitting, inner_rows) - first, 0)
    with ctx.loop(0, rows - count + 1) as n:
        row = b.select(n > first, n + count - 1, n)
        height = b.select(b.cmp_eq(n, first), count, 1)
        start = src.offset + row * src.stride
        window = views.crop(line, [start], [views.least(cols, src.extents[1])])
        part = replace(
            window,
            extents=(height, cols),
            strides=(src.stride * line.strides[0], *line.strides),
            low=(b.index(0), *window.low),
            high=(height, *window.high),
            inside=views.all_of(line.inside, row < inner_rows),
        )
        emit_copy(ctx, views.crop(dst, (row, 0), part.extents), part, via)


def emit_snapshot(
    ctx: Context, owner: Hashable, src: Tile, extents: Sequence[Value]
) -> Box:
    """A dense copy of `src` in the scratch of `owner`."""
    sizes = [ctx.views.most(extent, 0) for extent in extents]
    data = ctx.scratch(owner, stored_type(src.elem), *sizes)
    copy = ctx.views.buffer(src.elem, data, sizes)
    emit_copy(ctx, copy, src)
    return copy


@contextmanager
def _matrices(
    ctx: Context, span: Box, boxes: Sequence[Box]
) -> Iterator[tuple[list[Value], list[tuple[Value, ...]]]]:
    """Visit the part of `boxes` that exists in the ordered `span`, matrix by matrix.

    Enters as the two sizes, and an address and two strides for each box.
    """
    b = ctx.b
    plane = _plane(span, boxes)
    outer = [axis for axis in range(len(span.extents)) if axis not in plane]
    starts, stops = ([ends[axis] for axis in outer] for ends in (span.low, span.high))
    with ctx.elements(starts, stops, vector=False) as at:
        corner = list(span.low)
        for axis, index in zip(outer, at, strict=True):
            corner[axis] = index
        missing = [b.index(1)] * (2 - len(plane))
        sizes = [*missing, *(span.high[axis] - span.low[axis] for axis in plane)]
        yield (
            sizes,
            [
                (
                    b.ptr_add(box.ptr, ctx.views.dot(corner, box.strides)),
                    *missing,
                    *(box.strides[axis] for axis in plane),
                )
                for box in boxes
            ],
        )


def _plane(span: Box, boxes: Sequence[Box]) -> list[int]:
    """The two axes that a routine gets: those along which the boxes are contiguous.

    The first box's comes last. Where no stride is known, the last axes stand in.
    """
    axes = [axis for axis, n in enumerate(span.extents) if as_int(n) != 1][::-1]
    unit = [axis for box in boxes for axis in axes if as_int(box.strides[axis]) == 1]
    return list(dict.fromkeys([*unit, *axes]))[:2][::-1]
