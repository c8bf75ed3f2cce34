"""Names, literals, operators, shapes and element accesses."""

from __future__ import annotations

from collections.abc import Callable
from math import prod

from ...ir import I1, PTR, Op, Region, Value, as_int
from ..errors import refuse
from ..syntax import nodes as n
from . import arithmetic, variables
from .context import Context
from .extents import check_index, extents_of, product
from .futures import data_of
from .operands import (
    as_condition,
    as_integer,
    as_scalar,
    as_tensor,
    check_count,
    check_rank,
    condition,
    integer,
    items,
    mismatch,
    scalar,
)
from .values import (
    LOOP,
    MUTABLE,
    Address,
    Array,
    Counter,
    Counters,
    Events,
    Future,
    FutureVariable,
    Meaning,
    Scalar,
    Tensor,
    Tuple,
    Unshaped,
    Variable,
)


def literal(ctx: Context, node: n.Literal) -> Meaning:
    return Scalar(ctx.b.const(node.value, node.type))


def text(ctx: Context, node: n.Text) -> Meaning:
    hint = "a string can only be printed, or be the message of an assert"
    refuse(node, "type-mismatch", "a string is not a value", hint)


def placeholder(ctx: Context, node: n.Placeholder) -> Meaning:
    if node.at.text == "nullptr":
        return Address(ctx.b.const(0, PTR))
    where = "a view, for a whole axis" if node.at.text == "_" else "a parameter's shape"
    refuse(
        node, "misplaced", f"{node.at!r} has no value here", f"use it only in {where}"
    )


def name(ctx: Context, node: n.Name) -> Meaning:
    meaning = ctx.lookup(node.at)
    if isinstance(meaning, Variable):
        return Scalar(variables.read(ctx, node, meaning), MUTABLE)
    if isinstance(meaning, Counter):
        return Scalar(meaning.value, LOOP, meaning.bound)
    if isinstance(meaning, Counters):
        return Tuple([Scalar(c.value, LOOP, c.bound) for c in meaning.items], False)
    return meaning


def paren(ctx: Context, node: n.Paren) -> Meaning:
    base = ctx.place.derived_from
    if base is not None and isinstance(node.inner, n.Literal):
        return item_of(ctx, base, node.inner)
    return ctx.evaluate(node.inner)


def unary(ctx: Context, node: n.Unary) -> Meaning:
    b, operator = ctx.b, node.at.text
    if operator == "&":
        return _address(ctx, node)
    operand = ctx.evaluate(node.operand)
    if operator == "|":
        sizes = shape_of(ctx, node, operand).items
        return Scalar(product(ctx, [size.value for size in sizes]), _origin(sizes))
    if operator == "#":
        if isinstance(operand, Tuple):
            return Tuple([arithmetic.bound_of(node, i) for i in operand.items], False)
        return arithmetic.bound_of(node, operand)
    if operator == "!":
        truth = as_condition(ctx, node, operand)
        return Scalar(~truth.value, truth.origin)
    found = as_scalar(node, operand)
    if operator == "~":
        as_integer(ctx, node, found)
    value = b.cast(found.value, arithmetic.promoted(found.type))
    return Scalar(
        value if operator == "+" else -value if operator == "-" else ~value,
        found.origin,
    )


def _origin(scalars: list[Scalar]) -> int:
    origin = 0
    for each in scalars:
        origin |= each.origin
    return origin


def _address(ctx: Context, node: n.Unary) -> Meaning:
    if not isinstance(node.operand, n.Element):
        hint = "pass a tensor itself, or an element as in &a.at(i)"
        refuse(node, "type-mismatch", "only an element has an address", hint)
    view, indices = locate(ctx, node.operand)
    return Address(ctx.b.compute("address", view, indices), view.elem)


