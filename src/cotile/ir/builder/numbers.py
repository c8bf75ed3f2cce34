"""Constants, arithmetic and conversions under the names that per-lane authors use.

Each works on scalars and, lane by lane, on vectors.
"""

from __future__ import annotations

from ..core import Value
from ..types import (
    BF8E5M2,
    BF8E5M2FNUZ,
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
from .base import BaseBuilder, Index, Operand

_ORDERED = {"olt": "lt", "ole": "le", "ogt": "gt", "oge": "ge", "oeq": "eq"}
_LARGEST = {FP8E4M3: 448.0, FP8E4M3FNUZ: 240.0, BF8E5M2: 57344.0, BF8E5M2FNUZ: 57344.0}


class NumberBuilder(BaseBuilder):
    def const_i32(self, value: int) -> Value:
        return self._literal(value, I32)

    def const_i64(self, value: int) -> Value:
        return self._literal(value, I64)

    def const_f32(self, value: float) -> Value:
        return self._literal(value, F32)

    def _literal(self, value: float, type: ScalarType) -> Value:
        self._check_number(value, type)
        return self.const(value, type)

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

    def umul_hi_i32(self, a: Value, b: Index) -> Value:
        """The upper half of the unsigned product of two i32."""
        if a.elem is not I32:
            self.refuse(f"expected i32, not {a.type}")
        a, b = (self.zext(v, I64) for v in self._alike([a, b]))
        return self.cast(self.lshr(self.mul(a, b), 32), I32)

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
    fmin, fmax = BaseBuilder.min, BaseBuilder.max

    def clamp_f32(self, v: Operand, lo: Operand, hi: Operand) -> Value:
        return self.clamp(v, lo, hi)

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
        self._check_widens(v.elem, target)
        return self.cast(v if v.elem is I1 else self._as(v, "uint"), target)

    def sext(self, v: Value, target: ScalarType) -> Value:
        """Widen an integer with its top bit. A true i1 becomes -1."""
        self._check_widens(v.elem, target)
        if v.elem is I1:
            return self.arith("neg", self.cast(v, target))
        return self.cast(self._as(v, "int"), target)

    def trunc(self, v: Value, target: ScalarType) -> Value:
        """The low bits of an integer."""
        self._check_widens(target, v.elem)
        return self.cast(self.land(v, 1) if target is I1 else v, target)

    def _check_widens(self, narrow: ScalarType, wide: ScalarType) -> None:
        if narrow.is_float or not wide.is_integer or narrow.bits > wide.bits:
            hint = "`cast` converts between any types"
            self.refuse(f"{wide} is not an integer type that extends {narrow}", hint)

    def cast_to_f32(self, v: Value) -> Value:
        return self.cast(v, F32)

    def cast_f32_to(self, v: Value, target: ScalarType) -> Value:
        return self.cast(v, target)

    def sitofp_f32(self, v: Value) -> Value:
        return self.cast(self._as(v, "int"), F32)

    def cvt_f32_to_fp8(self, v: Value, *, fnuz: bool = False) -> Value:
        """Round and saturate to OCP's e4m3, or to the FNUZ format of gfx942."""
        return self._saturate(v, FP8E4M3FNUZ if fnuz else FP8E4M3)

    def cvt_f32_to_bf8(self, v: Value, *, fnuz: bool = False) -> Value:
        """Round and saturate to OCP's e5m2, or to the FNUZ format of gfx942."""
        return self._saturate(v, BF8E5M2FNUZ if fnuz else BF8E5M2)

    def _saturate(self, v: Value, target: ScalarType) -> Value:
        largest = _LARGEST[target]
        return self.cast(self.clamp(v, -largest, largest), target)

    def cvt_f32_to_i8_sat(self, v: Value) -> Value:
        """Round to nearest even, and saturate. NaN gives 0."""
        return self.cast(self.math("rint", v), I8)

    def cvt_fp8_to_f32(self, v: Value) -> Value:
        """Widen an 8-bit float, whose type says which format it has."""
        if v.elem not in _LARGEST:
            hint = "`bitcast` the bytes to FP8E4M3, BF8E5M2 or their FNUZ kinds"
            self.refuse(f"{v.type} is not an 8-bit float", hint)
        return self.cast(v, F32)

    cvt_bf8_to_f32 = cvt_fp8_to_f32
