"""Extents: their values, the checks on them, and what they are meant to be."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from math import prod

from ...ir import Value, as_int
from ..errors import Located, WarningCode, refuse
from ..limits import MAX_ELEMENTS
from .builder import depends_on
from .context import Context, spell_message

_DEEPEST = 12
_MOST_FACTORS = 64


def extents_of(ctx: Context, tensor: Value) -> list[Value]:
    """A tensor's extents, with one value for each named size."""
    op = tensor.op
    if op is not None and op.name == "choose":
        shapes = [_named(ctx, view) for view in op.args("views")]
        if all(shape == shapes[0] for shape in shapes):
            return shapes[0]
    return _named(ctx, tensor)


def _named(ctx: Context, tensor: Value) -> list[Value]:
    return [ctx.sizes.get(extent, extent) for extent in ctx.b.shape(tensor)]


def product(ctx: Context, extents: Sequence[Value]) -> Value:
    result = ctx.b.index(1)
    for extent in extents:
        result = result * extent
    return result


def factors_of(extents: Sequence[Value]) -> tuple[int, Counter[Value]]:
    """A product as a number, and the power of each factor that is not one."""
    number, factors, pending = 1, Counter[Value](), list(extents)
    while pending:
        value = pending.pop()
        if (known := as_int(value)) is not None:
            number *= known
        elif (
            value.op
            and value.op.name == "mul"
            and len(pending) + factors.total() < _MOST_FACTORS
        ):
            pending += value.op.operands
        else:
            factors[value] += 1
    return number, factors


def check_extents(
    ctx: Context, at: Located, extents: Sequence[Value], what: str = "an extent"
) -> None:
    """Refuse known extents below 1, and more elements than any memory holds."""
    known = [number for number in map(as_int, extents) if number is not None]
    if any(number < 1 for number in known) and not ctx.place.is_dead:
        message = f"{what} is {min(known)}"
        refuse(at, "invalid-extent", message, "make every extent at least 1")
    if prod(known) > MAX_ELEMENTS:
        message = f"a shape of {prod(known)} elements is beyond the limit of 2^48"
        refuse(at, "limit", message, "use a smaller shape")


def check_bounded(ctx: Context, at: Located, extents: Sequence[Value]) -> None:
    """An axis declared `??` can be tiled, but nothing takes its size from it."""
    if ctx.unbounded and any(depends_on(extent, ctx.unbounded) for extent in extents):
        hint = "take a subspan of that axis, or declare it with a name in place of '??'"
        refuse(at, "invalid-extent", "this takes its size from an unbounded axis", hint)


