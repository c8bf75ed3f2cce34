"""Integer arithmetic. An instruction that floats share is handed to `floats`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..decoder import Decoder, instruction
from ..formats import S32, TYPES, U32, Array, Type
from ..lanes import Action, Lanes
from .floats import decode_float

_PAIRS = {"s16x2": "i2", "u16x2": "u2"}
REDUCTIONS: dict[str, Any] = {
    "add": np.add,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def saturate(values: Array, type_: Type) -> Array:
    """Integers of any type, clamped to the range of `type_`."""
    have, want = np.iinfo(values.dtype), np.iinfo(type_.code)
    return np.clip(values, max(have.min, want.min), min(have.max, want.max))


@instruction("add", "sub", "min", "max")
def _op_simple(d: Decoder) -> Action:
    function: Any = np.subtract if d.name == "sub" else REDUCTIONS[d.name]
    if d.name in ("min", "max") and d.take("relu"):
        plain = function
        function = lambda a, b: np.maximum(plain(a, b), 0)  # noqa: E731
    if pair := _PAIRS.get(d.take(*_PAIRS)):
        return d.compute(
            lambda a, b: function(a.view(pair), b.view(pair)).view("u4"), U32, U32, U32
        )
    t = d.type()
    if t.format:
        return decode_float(d, t)
    if "cc" in d.modifiers:
        return _with_carry(d, t)
    if t is S32 and d.take("sat"):
        return d.compute(lambda a, b: saturate(function(a.astype("i8"), b), t), t, t, t)
    return d.compute(function, t, t, t)


@instruction("abs", "neg")
def _op_sign(d: Decoder) -> Action:
    t = d.type()
    if t.format:
        return decode_float(d, t)
    return d.compute(np.abs if d.name == "abs" else np.negative, t, t)


def _product(t: Type, part: str) -> Callable[[Array, Array], Array]:
    if part == "lo":
        return np.multiply
    # Python's integers hold what 64 bits do not.
    wide = t.resized(2 * t.size).code if t.size < 8 else object
    if part == "wide":
        return lambda a, b: a.astype(wide) * b
    return lambda a, b: (a.astype(wide) * b.astype(wide) >> t.bits).astype(t.code)


@instruction("mul", "mad")
def _op_multiply(d: Decoder) -> Action:
    t = d.type()
    if t.format:
        return decode_float(d, t)
    if "cc" in d.modifiers:
        return _with_carry(d, t)
    part = d.need("lo", "hi", "wide") if t.size < 8 else d.need("lo", "hi")
    product, result = _product(t, part), t.resized(2 * t.size) if part == "wide" else t
    if d.name == "mul":
        return d.compute(product, result, t, t)
    return d.compute(lambda a, b, c: product(a, b) + c, result, t, t, result)


@instruction("mul24", "mad24")
def _op_multiply24(d: Decoder) -> Action:
    t, shift = d.type(), 16 if d.need("lo", "hi") == "hi" else 0

    def multiply(a: Array, b: Array, c: Array | int = 0) -> Array:
        product = (a << 8 >> 8).astype("i8") * (b << 8 >> 8)
        return np.asarray((product >> shift) + c)

    return d.compute(multiply, t, *[t] * (2 if d.name == "mul24" else 3))


@instruction("addc", "subc", "madc")
def _op_carry(d: Decoder) -> Action:
    return _with_carry(d, d.type())


def _with_carry(d: Decoder, t: Type) -> Action:
    unsigned, name = TYPES[f"u{t.bits}"], d.name[:3]
    product = _product(t, d.need("lo", "hi")) if name == "mad" else None
    takes_carry, sets_carry = d.name != name, bool(d.take("cc"))
    destination, *operands = d.operands(4 if product else 3)
    write, readers = d.target(destination, unsigned), [d.source(o, t) for o in operands]
    carry = d.layout.register("carry", "b1").row

    def add(lanes: Lanes) -> None:
        values = [read(lanes) for read in readers]
        if product:
            values[:2] = [product(*values[:2])]
        a, b = (value.view(unsigned.code).astype(object) for value in values)
        if takes_carry:
            b = b + lanes.files["b1"][carry, lanes.at]
        exact = a - b if name == "sub" else a + b
        if sets_carry:
            lanes.files["b1"][carry, lanes.at] = exact >> t.bits != 0
        write(lanes, exact % (1 << t.bits))

    return add


@instruction("div", "rem")
def _op_divide(d: Decoder) -> Action:
    t = d.type()
    if t.format:
        return decode_float(d, t)
    is_remainder = d.name == "rem"

    def divide(a: Array, b: Array) -> Array:
        """Division by zero is unspecified: here it sets every bit."""
        rest = np.fmod(a, b)
        result = rest if is_remainder else (a - rest) // b
        return np.where(b == 0, ~b, result)

    return d.compute(divide, t, t, t)


@instruction("sad")
def _op_sad(d: Decoder) -> Action:
    t = d.type()
    return d.compute(lambda a, b, c: np.where(a < b, b - a, a - b) + c, t, t, t, t)


@instruction("dp4a", "dp2a")
def _op_dot(d: Decoder) -> Action:
    count = 4 if d.name == "dp4a" else 2
    first = 2 if count == 2 and d.need("lo", "hi") == "hi" else 0
    left, right = d.type().resized(4 // count).code, d.type().resized(1).code

    def dot(a: Array, b: Array, c: Array) -> Array:
        bytes_ = b.view(right).reshape(-1, 4)[:, first : first + count].astype("i8")
        return np.asarray((a.view(left).reshape(-1, count) * bytes_).sum(axis=1) + c)

    return d.compute(dot, U32, U32, U32, U32)
