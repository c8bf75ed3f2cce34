"""The instructions of AVX-512 that shorten the portable routines."""

from __future__ import annotations

import math

from ...ir import F32, I8, I16, I32, Value, VectorType
from .emitter import Emitter

_NARROWEST, _WIDEST = 16, 64
# `vrangeps` then orders zeros by their sign, but passes over a NaN.
_RANGE_MODES = {"min": 4, "max": 5}
_CURRENT_ROUNDING = 4


class Avx512Emitter(Emitter):
    def own_scale(self, x: Value, n: Value) -> Value | None:
        return self._instruction("scalef", x, n)

    def own_extreme(self, name: str, x: Value, y: Value) -> Value | None:
        found = self._instruction("range", x, y, self.b.const(_RANGE_MODES[name], I32))
        if found is None:
            return None
        return self.b.select(self.is_nan(x) | self.is_nan(y), math.nan, found)

    def _instruction(self, name: str, x: Value, y: Value, *mode: Value) -> Value | None:
        """On a scalar, or on a vector whose length is a power of two."""
        b, type = self.b, x.type
        count = type.count if isinstance(type, VectorType) else 1
        if count.bit_count() != 1:
            return None
        size = min(max(count * x.elem.size, _NARROWEST), _WIDEST)
        lanes = size // x.elem.size
        full = f"x86.avx512.mask.{name}.{'ps' if x.elem is F32 else 'pd'}.{8 * size}"
        options = [b.const(-1, I16 if lanes == 16 else I8)]
        options += [b.const(_CURRENT_ROUNDING, I32)] * (size == _WIDEST)
        parts = [
            b.intrinsic(full, [u, v, *mode, u, *options], u.type)
            for u, v in zip(self._split(x, lanes), self._split(y, lanes), strict=True)
        ]
        if not isinstance(type, VectorType):
            return b.vec_extract(parts[0], 0)
        while len(parts) > 1:
            lanes *= 2
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [b.shuffle(low, high, range(lanes)) for low, high in pairs]
        (whole,) = parts
        return whole if lanes == count else b.shuffle(whole, whole, range(count))

    def _split(self, x: Value, lanes: int) -> list[Value]:
        """Whole registers. A short value is repeated to fill one."""
        if not isinstance(x.type, VectorType):
            return [self.b.spread(x, lanes)]
        count = x.type.count
        if count == lanes:
            return [x]
        return [
            self.b.shuffle(x, x, [(first + n) % count for n in range(lanes)])
            for first in range(0, count, lanes)
        ]
