"""Run-time checks, element accesses and reductions."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ....analysis.roots import roots_of
from ....ir import F32, ScalarType, Value
from ....ir.arithmetic import integer_range
from ...addressing import Box, Place, Tile, pointee
from ..matmul import Operands
from ..tiles.context import Context


def require(
    ctx: Context, cond: Value, *message: str | Value, code: str, hint: str
) -> None:
    """Check at run time what cannot be proved, and rely on it from here on."""
    if not ctx.bounds.holds(cond):
        ctx.b.require(cond, *message, code=code, hint=hint)
        ctx.bounds.assume(cond)


def require_product(ctx: Context, operands: Operands) -> None:
    """Check that the extents of an `mma` agree, where only the launch knows them."""
    (rows, columns), a, b = operands.acc.extents, operands.a.extents, operands.b.extents
    depth = a[1] if operands.meta is None else a[1] * 2
    for axis, left, right in (
        ("M", rows, a[0]),
        ("N", columns, b[1]),
        ("K", depth, b[0]),
    ):
        require(
            ctx,
            ctx.b.cmp_eq(left, right),
            *(f"the operands of this mma differ in {axis}: ", left, " and ", right),
            code="mma-shape",
            hint="give both tiles the same extent, for example with `subspan`",
        )


def emit_place(
    ctx: Context, view: Value, tile: Tile, indices: Sequence[Value]
) -> Place:
    """Locate an element of `view`, whose indices must lie within its extents."""
    name = view.name or roots_of(view)[0].name
    subject = f"'{name}'" if name else "the tensor"
    if name and not view.name:
        subject = f"a view of {subject}"
    for axis, (index, extent) in enumerate(zip(indices, tile.extents, strict=True)):
        for cond in (index >= 0, index < extent):
            require(
                ctx,
                cond,
                *("index ", index, f" is outside axis {axis} of {subject}, "),
                *("whose extent is ", extent),
                code="index-outside",
                hint="guard the access with an `if`, or correct the loop's bound",
            )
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
