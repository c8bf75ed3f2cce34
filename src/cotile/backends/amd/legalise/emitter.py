"""Calls of AMDGPU intrinsics, and the conversions and functions that a chip has."""

from __future__ import annotations

import math

from ....arch import ArchTarget
from ....ir import IRBuilder, ScalarType, Value, VectorType
from ....ir.builder import Index
from ....ir.types import BF8E5M2, BF16, F16, F32, I1, I32, U8, U16, Type
from ...numerics.emitter import GPU_MACHINE, Emitter
from ...numerics.formats import FORMATS

# LLVM writes these around `v_exp_f32` and `v_log_f32`, and keeps subnormals.
_TRANSCENDENTAL = ("exp", "exp2", "log", "log2")
_LEAST_NORMAL = 2.0**-126


def _fp8_name(type: ScalarType) -> str:
    return "fp8" if FORMATS[type].exponent == 4 else "bf8"


class AmdEmitter(Emitter):
    """Python integers pass to an intrinsic as i32, and truth values as i1."""

    def __init__(self, b: IRBuilder, gpu: ArchTarget) -> None:
        super().__init__(b, GPU_MACHINE)
        self.gpu = gpu

    def _arguments(self, args: tuple[Index, ...]) -> list[Value]:
        return [self.b.operand(x, I1 if isinstance(x, bool) else I32) for x in args]

    def pure(self, name: str, result: Type, *args: Index) -> Value:
        """An intrinsic whose result depends on its arguments alone."""
        return self.b.intrinsic(f"amdgcn.{name}", self._arguments(args), result)

    def call(self, name: str, result: Type, *args: Index) -> Value:
        """An intrinsic that reads memory or other lanes."""
        return self.b.invoke(f"llvm.amdgcn.{name}", self._arguments(args), result)

    def do(self, name: str, *args: Index) -> None:
        self.b.invoke_void(f"llvm.amdgcn.{name}", *self._arguments(args))

    def own_function(self, fn: str, x: Value) -> Value | None:
        if fn in _TRANSCENDENTAL:
            return self.b.intrinsic(fn, [x], x.type)
        return self.per_lane(self._rsqrt, x) if fn == "rsqrt" else None

    def _rsqrt(self, x: Value) -> Value:
        """The instruction takes a subnormal for zero, so that is scaled up first."""
        b, one = self.b, self.like(x, 1.0)
        tiny = x < _LEAST_NORMAL
        root = self.pure("rsq", F32, x * b.select(tiny, 2.0**24, one))
        return root * b.select(tiny, 2.0**12, one)

    def own_decode(self, stored: Value, type: ScalarType) -> Value | None:
        if type not in self.gpu.fp8_types:
            return None
        b, name = self.b, f"cvt.f32.{_fp8_name(type)}"
        if not isinstance(stored.type, VectorType):
            return self.pure(name, F32, b.cast(stored, I32), 0)
        count = stored.type.count
        lanes = [min(n, count - 1) for n in range(count + -count % 4)]
        whole = stored if count % 4 == 0 else b.shuffle(stored, stored, lanes)
        words = b.bitcast(whole, VectorType(I32, len(lanes) // 4))
        return b.vec_pack(
            [
                self.pure(name, F32, b.vec_extract(words, n // 4), n % 4)
                for n in range(count)
            ],
            F32,
        )

    def own_encode(self, x: Value, type: ScalarType) -> Value | None:
        if type is F16 and self.gpu.family == "rdna":
            # LLVM rounds a product as `a * b + 0.0`, and so loses a negative zero. Only
            # on CDNA can it be told not to.
            sign = self.b.cast(self.bits(x) >> 16, U16) & 0x8000
            return self.view(self.b.cast(x, F16), U16) | sign
        if type is BF16 and (self.gpu.family, self.gpu.generation) == ("cdna", 4):
            return self.view(self.b.cast(x, BF16), U16)
        return self._encode_fp8(x, type) if type in self.gpu.fp8_types else None

    def _encode_fp8(self, x: Value, type: ScalarType) -> Value:
        """An instruction converts two lanes into one half of a word."""
        b, name = self.b, f"cvt.pk.{_fp8_name(type)}.f32"
        if not isinstance(x.type, VectorType):
            lane = self._in_range(x, type)
            return b.cast(self.pure(name, I32, lane, lane, 0, False), U8)
        count = x.type.count
        lanes = [self._in_range(b.vec_extract(x, n), type) for n in range(count)]
        lanes.append(lanes[-1])
        words = [b.const(0, I32)] * -(-count // 4)
        for n in range(0, count, 2):
            pair = lanes[n : n + 2]
            words[n // 4] = self.pure(name, I32, *pair, words[n // 4], n % 4 > 0)
        codes = b.bitcast(b.vec_pack(words, I32), VectorType(U8, 4 * len(words)))
        return codes if count % 4 == 0 else b.shuffle(codes, codes, range(count))

    def _in_range(self, x: Value, type: ScalarType) -> Value:
        """`x` within the range of `type`, or else the NaN or infinity that it becomes.

        What the instructions make of a finite number that is too large depends on a
        mode of the wave, so they never see one.
        """
        format = FORMATS[type]
        exponent, mantissa = divmod(format.overflow - 1, 1 << format.mantissa)
        unit = 2.0 ** (exponent - format.bias - format.mantissa)
        largest = ((1 << format.mantissa) + mantissa) * unit
        # A tie goes to the even code, which may be the largest or the one beyond it.
        fits = self.b.arith(
            "lt" if mantissa % 2 else "le", self.abs(x), largest + unit / 2
        )
        bounds = self.like(x, -largest), self.like(x, largest)
        beyond = x * math.inf if type is BF8E5M2 else math.nan
        return self.b.select(fits, self.pure("fmed3", F32, x, *bounds), beyond)
