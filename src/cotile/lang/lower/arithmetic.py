"""Operators on scalars, bounded variables, shapes and tuples."""

from __future__ import annotations

from ...ir import F32, I1, I32, I64, TF32, ScalarType, Value, as_int
from ..errors import Located, refuse
from ..syntax.words import TYPE_NAMES
from .context import Context
from .operands import as_integer, as_scalar, mismatch
from .values import Meaning, Scalar, Tuple

_ARITHMETIC = {"+": "add", "-": "sub", "*": "mul", "/": "div", "%": "mod"}
_BITS = {"&": "and", "|": "or", "^": "xor", "<<": "shl", ">>": "shr"}
_COMPARISONS = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}
_OPS = _ARITHMETIC | _BITS | _COMPARISONS | {"min": "min", "max": "max"}


def promoted(type: ScalarType) -> ScalarType:
    """The type that arithmetic on `type` is done in."""
    if type.is_float:
        return F32 if type.bits < 16 or type is TF32 else type
    return I32 if type.bits < 32 else type


def common_type(at: Located, left: ScalarType, right: ScalarType) -> ScalarType:
    """C's usual arithmetic conversions."""
    left, right = promoted(left), promoted(right)
    if (
        left is not right
        and left.is_float
        and right.is_float
        and left.bits == right.bits
    ):
        message = f"{TYPE_NAMES[left]} and {TYPE_NAMES[right]} have no common type"
        refuse(at, "type-mismatch", message, "convert one with __to<f32>(...)")
    return max(left, right, key=lambda t: (t.is_float, t.bits, t.kind == "uint"))


def compute(
    ctx: Context, at: Located, operator: str, left: Value, right: Value
) -> Value:
    """A binary operator, `min`, `max` or `cdiv` on two scalars."""
    b = ctx.b
    type = common_type(at, left.elem, right.elem)
    if left.elem is right.elem and type.is_float and left.elem.bits < 8:
        # Unlike fp8, two fp6 or fp4 numbers give their own type.
        type = left.elem
    if operator in _BITS and type.is_float:
        message = f"'{operator}' is not defined on {TYPE_NAMES[type]}"
        refuse(at, "type-mismatch", message, "convert with __to<s32>(...) first")
    if operator in ("<<", ">>"):
        type = promoted(left.elem)
    elif operator in _BITS and left.type is I1 and right.type is I1:
        type = I1
    elif operator in _ARITHMETIC and type is I32 and ctx.index_depth:
        type = I64
    left, right = b.cast(left, type), b.cast(right, type)
    if operator in ("/", "%", "cdiv"):
        b.loc = at.location
        if as_int(right) == 0 and not ctx.place.is_dead:
            refuse(at, "division-by-zero", "this divides by 0", "change the divisor")
    if operator == "cdiv":  # In every type as one quotient, which the checks can bound.
        return b.div(b.add(left, b.sub(right, 1)), right)
    return b.arith(_OPS[operator], left, right)


def combine(
    ctx: Context, at: Located, operator: str, left: Meaning, right: Meaning
) -> Meaning:
    """A binary operator on any operands."""
    if isinstance(left, Tuple) or isinstance(right, Tuple):
        return _on_tuples(ctx, at, operator, left, right)
    return on_scalars(ctx, at, operator, as_scalar(at, left), as_scalar(at, right))


def on_scalars(
    ctx: Context, at: Located, operator: str, left: Scalar, right: Scalar
) -> Scalar:
    if operator.startswith("#"):
        return _on_bounds(ctx, at, operator, left, right)
    value = compute(ctx, at, operator, left.value, right.value)
    bound = _bound_after(ctx, operator, left, right) if value.type is I64 else None
    return Scalar(value, left.origin | right.origin, bound)


def _bound_after(
    ctx: Context, operator: str, left: Scalar, right: Scalar
) -> Scalar | None:
    """An offset keeps a bound. `/` and `%` split one, which undoes `#`."""
    if left.bound is None:
        return right.bound if operator == "+" else None
    if operator in ("+", "-"):
        return left.bound if right.bound is None else None
    if operator not in ("/", "%") or right.origin:
        return None
    size = ctx.b.index(right.value)
    if operator == "%":
        return Scalar(size)
    return Scalar(ctx.b.cdiv(left.bound.value, size), left.bound.origin)


def bound_of(at: Located, found: Meaning) -> Scalar:
    if not isinstance(found, Scalar) or found.bound is None:
        hint = "use a variable of 'parallel', 'with' or 'foreach'"
        mismatch(at, "a bounded variable", found, hint)
    return found.bound


def _on_bounds(
    ctx: Context, at: Located, operator: str, left: Scalar, right: Scalar
) -> Scalar:
    if operator != "#":
        amount = as_integer(ctx, at, right)
        bound = on_scalars(ctx, at, operator[1], bound_of(at, left), amount)
        return Scalar(left.value, left.origin, Scalar(bound.value, bound.origin))
    inner = bound_of(at, right)
    value = as_integer(ctx, at, left).value * inner.value + right.value
    outer = left.bound and on_scalars(ctx, at, "*", left.bound, inner)
    return Scalar(value, left.origin | right.origin, outer)


def _on_tuples(
    ctx: Context, at: Located, operator: str, left: Meaning, right: Meaning
) -> Tuple:
    """Item by item. The result is a shape if just one of the operands is."""
    tuples = [side for side in (left, right) if isinstance(side, Tuple)]
    shapes = sum(side.is_shape for side in tuples)
    allowed = (
        ("/", "%", "cdiv") if shapes == 2 else (*_ARITHMETIC, "cdiv", "min", "max", "#")
    )
    if operator not in allowed:
        message = f"'{operator}' is not defined on {left} and {right}"
        hint = "compute with their items, as in s(0), or make one of them an ituple"
        refuse(at, "type-mismatch", message, hint)
    if len({len(side.items) for side in tuples}) > 1:
        message = f"'{operator}' cannot pair the items of {left} and {right}"
        refuse(at, "rank-mismatch", message, "give both the same rank")
    rank = len(tuples[0].items)
    lefts, rights = (
        side.items if isinstance(side, Tuple) else [as_integer(ctx, at, side)] * rank
        for side in (left, right)
    )
    pairs = zip(lefts, rights, strict=True)
    return Tuple([on_scalars(ctx, at, operator, *pair) for pair in pairs], shapes == 1)
