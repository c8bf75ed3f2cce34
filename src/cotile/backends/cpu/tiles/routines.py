"""The routines that fill and copy a matrix of any strides."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

from ....ir import IRBuilder, ScalarType, Value, VectorType
from .context import Context

Casts = tuple[ScalarType, ...]

_MAX_TRANSPOSE = 16
# Up to this step, loading every element and dropping some beats loading one by one.
MAX_STEP = 4
_FEWEST_LANES = 4


def convert(b: IRBuilder, value: Value, casts: Casts) -> Value:
    return reduce(b.cast, casts, value)


def _emit_rows(
    b: IRBuilder,
    rows: Value,
    cols: Value,
    most_lanes: int,
    move: Callable[[Value, Value, int], None],
) -> None:
    """Cover a matrix with `move(row, column, lanes)`, and return from the routine.

    All rows take the widest vector that fits, whose last position overlaps the one
    before it. So a short row costs neither a mask nor a choice.
    """
    lanes = most_lanes
    while lanes >= _FEWEST_LANES:
        with b.scf_if(cols >= lanes):
            last = cols - lanes
            with b.scf_for(0, rows) as row:
                if lanes == most_lanes:
                    with b.scf_for(0, last, lanes) as col:
                        move(row, col, lanes)
                else:
                    move(row, b.index(0), lanes)
                move(row, last, lanes)
            b.ret()
        lanes //= 2
    with b.scf_for(0, cols) as col, b.scf_for(0, rows) as row:
        move(row, col, 1)
    b.ret()


def _load_every(b: IRBuilder, at: Value, type: VectorType, step: int) -> Value:
    """The elements `step` apart from `at` on. Nothing after the last is touched."""
    lanes = type.count
    vector = b.ptr_load(at, type)
    last = (lanes - 1) * step
    # Where each lane's element is: in `vector` if below `lanes`, and else in memory.
    places = list(range(0, last + 1, step))
    for part in range(1, step):
        start = min(part * lanes, last + 1 - lanes)
        picks = [
            lanes + place - start if place // lanes == part else min(place, lanes - 1)
            for place in places
        ]
        vector = b.shuffle(vector, b.ptr_load(b.ptr_add(at, start), type), picks)
        places = [n if p // lanes <= part else p for n, p in enumerate(places)]
    return vector


@dataclass(frozen=True)
class Fill:
    """`(dst, row_stride, col_stride, rows, cols, value)`."""

    stored: ScalarType

    def emit(self, ctx: Context, *params: Value) -> None:
        dst, row_stride, col_stride, rows, cols, value = params
        b = ctx.b

        def fill(row: Value, col: Value, lanes: int) -> None:
            spread = value if lanes == 1 else b.spread(value, lanes)
            b.ptr_store(b.ptr_add(b.ptr_add(dst, row * row_stride), col), spread)

        with b.scf_if(b.cmp_eq(col_stride, 1)):
            _emit_rows(b, rows, cols, ctx.cpu.lanes(self.stored.size), fill)
        with b.scf_for(0, rows) as row, b.scf_for(0, cols) as col:
            b.ptr_store(b.ptr_add(dst, row * row_stride + col * col_stride), value)


@dataclass(frozen=True)
class Copy:
    """`(dst, row_stride, col_stride, src, row_stride, col_stride, rows, cols)`.

    `casts` lead from the type in `src` to the type in `dst`. The two do not overlap.
    With `unit`, the column strides are 1 in `dst` and `step` in `src`.
    """

    casts: Casts
    unit: bool
    step: int = 1

    def emit(self, ctx: Context, *params: Value) -> None:
        dst, dst_row, dst_col, src, src_row, src_col, rows, cols = params
        b = ctx.b

        widest = ctx.cpu.lanes(max(type.size for type in self.casts))

        def move(row: Value, col: Value, lanes: int) -> None:
            at = b.ptr_add(b.ptr_add(src, row * src_row), col * self.step)
            if lanes == 1:
                value = b.ptr_load(at, self.casts[0])
            else:
                value = _load_every(b, at, VectorType(self.casts[0], lanes), self.step)
            to = b.ptr_add(b.ptr_add(dst, row * dst_row), col)
            b.ptr_store(to, convert(b, value, self.casts))

        if self.unit:
            # Rows that lie end to end on both sides are one row.
            joined = b.cmp_eq(dst_row, cols) & b.cmp_eq(src_row, cols * self.step)
            rows, cols = b.select(joined, 1, rows), b.select(joined, rows * cols, cols)
            _emit_rows(b, rows, cols, widest, move)
            return
        # Exchange the axes where that gives the destination a column stride of 1.
        swap = b.cmp_ne(dst_col, 1) & b.cmp_eq(dst_row, 1)
        (dst_row, dst_col), (src_row, src_col), (rows, cols) = (
            (b.select(swap, second, first), b.select(swap, first, second))
            for first, second in ((dst_row, dst_col), (src_row, src_col), (rows, cols))
        )
        side = min(_MAX_TRANSPOSE, widest)
        with b.scf_if(b.cmp_eq(dst_col, 1)):
            with b.scf_if(b.cmp_eq(src_col, 1)):
                unit = Copy(self.casts, unit=True)
                ctx.call(unit, dst, dst_row, 1, src, src_row, 1, rows, cols)
                b.ret()
            with b.scf_if(b.cmp_eq(src_row, 1) & (rows >= side) & (cols >= side)):
                # The last square of an axis overlaps the one before it.
                with b.scf_for(0, cols, side) as c, b.scf_for(0, rows, side) as r:
                    row, col = b.min(r, rows - side), b.min(c, cols - side)
                    to = b.ptr_add(dst, row * dst_row + col)
                    at = b.ptr_add(src, col * src_col + row)
                    self._emit_square(b, side, to, dst_row, at, src_col)
                b.ret()
        with b.scf_for(0, rows) as row, b.scf_for(0, cols) as col:
            at = b.ptr_add(b.ptr_add(src, row * src_row), col * src_col)
            to = b.ptr_add(b.ptr_add(dst, row * dst_row), col * dst_col)
            b.ptr_store(to, convert(b, b.ptr_load(at, self.casts[0]), self.casts))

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
