"""The conversions and functions for which a GPU has instructions."""

from __future__ import annotations

import math
from collections.abc import Callable

from ....arch.nvidia import NvidiaTarget
from ....ir import IRBuilder, ScalarType, Value, VectorType
from ....ir.types import BF8E5M2, BF16, F16, F32, FP8E4M3, I32, TF32, U8, U16
from ...numerics.emitter import GPU_MACHINE, Emitter
from ...numerics.exponentials import LN2_HIGH, LN2_LOW

_LARGEST_F32 = (2 - 2.0**-23) * 2.0**127
# Halfway from the largest value of each type to the next one that it would have.
_E4M3_LIMIT = 464.0
_E5M2_LIMIT = 61440.0
_BYTES = VectorType(U8, 2)


class NvidiaEmitter(Emitter):
    def __init__(self, b: IRBuilder, gpu: NvidiaTarget) -> None:
        super().__init__(b, GPU_MACHINE)
        self.gpu = gpu

    def converts_pairs(self, type: ScalarType) -> bool:
        """Whether one instruction makes two elements of `type` from f32."""
        return type in (F16, BF16) or (self.gpu.has_fp8 and type in (FP8E4M3, BF8E5M2))

    def own_decode(self, stored: Value, type: ScalarType) -> Value | None:
        if type is BF16:
            # LLVM can then cancel this against a conversion back.
            return self.b.cast(self.view(stored, BF16), F32)
        if type is FP8E4M3 and self.gpu.has_fp8:
            return self._in_pairs(self._decode_e4m3, stored, F32)
        return None

    def own_encode(self, x: Value, type: ScalarType) -> Value | None:
        if type is BF16:
            return self.view(self.b.cast(x, BF16), U16)
        if type is TF32 and self.gpu.is_hopper:
            return self.per_lane(self._encode_tf32, x)
        if type.size == 1 and self.converts_pairs(type):
            encode = self._encode_e4m3 if type is FP8E4M3 else self._encode_e5m2
            return self._in_pairs(encode, x, U8)
        return None

    def own_function(self, fn: str, x: Value) -> Value | None:
        if fn == "exp":
            return self.per_lane(self._exp, x)
        if fn in ("exp2", "rsqrt"):
            name = "ex2.approx" if fn == "exp2" else "rsqrt.approx.f"
            return self.per_lane(lambda lane: self._special(name, lane), x)
        return None

    def _special(self, name: str, x: Value) -> Value:
        """Without `.ftz`, these instructions keep subnormals."""
        return self.b.intrinsic(f"nvvm.{name}", [x], F32)

    def _exp(self, x: Value) -> Value:
        """`2^t (1 + r)`, where `r` is what rounding the exponent `t` has lost."""
        b = self.b
        x = b.clamp(x, -105.0, 89.0)
        t = x * (1 / math.log(2))
        r = b.fma(t, -LN2_LOW, b.fma(t, -LN2_HIGH, x))
        power = self._special("ex2.approx", t)
        return b.fma(b.min(power, _LARGEST_F32), r, power)

    def _encode_tf32(self, x: Value) -> Value:
        # PTX leaves the bits that tf32 lacks unspecified.
        bits = self.b.intrinsic("nvvm.f2tf32.rn", [x], I32)
        return self.view(bits & ~0x1FFF, F32)

    def _in_pairs(
        self, convert: Callable[[Value, Value], Value], x: Value, elem: ScalarType
    ) -> Value:
        """`convert` makes a vector of two `elem` from two lanes."""
        b, zero = self.b, self.b.const(0, x.elem)
        if not isinstance(x.type, VectorType):
            return b.vec_extract(convert(x, zero), 0)
        lanes = [*(b.vec_extract(x, lane) for lane in range(x.type.count)), zero]
        result = b.const(0, VectorType(elem, x.type.count))
        for lane in range(x.type.count):
            if lane % 2 == 0:
                pair = convert(lanes[lane], lanes[lane + 1])
            result = b.vec_insert(result, b.vec_extract(pair, lane % 2), lane)
        return result

    def _decode_e4m3(self, low: Value, high: Value) -> Value:
        b = self.b
        codes = b.cast(low, U16) | b.cast(high, U16) << 8
        halves = b.intrinsic("nvvm.e4m3x2.to.f16x2.rn", [codes], VectorType(F16, 2))
        return b.cast(halves, F32)

    def _encode_e4m3(self, low: Value, high: Value) -> Value:
        """The instruction saturates, so what overflows is made NaN first."""
        b = self.b
        lanes = [b.select(self.abs(x) > _E4M3_LIMIT, math.nan, x) for x in (high, low)]
        return b.bitcast(b.intrinsic("nvvm.ff.to.e4m3x2.rn", lanes, U16), _BYTES)

    def _encode_e5m2(self, low: Value, high: Value) -> Value:
        """The instruction saturates, to the code before that of infinity."""
        b = self.b
        codes = b.intrinsic("nvvm.ff.to.e5m2x2.rn", [high, low], U16)
        for x, unit in ((low, 1), (high, 1 << 8)):
            codes += b.select(self.abs(x) >= _E5M2_LIMIT, b.const(unit, U16), 0)
        return b.bitcast(codes, _BYTES)
