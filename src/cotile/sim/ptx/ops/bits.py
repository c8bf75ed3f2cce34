"""Logic, shifts and bit fields."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..decoder import Decoder, instruction
from ..formats import PRED, TYPES, U32, Array
from ..lanes import Action
from ..literals import integer

_LOGIC: dict[str, Any] = {
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
# The selectors that each mode of `prmt` has for the low two bits of its third operand.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _bits(values: Array) -> Array:
    """A row of bits for each value, the lowest first."""
    rows = np.ascontiguousarray(values).view(np.uint8).reshape(len(values), -1)
    return np.unpackbits(rows, axis=1, bitorder="little")


def _length(values: Array) -> Array:
    """How many bits each value takes."""
    bits = _bits(values)
    return np.asarray((bits * np.arange(1, bits.shape[1] + 1)).max(axis=1))


def _ones(count: Array, code: str) -> Array:
    """Masks of the low `count` bits. NumPy, like PTX, can shift all bits out."""
    return np.asarray(~(~np.zeros(1, code) << count.astype(code)))


@instruction(*_LOGIC)
def _op_logic(d: Decoder) -> Action:
    t = PRED if d.take("pred") else d.integer_type()
    return d.compute(_LOGIC[d.name], t, t, t)


@instruction("not", "cnot")
def _op_not(d: Decoder) -> Action:
    t = PRED if d.take("pred") else d.integer_type()
    return d.compute(np.invert if d.name == "not" else np.logical_not, t, t)


@instruction("lop3")
def _op_lop3(d: Decoder) -> Action:
    t, table = d.integer_type(), integer(d.operands(5)[4])

    def look_up(a: Array, b: Array, c: Array, _: Array) -> Array:
        result = np.zeros_like(a)
        for row in range(8):
            if table >> row & 1:
                result |= (
                    (a if row & 4 else ~a)
                    & (b if row & 2 else ~b)
                    & (c if row & 1 else ~c)
                )
        return result

    return d.compute(look_up, t, t, t, t, t)


@instruction("shl", "shr")
def _op_shift(d: Decoder) -> Action:
    t, shift = d.integer_type(), np.left_shift if d.name == "shl" else np.right_shift
    if t.code == "u4":
        return d.compute(shift, t, t, U32)
    most = np.uint32(t.bits)
    return d.compute(
        lambda a, n: shift(a, np.minimum(n, most).astype(t.code)), t, t, U32
    )


def _both(low: Array, high: Array) -> Array:
    return np.asarray(high.astype(np.uint64) << np.uint64(32) | low)


@instruction("shf")
def _op_funnel(d: Decoder) -> Action:
    left, wrap, t = (
        d.need("l", "r") == "l",
        d.need("wrap", "clamp") == "wrap",
        TYPES[d.need("b32")],
    )

    def funnel(low: Array, high: Array, count: Array) -> Array:
        count = count & 31 if wrap else np.minimum(count, 32)
        return np.asarray(_both(low, high) >> (32 - count if left else count))

    return d.compute(funnel, t, t, t, U32)


@instruction("popc")
def _op_popc(d: Decoder) -> Action:
    return d.compute(lambda a: _bits(a).sum(axis=1), U32, d.integer_type())


@instruction("clz")
def _op_clz(d: Decoder) -> Action:
    t = d.integer_type()
    return d.compute(lambda a: t.bits - _length(a), U32, t)


@instruction("bfind")
def _op_bfind(d: Decoder) -> Action:
    t, as_shift = d.integer_type(), d.take("shiftamt")

    def find(a: Array) -> Array:
        length = _length(np.where(a < 0, ~a, a))
        return np.where(length > 0, t.bits - length if as_shift else length - 1, -1)

    return d.compute(find, U32, t)


@instruction("brev")
def _op_brev(d: Decoder) -> Action:
    t = d.integer_type()

    def reverse(a: Array) -> Array:
        return np.packbits(_bits(a)[:, ::-1], bitorder="little").view(t.code)

    return d.compute(reverse, t, t)


@instruction("bfe")
def _op_bfe(d: Decoder) -> Action:
    t = d.integer_type()

    def extract(a: Array, start: Array, length: Array) -> Array:
        start, length = start & 0xFF, length & 0xFF
        mask = _ones(length, t.code)
        field: Array = a >> start.astype(t.code) & mask
        if not t.signed:
            return field
        negative = (a >> (start + length - 1).astype(t.code) & 1).astype(bool)
        return np.asarray(np.where(negative & (length > 0), field | ~mask, field))

    return d.compute(extract, t, t, U32, U32)


@instruction("bfi")
def _op_bfi(d: Decoder) -> Action:
    t = d.integer_type()

    def insert(field: Array, base: Array, start: Array, length: Array) -> Array:
        start = (start & 0xFF).astype(t.code)
        mask = _ones(length & 0xFF, t.code) << start
        return np.asarray(base & ~mask | field << start & mask)

    return d.compute(insert, t, t, t, U32, U32)


@instruction("bmsk")
def _op_bmsk(d: Decoder) -> Action:
    keep = np.uint32(31 if d.need("wrap", "clamp") == "wrap" else 0xFFFFFFFF)
    t = d.integer_type()
    return d.compute(lambda at, n: _ones(n & keep, t.code) << (at & keep), t, t, t)


@instruction("szext")
def _op_szext(d: Decoder) -> Action:
    wrap, t = d.need("wrap", "clamp") == "wrap", d.integer_type()

    def extend(a: Array, count: Array) -> Array:
        unused = (32 - (count & 31 if wrap else np.minimum(count, 32))).astype(t.code)
        return np.asarray(a << unused >> unused)

    return d.compute(extend, t, t, U32)


@instruction("prmt")
def _op_prmt(d: Decoder) -> Action:
    t, mode = TYPES[d.need("b32")], _PERMUTATIONS.get(d.take(*_PERMUTATIONS))
    places = np.arange(0, 16, 4, dtype=np.uint32)

    def permute(a: Array, b: Array, selector: Array) -> Array:
        if mode:
            selector = np.array(mode, np.uint32)[selector & 3]
        nibbles = selector[:, None] >> places
        chosen = (_both(a, b)[:, None] >> (nibbles & 7) * 8).astype(np.int8)
        return np.where(nibbles & 8, chosen >> 7, chosen).view(np.uint32)[:, 0]

    return d.compute(permute, t, t, t, U32)
