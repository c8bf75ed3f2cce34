"""The short vectors that one lane holds in its registers."""

from __future__ import annotations

from collections.abc import Sequence

from ..core import Value
from ..types import F32, ScalarType, VectorType
from .base import Operand
from .low import LowBuilder
from .numbers import NumberBuilder


class VectorBuilder(NumberBuilder, LowBuilder):
    def zero_vec(self, elem: ScalarType, n: int) -> Value:
        return self.const(0, VectorType(elem, n))

    def zero_vec_f32(self, n: int) -> Value:
        return self.zero_vec(F32, n)

    def vector_splat(self, scalar: Value, n: int) -> Value:
        return self.compute("splat", scalar, count=n)

    def vec_pack(self, components: Sequence[Operand], elem: ScalarType) -> Value:
        """The vector of the scalars `components`, each of type `elem`."""
        vector = self.vector_splat(self.blank(elem), len(components))
        for lane, component in enumerate(components):
            vector = self.vec_insert(vector, component, lane)
        return vector

    def vec_slice(self, v: Value, start: int, n: int) -> Value:
        """The `n` elements from `start` on."""
        if not 0 <= start < start + n <= self._count(v):
            self.refuse(f"{v.type} has no {n} elements from {start} on")
        return self.shuffle(v, v, range(start, start + n))

    def vec_concat(self, a: Value, b: Value) -> Value:
        """The elements of `a`, and then those of `b`."""
        first, second = self._count(a), self._count(b)
        width = max(first, second)
        lanes = [*range(first), *range(width, width + second)]
        return self.shuffle(self._widen(a, width), self._widen(b, width), lanes)

    def _widen(self, v: Value, width: int) -> Value:
        count = self._count(v)
        lanes = [lane % count for lane in range(width)]
        return v if count == width else self.shuffle(v, v, lanes)

    def _count(self, v: Value) -> int:
        if not isinstance(v.type, VectorType):
            self.refuse(f"expected a vector, not {v.type}", "make one with `vec_pack`")
        return v.type.count

    def vector_sum(self, v: Value) -> Value:
        """The sum of the elements, in any order."""
        return self.fold_lanes("add", v)

    def vector_reduce_max(self, v: Value) -> Value:
        return self.fold_lanes("max", v)

    vector_add, vector_sub = NumberBuilder.add, NumberBuilder.sub
    vector_mul, vector_max = NumberBuilder.mul, NumberBuilder.max
    vector_fma, vector_select = NumberBuilder.fma, NumberBuilder.select
    vec_bitcast, vec_cast_f32_to = NumberBuilder.bitcast, NumberBuilder.cast_f32_to
