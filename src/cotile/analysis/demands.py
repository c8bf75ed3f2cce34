"""What an op requires of its operands, on pain of failing the launch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..ir.builder import IRBuilder
from ..ir.core import Op, Value, as_int
from ..ir.types import ScalarType
from .roots import roots_of

ACCESSES = ("load", "store", "atomic", "address")


class Demand(NamedTuple):
    """`cond` must hold. The rest is as in an `assert`.

    `stand_in` may take the place of a value in the message that is not at hand.
    """

    cond: Value
    message: tuple[str | Value, ...]
    code: str
    hint: str
    warning: bool = False
    stand_in: str = ""


def describe(view: Value) -> str:
    """A tensor in a message: "'a'", "a view of 'a'" or "the tensor"."""
    name = view.name or roots_of(view)[0].name
    if not name:
        return "the tensor"
    return f"'{name}'" if view.name else f"a view of '{name}'"


def index_demands(
    b: IRBuilder, view: Value, extents: Sequence[Value], indices: Sequence[Value]
) -> Iterator[Demand]:
    """Each index lies within its extent. `view` gives the name for the message."""
    subject, hint = (
        describe(view),
        "guard the access with an `if`, or correct the loop's bound",
    )
    for axis, (index, extent) in enumerate(zip(indices, extents, strict=True)):
        where = f" is outside axis {axis} of {subject}, whose extent is "
        for cond in (b.arith("ge", index, 0), b.arith("lt", index, extent)):
            yield Demand(cond, ("index ", index, where, extent), "index-outside", hint)


def product_demands(
    b: IRBuilder, shapes: Sequence[Sequence[Value]], *, sparse: bool
) -> Iterator[Demand]:
    """The `shapes` of an mma's accumulator, A and B agree."""
    (rows, columns), left, right = shapes
    depth = b.arith("mul", left[1], 2 if sparse else 1)
    hint = "give both tiles the same extent, for example with `subspan`"
    for axis, one, other in (
        ("M", rows, left[0]),
        ("N", columns, right[1]),
        ("K", depth, right[0]),
    ):
        message = f"the operands of this mma differ in {axis}: ", one, " and ", other
        yield Demand(b.cmp_eq(one, other), message, "mma-shape", hint)


def extent_demands(
    b: IRBuilder, buffer: Value, extents: Sequence[Value]
) -> Iterator[Demand]:
    """No extent of a new buffer is negative."""
    hint = "check the sizes from which the extent is computed"
    for extent in extents:
        message = f"'{buffer.name or 'a buffer'}' would have an extent of ", extent
        yield Demand(b.arith("ge", extent, 0), message, "negative-extent", hint)


def division_demands(b: IRBuilder, dividend: Value, divisor: Value) -> Iterator[Demand]:
    """An integer divisor is not 0."""
    if isinstance(divisor.type, ScalarType) and divisor.type.is_integer:
        cond, message = b.cmp_ne(divisor, 0), ("cannot divide ", dividend, " by zero")
        hint = "test the divisor first"
        yield Demand(cond, message, "divide-by-zero", hint, stand_in="a number")


def demands_of(b: IRBuilder, op: Op) -> list[Demand]:
    """All that `op` requires, with the conditions emitted into `b`."""
    if op.attrs.get("proved"):
        return []
    return [demand for demand in _demands(b, op) if not as_int(demand.cond)]


def _demands(b: IRBuilder, op: Op) -> Iterator[Demand]:
    if op.name in ACCESSES:
        view = op.groups[0][0]
        yield from index_demands(b, view, b.shape(view), op.args("indices"))
    elif op.name == "assert":
        yield _stated(op)
    elif op.name == "alloc":
        yield from extent_demands(b, op.value, op.args("extents"))
    elif op.name == "mma":
        shapes = [b.shape(operand) for operand in op.operands[:3]]
        yield from product_demands(b, shapes, sparse=bool(op.args("meta")))
    elif op.name in ("div", "mod"):
        yield from division_demands(b, *op.operands)
    elif op.name in ("trigger", "bind", "wait", "poll"):
        yield from slot_demands(b, op, op.arg("index"))


def _stated(op: Op) -> Demand:
    first, *parts = op.texts("parts")
    message: list[str | Value] = [first]
    for value, part in zip(op.args("values"), parts, strict=True):
        message += [value, part]
    words = op.text("code"), op.text("hint")
    return Demand(op.arg("cond"), tuple(message), *words, bool(op.attrs["warning"]))


def slot_demands(b: IRBuilder, op: Op, index: Value) -> Iterator[Demand]:
    """The `index` of an op on an event names one of its slots."""
    event = op.arg("event")
    if event.op is None or event.op.name != "event":
        return
    slots, name = event.op.number("slots"), event.name
    subject = f"event '{name}'" if name else "an event"
    message = "index ", index, f" is outside {subject}, which has {slots} slots"
    hint = f"keep it from 0 to {slots - 1}, or count up from 0 with `.at(i)`"
    yield Demand(b.arith("ge", index, 0), message, "event-index", hint)
    if not op.attrs["ring"]:
        yield Demand(b.arith("lt", index, slots), message, "event-index", hint)