def binary(ctx: Context, node: n.Binary) -> Meaning:
    # A long sum leans to the left, so that side is walked without recursion.
    chain = [node]
    while isinstance(chain[-1].left, n.Binary):
        chain.append(chain[-1].left)
    result = ctx.evaluate(chain[-1].left)
    for link in reversed(chain):
        if link.at.text in ("&&", "||"):
            result = _logical(ctx, link, as_condition(ctx, link.left, result))
        else:
            right = ctx.evaluate(link.right)
            result = arithmetic.combine(ctx, link, link.at.text, result, right)
    return result


def _is_harmless(op: Op) -> bool:
    """Whether an op may run even where the source does not reach it."""
    if op.name in ("div", "mod"):
        return bool(as_int(op.arg("b"))) or op.value.elem.is_float
    return op.is_pure or op.name == "get"


def _aside(
    ctx: Context, is_dead: bool, evaluate: Callable[[], Scalar]
) -> tuple[Region, Scalar]:
    """An operand that is evaluated only under a condition, in a region of its own."""
    is_dead = is_dead or ctx.place.is_dead
    with ctx.b.inside(Region()) as region, ctx.within(is_guarded=True, is_dead=is_dead):
        return region, evaluate()


def _branch(ctx: Context, cond: Value, sides: list[tuple[Region, Value]]) -> Value:
    b = ctx.b
    cell = b.var(sides[0][1].type)
    b.emit("if", cond, regions=tuple(region for region, _ in sides))
    for region, value in sides:
        with b.inside(region):
            b.set(cell, value)
    return b.get(cell)


def _logical(ctx: Context, node: n.Binary, left: Scalar) -> Scalar:
    is_or = node.at.text == "||"
    is_decided = left.constant == is_or
    region, right = _aside(ctx, is_decided, lambda: condition(ctx, node.right))
    origin = left.origin | right.origin
    if is_decided:
        return Scalar(left.value, origin)
    if left.constant is not None or all(map(_is_harmless, region.ops)):
        ctx.b.splice(region)
        return Scalar(
            left.value | right.value if is_or else left.value & right.value, origin
        )
    sides = [(region, right.value), (Region(), ctx.b.const(is_or, I1))]
    return Scalar(_branch(ctx, left.value, sides[::-1] if is_or else sides), origin)


def conditional(ctx: Context, node: n.Conditional) -> Meaning:
    b, cond = ctx.b, condition(ctx, node.condition)
    known = cond.constant
    asides = [
        _aside(ctx, known == 0, lambda: scalar(ctx, node.then)),
        _aside(ctx, known == 1, lambda: scalar(ctx, node.otherwise)),
    ]
    then, otherwise = (side.type for _, side in asides)
    type = then if then is otherwise else arithmetic.common_type(node, then, otherwise)
    origin = _origin([cond, *(side for _, side in asides)])
    sides = []
    for region, side in asides if known is None else [asides[not known]]:
        with b.inside(region):
            sides.append((region, b.cast(side.value, type)))
    if known is None and not all(_is_harmless(op) for r, _ in sides for op in r.ops):
        return Scalar(_branch(ctx, cond.value, sides), origin)
    for region, _ in sides:
        b.splice(region)
    return Scalar(b.select(cond.value, sides[0][1], sides[-1][1]), origin)


def cast(ctx: Context, node: n.Cast) -> Meaning:
    if isinstance(node.type, str):
        hint = "cast to a C++ type only in an argument of 'call'"
        refuse(node, "misplaced", f'a cast to "{node.type}" cannot stand here', hint)
    found = scalar(ctx, node.operand)
    return Scalar(ctx.b.cast(found.value, node.type), found.origin)


def shape_of(ctx: Context, at: n.Node, meaning: Meaning) -> Tuple:
    """A shape or a tuple itself, or the shape of a tensor or of an array's buffers."""
    if isinstance(meaning, Tuple):
        return meaning
    if isinstance(meaning, Array):
        extents = extents_of(ctx, meaning.value)[meaning.depth :]
    else:
        extents = extents_of(ctx, as_tensor(ctx, at, meaning).value)
    return Tuple([Scalar(extent) for extent in extents], True)


