"""Run-time checks, element accesses and reductions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ....analysis.demands import Demand, index_demands, product_demands
from ....ir import Op, Value
from ...accumulators import reduction_identity, reduction_type
from ...addressing import Box, Place, Tile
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


def emit_reduce(ctx: Context, kind: str, dst: Tile, src: Tile, axis: int) -> None:
    b, views = ctx.b, ctx.views
    wide = reduction_type(dst.elem)
    # Only one of the two loops is offered to the vectoriser: the contiguous one.
    along = axis == len(src.extents) - 1
    if isinstance(src, Box) and b.index(1) in src.strides:
        along = src.strides[axis] == b.index(1)
    with ctx.elements([0] * len(dst.extents), dst.extents, vector=not along) as at:
        total = b.var(b.const(reduction_identity(kind, wide), wide))
        with ctx.loop(0, src.extents[axis], independent=along, reorder=along) as index:
            place = views.locate_any(src, [*at[:axis], index, *at[axis:]])
            value = b.cast(ctx.load(src.elem, place), wide)
            b.set(total, b.arith(kind, b.get(total), value))
        ctx.store(views.locate(dst, at), b.cast(b.get(total), dst.elem))
