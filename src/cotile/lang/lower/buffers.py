"""Declarations of shapes, tuples and buffers."""

from __future__ import annotations

from collections.abc import Sequence

from ...ir import ScalarType, Value
from ...ir.types import SPACES, Space
from ..errors import Located, refuse
from ..syntax import nodes as n
from .assignments import check_immutable_items
from .context import Context
from .extents import check_bounded, check_extents, not_negative
from .operands import (
    as_items,
    check_largest_rank,
    check_rank,
    converted,
    mismatch,
    positive,
    scalar,
)
from .values import Array, Meaning, Tensor, Tuple, Unshaped


def declare_tuple(ctx: Context, node: n.TupleDecl) -> None:
    found = ctx.evaluate(node.value)
    is_written_as_shape = (
        isinstance(node.value, n.Sequence) and node.value.at.text == "["
    )
    if node.is_shape and not (isinstance(found, Tuple) and found.is_shape):
        mismatch(
            node.value, "an mdspan", found, "write a shape in [], as in s : [2, 3]"
        )
    if not isinstance(found, Tuple) or (is_written_as_shape and not node.is_shape):
        mismatch(
            node.value, "an ituple", found, "write a tuple in {}, as in t = {2, 3}"
        )
    if node.rank is not None:
        check_rank(node, len(found.items), node.rank, "the value")
    check_immutable_items(node.value, found)
    if node.is_shape:
        check_extents(ctx, node.value, [item.value for item in found.items])
    ctx.declare(node.at, Tuple(found.items, node.is_shape))


def space_named(name: str) -> Space:
    return SPACES[SPACES.index(name)]


def allocate(
    ctx: Context,
    at: Located,
    elem: ScalarType,
    extents: Sequence[Value],
    space: Space,
    name: str = "",
) -> Value:
    """A new buffer. A global one is made by the host, before the launch."""
    b, launch = ctx.b, ctx.place.launch
    check_bounded(ctx, at, extents)
    if launch is None and space in ("shared", "local"):
        hint = "move it inside a 'parallel' level, or use global storage"
        refuse(at, "storage", f"host code has no {space} storage", hint)
    if launch is None or space != "global":
        return b.alloc(elem, extents, space, name)
    with b.ahead_in(launch.host):
        carried = b.carry(extents)
        if carried is None:
            hint = "use shared or local storage, or extents made of the kernel's sizes"
            refuse(
                at,
                "storage",
                "the host cannot compute this global buffer's shape",
                hint,
            )
        return b.alloc(elem, carried, space, name)


def _space(ctx: Context, node: n.BufferDecl) -> Space:
    if node.storage == "global" and ctx.on_device:
        hint = "declare it before the 'parallel', or make it shared or local"
        refuse(node, "storage", "device code cannot declare a global buffer", hint)
    if node.storage is not None:
        return space_named(node.storage)
    return (
        "global"
        if not ctx.on_device
        else "shared"
        if ctx.place.level == "block"
        else "local"
    )


def _declared_extents(ctx: Context, shape: n.Expr) -> list[Value]:
    found = as_items(ctx, shape, ctx.evaluate(shape))
    if any(item.origin for item in found):
        hint = "use a bound (#i), a size or an 'int', and take a view of what is needed"
        refuse(
            shape,
            "not-constant",
            "a buffer's shape cannot vary as the kernel runs",
            hint,
        )
    check_extents(ctx, shape, [item.value for item in found])
    return [not_negative(ctx, item.value) for item in found]


def declare_buffer(ctx: Context, node: n.BufferDecl) -> None:
    counts = [positive(ctx, count, "an array's length") for count in node.counts]
    if node.shape is None:
        ctx.declare(
            node.at, accumulator(ctx, node, node.at.text, node.elem, counts, node.value)
        )
        return
    assert node.elem is not None
    extents = _declared_extents(ctx, node.shape)
    buffer = _new(
        ctx,
        node,
        node.at.text,
        node.elem,
        counts,
        extents,
        _space(ctx, node),
        node.value,
    )
    ctx.declare(node.at, buffer)


def accumulator(
    ctx: Context,
    node: n.Node,
    name: str,
    elem: ScalarType | None,
    counts: list[int],
    value: n.Expr | None,
) -> Meaning:
    """A fragment that takes its shape from its uses, once those have been seen."""
    if node not in ctx.setting.hindsight.shapes:
        unshaped = Unshaped(node, elem, len(counts))
        ctx.unshaped.append(unshaped)
        return unshaped
    elem, shape = ctx.setting.hindsight.shapes[node]
    return _new(ctx, node, name, elem, counts, ctx.b.indices(shape), "frag", value)


def _new(
    ctx: Context,
    node: n.Node,
    name: str,
    elem: ScalarType,
    counts: list[int],
    extents: list[Value],
    space: Space,
    value: n.Expr | None,
) -> Meaning:
    ctx.require_collective(node, "a buffer's declaration")
    extents = [*ctx.b.indices(counts), *extents]
    check_largest_rank(node, len(extents))
    check_extents(ctx, node, extents)
    initial = None if value is None else converted(ctx, value, scalar(ctx, value), elem)
    buffer = allocate(ctx, node, elem, extents, space, name)
    if initial is not None:
        ctx.b.fill(buffer, initial)
    return Array(buffer, len(counts)) if counts else Tensor(buffer)
