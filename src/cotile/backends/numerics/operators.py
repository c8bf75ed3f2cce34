"""The arithmetic ops on any element type, with a result for every operand."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

from ...ir.core import Const, Value
from ...ir.types import E8M0, F32, F64, I1, I32, TF32, ScalarType, VectorType
from .convert import convert, is_narrow_float, make_odd, wrap
from .emitter import Emitter


def known_lanes(x: Value) -> Sequence[float]:
    """The lanes of a constant; none for any other value."""
    if not isinstance(x, Const):
        return ()
    return x.value if isinstance(x.value, tuple) else (x.value,)


def is_safe_divisor(x: Value) -> bool:
    return isinstance(x, Const) and not {0, -1}.intersection(known_lanes(x))


def is_safe_shift(x: Value, bits: int) -> bool:
    return isinstance(x, Const) and all(0 <= n < bits for n in known_lanes(x))


def _divide(e: Emitter, name: str, x: Value, y: Value) -> Value:
    """Dividing by 0 gives 0, and the least integer divided by -1 wraps."""
    b = e.b
    if is_safe_divisor(y):
        return b.arith(name, x, y)
    traps = b.cmp_eq(y, 0)
    if y.elem.kind == "int":
        traps = traps | b.cmp_eq(y, -1)
    divisor = b.select(traps, 1, y)
    if isinstance(x.type, VectorType) and x.elem.bits <= 32:
        # No CPU divides vectors of integers, but a float with bits to spare is exact.
        real, whole = (F32, I32) if x.elem.bits <= 16 else (F64, x.elem)
        ratio = b.cast(x, real) / b.cast(divisor, real)
        quotient = b.cast(b.cast(ratio, whole), x.elem)
        result = quotient if name == "div" else x - quotient * divisor
    else:
        result = b.arith(name, x, divisor)
    return b.select(traps, x * y, result) if name == "div" else result


def _shift_count(e: Emitter, count: Value, bits: int) -> Value:
    if is_safe_shift(count, bits):
        return count
    if bits.bit_count() == 1:
        return count & bits - 1
    rest = count % bits
    return e.b.select(rest < 0, rest + bits, rest)


def _extreme_with_constant(e: Emitter, name: str, x: Value, limit: Value) -> Value:
    """One comparison is enough. On a tie of zeros it picks the limit if that wins."""
    first = known_lanes(limit)[0]
    if first == 0 and (math.copysign(1, first) > 0) == (name == "max"):
        return e.b.select(x <= limit if name == "max" else x >= limit, limit, x)
    return e.at_least(x, limit) if name == "max" else e.at_most(x, limit)


def _is_uniform_number(x: Value) -> bool:
    lanes = known_lanes(x)
    return len(set(map(repr, lanes))) == 1 and not math.isnan(lanes[0])


def _extreme(e: Emitter, name: str, x: Value, y: Value) -> Value:
    b = e.b
    if e.machine.extremes:
        return b.arith(name, x, y)
    for value, limit in ((x, y), (y, x)):
        if _is_uniform_number(limit):
            return _extreme_with_constant(e, name, value, limit)
    if (own := e.own_extreme(name, x, y)) is not None:
        return own
    # The two orders of one machine instruction differ only on zeros and on NaN.
    if name == "min":
        return e.view(e.bits(e.at_most(x, y)) | e.bits(e.at_most(y, x)), x.elem)
    both = e.bits(e.at_least(x, y)) & e.bits(e.at_least(y, x))
    unordered = b.select(e.is_nan(x) | e.is_nan(y), e.like(both, -1), 0)
    return e.view(both | unordered, x.elem)


def _odd_fma(e: Emitter, x: Value, y: Value, z: Value) -> Value:
    """`x * y + z` rounded to odd, for f64 operands whose product is exact."""
    product = x * y
    total = product + z
    from_z = total - product
    error = (product - (total - from_z)) + (z - from_z)
    inexact = e.abs(error) > 0.0
    return make_odd(e, total, inexact & ((e.bits(error) ^ e.bits(total)) < 0), inexact)


def _fma(e: Emitter, type: ScalarType, operands: Sequence[Value]) -> Value:
    if e.machine.fma and not is_narrow_float(type):
        return e.b.fma(*operands)
    if type is F64:
        return e.call_per_lane("fma", *operands)
    wide = [convert(e, operand, type, F64) for operand in operands]
    return convert(e, _odd_fma(e, *wide), F64, type)


def _remainder(e: Emitter, x: Value, y: Value) -> Value:
    """C's `fmod` of scalars, by long division, in which every step is exact."""
    b, size, divisor = e.b, e.abs(x), e.abs(y)
    defined = (size < math.inf) & (divisor > 0.0)
    rest, step = b.var(b.select(defined, size, math.nan)), b.var(divisor)
    with b.loop():
        doubled = b.get(step) * 2.0
        with b.scf_if(~(doubled <= b.get(rest))):
            b.break_loop()
        b.set(step, doubled)
    with b.loop():
        left, part = b.get(rest), b.get(step)
        with b.scf_if(~(left >= divisor)):
            b.break_loop()
        b.set(rest, b.select(left >= part, left - part, left))
        b.set(step, part * 0.5)
    return e.copysign(b.get(rest), x)


def _float_operator(
    e: Emitter, name: str, type: ScalarType, operands: Sequence[Value]
) -> Value:
    if name == "fma":
        return _fma(e, type, operands)
    # With over twice the precision to work in, rounding twice equals rounding once.
    # Near the bottom of their range, f32 no longer has that for tf32 and e8m0.
    working = F64 if type in (F64, TF32, E8M0) else F32
    wide = [convert(e, operand, type, working) for operand in operands]
    if name in ("min", "max"):
        result = _extreme(e, name, *wide)
    elif name == "mod" and not e.machine.libm:
        result = e.per_lane(partial(_remainder, e), *wide)
    else:
        result = e.b.arith(name, *wide)
    return result if result.elem is I1 else convert(e, result, working, type)


def emit_operator(e: Emitter, name: str, type: ScalarType, *operands: Value) -> Value:
    """An arithmetic op or a comparison, on carried operands of `type`."""
    if type.is_float:
        return _float_operator(e, name, type, operands)
    if name in ("div", "mod"):
        result = _divide(e, name, *operands)
    elif name in ("shl", "shr"):
        result = e.b.arith(name, operands[0], _shift_count(e, operands[1], type.bits))
    else:
        result = e.b.arith(name, *operands)
    return result if result.elem is I1 else wrap(result, type)


def _fold_floats(e: Emitter, kind: str, vector: Value) -> Value:
    b, elem = e.b, vector.elem
    assert isinstance(vector.type, VectorType)
    count, half = vector.type.count, vector.type.count // 2
    if count == 1:
        return b.vec_extract(vector, 0)
    low, high = (b.shuffle(vector, vector, range(n, n + half)) for n in (0, half))
    total = _fold_floats(e, kind, emit_operator(e, kind, elem, low, high))
    if count % 2:
        total = emit_operator(e, kind, elem, total, b.vec_extract(vector, count - 1))
    return total


def emit_fold(e: Emitter, kind: str, type: ScalarType, vector: Value) -> Value:
    """The `fold` op. Narrow floats are combined in f32 and rounded at the end."""
    if not type.is_float:
        return wrap(e.b.fold_lanes(kind, vector), type)
    working = F64 if type is F64 else F32
    total = _fold_floats(e, kind, convert(e, vector, type, working))
    return convert(e, total, working, type)
