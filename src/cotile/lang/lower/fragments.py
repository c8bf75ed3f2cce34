"""The built-in statements on whole tensors: copies, reductions and `__lib_` maps."""

from __future__ import annotations

from ...ir import Value
from ..errors import refuse
from ..syntax import nodes as n
from . import arithmetic
from .builtins import FLOAT_FUNCTIONS, float_function
from .context import Context
from .extents import extents_of, not_negative, product
from .operands import check_count, constant, integer, tensor
from .values import spell_tensor

_LIBRARY_OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "div": "/",
    "min": "min",
    "max": "max",
}


def _check_shape(ctx: Context, node: n.Call, view: Value, wanted: list[Value]) -> None:
    found = extents_of(ctx, view)
    hint = "declare the destination with the shape of the result"
    if len(found) != len(wanted):
        message = f"the result has rank {len(wanted)}, unlike {spell_tensor(view)}"
        refuse(node, "rank-mismatch", message, hint)
    for axis, (has, needs) in enumerate(zip(found, wanted, strict=True)):
        sizes = f"axis {axis} of the result has extent ", needs, ", not ", has
        ctx.check(node, ctx.b.cmp_eq(has, needs), "shape-mismatch", hint, *sizes)


def copy(ctx: Context, node: n.Call) -> None:
    """`copy(destination, source)`, which converts."""
    check_count(node, "copy", len(node.args), 2)
    destination, source = (tensor(ctx, arg) for arg in node.args)
    _check_shape(ctx, node, destination, extents_of(ctx, source))
    ctx.b.copy(source, destination)


def reduce(ctx: Context, node: n.Call) -> None:
    """`reduce_sum(destination, source, axis)` and its kin."""
    check_count(node, node.at.text, len(node.args), 3)
    destination, source = (tensor(ctx, arg) for arg in node.args[:2])
    axis, kept = constant(ctx, node.args[2], "an axis"), extents_of(ctx, source)
    if axis not in range(len(kept)):
        hint = f"use an axis from 0 to {len(kept) - 1}"
        refuse(
            node.args[2],
            "index-range",
            f"{spell_tensor(source)} has no axis {axis}",
            hint,
        )
    if len(kept) == 1:
        source, axis, kept = (
            ctx.b.reshape(source, [1, *kept]),
            1,
            [ctx.b.index(1), *kept],
        )
    del kept[axis]
    extents = extents_of(ctx, destination)
    if len(extents) == len(kept) + 1 and 1 in destination.tensor.shape:
        del extents[destination.tensor.shape.index(1)]
        destination = ctx.b.reshape(destination, extents)
    _check_shape(ctx, node, destination, kept)
    kind = node.at.text.removeprefix("reduce_")
    ctx.b.reduce("add" if kind == "sum" else kind, destination, source, axis)


def all_reduce(ctx: Context, node: n.Call) -> None:
    """An `apply` sums into the fragment as a whole, so no partial sums are left."""
    check_count(node, node.at.text, len(node.args), 1)
    view = tensor(ctx, node.args[0])
    if view.tensor.rank != 1:
        message = f"{node.at!r} takes a fragment of rank 1, not {spell_tensor(view)}"
        refuse(node, "type-mismatch", message, "reduce an axis with reduce_sum")


def library_map(ctx: Context, node: n.Call) -> None:
    """`__lib_name(destination, sources..., count)` on the first elements, in order."""
    b, name = ctx.b, node.at.text.removeprefix("__lib_")
    function = "__fabs" if name == "abs" else f"__{name}"
    if name not in _LIBRARY_OPERATORS and function not in FLOAT_FUNCTIONS:
        hint = (
            "use an element-wise one such as __lib_add or __lib_exp, or write the loop"
        )
        refuse(node, "unsupported", f"there is no library function {node.at!r}", hint)
    count = 2 if name in _LIBRARY_OPERATORS else FLOAT_FUNCTIONS[function][0]
    check_count(node, node.at.text, len(node.args), count + 2)
    views = [tensor(ctx, arg) for arg in node.args[:-1]]
    result, *sources = (b.reshape(v, [product(ctx, extents_of(ctx, v))]) for v in views)
    with b.apply(not_negative(ctx, integer(ctx, node.args[-1]).value)) as index:
        values = [b.load(source, index) for source in sources]
        if name in _LIBRARY_OPERATORS:
            value = arithmetic.compute(ctx, node, _LIBRARY_OPERATORS[name], *values)
        else:
            value = float_function(ctx, node, function, values)
        b.store(result, index, b.cast(value, result.elem))
