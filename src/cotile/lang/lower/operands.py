"""Expressions as the kind of operand that a construct needs, or a diagnostic."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import NoReturn

from ...ir import I1, I64, Const, ScalarType, Value
from ...ir.types import MAX_RANK
from ..errors import Located, Refusal, counted, refuse
from ..syntax import nodes as n
from ..syntax.words import TYPE_NAMES
from .context import Context
from .futures import data_of
from .values import (
    MUTABLE,
    Array,
    Events,
    Future,
    FutureVariable,
    Meaning,
    Scalar,
    Tensor,
    Tuple,
    Unshaped,
)

_SCALAR_HINTS: dict[type, str] = {
    Tensor: "take an element with .at(...), or an extent with .span(axis)",
    Future: "take an element with .data.at(...)",
    FutureVariable: "take an element with .data.at(...)",
    Tuple: "take one item with (axis), as in s(0)",
}


def mismatch(at: Located, wanted: str, found: Meaning, hint: str) -> NoReturn:
    refuse(at, "type-mismatch", f"expected {wanted}, found {found}", hint)


def check_rank(at: Located, found: int, wanted: int, what: str) -> None:
    if found != wanted:
        message = f"{what} has {counted(found, 'item')}, but the rank is {wanted}"
        refuse(at, "rank-mismatch", message, "give one item for each axis")


def check_count(at: Located, name: str, found: int, *allowed: int) -> None:
    if found not in allowed:
        *fewer, most = allowed
        wanted = " or ".join([*map(str, fewer), counted(most, "argument")])
        hint = "remove the extra ones" if found > most else "add the missing ones"
        refuse(at, "argument-count", f"'{name}' takes {wanted}, not {found}", hint)


def as_scalar(at: Located, meaning: Meaning) -> Scalar:
    if not isinstance(meaning, Scalar):
        hint = _SCALAR_HINTS.get(type(meaning), "write a number or a scalar's name")
        mismatch(at, "a scalar", meaning, hint)
    return meaning


def scalar(ctx: Context, node: n.Expr) -> Scalar:
    return as_scalar(node, ctx.evaluate(node))


def as_integer(ctx: Context, at: Located, meaning: Meaning) -> Scalar:
    """An integer of any type as i64."""
    found = as_scalar(at, meaning)
    if not found.type.is_integer:
        mismatch(at, "an integer", found, "convert it with __to<s32>(...)")
    if found.type is I64:
        return found
    return Scalar(ctx.b.index(found.value), found.origin, found.bound)


def integer(ctx: Context, node: n.Expr) -> Scalar:
    return as_integer(ctx, node, ctx.evaluate_index(node))


def constant(ctx: Context, node: n.Expr, what: str) -> int:
    found = integer(ctx, node)
    if found.constant is None or found.origin:
        hint = "use a number, a macro, or an 'int' made of those"
        refuse(node, "not-constant", f"{what} must be known at compile time", hint)
    return found.constant


def positive(ctx: Context, node: n.Expr, what: str) -> int:
    number = constant(ctx, node, what)
    if number < 1:
        refuse(node, "invalid-extent", f"{what} is {number}", "make it at least 1")
    return number


def as_condition(ctx: Context, at: Located, meaning: Meaning) -> Scalar:
    """A scalar as a truth value, or whether events are ready."""
    b = ctx.b
    if not isinstance(meaning, Events):
        found = as_scalar(at, meaning)
        return Scalar(b.cast(found.value, I1), found.origin)
    ready = b.const(True, I1)
    for slot in slots_of(ctx, meaning):
        ready = ready & b.compute("poll", meaning.value, slot, ring=meaning.is_ring)
    return Scalar(ready, MUTABLE)


def condition(ctx: Context, node: n.Expr) -> Scalar:
    return as_condition(ctx, node, ctx.evaluate(node))


def slots_of(ctx: Context, events: Events) -> list[Value]:
    return [ctx.b.arith("add", events.first, i) for i in range(prod(events.counts))]


def converted(ctx: Context, node: n.Expr, found: Scalar, type: ScalarType) -> Value:
    """A scalar as `type`, where the source asks for no conversion."""
    value = ctx.b.cast(found.value, type)
    if found.type.is_float and type.is_integer:
        is_exact = (
            isinstance(value, Const) and ctx.b.cast(value, found.type) == found.value
        )
        if not is_exact:
            message = f"{found} loses its fraction as {TYPE_NAMES[type]}"
            hint = f"write __to<{TYPE_NAMES[type]}>(...) if that is meant"
            ctx.findings.warn(node, "lossy-conversion", message, hint)
    return value


def as_items(ctx: Context, at: Located, meaning: Meaning) -> list[Scalar]:
    """The items of a shape or a tuple, or an integer alone."""
    if isinstance(meaning, Tuple):
        return meaning.items
    if not isinstance(meaning, Scalar):
        hint = "a tensor's shape is its .span"
        mismatch(at, "an integer, an mdspan or an ituple", meaning, hint)
    return [as_integer(ctx, at, meaning)]


def items(ctx: Context, nodes: Sequence[n.Expr]) -> list[Scalar]:
    """The integers of a list in which shapes and tuples are spread."""
    found = [
        item for node in nodes for item in as_items(ctx, node, ctx.evaluate_index(node))
    ]
    check_largest_rank(nodes[0] if nodes else None, len(found))
    return found


def check_largest_rank(at: Located | None, rank: int) -> None:
    if at is not None and rank > MAX_RANK:
        message = f"the rank is {rank}, but at most {MAX_RANK} is supported"
        refuse(at, "limit", message, "merge some axes")


def as_tensor(ctx: Context, at: Located, meaning: Meaning) -> Tensor:
    """A tensor, or the destination behind a future."""
    if isinstance(meaning, Tensor):
        return meaning
    if isinstance(meaning, Future | FutureVariable):
        return Tensor(data_of(ctx, at, meaning))
    if isinstance(meaning, Array | Unshaped) and meaning.depth:
        message = (
            f"this array needs {counted(meaning.depth, 'more index', 'more indices')}"
        )
        refuse(at, "rank-mismatch", message, "select one of its buffers, as in s[0]")
    if isinstance(meaning, Unshaped):
        # The next round knows its shape, or else its declaration gets the error.
        raise Refusal
    mismatch(at, "a tensor", meaning, "name a parameter, a buffer or a view")


def tensor(ctx: Context, node: n.Expr) -> Value:
    return as_tensor(ctx, node, ctx.evaluate(node)).value