def member(ctx: Context, node: n.Member) -> Meaning:
    base = ctx.evaluate(node.base)
    if node.at.text == "span":
        return shape_of(ctx, node, base)
    if isinstance(base, Future | FutureVariable):
        return Tensor(data_of(ctx, node, base))
    return as_tensor(ctx, node, base)


def sequence(ctx: Context, node: n.Sequence) -> Meaning:
    is_shape = node.at.text == "["
    if node.base is None:
        return Tuple(items(ctx, node.items), is_shape)
    base = ctx.evaluate(node.base)
    if is_shape and isinstance(base, Array | Unshaped | Events):
        check_count(node, "[]", len(node.items), 1)
        return _select_from_array(ctx, node, base, integer(ctx, node.items[0]).value)
    derives = any(
        isinstance(part, n.Paren) for item in node.items for part in item.walk()
    )
    if not isinstance(base, Tuple) and not derives:
        hint = "take an element with .at(...), or remove the index"
        refuse(node, "rank-mismatch", f"{base} is not an array", hint)
    with ctx.within(derived_from=shape_of(ctx, node, base)):
        return Tuple(items(ctx, node.items), is_shape)


def _select_from_array(
    ctx: Context, node: n.Sequence, base: Array | Unshaped | Events, index: Value
) -> Meaning:
    if isinstance(base, Events) and base.counts:
        check_index(ctx, node, index, base.counts[0], "events of the array")
        rest = base.counts[1:]
        return Events(base.value, rest, base.first + index * prod(rest), is_part=True)
    if isinstance(base, Unshaped) and base.depth:
        return Unshaped(base.declaration, base.elem, base.depth - 1)
    if not isinstance(base, Array):
        refuse(node, "rank-mismatch", f"{base} is not an array", "remove the index")
    count = base.value.tensor.shape[0]
    assert count is not None
    check_index(ctx, node, index, count, "buffers of the array")
    view = ctx.b.take(base.value, index)
    return Array(view, base.depth - 1) if base.depth > 1 else Tensor(view)


def item_of(ctx: Context, base: Meaning, node: n.Expr) -> Scalar:
    """`shape(axis)`, or `variable(value)`, which counts from the bound if negative."""
    index = integer(ctx, node)
    if not isinstance(base, Tuple):
        bound = arithmetic.bound_of(node, base)
        value = ctx.b.select(index.value < 0, bound.value + index.value, index.value)
        return Scalar(value, index.origin | bound.origin, bound)
    rank = len(base.items)
    if index.constant is None:
        hint = "write the axis as a number"
        refuse(node, "not-constant", "an axis must be known at compile time", hint)
    if index.constant not in range(rank):
        message = f"{base} has no item {index.constant}"
        refuse(node, "index-range", message, f"use an axis from 0 to {rank - 1}")
    return base.items[index.constant]


def locate(
    ctx: Context, node: n.Element, base: Meaning | None = None
) -> tuple[Value, list[Value]]:
    """The tensor and the indices of an element."""
    base = base or ctx.evaluate(node.base)
    if isinstance(base, Future | FutureVariable):
        mismatch(node, "a tensor", base, "write .data.at(...) for its destination")
    view = as_tensor(ctx, node, base).value
    indices = items(ctx, node.indices)
    check_rank(node, len(indices), view.tensor.rank, "the index")
    ctx.b.loc = node.location
    return view, [index.value for index in indices]


def element(ctx: Context, node: n.Element) -> Meaning:
    base = ctx.evaluate(node.base)
    if not isinstance(base, Events):
        return Scalar(ctx.b.load(*locate(ctx, node, base)), MUTABLE)
    if len(base.counts) != 1 or base.is_part:
        hint = "declare a ring as 'shared event e[N]', and index any other with []"
        refuse(node, "event-use", "'.at' needs an event array of one axis", hint)
    check_count(node, "at", len(node.indices), 1)
    return Events(base.value, (), integer(ctx, node.indices[0]).value, is_ring=True)
