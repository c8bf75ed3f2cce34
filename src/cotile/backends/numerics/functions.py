"""The `math` op on any float type."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial

from ...ir import F32, F64, ScalarType, Value
from . import doubles, exponentials, logarithms, trigonometry
from .convert import convert
from .emitter import Emitter

# Every machine computes these exactly, in f32 and in f64.
INSTRUCTIONS = frozenset(
    ("sqrt", "floor", "ceil", "trunc", "round", "rint", "copysign")
)

F32_ROUTINES: Mapping[str, Callable[..., Value]] = {
    routine.__name__: routine
    for routine in (
        *(exponentials.exp, exponentials.exp2, exponentials.expm1),
        *(exponentials.sinh, exponentials.cosh, exponentials.tanh),
        *(exponentials.sigmoid, exponentials.erf, exponentials.gelu),
        *(logarithms.log, logarithms.log2, logarithms.log1p),
        *(logarithms.softplus, logarithms.pow),
        *(trigonometry.sin, trigonometry.cos, trigonometry.tan),
        *(trigonometry.asin, trigonometry.acos, trigonometry.atan, trigonometry.atan2),
    )
}


def _in_f64(e: Emitter, fn: str, x: Value, *others: Value) -> Value:
    """The C library has all but three functions under the same names."""
    call = e.call_per_lane if e.machine.libm else partial(doubles.emit_call, e)
    if fn == "sigmoid":
        small = call("exp", -e.abs(x))
        return e.b.select(x < 0.0, small, 1.0) / (small + 1.0)
    if fn == "softplus":
        return e.at_least(x, 0.0) + call("log1p", call("exp", -e.abs(x)))
    if fn == "gelu":
        # The clamp keeps minus infinity from being multiplied by zero.
        return 0.5 * e.at_least(x, -40.0) * call("erfc", -x / math.sqrt(2))
    return call(fn, x, *others)


def emit_function(e: Emitter, fn: str, type: ScalarType, *operands: Value) -> Value:
    """One of `MATH_FUNCTIONS`. Narrow floats compute in f32."""
    working = F64 if type is F64 else F32
    wide = [convert(e, operand, type, working) for operand in operands]
    if fn in INSTRUCTIONS:
        result = e.b.math(fn, *wide)
    elif working is F32 and (own := e.own_function(fn, wide[0])) is not None:
        result = own
    elif fn == "rsqrt":
        result = 1.0 / e.b.math("sqrt", *wide)
    elif working is F32:
        result = F32_ROUTINES[fn](e, *wide)
    else:
        result = _in_f64(e, fn, *wide)
    return convert(e, result, working, type)
