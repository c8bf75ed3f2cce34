"""Constants, arithmetic and conversions under the names that per-lane authors use.

Each works on scalars and, lane by lane, on vectors.
"""

from __future__ import annotations

from ..core import Value
from ..types import (
    BF8E5M2,
    BF8E5M2FNUZ,
    F16,
    F32,
    FP8E4M3,
    FP8E4M3FNUZ,
    I1,
    I8,
    I32,
    I64,
    ScalarType,
    integer_type,
)
from .base import BaseBuilder, Operand

_ORDERED = {"olt": "lt", "ole": "le", "ogt": "gt", "oge": "ge", "oeq": "eq"}


class NumberBuilder(BaseBuilder):
    def const_i32(self, value: int) -> Value:
        return self._integer(value, I32)

    def const_i64(self, value: int) -> Value:
        return self._integer(value, I64)

    def const_f32(self, value: float) -> Value:
        return self.const(value, F32)

    def _integer(self, value: int, type: ScalarType) -> Value:
        """A constant that is given as a signed number, or as a pattern of bits."""
        constant = self.operand(value, type)
        if not -(1 << type.bits - 1) <= value < 1 << type.bits:
            self.refuse(f"{value} does not fit {type}", "use a wider type")
        return constant

    def add(self, a: Operand, b: Operand) -> Value:
        return self.arith("add", a, b)

    def sub(self, a: Operand, b: Operand) -> Value:
        return self.arith("sub", a, b)

    def mul(self, a: Operand, b: Operand) -> Value:
        return self.arith("mul", a, b)

    def div(self, a: Operand, b: Operand) -> Value:
        """The quotient. Integers truncate."""
        return self.arith("div", a, b)

    def mod(self, a: Operand, b: Operand) -> Value:
        """The remainder of `div`, with the sign of `a`."""
        return self.arith("mod", a, b)

    def land(self, a: Operand, b: Operand) -> Value:
        return self.arith("and", a, b)

    def lor(self, a: Operand, b: Operand) -> Value:
        return self.arith("or", a, b)

    def xor(self, a: Operand, b: Operand) -> Value:
        return self.arith("xor", a, b)

    def lnot(self, a: Value) -> Value:
        """The bitwise complement, which negates an i1."""
        return self.arith("not", a)

    def shl(self, a: Operand, b: Operand) -> Value:
        return self.arith("shl", a, b)

    def lshr(self, a: Operand, b: Operand) -> Value:
        """Shift right, and fill with zeros."""
        a, b = self._alike([a, b])
        shifted = self.arith("shr", self._as(a, "uint"), self._as(b, "uint"))
        return self.cast(shifted, a.elem)

    def _as(self, v: Value, kind: str) -> Value:
        """An integer's bits as signed ("int") or unsigned ("uint")."""
        if not v.elem.is_integer:
            self.refuse(f"expected an integer, not {v.type}", "convert it with `cast`")
        return self.cast(v, integer_type(v.elem.bits, signed=kind == "int"))

    def cmp_lt(self, a: Operand, b: Operand) -> Value:
        return self.arith("lt", a, b)

    def cmp_le(self, a: Operand, b: Operand) -> Value:
        return self.arith("le", a, b)

    def cmp_gt(self, a: Operand, b: Operand) -> Value:
        return self.arith("gt", a, b)

    def cmp_ge(self, a: Operand, b: Operand) -> Value:
        return self.arith("ge", a, b)

    fadd, fsub, fmul, fdiv = add, sub, mul, div
    fmin, fmax, clamp_f32 = BaseBuilder.min, BaseBuilder.max, BaseBuilder.clamp

    def fcmp(self, pred: str, a: Operand, b: Operand) -> Value:
        """Compare by an LLVM predicate. With a NaN, only `uno` and `une` hold."""
        if pred in _ORDERED:
            return self.arith(_ORDERED[pred], a, b)
        if pred == "une":
            return self.cmp_ne(a, b)
        if pred == "one":
            return self.lor(self.cmp_lt(a, b), self.cmp_gt(a, b))
        if pred not in ("ord", "uno"):
            names = ", ".join([*_ORDERED, "one", "une", "ord", "uno"])
            self.refuse(f"{pred!r} is not a predicate", f"use one of {names}")
        a, b = self._alike([a, b])
        has_nan = self.lor(self.cmp_ne(a, a), self.cmp_ne(b, b))
        return has_nan if pred == "uno" else self.lnot(has_nan)

    def fneg(self, a: Value) -> Value:
        return self.arith("neg", a)

    def fabs(self, a: Value) -> Value:
        return self.arith("abs", a)

    def exp2(self, a: Value) -> Value:
        return self.math("exp2", a)

    def log2(self, a: Value) -> Value:
        return self.math("log2", a)

    def sqrt(self, a: Value) -> Value:
        return self.math("sqrt", a)

    def rsqrt(self, a: Value) -> Value:
        return self.math("rsqrt", a)

    def tanh(self, a: Value) -> Value:
        return self.math("tanh", a)

    def rcp(self, a: Value) -> Value:
        """`1 / a`, correctly rounded."""
        return self.div(1.0, a)

    def zext(self, v: Value, target: ScalarType) -> Value:
        """Widen an integer or an i1 with zeros."""
        return self.cast(v if v.elem is I1 else self._as(v, "uint"), target)

    def sext(self, v: Value, target: ScalarType) -> Value:
        """Widen an integer with its top bit. A true i1 becomes -1."""
        if v.elem is I1:
            return self.arith("neg", self.cast(v, target))
        return self.cast(self._as(v, "int"), target)

    def cast_to_f32(self, v: Value) -> Value:
        return self.cast(v, F32)

    def cast_f32_to(self, v: Value, target: ScalarType) -> Value:
        return self.cast(v, target)

    def trunc_f32_to_f16(self, v: Value) -> Value:
        return self.cast(v, F16)

    def sitofp_f32(self, v: Value) -> Value:
        return self.cast(self._as(v, "int"), F32)

    def cvt_f32_to_fp8(self, v: Value, *, fnuz: bool = False) -> Value:
        """Round to OCP's e4m3, or to the FNUZ format of gfx942."""
        return self.cast(v, FP8E4M3FNUZ if fnuz else FP8E4M3)

    def cvt_f32_to_bf8(self, v: Value, *, fnuz: bool = False) -> Value:
        """Round to OCP's e5m2, or to the FNUZ format of gfx942."""
        return self.cast(v, BF8E5M2FNUZ if fnuz else BF8E5M2)

    def cvt_f32_to_i8_sat(self, v: Value) -> Value:
        """Round to nearest even, and saturate. NaN gives 0."""
        return self.cast(self.math("rint", v), I8)

    cvt_fp8_to_f32 = cvt_bf8_to_f32 = cast_to_f32
