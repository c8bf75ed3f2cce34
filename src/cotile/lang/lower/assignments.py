"""Scalar declarations and assignments."""

from __future__ import annotations

from typing import NoReturn

from ...ir import I1, I32, ScalarType, Value
from ..errors import refuse
from ..syntax import nodes as n
from ..text.tokens import Token
from . import arithmetic, foreign, futures, variables
from .context import Context
from .expressions import locate
from .extents import extents_of
from .operands import as_scalar, as_tensor, converted, mismatch, scalar
from .values import (
    MUTABLE,
    Address,
    Array,
    Counter,
    Future,
    FutureVariable,
    Meaning,
    Poison,
    Scalar,
    Tensor,
    Tuple,
    Unshaped,
    Variable,
    spell_shape,
)


def _as_type(ctx: Context, node: n.Expr, type: ScalarType) -> Scalar:
    """The value to store in something of `type`, which also types a call's result."""
    if isinstance(node, n.ForeignCall):
        return Scalar(foreign.call_for_value(ctx, node, type), MUTABLE)
    found = scalar(ctx, node)
    return Scalar(converted(ctx, node, found, type), found.origin)


def declare_mutable(
    ctx: Context, name: Token, value: Value, assignments: int = 0
) -> None:
    """It needs a cell only if the name is assigned more often than `assignments`."""
    if ctx.setting.survey.assignments[name.text] > assignments:
        cell = ctx.b.var(value, name.text)
        ctx.declare(name, Variable(cell, value.elem, ctx.on_device))
    else:
        ctx.declare(name, Scalar(value, MUTABLE))


def declare_scalar(ctx: Context, node: n.ScalarDecl) -> None:
    if node.value is not None:
        type = node.type
        found = (
            scalar(ctx, node.value) if type is None else _as_type(ctx, node.value, type)
        )
    elif node.type is not None and node.is_mutable:
        found = Scalar(ctx.b.const(0, node.type))
    else:
        message = f"{node.at!r} is declared without a value"
        refuse(node, "immutable", message, f"write '{node.at.text} = value'")
    if node.is_mutable:
        declare_mutable(ctx, node.at, found.value)
    else:
        ctx.declare(node.at, found)


def _declare_inferred(ctx: Context, name: Token, node: n.Expr) -> None:
    """`name = value`. A scalar is mutable if it was computed from something mutable."""
    found = ctx.evaluate(node)
    if isinstance(found, Address):
        hint = "write the address in the argument of 'call' itself"
        refuse(node, "type-mismatch", "a variable cannot hold a pointer", hint)
    if isinstance(found, FutureVariable):
        if not found.is_used:
            hint = f"write '{name.text} = dma.any;'"
            refuse(node, "future-use", "a placeholder cannot be copied", hint)
        handle = futures.handle_of(ctx, node, found)
        found = Future(handle, futures.data_of(ctx, node, found), found.is_tma_load)
    if isinstance(found, Future):
        futures.bind(ctx, name, futures.variable_for(ctx, name), found)
    elif isinstance(found, Scalar) and found.origin & MUTABLE and found.bound is None:
        declare_mutable(ctx, name, found.value, assignments=1)
    else:
        if isinstance(found, Tuple):
            check_immutable_items(node, found)
        ctx.declare(name, found)


def check_immutable_items(at: n.Node, found: Tuple) -> None:
    if any(item.origin & MUTABLE for item in found.items):
        hint = "build it from numbers, sizes and immutable 'int' values"
        refuse(at, "not-constant", f"{found} cannot be made of mutable values", hint)


def _assign_name(ctx: Context, node: n.Assign, name: Token) -> None:
    old = ctx.find(name.text)
    if isinstance(old, Poison):
        ctx.lookup(name)
    if isinstance(old, Variable):
        variables.write(ctx, name, old, _as_type(ctx, node.value, old.type).value)
        return
    if isinstance(old, FutureVariable):
        found = ctx.evaluate(node.value)
        if not isinstance(found, Future):
            mismatch(
                node.value, "a copy or a select", found, "exchange futures with swap"
            )
        futures.bind(ctx, name, old, found)
        return
    if name.text in ctx.scopes[-1].names or (
        isinstance(old, Tensor) and not _may_be_view(node.value)
    ):
        _refuse_assignment(name, old)
    _declare_inferred(ctx, name, node.value)
    if isinstance(old, Scalar | Counter):
        message = f"this declares a new {name!r}, and leaves the outer one as it is"
        hint = "declare the outer one 'mutable' to assign it, or choose another name"
        if old.bound is not None:
            hint = "choose another name: a bounded variable cannot be assigned"
        ctx.findings.warn(name, "shadowed-name", message, hint)


