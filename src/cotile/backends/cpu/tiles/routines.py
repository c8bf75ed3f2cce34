"""The routines that fill and copy a matrix of any strides."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

from ....ir import IRBuilder, ScalarType, Value, VectorType
from .context import Context

Casts = tuple[ScalarType, ...]

_MAX_TRANSPOSE = 16


def convert(b: IRBuilder, value: Value, casts: Casts) -> Value:
    return reduce(b.cast, casts, value)


@dataclass(frozen=True)
class Fill:
    """`(dst, row_stride, col_stride, rows, cols, value)`."""

    stored: ScalarType

    def emit(self, ctx: Context, *params: Value) -> None:
        dst, row_stride, col_stride, rows, cols, value = params
        b = ctx.b

        def fill(stride: Value | int, *, vector: bool) -> None:
            with b.scf_for(0, rows) as row:
                line = b.ptr_add(dst, row * row_stride)
                with b.scf_for(0, cols, independent=vector) as col:
                    b.ptr_store(b.ptr_add(line, col * stride), value)

        ctx.branch(
            b.cmp_eq(col_stride, 1),
            lambda: fill(1, vector=True),
            lambda: fill(col_stride, vector=False),
        )


@dataclass(frozen=True)
class Copy:
    """`(dst, row_stride, col_stride, src, row_stride, col_stride, rows, cols)`.

    `casts` lead from the type in `src` to the type in `dst`. The two do not overlap.
    With `unit`, both column strides are 1.
    """

    casts: Casts
    unit: bool

    def emit(self, ctx: Context, *params: Value) -> None:
        dst, dst_row, dst_col, src, src_row, src_col, rows, cols = params
        b = ctx.b

        def by_rows(dst_step: Value | int, src_step: Value | int, vector: bool) -> None:
            with b.scf_for(0, rows) as row:
                to, at = b.ptr_add(dst, row * dst_row), b.ptr_add(src, row * src_row)
                with b.scf_for(0, cols, independent=vector) as col:
                    value = b.ptr_load(b.ptr_add(at, col * src_step), self.casts[0])
                    converted = convert(b, value, self.casts)
                    b.ptr_store(b.ptr_add(to, col * dst_step), converted)

        if self.unit:
            by_rows(1, 1, True)
            return
        # Exchange the axes where that gives the destination a column stride of 1.
        swap = b.cmp_ne(dst_col, 1) & b.cmp_eq(dst_row, 1)
        (dst_row, dst_col), (src_row, src_col), (rows, cols) = (
            (b.select(swap, second, first), b.select(swap, first, second))
            for first, second in ((dst_row, dst_col), (src_row, src_col), (rows, cols))
        )
        side = min(_MAX_TRANSPOSE, ctx.cpu.lanes(max(t.size for t in self.casts)))
        with b.scf_if(b.cmp_eq(dst_col, 1)):
            with b.scf_if(b.cmp_eq(src_col, 1)):
                by_rows(1, 1, True)
                b.ret()
            with b.scf_if(b.cmp_eq(src_row, 1) & (rows >= side) & (cols >= side)):
                # The last square of an axis overlaps the one before it.
                with b.scf_for(0, cols, side) as c, b.scf_for(0, rows, side) as r:
                    row, col = b.min(r, rows - side), b.min(c, cols - side)
                    to = b.ptr_add(dst, row * dst_row + col)
                    at = b.ptr_add(src, col * src_col + row)
                    self._emit_square(b, side, to, dst_row, at, src_col)
                b.ret()
        by_rows(dst_col, src_col, False)

    def _emit_square(
        self,
        b: IRBuilder,
        side: int,
        dst: Value,
        dst_stride: Value,
        src: Value,
        src_stride: Value,
    ) -> None:
        """Transpose `side` vectors in registers, in the widest of the types."""
        widest = self.casts.index(max(self.casts, key=lambda type: type.size)) + 1
        lines = []
        for _ in range(side):
            line = b.ptr_load(src, VectorType(self.casts[0], side))
            lines.append(convert(b, line, self.casts[:widest]))
            src = b.ptr_add(src, src_stride)
        for line in transposed(b, lines):
            b.ptr_store(dst, convert(b, line, self.casts[widest:]))
            dst = b.ptr_add(dst, dst_stride)


def transposed(b: IRBuilder, lines: list[Value]) -> list[Value]:
    """The transpose of a square of vectors whose side is a power of two.

    Each round exchanges one bit of the line's number with that bit of the lane's.
    """
    side, lines = len(lines), list(lines)
    for bit in (1 << n for n in range(side.bit_length() - 1)):
        low = [side + lane - bit if lane & bit else lane for lane in range(side)]
        high = [side + lane if lane & bit else lane + bit for lane in range(side)]
        for n in (n for n in range(side) if not n & bit):
            pair = lines[n], lines[n + bit]
            lines[n], lines[n + bit] = b.shuffle(*pair, low), b.shuffle(*pair, high)
    return lines
