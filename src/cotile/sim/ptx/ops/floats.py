"""Floating-point arithmetic. An `.approx` form gives the correctly rounded result."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from ..decoder import Decoder, instruction
from ..formats import F32, F64, ROUNDINGS, Array, Type, sum_to_odd
from ..lanes import Action

Function = Callable[..., Any]

# Those of f64 operands whose result can then be narrowed with one rounding.
_ROUNDED: dict[str, tuple[int, Function]] = {
    "add": (2, sum_to_odd),
    "sub": (2, lambda a, b: sum_to_odd(a, -b)),
    "mul": (2, np.multiply),
    "fma": (3, lambda a, b, c: sum_to_odd(a * b, c)),
    "mad": (3, lambda a, b, c: sum_to_odd(a * b, c)),
    "div": (2, np.divide),
    "rcp": (1, np.reciprocal),
    "sqrt": (1, np.sqrt),
}
_APPROXIMATE: dict[str, Function] = {
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "ex2": np.exp2,
    "lg2": np.log2,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
}
# Those that NumPy rounds to nearest, in f32 and f64 alike.
_NATIVE: dict[str, Function] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
}


# Of an f64: the bits that narrowing to f32 keeps, what is left at a tie, and the bits
# of the smallest normal f32 with the sign shifted out.
_F32_BITS, _HALF, _ONE = np.uint64(35), np.uint64(1 << 63), np.uint64(1)
_SMALLEST_NORMAL = np.uint64(1023 + F32.least_exponent << 53)


def clamp_to_unit(values: Array) -> Array:
    """What `.sat` does. NaN gives zero."""
    return np.where(values > 0, np.minimum(values, 1), 0).astype(values.dtype)


def relu(values: Array) -> Array:
    return np.where(values <= 0, 0, values).astype(values.dtype)


def extreme(a: Array, b: Array, *, largest: bool, keep_nan: bool = False) -> Array:
    """`min` or `max`, in which -0 is less than +0."""
    if keep_nan:
        result = np.maximum(a, b) if largest else np.minimum(a, b)
    else:
        result = np.fmax(a, b) if largest else np.fmin(a, b)
    if np.count_nonzero(result) == result.size:
        return np.asarray(result)
    return np.where(
        (a == b) & (np.signbit(a) != largest), a, np.where(a == b, b, result)
    )


@instruction("fma", "rcp", "sqrt", "copysign", *_APPROXIMATE)
def _op_float(d: Decoder) -> Action:
    return decode_float(d, d.type())


def decode_float(d: Decoder, t: Type) -> Action:
    if (format_ := t.format) is None:
        raise d.unknown()
    mode = d.take(*ROUNDINGS) or "rn"
    count, function = _function(d, t, mode)
    flush = d.take("ftz")
    clamp = {"sat": clamp_to_unit, "relu": relu}.get(d.take("sat", "relu"))
    if t.code[0] == "f" and mode == "rn" and not flush and not clamp:
        return d.compute(function, t, *[t] * count)

    def apply(*operands: Array) -> Array:
        values = [format_.decode(operand) for operand in operands]
        if flush:
            values = [format_.flush(value) for value in values]
        result = function(*values)
        if clamp:
            result = clamp(result)
        if flush:
            result = format_.flush(format_.decode(format_.round(result, mode)))
        return format_.round(result, mode).view(t.code)

    return d.compute(apply, t, *[t] * count)


def _function(d: Decoder, t: Type, mode: str) -> tuple[int, Function]:
    """The number of operands, and a function whose result is yet to be rounded."""
    name = d.name
    if name in ("abs", "neg"):
        return 1, np.abs if name == "abs" else np.negative
    if name == "copysign":
        return 2, lambda sign, magnitude: np.copysign(magnitude, sign)
    if name in ("min", "max"):
        return 2, _extreme(d)
    if name in _APPROXIMATE:
        d.need("approx")
        return 1, _widened(_APPROXIMATE[name])
    if name not in _ROUNDED:
        raise d.unknown()
    if name in ("div", "rcp", "sqrt"):
        d.take("approx", "full")
    count, function = _ROUNDED[name]
    if mode == "rn" and name in _NATIVE and t.format in (F32, F64):
        return count, _NATIVE[name]
    if mode == "rn" and name in ("fma", "mad") and t.format is F32:
        return count, _single_fma
    if t.format is F64:
        if name in ("div", "rcp", "sqrt"):
            return count, np.vectorize(_directed(name, mode), otypes="d")
        function = np.vectorize(lambda a, b, c: _exact_fma(a, b, c, mode), otypes="d")
    elif mode == "rm" and name in ("add", "sub", "fma", "mad"):
        # An exact sum of zero is negative in this mode alone.
        function = _as_fma(name, lambda a, b, c: -sum_to_odd(-a * b, -c))
    return count, _as_fma(name, function) if t.format is F64 else _widened(function)


def _extreme(d: Decoder) -> Function:
    pick = partial(extreme, largest=d.name == "max", keep_nan=bool(d.take("NaN")))
    if not d.take("xorsign"):
        return pick
    d.need("abs")
    return lambda a, b: np.copysign(pick(np.abs(a), np.abs(b)), np.copysign(1, a) * b)


def _single_fma(a: Array, b: Array, c: Array) -> Array:
    """Rounding to f64 first does harm only at a tie of f32, or among its subnormals."""
    product = np.multiply(a, b, dtype=np.float64)
    total: Array = product + c
    bits = total.view(np.uint64)
    ties = bits << _F32_BITS == _HALF
    if np.count_nonzero(ties | (bits + bits - _ONE < _SMALLEST_NORMAL)):
        return sum_to_odd(product, c.astype(np.float64))
    return total


def _widened(function: Function) -> Function:
    return lambda *values: function(*[value.astype(np.float64) for value in values])


def _as_fma(name: str, fma: Function) -> Function:
    forms: dict[str, Function] = {
        "add": lambda a, b: fma(a, 1.0, b),
        "sub": lambda a, b: fma(a, 1.0, -b),
        "mul": lambda a, b: fma(a, b, np.copysign(0.0, a * b)),
    }
    return forms.get(name, fma)


def _exact_fma(a: float, b: float, c: float, mode: str) -> float:
    """`a * b + c` in f64, rounded once."""
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    if not exact:
        return -(-a * b - c) if mode == "rm" else a * b + c
    try:
        nearest = float(exact)
    except OverflowError:
        nearest = math.inf if exact > 0 else -math.inf
    return _towards(mode, nearest, nearest, exact)


def _directed(name: str, mode: str) -> Function:
    """`div`, `rcp` or `sqrt` of single f64 values."""

    def compute(*values: float) -> float:
        nearest = float(_NATIVE[name](*values))
        if math.isnan(nearest) or not all(math.isfinite(v) and v for v in values):
            return nearest
        exact = [Fraction(value) for value in values]
        if name == "sqrt":
            return _towards(mode, nearest, Fraction(nearest) ** 2, exact[0])
        return _towards(
            mode, nearest, nearest, (exact[0] if name == "div" else 1) / exact[-1]
        )

    return compute


def _towards(
    mode: str, nearest: float, found: Fraction | float, exact: Fraction
) -> float:
    """`nearest` or its neighbour. It is too large if `found` is above `exact`."""
    down = mode == "rm" or (mode == "rz" and exact > 0)
    if mode == "rn" or found == exact or (found < exact) == down:
        return nearest
    return math.nextafter(nearest, -math.inf if down else math.inf)