def _may_be_view(node: n.Expr) -> bool:
    return not isinstance(node, n.Literal | n.Text | n.Binary | n.Unary)


def _refuse_assignment(name: Token, old: Meaning | None) -> NoReturn:
    hint = "declare it 'mutable', or choose a new name"
    if not isinstance(old, Scalar) or old.bound is not None:
        hint = "choose a new name, or write elements with .at(...) or a copy"
    refuse(name, "immutable", f"{name!r} cannot be assigned again", hint)


def _update(
    ctx: Context, at: n.Node, target: n.Expr, operator: str, amount: n.Expr
) -> tuple[Value, Value]:
    """`target operator= amount`. Gives the old value and the new one."""
    b, operand = ctx.b, scalar(ctx, amount)

    def updated(old: Value) -> Value:
        result = arithmetic.compute(ctx, at, operator, old, operand.value)
        return converted(ctx, amount, Scalar(result), old.elem)

    if isinstance(target, n.Element):
        view, indices = locate(ctx, target)
        old = b.load(view, indices)
        b.store(view, indices, new := updated(old))
        return old, new
    variable = ctx.lookup(_name_of(target))
    if not isinstance(variable, Variable):
        _refuse_assignment(target.at, variable)
    old = variables.read(ctx, target, variable)
    variables.write(ctx, target, variable, new := updated(old))
    return old, new


def _name_of(target: n.Expr) -> Token:
    if not isinstance(target, n.Name):
        hint = "assign a name, or an element as in a.at(i); copy tiles with dma.copy"
        refuse(target, "immutable", "this cannot be assigned", hint)
    return target.at


def increment(ctx: Context, node: n.Increment) -> Meaning:
    one = n.Literal(node.at, 1, I32)
    old, new = _update(ctx, node, node.target, node.at.text[0], one)
    return Scalar(new if node.is_prefix else old, MUTABLE)


def assign(ctx: Context, node: n.Assign) -> None:
    target, operator = node.target, node.at.text[:-1]
    if operator and _names_tensor(ctx, target):
        _update_tensor(ctx, node, operator)
    elif operator:
        _update(ctx, node, target, operator, node.value)
    elif isinstance(target, n.Element):
        view, indices = locate(ctx, target)
        value = _as_type(ctx, node.value, view.elem).value
        ctx.b.loc = target.location
        ctx.b.store(view, indices, value)
    else:
        _assign_name(ctx, node, _name_of(target))


def _names_tensor(ctx: Context, target: n.Expr) -> bool:
    if isinstance(target, n.Name):
        return isinstance(ctx.find(target.name), Tensor | Array | Unshaped)
    return isinstance(target, n.View | n.Member | n.Sequence)


def _update_tensor(ctx: Context, node: n.Assign, operator: str) -> None:
    """Element by element. The right side is a scalar, or spans the last axes."""
    ctx.require_collective(node, "arithmetic on a whole tensor")
    b, view = ctx.b, as_tensor(ctx, node.target, ctx.evaluate(node.target)).value
    other, extents = ctx.evaluate(node.value), extents_of(ctx, view)
    if isinstance(other, Tensor):
        _check_broadcast(ctx, node, view, other.value)
    with b.apply(*extents) as indices:
        if isinstance(other, Tensor):
            operand = b.load(other.value, indices[-other.value.tensor.rank :])
        else:
            operand = as_scalar(node.value, other).value
        result = arithmetic.compute(ctx, node, operator, b.load(view, indices), operand)
        b.store(view, indices, b.cast(result, view.elem))


def _check_broadcast(ctx: Context, node: n.Assign, view: Value, other: Value) -> None:
    left, right = extents_of(ctx, view), extents_of(ctx, other)
    holds = ctx.b.const(len(right) <= len(left), I1)
    for one, two in zip(reversed(left), reversed(right), strict=False):
        holds = holds & ctx.b.cmp_eq(one, two)
    shapes = spell_shape(other.tensor.shape), spell_shape(view.tensor.shape)
    message = f"the shape {shapes[0]} does not match the last axes of {shapes[1]}"
    ctx.check(
        node, holds, "shape-mismatch", "use a scalar, or matching extents", message
    )
