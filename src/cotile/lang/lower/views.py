"""The view operations: `chunkat`, `subspan`, `view`, `span_as` and their kin."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...ir import Value, as_int
from ..errors import refuse
from ..limits import MAX_NESTING
from ..syntax import nodes as n
from .arithmetic import bound_of
from .context import Context
from .extents import (
    check_extents,
    extents_of,
    factors_of,
    not_negative,
    product,
    warn_unless,
)
from .operands import as_items, as_tensor, check_rank, items
from .values import Array, Meaning, Scalar, Tensor

_Tile = Callable[[Context, n.View, Value], Value]


def view(ctx: Context, node: n.View) -> Meaning:
    base = ctx.evaluate(node.base)
    while isinstance(base, Array) and node.at.text == "span_as":
        first = ctx.b.take(base.value, 0)
        base = Array(first, base.depth - 1) if base.depth > 1 else Tensor(first)
    source = as_tensor(ctx, node, base)
    if source.depth == MAX_NESTING:
        message = f"this is a view of more than {MAX_NESTING} views"
        refuse(node, "limit", message, "take it from the buffer in fewer steps")
    result = _OPERATIONS[node.at.text](ctx, node, source.value)
    keeps_extents = node.at.text in ("span_as", "sqz") and source.is_chunk
    is_chunk = keeps_extents or node.at.text in ("chunk", "chunkat")
    return Tensor(result, is_chunk, source.depth + 1)


def _per_axis(
    ctx: Context, node: n.View, args: Sequence[n.Expr], source: Value, what: str
) -> list[Scalar | None]:
    """An integer for each axis of the source, or None for `_`."""
    found: list[Scalar | None] = []
    for arg in args:
        is_whole = isinstance(arg, n.Placeholder) and arg.at.text == "_"
        found += [None] if is_whole else as_items(ctx, arg, ctx.evaluate_index(arg))
    check_rank(node, len(found), source.tensor.rank, what)
    ctx.b.loc = node.location
    return found


def _filled(found: Sequence[Scalar | None], defaults: Sequence[Value]) -> list[Value]:
    return [
        d if item is None else item.value
        for item, d in zip(found, defaults, strict=True)
    ]


def _tile_shape(ctx: Context, node: n.View, source: Value) -> list[Value]:
    given = _per_axis(ctx, node, node.args, source, f"the shape of '{node.at.text}'")
    extents = _filled(given, extents_of(ctx, source))
    check_extents(ctx, node, [item.value for item in given if item is not None])
    return [not_negative(ctx, extent) for extent in extents]


def _position(ctx: Context, node: n.View, source: Value) -> list[Value]:
    zeros = [ctx.b.index(0)] * source.tensor.rank
    if node.position is None:
        return zeros
    return _filled(_per_axis(ctx, node, node.position, source, "the position"), zeros)


def _pitches(
    ctx: Context, node: n.View, source: Value, tile: list[Value]
) -> list[Value]:
    if node.steps is None:
        return tile
    return _filled(_per_axis(ctx, node, node.steps, source, "the list of steps"), tile)


def _scaled(position: list[Value], pitches: list[Value]) -> list[Value]:
    return [index * pitch for index, pitch in zip(position, pitches, strict=True)]


def _window(
    ctx: Context, node: n.View, source: Value, offsets: list[Value], tile: list[Value]
) -> Value:
    """A tile may cross an edge, but one that always lies beyond it is a mistake."""
    is_checked = node.position is not None and not ctx.place.is_dead
    for axis, (offset, extent) in enumerate(
        zip(offsets, source.tensor.shape, strict=True)
    ):
        start = as_int(offset)
        if is_checked and start and extent is not None and start >= extent:
            message = f"this tile starts at {start} on axis {axis}, of extent {extent}"
            hint = "'.at' counts tiles, and '.from' elements"
            refuse(node, "index-range", message, hint)
    return ctx.b.window(source, offsets, tile)


def _subspan(ctx: Context, node: n.View, source: Value) -> Value:
    tile = _tile_shape(ctx, node, source)
    offsets = _scaled(_position(ctx, node, source), _pitches(ctx, node, source, tile))
    return _window(ctx, node, source, offsets, tile)


def _modspan(ctx: Context, node: n.View, source: Value) -> Value:
    """What whole tiles leave over. Without a position it is the last, ragged tile."""
    b, whole = ctx.b, extents_of(ctx, source)
    tile = [b.max(extent, 1) for extent in _tile_shape(ctx, node, source)]
    position = _position(ctx, node, source)
    if node.position is None:
        position = [extent // size for extent, size in zip(whole, tile, strict=True)]
    rest = [extent % size for extent, size in zip(whole, tile, strict=True)]
    offsets = _scaled(position, _pitches(ctx, node, source, tile))
    return _window(ctx, node, source, offsets, rest)


def _view(ctx: Context, node: n.View, source: Value) -> Value:
    b, tile = ctx.b, _tile_shape(ctx, node, source)
    position = _position(ctx, node, source)
    if node.steps is None:
        return _window(ctx, node, source, position, tile)
    strides = [item.value for item in items(ctx, node.steps)]
    check_rank(node, len(strides), len(tile), "the list of strides")
    first, *others = _scaled(position, strides)
    flat = b.reshape(source, [product(ctx, extents_of(ctx, source))])
    return b.strided(flat, sum(others, first), tile, strides)


def _every(ctx: Context, node: n.View, source: Value) -> Value:
    b, rank = ctx.b, source.tensor.rank
    given = _per_axis(ctx, node, node.args, source, "the list of steps")
    steps = _filled(given, [b.index(1)] * rank)
    for step in steps:
        hint = "make every step at least 1"
        ctx.check(node, step > 0, "invalid-extent", hint, "a step is ", step)
    steps = [b.max(step, 1) for step in steps]
    extents = list(map(b.cdiv, extents_of(ctx, source), steps))
    return b.window(source, [0] * rank, extents, steps)


def _chunk_extent(
    ctx: Context, node: n.View, axis: int, extent: Value, count: Value
) -> Value:
    b, known = ctx.b, (as_int(extent), as_int(count))
    if count is extent:
        return b.index(1)
    check_extents(ctx, node, [count], "the number of chunks")
    if (
        known[0] is not None
        and known[1] is not None
        and known[1] > known[0]
        and not ctx.place.is_dead
    ):
        reason = f"axis {axis} has {known[0]} elements, too few for {known[1]} chunks"
        refuse(node, "invalid-extent", reason, "use fewer chunks, or subspan(...).at")
    size = extent // b.max(count, 1)
    covered = size * count
    hint = "make the extent divisible, or use subspan(...).at with cdiv bounds"
    message = count, " chunks of ", size, " leave ", extent - covered, " of the "
    where = extent, f" elements of axis {axis} out"
    warn_unless(
        ctx, node, b.cmp_eq(covered, extent), "chunk-remainder", hint, *message, *where
    )
    return size


def _chunks(
    ctx: Context,
    node: n.View,
    source: Value,
    counts: list[Value],
    position: list[Value],
) -> Value:
    tile = [
        extent if as_int(count) == 1 else _chunk_extent(ctx, node, axis, extent, count)
        for axis, (extent, count) in enumerate(
            zip(extents_of(ctx, source), counts, strict=True)
        )
    ]
    return ctx.b.window(source, _scaled(position, tile), tile)


def _chunk(ctx: Context, node: n.View, source: Value) -> Value:
    given = _per_axis(ctx, node, node.args, source, "the list of chunk counts")
    counts = _filled(given, [ctx.b.index(1)] * len(given))
    return _chunks(ctx, node, source, counts, _position(ctx, node, source))


def _chunkat(ctx: Context, node: n.View, source: Value) -> Value:
    given = _per_axis(ctx, node, node.args, source, "the position")
    bounds = [None if item is None else bound_of(node, item) for item in given]
    counts = _filled(bounds, [ctx.b.index(1)] * len(given))
    return _chunks(
        ctx, node, source, counts, _filled(given, [ctx.b.index(0)] * len(given))
    )


def _span_as(ctx: Context, node: n.View, source: Value) -> Value:
    """Where only the launch knows the sizes, a smaller shape takes a prefix."""
    b, extents = ctx.b, [item.value for item in items(ctx, node.args)]
    check_extents(ctx, node, extents)
    extents = [not_negative(ctx, extent) for extent in extents]
    whole = extents_of(ctx, source)
    if factors_of(whole) == factors_of(extents):
        return b.reshape(source, extents)
    old, new = product(ctx, whole), product(ctx, extents)
    same, hint = b.cmp_eq(old, new), "choose a shape with as many elements"
    message = "a view of ", old, " elements cannot take a shape of ", new
    ctx.check(
        node,
        new <= old if as_int(same) is None else same,
        "shape-mismatch",
        hint,
        *message,
    )
    remainder = "this shape takes only the first ", new, " of ", old, " elements"
    warn_unless(ctx, node, same, "span-remainder", hint, *remainder)
    return b.reshape(b.window(b.reshape(source, [old]), [0], [new]), extents)


def _squeeze(ctx: Context, node: n.View, source: Value) -> Value:
    """Drops the axes of extent 1, which the user must have written out."""
    base = node.base
    while isinstance(base, n.View) and base.at.text not in (
        "subspan",
        "span_as",
        "view",
    ):
        base = base.base
    if not isinstance(base, n.View):
        hint = "select the tile with subspan(1, ...).at(...) first"
        refuse(node, "misplaced", "'.sqz' must follow subspan, span_as or view", hint)
    kept = [extent for extent in extents_of(ctx, source) if as_int(extent) != 1]
    return ctx.b.reshape(source, kept or [1])


_OPERATIONS: dict[str, _Tile] = {
    "subspan": _subspan,
    "modspan": _modspan,
    "view": _view,
    "every": _every,
    "chunk": _chunk,
    "chunkat": _chunkat,
    "span_as": _span_as,
    "sqz": _squeeze,
}
