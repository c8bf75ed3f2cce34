"""Scaled products: `acc += partial * scale_a[row] * scale_b`.

The products that a separate `mma.scale` applies to are summed in a partial accumulator,
which starts at the first statement of the block that holds one of them.
"""

from __future__ import annotations

from collections.abc import Callable

from ...diagnostics import Note
from ...ir import F32, F64, I32, I64, Value
from ..errors import Refusal, refuse
from ..syntax import nodes as n
from .context import Context
from .extents import cropped, extents_of, product
from .operands import as_tensor
from .survey import root_name
from .values import Scalar, spell_tensor


def new_partial(ctx: Context, like: Value) -> Value:
    elem = like.elem if like.elem.bits == 64 else F32 if like.elem.is_float else I32
    partial = ctx.b.alloc(elem, extents_of(ctx, like), "frag", "partial")
    ctx.b.fill(partial, 0)
    return partial


def partial_for(ctx: Context, node: n.Mma, acc: Value) -> Value:
    """Where a product into `acc` is summed: in `acc`, unless it will be scaled."""
    partial = ctx.partials.get(root_name(node.operands[0]))
    if partial is None:
        return acc
    if partial.value is None:
        with ctx.b.ahead_in(partial.home):
            partial.value, partial.acc = new_partial(ctx, acc), acc
    if partial.acc is not acc:
        hint = "put an mma.scale after the products into each accumulator of the array"
        refuse(
            node,
            "unsupported",
            "one mma.scale follows products into several accumulators",
            hint,
        )
    return partial.value


def take_partial(ctx: Context, node: n.Mma, acc: Value) -> Value:
    partial = ctx.partials.pop(root_name(node.operands[0]), None)
    if (
        partial is None
        or partial.home is not ctx.b.region
        or partial.acc not in (None, acc)
    ):
        hint = "put it after the mma statements that it scales, in the same block"
        refuse(
            node, "misplaced", "no mma into this accumulator precedes mma.scale", hint
        )
    if obstacle := partial.run.obstacle:
        message = f"the products of this mma.scale {obstacle.problem}"
        hint = "put an mma.scale straight after them, or write mma.op.scale"
        refuse(node, "misplaced", message, hint, Note("here", obstacle.node.location))
    if partial.value is None:
        raise Refusal
    return partial.value


def _factor(ctx: Context, node: n.Expr, count: Value) -> Callable[[Value], Value]:
    """The scale for each of `count` rows or columns, from a scalar or a vector."""
    b, found = ctx.b, ctx.evaluate(node)
    if isinstance(found, Scalar):
        return lambda _: found.value
    view = as_tensor(ctx, node, found).value
    long_axes = [axis for axis, extent in enumerate(view.tensor.shape) if extent != 1]
    if not long_axes:
        single = b.load(view, [0] * view.tensor.rank)
        return lambda _: single
    extents = extents_of(ctx, view)
    known = [axis for axis in long_axes if view.tensor.shape[axis] is not None]
    along = (known or long_axes)[0]
    hint = "pass a scalar, or one scale for each row of A or column of B"
    holds = b.cmp_eq(product(ctx, extents), extents[along]) & (extents[along] <= count)
    if known:
        holds = holds & b.cmp_eq(extents[along], count)
    ctx.check(
        node,
        holds,
        "mma-shape",
        hint,
        f"{spell_tensor(view)} is not a vector of ",
        count,
        " scales",
    )
    vector = cropped(
        ctx, view, [count if axis == along else 1 for axis in range(len(extents))]
    )
    return lambda i: b.load(
        vector, [i if axis == along else 0 for axis in range(len(extents))]
    )


def add_scaled(
    ctx: Context, acc: Value, partial: Value, by_row: n.Expr, by_column: n.Expr
) -> None:
    b, (rows, columns) = ctx.b, extents_of(ctx, acc)
    row_scale, column_scale = (
        _factor(ctx, by_row, rows),
        _factor(ctx, by_column, columns),
    )
    with b.apply(rows, columns) as (i, j):
        terms = (
            b.load(acc, [i, j]),
            b.load(partial, [i, j]),
            row_scale(i),
            column_scale(j),
        )
        type = F64 if acc.elem is F64 else F32
        if not acc.elem.is_float:
            # An f32 would round the sum from 2^24 on.
            type = F64 if any(term.elem.is_float for term in terms) else I64
        old, value, first, second = (b.cast(term, type) for term in terms)
        b.store(acc, [i, j], b.cast(old + value * (first * second), acc.elem))
