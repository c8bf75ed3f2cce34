"""A matrix in global memory, seen from a corner that moves."""

from __future__ import annotations

from typing import NamedTuple, cast

from ..ir import I64, IRBuilder, PtrType, ScalarType, Value
from ..ir.builder import Index


class Matrix(NamedTuple):
    """`rows` by `columns` elements at `ptr`, with `stride` from a row to the next.

    The three numbers are i32, and addresses are 64-bit. An extent below 1 is empty.
    """

    ptr: Value
    rows: Value
    columns: Value
    stride: Value

    @property
    def dtype(self) -> ScalarType:
        return cast(PtrType, self.ptr.type).pointee

    def address(self, b: IRBuilder, row: Index, column: Index) -> Value:
        offset = b.index(row) * b.cast(self.stride, I64) + b.index(column)
        return b.ptr_add(self.ptr, offset)

    def corner(self, b: IRBuilder, row: Index, column: Index) -> Matrix:
        """The part from `row` down and from `column` on."""
        start = self.address(b, row, column)
        return Matrix(start, self.rows - row, self.columns - column, self.stride)
