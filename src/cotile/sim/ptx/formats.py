"""PTX's types, and how its floating-point formats round."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

ROUNDINGS = ("rn", "rz", "rm", "rp")
TO_INTEGER: dict[str, Any] = {
    "rn": np.rint,
    "rz": np.trunc,
    "rm": np.floor,
    "rp": np.ceil,
    "rna": lambda x: np.trunc(x + np.copysign(0.5, x)),
}


@dataclass(frozen=True)
class Format:
    """A float with `mantissa` stored bits, held in NumPy as `dtype`."""

    dtype: Any
    mantissa: int
    least_exponent: int
    largest: float

    @cached_property
    def size(self) -> int:
        return int(np.dtype(self.dtype).itemsize)

    @cached_property
    def _table(self) -> Array:
        codes = np.arange(1 << 8 * self.size, dtype=f"u{self.size}")
        with np.errstate(invalid="ignore"):
            return np.asarray(codes.view(self.dtype), np.float32)

    def decode(self, bits: Array) -> Array:
        """The values packed in `bits`, as f32 or f64. The last axis grows to fit."""
        if self.size < 4:
            return self._table.take(bits.view(f"u{self.size}"))
        if self is TF32:
            bits = bits.view(np.uint32) & np.uint32(0xFFFFE000)
        return np.asarray(bits.view(self.dtype))

    def round(self, values: Array, mode: str = "rn") -> Array:
        """`values` rounded once to this format."""
        if values.dtype == self.dtype and self is not TF32:
            return values
        direct = values.dtype == np.float32 or self is F32
        if mode != "rn" or self is TF32 or not direct:
            values = self._quantise(values.astype(np.float64), mode)
        rounded = values.astype(self.dtype)
        if self.size < 4 and (invalid := np.isnan(values)).any():
            rounded.view(f"u{self.size}")[invalid] = (1 << 8 * self.size - 1) - 1
        return rounded

    def flush(self, values: Array) -> Array:
        """`values` with zeros for those that are subnormal in this format."""
        tiny = np.abs(values) < 2.0**self.least_exponent
        return np.where(tiny, values * 0, values) if tiny.any() else values

    def _quantise(self, values: Array, mode: str) -> Array:
        exponent = np.maximum(np.frexp(values)[1] - 1, self.least_exponent)
        shift = exponent - self.mantissa
        rounded = np.ldexp(TO_INTEGER[mode](np.ldexp(values, -shift)), shift)
        low = -self.largest if mode in ("rz", "rp") else -np.inf
        high = self.largest if mode in ("rz", "rm") else np.inf
        return np.where(np.isinf(values), values, np.clip(rounded, low, high))


F64 = Format(np.float64, 52, -1022, float(np.finfo(np.float64).max))
F32 = Format(np.float32, 23, -126, float(np.finfo(np.float32).max))
TF32 = Format(np.float32, 10, -126, (2 - 2.0**-10) * 2.0**127)
F16 = Format(np.float16, 10, -14, 65504.0)
BF16 = Format(ml_dtypes.bfloat16, 7, -126, (2 - 2.0**-7) * 2.0**127)
E4M3 = Format(ml_dtypes.float8_e4m3fn, 3, -6, 448.0)
E5M2 = Format(ml_dtypes.float8_e5m2, 2, -14, 57344.0)


@dataclass(frozen=True)
class Type:
    """`code` is the NumPy type that operands have: bits, for the narrow floats."""

    name: str
    code: str
    format: Format | None = None

    @cached_property
    def size(self) -> int:
        return int(self.code[1])

    @property
    def bits(self) -> int:
        return 8 * self.size

    @property
    def signed(self) -> bool:
        return self.code[0] == "i"

    @property
    def packed(self) -> bool:
        return self.name.endswith("x2")

    @property
    def bank(self) -> str:
        """The registers that hold it."""
        return self.code if self.name == "pred" else f"u{self.size}"

    def resized(self, size: int) -> Type:
        """The integer of `size` bytes that has this one's signedness."""
        return TYPES[f"{'s' if self.signed else 'u'}{8 * size}"]


TYPES = {
    type_.name: type_
    for type_ in (
        Type("pred", "b1"),
        *(Type(f"{k}{8 * n}", f"u{n}") for k in "bu" for n in (1, 2, 4, 8)),
        *(Type(f"s{8 * n}", f"i{n}") for n in (1, 2, 4, 8)),
        Type("f64", "f8", F64),
        Type("f32", "f4", F32),
        Type("tf32", "u4", TF32),
        Type("f16", "u2", F16),
        Type("f16x2", "u4", F16),
        Type("bf16", "u2", BF16),
        Type("bf16x2", "u4", BF16),
        Type("e4m3", "u1", E4M3),
        Type("e4m3x2", "u2", E4M3),
        Type("e5m2", "u1", E5M2),
        Type("e5m2x2", "u2", E5M2),
    )
}
PRED, U16, U32, U64 = (TYPES[name] for name in ("pred", "u16", "u32", "u64"))
S32, S64 = TYPES["s32"], TYPES["s64"]


def to_odd(value: Array, error: Array) -> Array:
    """An f64 that narrows as the exact `value + error` would, in every mode."""
    even = (value.view(np.int64) & 1) == 0
    move = even & (np.abs(error) > 0)
    if not move.any():
        return value
    return np.where(move, np.nextafter(value, np.copysign(np.inf, error)), value)


def sum_to_odd(a: Array, b: Array) -> Array:
    """The sum of two f64, fit to be narrowed."""
    total = a + b
    part = total - a
    return to_odd(total, (a - (total - part)) + (b - part))
