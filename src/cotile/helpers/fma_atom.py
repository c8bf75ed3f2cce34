"""A product on the vector units that has the shape of a matrix instruction."""

from __future__ import annotations

from dataclasses import dataclass

from ..arch import LaneMap
from ..arch.banks import WIDEST_ACCESS
from ..arch.lane_maps import Coordinate
from ..ir import F32, I32, IRBuilder, ScalarType, Value, VectorType

_LANES_PER_ROW = 8


class _SharedRows(LaneMap):
    """The lanes that compute one row of C all hold that row of A."""

    def origin(self, lane: Coordinate) -> tuple[Coordinate, Coordinate]:
        return lane // _LANES_PER_ROW % self.width, lane * 0


@dataclass(frozen=True)
class FmaAtom:
    """Each lane adds one dot product of 16 bytes by 16 bytes to one element of C.

    It stands in for an `MmaAtom` where a chip has none for `dtype_in`.
    """

    dtype_in: ScalarType
    wave_size: int

    @property
    def dtype_out(self) -> ScalarType:
        return F32 if self.dtype_in.is_float else I32

    @property
    def m(self) -> int:
        return self.wave_size // self.n

    @property
    def n(self) -> int:
        return _LANES_PER_ROW

    @property
    def k(self) -> int:
        return WIDEST_ACCESS // self.dtype_in.size

    def a_layout(self) -> LaneMap:
        return _SharedRows(self.m, 1, self.k, self.k, lanes_are_rows=True)

    def b_layout(self) -> LaneMap:
        return LaneMap(self.n, 1, self.k, self.k)

    def c_layout(self) -> LaneMap:
        return LaneMap(self.n, self.m, 1, 1)

    def zero_acc(self, b: IRBuilder) -> Value:
        return b.const(0, VectorType(self.dtype_out, 1))

    def emit(self, b: IRBuilder, a: Value, bb: Value, c: Value) -> Value:
        """`c + a @ bb`, on this lane's fragments."""
        a, bb = b.cast(a, self.dtype_out), b.cast(bb, self.dtype_out)
        total = b.vec_extract(c, 0)
        for k in range(self.k):
            x, y = b.vec_extract(a, k), b.vec_extract(bb, k)
            total = b.fma(x, y, total) if self.dtype_in.is_float else x * y + total
        return b.vector_splat(total, 1)
