"""What each scalar op computes, on NumPy arrays. The folder and simulator share it.

A value of type `t` is an array of `dtype_of(t)`. Narrow floats compute in a wider type
and round once. NumPy is imported here and nowhere else in `ir`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .ops.scalar import OPERATORS as OPERATORS
from .types import E8M0, F32, F64, I1, TF32, ScalarType
from .types import integer_range as integer_range

Array = NDArray[Any]

_TF32_DROPPED_BITS = 13


@cache
def dtype_of(type: ScalarType) -> np.dtype[Any]:
    """The NumPy type that stores `type`."""
    if type is I1 or hasattr(np, type.numpy_name):
        return np.dtype(type.numpy_name)
    import ml_dtypes  # It takes longer to import than a kernel takes to compile.

    narrow: np.dtype[Any] = np.dtype(getattr(ml_dtypes, type.numpy_name))
    return narrow


def as_array(numbers: object, type: ScalarType) -> Array:
    """Python numbers that `type` holds exactly, as values of that type."""
    return np.asarray(numbers).astype(dtype_of(type))


def _widen(values: Array, type: ScalarType) -> Array:
    """The same values in a type that NumPy computes with."""
    if type.is_float:
        return values if type in (F32, F64) else values.astype(np.float64)
    return values.astype(np.int8) if type.is_integer and type.bits < 8 else values


def _wrap(values: Array, type: ScalarType) -> Array:
    if type.bits < 8:
        low, _ = integer_range(type)
        values = ((values.astype(np.int8) - low) & (1 << type.bits) - 1) + low
    return values.astype(dtype_of(type))


def _to_odd_f32(values: Array) -> Array:
    """Narrow to f32 so that a second rounding equals one rounding of `values`."""
    if values.dtype == np.float32:
        return values
    near = values.astype(np.float32)
    exact = np.longdouble if values.dtype.kind in "iu" else np.float64
    wide, back = values.astype(exact), near.astype(exact)
    bits = near.view(np.uint32) - (np.abs(back) > np.abs(wide)).astype(np.uint32)
    odd = np.asarray(bits | np.uint32(1)).view(np.float32)
    return np.where((back == wide) | np.isnan(near), near, odd)


def _round_float(values: Array, type: ScalarType) -> Array:
    if type in (F32, F64):
        return values.astype(dtype_of(type))
    single = _to_odd_f32(values)
    if type is E8M0:
        # Before version 0.7, `ml_dtypes` rounds these up, away from the nearer power.
        least = np.float32(2.0**-127)
        single = np.where((single > least) & (single < least * 1.5), least, single)
    if type is not TF32:
        return single.astype(dtype_of(type))
    bits, unit = single.view(np.uint32), np.uint32(1 << _TF32_DROPPED_BITS)
    tie_to_even = ((bits & unit) != 0).astype(np.uint32)
    kept = (bits + (unit // 2 - 1) + tie_to_even) & ~(unit - np.uint32(1))
    return np.where(np.isnan(single), single, np.asarray(kept).view(np.float32))


def _saturate(values: Array, type: ScalarType) -> Array:
    low, high = integer_range(type)
    whole = np.trunc(np.nan_to_num(values.astype(np.float64), nan=0.0))
    over = whole >= float(high + 1)
    carrier = np.uint64 if type.kind == "uint" else np.int64
    inside = np.where(over, 0.0, np.maximum(whole, float(low))).astype(carrier)
    return np.where(over, carrier(high), inside).astype(dtype_of(type))


def convert(values: Array, source: ScalarType, target: ScalarType) -> Array:
    """The `cast` op."""
    values = np.asarray(values)
    if source is target:
        return values
    with np.errstate(all="ignore"):
        wide = _widen(values, source)
        if target is I1:
            return np.asarray(wide != 0)
        if target.is_float:
            return _round_float(wide.astype(np.uint8) if source is I1 else wide, target)
        return _saturate(wide, target) if source.is_float else _wrap(wide, target)


def _divide(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return np.asarray(a / b)
    return np.asarray((a - np.fmod(a, b)) // b)


def _extreme(pick: np.ufunc, negative_zero: np.ufunc) -> Callable[..., Array]:
    def function(a: Array, b: Array) -> Array:
        result = np.asarray(pick(a, b))
        if result.dtype.kind != "f":
            return result
        sign = np.where(negative_zero(np.signbit(a), np.signbit(b)), -0.0, 0.0)
        return np.where((a == 0) & (b == 0), sign.astype(result.dtype), result)

    return function


def _odd_fma(a: Array, b: Array, c: Array) -> Array:
    """`a * b + c` in f64, rounded to odd, for operands that f32 holds."""
    product = a.astype(np.float64) * b
    total = np.asarray(product + c)
    from_c = total - product
    error = (product - (total - from_c)) + (c - from_c)
    even = total.view(np.int64) % 2 == 0
    toward_exact = np.nextafter(total, np.copysign(np.inf, error))
    return np.where(even & (np.abs(error) > 0), toward_exact, total)


def _exact_fma(a: float, b: float, c: float) -> float:
    if not (math.isfinite(a) and math.isfinite(b)) or a == 0 or b == 0:
        return a * b + c
    if not math.isfinite(c):
        return c
    from fractions import Fraction

    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


_f64_fma = np.vectorize(_exact_fma, otypes=[np.float64])


def _round_away(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


_erf = np.vectorize(math.erf, otypes=[np.float64])
_erfc = np.vectorize(math.erfc, otypes=[np.float64])


def _gelu(x: Array) -> Array:
    return np.where(x == -np.inf, -0.0, 0.5 * x * _erfc(-x / math.sqrt(2)))


_OPERATORS: Mapping[str, Callable[..., Array]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": _divide,
    "mod": np.fmod,
    "min": _extreme(np.minimum, np.logical_or),
    "max": _extreme(np.maximum, np.logical_and),
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "shl": np.left_shift,
    "shr": np.right_shift,
    "neg": np.negative,
    "abs": np.abs,
    "not": np.invert,
    "fma": _odd_fma,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}

# Each takes and gives f64. The rest of the `math` functions have NumPy's name.
_FUNCTIONS: Mapping[str, Callable[..., Array]] = {
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "round": _round_away,
    "erf": _erf,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "pow": np.power,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.logaddexp(0.0, x),
    "gelu": _gelu,
}


def evaluate(name: str, type: ScalarType, *operands: Array) -> Array:
    """An operator or a `math` function on operands of `type`.

    An integer divided by zero gives 0 here: the caller reports it.
    """
    with np.errstate(all="ignore"):
        wide = [_widen(np.asarray(operand), type) for operand in operands]
        if name in ("shl", "shr"):
            wide[1] = np.asarray(wide[1] % type.bits)
        if name == "fma" and type is F64:
            return np.asarray(_f64_fma(*wide))
        if name in _OPERATORS:
            result = np.asarray(_OPERATORS[name](*wide))
        else:
            function = _FUNCTIONS.get(name) or getattr(np, name)
            result = np.asarray(function(*(x.astype(np.float64) for x in wide)))
        if result.dtype == np.bool_:
            return result
        return _round_float(result, type) if type.is_float else _wrap(result, type)
