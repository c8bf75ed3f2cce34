"""The simplifications that the builder applies as it emits."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from .constants import compute
from .core import Const, Op, Value, as_int
from .ops.scalar import COMPARISONS, OPERATORS
from .types import I1, ScalarType

# `x op identity` is `x`, for integers and truth values.
_RIGHT_IDENTITY = dict.fromkeys(("add", "sub", "or", "xor", "shl", "shr"), 0) | {
    "mul": 1,
    "div": 1,
}
_COMMUTATIVE = frozenset(("add", "mul", "and", "or", "xor", "min", "max"))


def _with_itself(name: str, a: Value) -> Value | None:
    if name in COMPARISONS:
        return Const(I1, name in ("le", "ge", "eq"))
    if name == "sub":
        return Const(a.type, 0)
    return a if name in ("min", "max") else None


def _simplify_integers(name: str, a: Value, b: Value) -> Value | None:
    if a is b:
        return _with_itself(name, a)
    if isinstance(a, Const) and name in _COMMUTATIVE:
        a, b = b, a
    if not isinstance(b, Const):
        return None
    known = b.value
    if known == _RIGHT_IDENTITY.get(name) or (known is True and name == "and"):
        return a
    if (known == 0 and name in ("mul", "and")) or (known is True and name == "or"):
        return b
    return Const(a.type, 0) if known == 1 and name == "mod" else None


def _arithmetic(op: Op) -> Value | None:
    result = op.value.type
    if not isinstance(result, ScalarType):
        return None
    name, operands = op.name, op.operands
    type = operands[0].type
    if not isinstance(type, ScalarType):
        return None
    constants = []
    for operand in operands:
        if operand.type is not type:
            return None
        if isinstance(operand, Const):
            constants.append(operand)
    if len(constants) < len(operands):
        is_simple = len(operands) == 2 and not type.is_float
        return _simplify_integers(name, *operands) if is_simple else None
    if name in ("div", "mod") and as_int(operands[1]) == 0:
        return None
    function = op.text("fn") if name == "math" else name
    return Const(result, compute(function, result, *constants))


def _bitcast(op: Op) -> Value | None:
    source = op.groups[0][0]
    return source if source.type is op.value.type else None


def _cast(op: Op) -> Value | None:
    same = _bitcast(op)
    return _arithmetic(op) if same is None else same


def _select(op: Op) -> Value | None:
    (cond,), (a,), (b,) = op.groups
    known = as_int(cond)
    return a if known or a == b else None if known is None else b


def _ptr_add(op: Op) -> Value | None:
    (ptr,), (offset,) = op.groups
    return ptr if isinstance(offset, Const) and offset.value == 0 else None


def _splat(op: Op) -> Value | None:
    lane = op.groups[0][0]
    if not isinstance(lane, Const) or isinstance(lane.value, tuple):
        return None
    return Const(op.value.type, (lane.value,) * op.number("count"))


# For each op that can fold: a value that its result is known to equal, or None.
FOLDERS: Mapping[str, Callable[[Op], Value | None]] = {
    **dict.fromkeys((*OPERATORS, "math"), _arithmetic),
    "cast": _cast,
    "bitcast": _bitcast,
    "select": _select,
    "ptr_add": _ptr_add,
    "splat": _splat,
}
