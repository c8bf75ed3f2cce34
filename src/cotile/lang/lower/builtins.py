"""The built-in functions that give a value, and the call syntax."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ...ir import ATOMICS, F32, MATH_FUNCTIONS, Value, as_int
from ..errors import refuse
from ..syntax import nodes as n
from . import arithmetic
from .context import Context
from .expressions import item_of, locate
from .extents import check_index
from .futures import data_of, handle_of
from .operands import as_integer, check_count, converted, integer, mismatch, scalar
from .values import MUTABLE, Future, FutureVariable, Meaning, Scalar, Tensor

_Function = Callable[..., Value]
_OTHER_FLOAT_FUNCTIONS: dict[str, tuple[int, _Function]] = {
    "__fmaf": (3, lambda b, x, y, z: b.fma(x, y, z)),
    "__frcp_rn": (1, lambda b, x: 1 / x),
    "__exp2f": (1, lambda b, x: b.math("exp2", x)),
    "__fabs": (1, lambda b, x: b.arith("abs", x)),
    "__isfinite": (1, lambda b, x: b.arith("abs", x) < float("inf")),
    "__sign": (1, lambda b, x: b.select(x > 0, 1, b.select(x < 0, -1, x))),
}


def _math(name: str) -> _Function:
    return lambda b, *operands: b.math(name, *operands)


FLOAT_FUNCTIONS = _OTHER_FLOAT_FUNCTIONS | {
    f"__{name}": (count, _math(name)) for name, count in MATH_FUNCTIONS.items()
}


def call(ctx: Context, node: n.Call) -> Meaning:
    callee = node.callee
    if not isinstance(callee, n.Name) or ctx.find(callee.name) is not None:
        check_count(node, "()", len(node.args), 1)
        return item_of(ctx, ctx.evaluate(callee), node.args[0])
    if callee.name not in BUILTINS:
        hint = f"call a C++ function as 'call {callee.name}(...)'"
        if f"__{callee.name}" in BUILTINS:
            hint = f"did you mean '__{callee.name}'?"
        message = f"'{callee.name}' is not a built-in function with a value"
        refuse(node, "undeclared-name", message, hint)
    return BUILTINS[callee.name](ctx, node)


def float_function(ctx: Context, at: n.Node, name: str, operands: list[Value]) -> Value:
    """One of `FLOAT_FUNCTIONS`. Integers are taken as f32."""
    type = operands[0].elem
    for operand in operands:
        type = arithmetic.common_type(at, type, operand.elem)
    type = type if type.is_float else F32
    return FLOAT_FUNCTIONS[name][1](ctx.b, *(ctx.b.cast(x, type) for x in operands))


def _float_call(ctx: Context, node: n.Call) -> Meaning:
    name = node.at.text
    check_count(node, name, len(node.args), FLOAT_FUNCTIONS[name][0])
    operands = [scalar(ctx, arg) for arg in node.args]
    value = float_function(ctx, node, name, [operand.value for operand in operands])
    return Scalar(value, max(operand.origin for operand in operands))


def _pair(ctx: Context, node: n.Call) -> list[Meaning]:
    check_count(node, node.at.text, len(node.args), 2)
    return [ctx.evaluate(arg) for arg in node.args]


def _binary(operator: str, ctx: Context, node: n.Call) -> Meaning:
    operands = _pair(ctx, node)
    for operand in operands:
        if operator == "cdiv" and isinstance(operand, Scalar):
            as_integer(ctx, node, operand)
    return arithmetic.combine(ctx, node, operator, *operands)


def _align(operator: str, ctx: Context, node: n.Call) -> Meaning:
    value, unit = _pair(ctx, node)
    for operand in (value, unit):
        as_integer(ctx, node, operand)
    count = arithmetic.combine(ctx, node, operator, value, unit)
    return arithmetic.combine(ctx, node, "*", count, unit)


def _atomic(kind: str, ctx: Context, node: n.Call) -> Meaning:
    check_count(node, node.at.text, len(node.args), 3 if kind == "cas" else 2)
    target, *args = node.args
    if not isinstance(target, n.Element):
        hint = "name an element of a shared or global buffer, as in a.at(i)"
        refuse(target, "type-mismatch", f"{node.at!r} updates an element", hint)
    view, indices = locate(ctx, target)
    if view.tensor.space not in ("shared", "global"):
        message = f"{node.at!r} cannot update {view.tensor.space} storage"
        refuse(target, "storage", message, "assign it plainly: no other thread sees it")
    if kind in ("and", "or", "xor") and view.elem.is_float:
        mismatch(target, "integer elements", Tensor(view), "use an integer buffer")
    values = [converted(ctx, arg, scalar(ctx, arg), view.elem) for arg in args]
    ctx.b.loc = target.location
    return Scalar(ctx.b.atomic(kind, view, indices, *reversed(values)), MUTABLE)


def _pick(ctx: Context, index: Value, choices: list[Value]) -> Value:
    result = choices[-1]
    for position in reversed(range(len(choices) - 1)):
        result = ctx.b.select(ctx.b.cmp_eq(index, position), choices[position], result)
    return result


def _choose_view(ctx: Context, node: n.Call, index: Value, views: list[Value]) -> Value:
    for arg, view in zip(node.args[1:], views, strict=True):
        if view.type != views[0].type:
            hint = "select among tensors of one storage, element type and shape"
            mismatch(arg, str(Tensor(views[0])), Tensor(view), hint)
    known = as_int(index)
    if known is not None and 0 <= known < len(views):
        return views[known]
    return ctx.b.choose(index, views)


def _select(ctx: Context, node: n.Call) -> Meaning:
    """`select(i, a, b, ...)` is the choice at position `i`."""
    if len(node.args) < 3:
        check_count(node, "select", len(node.args), 3)
    b, index = ctx.b, integer(ctx, node.args[0]).value
    choices = [ctx.evaluate(arg) for arg in node.args[1:]]
    check_index(ctx, node.args[0], index, len(choices), "choices of the select")
    tensors = [choice.value for choice in choices if isinstance(choice, Tensor)]
    if len(tensors) == len(choices):
        return Tensor(_choose_view(ctx, node, index, tensors))
    futures = [c for c in choices if isinstance(c, Future | FutureVariable)]
    if len(futures) != len(choices):
        hint = "select among tensors, or among futures; for scalars write c ? a : b"
        refuse(node, "type-mismatch", "these choices cannot be selected among", hint)
    data = _choose_view(ctx, node, index, [data_of(ctx, node, f) for f in futures])
    handles = [handle_of(ctx, node, future) for future in futures]
    if all(handle is None for handle in handles):
        return Future(None, data)
    done = b.compute("no_future")
    handle = _pick(ctx, index, [done if h is None else h for h in handles])
    return Future(handle, data, all(future.is_tma_load for future in futures))


BUILTINS: dict[str, Callable[[Context, n.Call], Meaning]] = {
    **dict.fromkeys(FLOAT_FUNCTIONS, _float_call),
    **{f"__atomic_{kind}": partial(_atomic, kind) for kind in ATOMICS},
    **{
        name: partial(_binary, name.strip("_"))
        for name in ("min", "max", "__min", "__max", "cdiv")
    },
    "__alignup": partial(_align, "cdiv"),
    "__aligndown": partial(_align, "/"),
    "select": _select,
}
