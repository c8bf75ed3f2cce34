"""Run-time checks, element accesses and reductions."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from ....analysis.demands import Demand, index_demands, product_demands
from ....ir import F32, Op, ScalarType, Value
from ....ir.arithmetic import integer_range
from ...addressing import Box, Place, Tile, pointee
from ..matmul import Operands
from ..tiles.context import Context


def require(ctx: Context, demands: Iterable[Demand], *, proved: bool = False) -> None:
    """Check at run time what is not proved, and rely on it from here on."""
    for demand in demands:
        if not ctx.bounds.holds(demand.cond):
            if not proved:
                ctx.b.require(
                    demand.cond, *demand.message, code=demand.code, hint=demand.hint
                )
            ctx.bounds.assume(demand.cond)


def require_product(ctx: Context, operands: Operands) -> None:
    """Check that the extents of an `mma` agree, where only the launch knows them."""
    shapes = [tile.extents for tile in (operands.acc, operands.a, operands.b)]
    require(ctx, product_demands(ctx.b, shapes, sparse=operands.meta is not None))


def emit_place(ctx: Context, access: Op, tile: Tile, indices: Sequence[Value]) -> Place:
    """Locate an element, whose indices must lie within the extents of its view."""
    demands = index_demands(ctx.b, access.operands[0], tile.extents, indices)
    require(ctx, demands, proved=bool(access.attrs["proved"]))
    return ctx.views.locate(tile, indices)


def emit_atomic(
    ctx: Context, kind: str, place: Place, value: Value, *compare: Value
) -> Value:
    b = ctx.b
    ptr, exists = place
    stored = pointee(ptr)
    operands = [b.cast(operand, stored) for operand in (value, *compare)]
    old = ctx.guarded(exists, stored, lambda: b.ptr_atomic(kind, ptr, *operands))
    return b.cast(old, value.elem)


def _identity(kind: str, elem: ScalarType) -> float:
    if kind == "add":
        return 0
    low, high = (-math.inf, math.inf) if elem.is_float else integer_range(elem)
    return low if kind == "max" else high


def emit_reduce(ctx: Context, kind: str, dst: Tile, src: Tile, axis: int) -> None:
    """Reduce in the type of `dst`, or in f32 where that is a narrower float."""
    b, views = ctx.b, ctx.views
    wide = F32 if dst.elem.is_float and dst.elem.size <= 4 else dst.elem
    # Only one of the two loops is offered to the vectoriser: the contiguous one.
    along = axis == len(src.extents) - 1
    if isinstance(src, Box) and b.index(1) in src.strides:
        along = src.strides[axis] == b.index(1)
    with ctx.elements([0] * len(dst.extents), dst.extents, vector=not along) as at:
        total = b.var(b.const(_identity(kind, wide), wide))
        with ctx.loop(0, src.extents[axis], independent=along, reorder=along) as index:
            place = views.locate_any(src, [*at[:axis], index, *at[axis:]])
            value = b.cast(ctx.load(src.elem, place), wide)
            b.set(total, b.arith(kind, b.get(total), value))
        ctx.store(views.locate(dst, at), b.cast(b.get(total), dst.elem))
