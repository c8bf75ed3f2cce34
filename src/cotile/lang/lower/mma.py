"""Every spelling of `mma`, as the canonical `acc[M, N] += a[M, K] @ b[K, N]`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from ...analysis.roots import roots_of
from ...ir import F32, F64, I32, ScalarType, Value, as_int
from ...ir.declare import Attr
from ..errors import Refusal, refuse
from ..syntax import nodes as n
from ..syntax.words import TYPE_NAMES, TYPES
from . import futures, scaling, sparse
from .buffers import accumulator
from .context import Context
from .copies import swizzle_of
from .extents import cropped, extents_of, pinned
from .operands import (
    as_tensor,
    check_count,
    constant,
    converted,
    integer,
    positive,
    scalar,
    tensor,
)
from .survey import root_name
from .values import Future, Meaning, Tensor, Unshaped, spell_shape, spell_tensor

# One instruction of a warp group takes this many bits of K.
_ATOM_DEPTH_BITS = 256


def mma(ctx: Context, node: n.Mma) -> None:
    ctx.require_collective(node, "an mma")
    has_value = node.kind in ("fill", "load") or (
        node.kind == "op" and node.modifier("async")
    )
    if node.result is not None and not has_value:
        hint = "remove the name, or add .async to a product for a future"
        refuse(node, "future-use", f"'mma.{node.kind}' gives no value", hint)
    # An mma without a future is synchronous, so `commit` and `wait` have nothing to do.
    if node.kind not in ("commit", "wait"):
        _KINDS[node.kind](ctx, node)


def _matrix(ctx: Context, at: n.Node, view: Value) -> Value:
    """A view of rank 2, without leading axes of extent 1."""
    extents = extents_of(ctx, view)
    if len(extents) < 2 or any(as_int(extent) != 1 for extent in extents[:-2]):
        message = f"an mma needs a matrix, not {spell_tensor(view)}"
        refuse(at, "rank-mismatch", message, "give it rank 2 with span_as or sqz")
    return ctx.b.reshape(view, extents[-2:]) if len(extents) > 2 else view


def _operand(ctx: Context, node: n.Expr) -> Value:
    return pinned(ctx, node, _matrix(ctx, node, tensor(ctx, node)))


def _fill(ctx: Context, node: n.Mma) -> None:
    check_count(node, "mma.fill", len(node.operands), 1 if node.result else 2)
    elem = TYPES[node.modifiers[0].at.text] if node.modifiers else None
    value = node.operands[-1]
    if node.result is not None:
        ctx.declare(
            node.result, accumulator(ctx, node, node.result.text, elem, [], value)
        )
        return
    view = tensor(ctx, node.operands[0])
    is_accumulator = root_name(node.operands[0]) in ctx.setting.survey.accumulators
    if view in ctx.loaded_from and not is_accumulator:
        hint = "fill the accumulator, or declare the operand with 'frag'"
        refuse(node, "misplaced", "'mma.fill' would overwrite a loaded operand", hint)
    if len(node.modifiers) > 1 or elem not in (None, view.elem):
        message = f"the type after 'mma.fill' is not that of {spell_tensor(view)}"
        refuse(node, "type-mismatch", message, "remove the type")
    ctx.b.fill(view, converted(ctx, value, scalar(ctx, value), view.elem))


def _load(ctx: Context, node: n.Mma) -> None:
    check_count(node, "mma.load", len(node.operands), 1 if node.result else 2)
    b, source, swizzle = ctx.b, _operand(ctx, node.operands[0]), swizzle_of(ctx, node)
    if node.result is not None:
        fragment = b.alloc(
            source.elem, extents_of(ctx, source), "frag", node.result.text
        )
        ctx.declare(node.result, Tensor(fragment))
        ctx.loaded_from[fragment] = source
    else:
        fragment = _fragment(ctx, node.operands[1], ctx.evaluate(node.operands[1]))
        _check_same(
            ctx,
            node,
            extents_of(ctx, source),
            extents_of(ctx, fragment),
            "the fragment",
        )
    ctx.copied_from[fragment] = roots_of(source)[0]
    b.loc = node.location
    b.copy(source, fragment, engine="mma", swizzle=swizzle)


def _fragment(ctx: Context, node: n.Expr, meaning: Meaning) -> Value:
    view = as_tensor(ctx, node, meaning).value
    if view.tensor.space != "frag":
        hint = "make one with mma.fill, mma.load or 'frag'"
        refuse(
            node, "storage", f"expected a fragment, found {spell_tensor(view)}", hint
        )
    return _matrix(ctx, node, view)


def _check_same(
    ctx: Context, at: n.Node, found: Sequence[Value], wanted: Sequence[Value], what: str
) -> None:
    holds = ctx.b.cmp_eq(found[0], wanted[0]) & ctx.b.cmp_eq(found[1], wanted[1])
    message = (
        "this gives [",
        found[0],
        ", ",
        found[1],
        f"], but {what} is [",
        wanted[0],
        ", ",
        wanted[1],
        "]",
    )
    ctx.check(at, holds, "mma-shape", "use tiles of one shape", *message)


def _learn_shape(
    ctx: Context, at: n.Node, unshaped: Unshaped, elem: ScalarType, extents: list[Value]
) -> NoReturn:
    shape = tuple(extent for extent in map(as_int, extents) if extent is not None)
    if len(shape) != len(extents):
        hint = (
            "take tiles of fixed extents with subspan(...).at: their edges are masked"
        )
        ctx.findings.error(
            at,
            "mma-shape",
            "the accumulator's shape must be known at compile time",
            hint,
        )
    else:
        ctx.setting.hindsight.shapes.setdefault(
            unshaped.declaration, (unshaped.elem or elem, shape)
        )
    raise Refusal


def _store(ctx: Context, node: n.Mma) -> None:
    is_masked = node.modifier("mask") is not None
    check_count(node, "mma.store", len(node.operands), *((3, 4) if is_masked else (2,)))
    first, second, *guards = node.operands
    b, found = ctx.b, ctx.evaluate(first)
    target = as_tensor(ctx, second, ctx.evaluate(second))
    view = _matrix(ctx, second, target.value)
    view = pinned(ctx, second, view) if target.is_chunk else view
    view = b.permute(view, 1, 0) if node.modifier("transp") else view
    room = extents_of(ctx, view)
    is_multiplied = root_name(first) in ctx.setting.survey.accumulators
    if isinstance(found, Unshaped) and not found.depth and not is_multiplied:
        _learn_shape(ctx, node, found, view.elem, room)
    fragment = _fragment(ctx, first, found)
    extents = extents_of(ctx, fragment)
    if target.is_chunk or any(
        (as_int(r) or 0) > (as_int(e) or 1 << 62)
        for r, e in zip(room, extents, strict=True)
    ):
        _check_same(ctx, node, extents, room, "the destination")
    for axis, guard in enumerate(guards):
        room[axis] = b.clamp(integer(ctx, guard).value, 0, room[axis])
    b.loc = node.location
    b.copy(fragment, cropped(ctx, cropped(ctx, view, room), extents), engine="mma")


def _fits(depth: Value, extent: Value) -> bool | None:
    """Whether two extents are equal, or None if only the launch can tell."""
    if depth == extent:
        return True
    return None if None in (as_int(depth), as_int(extent)) else False


def _layouts(ctx: Context, node: n.Mma, a: Value, b: Value, packing: int) -> list[str]:
    given = [m.at.text for m in node.modifiers if m.at.text in ("row", "col")]
    if len(given) == 2:
        return given
    hint = "write mma.op.row.col for B[K, N], or mma.op.row.row for B[N, K]"
    if given:
        refuse(node, "mma-layout", "a layout names both operands", hint)
    depth = extents_of(ctx, a)[1] * packing
    rows, columns = (_fits(depth, extent) for extent in extents_of(ctx, b))
    if rows == columns and rows is not False:
        message = f"B of shape {spell_shape(b.tensor.shape)} could be [K, N] or [N, K]"
        refuse(node, "mma-layout", message, hint)
    return ["row", "row" if columns or (rows is False and columns is None) else "col"]


def _accumulator_type(node: n.Mma, a: Value, b: Value) -> ScalarType:
    if a.elem.is_float != b.elem.is_float:
        message = f"cannot multiply {TYPE_NAMES[a.elem]} by {TYPE_NAMES[b.elem]}"
        refuse(node, "type-mismatch", message, "make both floats, or both integers")
    return F64 if F64 in (a.elem, b.elem) else F32 if a.elem.is_float else I32


def _attributes(ctx: Context, node: n.Mma, a: Value, b: Value) -> dict[str, Attr]:
    attributes: dict[str, Attr] = {
        "tf32": ctx.setting.options.tf32 and F32 in (a.elem, b.elem)
    }
    if atom := node.modifier("<"):
        check_count(atom, "<M, N, K>", len(atom.args), 3)
        attributes["atom"] = tuple(
            positive(ctx, arg, "an instruction's extent") for arg in atom.args
        )
    if schedule := node.modifier("schedule"):
        attributes["k_order"] = _issue_order(ctx, node, schedule, b)
    return attributes


def _issue_order(
    ctx: Context, node: n.Mma, schedule: n.Modifier, b: Value
) -> tuple[int, ...]:
    call = schedule.args[0] if len(schedule.args) == 1 else None
    hint = "write [[schedule(k_tiles(...))]], naming each tile of K once"
    if not isinstance(call, n.Call) or call.at.text != "k_tiles":
        refuse(schedule, "modifier", "a schedule holds one k_tiles(...)", hint)
    order = tuple(constant(ctx, arg, "a tile's number") for arg in call.args)
    depth = b.tensor.shape[0]
    count = (
        len(order) if depth is None else -(-depth * 8 * b.elem.size // _ATOM_DEPTH_BITS)
    )
    if len(order) != count or sorted(order) != list(range(count)):
        message = f"{list(order)} is not an order of this mma's {count} tiles of K"
        refuse(node, "modifier", message, hint)
    return order


def _factors(ctx: Context, node: n.Mma) -> tuple[Value, Value]:
    """A[M, K] and B[K, N]. If A is sparse, it has half of K."""
    a, b = (_operand(ctx, operand) for operand in node.operands[1:3])
    packing = 2 if node.modifier("sp") else 1
    a_layout, b_layout = _layouts(ctx, node, a, b, packing)
    a = ctx.b.permute(a, 1, 0) if a_layout == "col" else a
    b = ctx.b.permute(b, 1, 0) if b_layout == "row" else b
    depth, rows = extents_of(ctx, a)[1] * packing, extents_of(ctx, b)[0]
    hint = "mma.row.row takes A[M, K] and B[N, K]; mma.row.col takes B[K, N]"
    message = "A has K = ", depth, ", but B has K = ", rows
    ctx.check(node, ctx.b.cmp_eq(depth, rows), "mma-shape", hint, *message)
    return a, b


def _product(ctx: Context, node: n.Mma) -> None:
    is_sparse, is_scaled = bool(node.modifier("sp")), bool(node.modifier("scale"))
    check_count(node, "mma", len(node.operands), 3 + is_sparse + 2 * is_scaled)
    found = ctx.evaluate(node.operands[0])
    a, b = _factors(ctx, node)
    elem, extents = (
        _accumulator_type(node, a, b),
        [extents_of(ctx, a)[0], extents_of(ctx, b)[1]],
    )
    meta = (
        sparse.metadata(ctx, node, _operand(ctx, node.operands[3]), a)
        if is_sparse
        else None
    )
    if isinstance(found, Unshaped) and not found.depth:
        _learn_shape(ctx, node, found, elem, extents)
    acc = _fragment(ctx, node.operands[0], found)
    if acc.elem.is_float != elem.is_float:
        message = f"cannot sum {TYPE_NAMES[a.elem]} products in {TYPE_NAMES[acc.elem]}"
        refuse(node, "type-mismatch", message, f"write mma.fill.{TYPE_NAMES[elem]}")
    _check_same(ctx, node, extents, extents_of(ctx, acc), "the accumulator")
    attributes = _attributes(ctx, node, a, b)
    acc = scaling.partial_for(ctx, node, acc)
    target = scaling.new_partial(ctx, acc) if is_scaled else acc
    is_asynchronous = node.result is not None and not is_scaled
    ctx.b.loc = node.location
    handle = ctx.b.tile_mma(
        target, a, b, meta, asynchronous=is_asynchronous, **attributes
    )
    if is_scaled:
        scaling.add_scaled(ctx, acc, target, *node.operands[-2:])
    if node.result is not None:
        future = Future(ctx.b.compute("no_future") if handle is None else handle, None)
        futures.bind(ctx, node.result, futures.variable_for(ctx, node.result), future)


def _scale(ctx: Context, node: n.Mma) -> None:
    check_count(node, "mma.scale", len(node.operands), 3)
    acc = _fragment(ctx, node.operands[0], ctx.evaluate(node.operands[0]))
    partial = scaling.take_partial(ctx, node, acc)
    scaling.add_scaled(ctx, acc, partial, *node.operands[1:])


_KINDS = {
    "fill": _fill,
    "load": _load,
    "store": _store,
    "op": _product,
    "scale": _scale,
}
