"""Constants, and the simplifications that the builder applies as it emits."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from .arithmetic import OPERATORS, convert, dtype_of, evaluate, integer_range
from .core import Const, Number, Op, Value, as_int
from .types import F64, I1, PtrType, ScalarType, VectorType

# `x op identity` is `x`, for integers and truth values.
_RIGHT_IDENTITY = dict.fromkeys(("add", "sub", "or", "xor", "shl", "shr"), 0) | {
    "mul": 1,
    "div": 1,
}
_COMMUTATIVE = frozenset(("add", "mul", "and", "or", "xor", "min", "max"))


def represent(number: Number, type: ScalarType) -> Number:
    """`number` converted to `type` as `cast` would, as a Python number."""
    if type is I1:
        return bool(number)
    if type.is_integer and not isinstance(number, float):
        low, high = integer_range(type)
        return (number - low) % (high - low + 1) + low
    return _to_python(convert(np.asarray(float(number)), F64, type), type)


@lru_cache(maxsize=4096)
def is_exact(constant: Const) -> bool:
    """Whether a constant's type can hold its value."""
    type, value = constant.type, constant.value
    if not isinstance(type, ScalarType | VectorType):
        return isinstance(type, PtrType) and value == 0
    lanes = value if isinstance(value, tuple) else (value,)
    count = type.count if isinstance(type, VectorType) else None
    if count != (len(value) if isinstance(value, tuple) else None):
        return False
    held = [(represent(lane, constant.elem), lane) for lane in set(lanes)]
    return all(a == b or (a != a and b != b) for a, b in held)


def _to_python(array: np.ndarray, type: ScalarType) -> Number:
    if type is I1:
        return bool(array)
    return float(array) if type.is_float else int(array)


def _to_array(constant: Const) -> np.ndarray:
    return np.asarray(constant.value, dtype=dtype_of(constant.elem))


@lru_cache(maxsize=4096)
def _compute(name: str, result: ScalarType, *operands: Const) -> Number:
    arrays = [_to_array(operand) for operand in operands]
    if name == "cast":
        return _to_python(convert(arrays[0], operands[0].elem, result), result)
    return _to_python(evaluate(name, operands[0].elem, *arrays), result)


def _simplify_integers(name: str, a: Value, b: Value) -> Value | None:
    if name in _COMMUTATIVE and isinstance(a, Const):
        a, b = b, a
    known = as_int(b)
    if known is not None and known == _RIGHT_IDENTITY.get(name):
        return a
    if (known == 0 and name in ("mul", "and")) or (known is True and name == "or"):
        return b
    if (known is True and name == "and") or (a is b and name in ("min", "max")):
        return a
    if (known == 1 and name == "mod") or (a is b and name == "sub"):
        return Const(a.type, 0)
    if a is b and name in ("lt", "le", "gt", "ge", "eq", "ne"):
        return Const(I1, name in ("le", "ge", "eq"))
    return None


def _constants(operands: Sequence[Value]) -> list[Const] | None:
    known = [operand for operand in operands if isinstance(operand, Const)]
    return known if len(known) == len(operands) else None


def fold(op: Op) -> Value | None:
    """A value that the pure op's result is known to equal, or None."""
    name, operands, result = op.name, op.operands, op.value.type
    if name in ("cast", "bitcast") and operands[0].type == result:
        return operands[0]
    if name == "select":
        cond, a, b = operands
        known = as_int(cond)
        return a if known or a == b else None if known is None else b
    if name == "ptr_add":
        return operands[0] if as_int(operands[1]) == 0 else None
    if name == "splat" and isinstance(operands[0], Const):
        assert not isinstance(operands[0].value, tuple)
        return Const(result, (operands[0].value,) * op.number("count"))
    if name not in OPERATORS and name not in ("cast", "math"):
        return None
    first = operands[0].type
    if not isinstance(first, ScalarType) or not isinstance(result, ScalarType):
        return None
    if any(operand.type is not first for operand in operands):
        return None
    if name in ("div", "mod") and as_int(operands[1]) == 0:
        return None
    if (constants := _constants(operands)) is not None:
        function = op.text("fn") if name == "math" else name
        return Const(result, _compute(function, result, *constants))
    if len(operands) == 2 and not first.is_float:
        return _simplify_integers(name, *operands)
    return None