def not_negative(ctx: Context, extent: Value) -> Value:
    """An extent that the user computed: a negative one counts as empty."""
    return extent if _is_natural(extent, _DEEPEST // 2) else ctx.b.max(extent, 0)


def _is_natural(value: Value, depth: int) -> bool:
    known, op = as_int(value), value.op
    if known is not None or op is None or not depth:
        return known is not None and known >= 0
    natural = (_is_natural(operand, depth - 1) for operand in op.operands)
    if op.name in ("add", "mul", "div", "mod", "min"):
        return all(natural)
    return op.name == "dim" or (op.name == "max" and any(natural))


def check_index(ctx: Context, at: Located, index: Value, count: int, what: str) -> None:
    """The index of an array or a `select` must be in range."""
    if as_int(index) is not None or not _is_remainder_below(index, count):
        hint = f"keep it from 0 to {count - 1}"
        holds = (index >= 0) & (index < count)
        message = "index ", index, f" is outside the {count} {what}"
        ctx.check(at, holds, "index-range", hint, *message)


def _is_remainder_below(index: Value, count: int) -> bool:
    """Whether it is `counter % count`, which is how a pipeline picks its stage."""
    op = index.op
    if op is None or op.name != "mod" or as_int(op.arg("b")) != count:
        return False
    return _is_natural(op.arg("a"), _DEEPEST // 2)


def warn_unless(
    ctx: Context,
    at: Located,
    holds: Value,
    code: WarningCode,
    hint: str,
    *message: str | Value,
) -> None:
    """Warn now if `holds` is known to be false, else once at run time.

    The run-time check moves out of the launch where it can.
    """
    b, launch = ctx.b, ctx.place.launch
    if ctx.place.is_dead or as_int(holds):
        return
    if as_int(holds) is not None:
        ctx.findings.warn(at, code, spell_message(*message), hint)
        return
    b.loc = at.location
    values = [holds, *(part for part in message if isinstance(part, Value))]
    regions = [launch.host] if launch and not ctx.place.is_guarded else []
    for region in [*regions, b.region]:
        with b.ahead_in(region):
            if (carried := b.carry(values)) is not None:
                moved = dict(zip(values, carried, strict=True))
                parts = [p if isinstance(p, str) else moved[p] for p in message]
                b.require(carried[0], *parts, code=code, hint=hint, warning=True)
                return


def nominal(extent: Value) -> int | None:
    """What an extent is if every division in it is exact: `M / cdiv(M, 64)` is 64."""
    factor, sizes = _monomial(extent, _DEEPEST, [_MOST_FACTORS])
    is_number = factor.denominator == 1 and factor > 0 and not any(sizes.values())
    return int(factor) if is_number else None


def _monomial(
    value: Value, depth: int, budget: list[int]
) -> tuple[Fraction, Counter[Value]]:
    """A factor, and the power of each value that cannot be looked into."""
    known, op = as_int(value), value.op
    budget[0] -= 1
    if known:
        return Fraction(known), Counter()
    if op is None or not depth or budget[0] < 0:
        return Fraction(1), Counter([value])
    if op.name == "cast" or (op.name == "max" and as_int(op.arg("b")) in (0, 1)):
        return _monomial(op.arg("a"), depth, budget)
    if op.name not in ("mul", "div"):
        return Fraction(1), Counter([value])
    left = _without_rounding(*op.operands) if op.name == "div" else op.arg("a")
    factor, sizes = _monomial(left, depth - 1, budget)
    other, other_sizes = _monomial(op.arg("b"), depth - 1, budget)
    (sizes.update if op.name == "mul" else sizes.subtract)(other_sizes)
    return (factor * other if op.name == "mul" else factor / other), sizes


def _without_rounding(dividend: Value, divisor: Value) -> Value:
    """`a`, where the dividend is the `a + (divisor - 1)` of a `cdiv`."""
    op, known = dividend.op, as_int(divisor)
    if (
        op is not None
        and op.name == "add"
        and known
        and as_int(op.arg("b")) == known - 1
    ):
        return op.arg("a")
    return dividend


def cropped(ctx: Context, view: Value, extents: Sequence[Value | int]) -> Value:
    """The view from its origin with other extents. Beyond its own it reads zeros."""
    wanted = ctx.b.indices(extents)
    if wanted == extents_of(ctx, view):
        return view
    return ctx.b.window(view, [0] * len(wanted), wanted)


def pinned(ctx: Context, at: Located, view: Value) -> Value:
    """The view with each dynamic extent fixed at its nominal value, if it has one.

    A matrix unit needs fixed tiles, so a launch with other extents fails.
    """
    extents = extents_of(ctx, view)
    for axis, extent in enumerate(extents):
        if as_int(extent) is None and (fixed := nominal(extent)) is not None:
            hint = (
                f"pass sizes that divide evenly, or tile with subspan({fixed}, ...).at"
            )
            message = f"axis {axis} of this tile has extent ", extent, f", not {fixed}"
            ctx.check(at, ctx.b.cmp_eq(extent, fixed), "mma-shape", hint, *message)
            extents[axis] = ctx.b.index(fixed)
    return cropped(ctx, view, extents)
