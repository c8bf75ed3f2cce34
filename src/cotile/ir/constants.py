"""Arithmetic on single constants.

`arithmetic.py` defines every result. Index arithmetic is most of what gets folded, so
Python's own numbers serve for it: they are faster, and need no import of NumPy.
"""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from .core import Const, Number
from .ops.scalar import COMPARISONS
from .types import F32, F64, I1, PtrType, ScalarType, VectorType, integer_range

_F32_MAX = 2.0**128 - 2.0**104
_EXACT_IN_F64 = 2**53


def _quotient(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else -(-a // b)


_ON_INTEGERS: Mapping[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "xor")},
    **{name: getattr(operator, name) for name in COMPARISONS},
    "and": operator.and_,
    "or": operator.or_,
    "min": min,
    "max": max,
    "div": _quotient,
    "mod": lambda a, b: a - b * _quotient(a, b),
}


def _to_python(number: Any, type: ScalarType) -> Number:
    if type is I1:
        return bool(number)
    return float(number) if type.is_float else int(number)


@lru_cache(maxsize=4096)
def _convert(number: Const, target: ScalarType) -> Number:
    from . import arithmetic

    array = arithmetic.as_array(number.value, number.elem)
    return _to_python(arithmetic.convert(array, number.elem, target), target)


def represent(number: Number, type: ScalarType) -> Number:
    """`number` converted to `type` as `cast` would, as a Python number."""
    if type is I1:
        return bool(number)
    if not isinstance(number, float):
        number = (
            operator.index(number) if hasattr(number, "__index__") else float(number)
        )
    if isinstance(number, int):
        if type.is_integer:
            low, high = integer_range(type)
            return (number - low) % (high - low + 1) + low
        number = _to_odd_f64(number) if type is not F64 else number
    real = float(number)
    if type is F64 or (type is F32 and not math.isfinite(real)):
        return real
    if type is F32 and abs(real) <= _F32_MAX:
        return float(struct.unpack("f", struct.pack("f", real))[0])
    return _convert(Const(F64, real), type)


def _to_odd_f64(number: int) -> int:
    """`number` in 53 bits, such that rounding it to fewer equals rounding `number`."""
    if abs(number) <= _EXACT_IN_F64:
        return number
    spare = (1 << number.bit_length() - 53) - 1
    return (number | (number & spare) + spare) & ~spare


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


@lru_cache(maxsize=4096)
def _evaluate(name: str, result: ScalarType, *operands: Const) -> Number:
    from . import arithmetic

    type = operands[0].elem
    arrays = [arithmetic.as_array(operand.value, type) for operand in operands]
    return _to_python(arithmetic.evaluate(name, type, *arrays), result)


def compute(name: str, result: ScalarType, *operands: Const) -> Number:
    """An operator, `cast` or `math` function on scalars. No integer divisor is 0."""
    numbers: list[Any] = [operand.value for operand in operands]
    if name == "cast":
        return represent(numbers[0], result)
    if name in _ON_INTEGERS and not operands[0].elem.is_float:
        return represent(_ON_INTEGERS[name](*numbers), result)
    return _evaluate(name, result, *operands)
