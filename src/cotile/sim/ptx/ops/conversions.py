"""`cvt`, between every pair of types."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..decoder import Decoder, instruction
from ..formats import (
    F32,
    F64,
    PRED,
    ROUNDINGS,
    TO_INTEGER,
    Array,
    Format,
    Type,
    sum_to_odd,
)
from ..lanes import Action
from .floats import clamp_to_unit, relu
from .integers import saturate

_WHOLE = {f"{mode}i": TO_INTEGER[mode] for mode in ROUNDINGS}

Convert = Callable[[Array], Array]


@instruction("cvt")
def _op_cvt(d: Decoder) -> Action:
    to, of = d.type(), d.type()
    if PRED in (to, of) or (of.packed and not to.packed):
        raise d.unknown()
    if not to.format and not of.format:
        clamp = d.take("sat")
        return d.compute(lambda a: saturate(a, to) if clamp else a, to, of)
    if any(t.format and t.format.size == 1 for t in (to, of)):
        d.needs_capability(89)
    flush = bool(d.take("ftz"))
    read = _from_float(d, of.format, flush) if of.format else _from_integer(to)
    write = _to_float(d, to, to.format, flush) if to.format else _to_integer(d, to, of)
    if not to.packed or of.packed:
        return d.compute(lambda a: write(read(a)), to, of)

    def convert_pair(high: Array, low: Array) -> Array:
        both = np.empty(2 * len(low), low.dtype)
        both[::2], both[1::2] = low, high
        return write(read(both))

    return d.compute(convert_pair, to, of, of)


def _from_float(d: Decoder, format_: Format, flush: bool) -> Convert:
    whole = _WHOLE.get(d.take(*_WHOLE))

    def read(bits: Array) -> Array:
        values = format_.decode(bits)
        if flush and format_ is F32:
            values = F32.flush(values)
        return whole(values) if whole else values

    return read


def _from_integer(to: Type) -> Convert:
    def read(values: Array) -> Array:
        if values.itemsize < 8 or to.format is F64:
            return values.astype(np.float64)
        low = values & 0xFFFFFFFF
        return sum_to_odd((values - low).astype(np.float64), low.astype(np.float64))

    return read


def _to_float(d: Decoder, to: Type, format_: Format, flush: bool) -> Convert:
    mode = d.take("rn") if format_ is F64 else d.take(*ROUNDINGS, "rna")
    finite = d.need("satfinite") if format_.size == 1 else d.take("satfinite")
    clamp = {"sat": clamp_to_unit, "relu": relu}.get(d.take("sat", "relu"))

    def write(values: Array) -> Array:
        if clamp:
            values = clamp(values)
        if finite:
            values = np.clip(values, -format_.largest, format_.largest)
        rounded = format_.round(values, mode or "rn")
        return (F32.flush(rounded) if flush and format_ is F32 else rounded).view(
            to.code
        )

    return write


def _to_integer(d: Decoder, to: Type, of: Type) -> Convert:
    """It always saturates. NaN gives 0, or the top bit alone if a type has 64 bits."""
    d.take("sat")
    limits = np.iinfo(to.code)
    invalid = np.array(1 << to.bits - 1 if 8 in (to.size, of.size) else 0, to.bank)

    def write(values: Array) -> Array:
        values = values.astype(np.float64)
        result = np.maximum(values, limits.min).astype(to.code)
        result[values >= limits.max] = limits.max
        result[np.isnan(values)] = invalid.view(to.code)
        return result

    return write
