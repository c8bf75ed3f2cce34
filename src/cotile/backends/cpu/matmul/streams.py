"""What the inner loops of a thin product share. They read the matrix in place.

A piece of the matrix stays in the L1 cache while each group of vectors passes over it.
The passes share the prefetching of a later piece, which keeps memory busy throughout.
With no second pass to serve, a tile takes lines that lie far apart: each then runs on
into the line after it, and such long streams are the fastest way to read memory.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ....ir import Value
from ..tiles.context import Context
from ..tiles.routines import Casts
from .terms import Terms

# The vectors of a register tile. Those that are left over may have a smaller one.
GROUP = 4
# The words of each vector that are converted at a time.
DEPTH = 1024
# How far along a line the prefetching is ahead.
LEAD_BYTES = 1024
# The bits below the point in the share of the prefetching that one pass has.
_FRACTION = 16


def factor_pitch(terms: Terms) -> int:
    """The words from one vector's factors to the next one's."""
    return DEPTH + 3 * terms.lanes


def piece_width(terms: Terms) -> int:
    """The least width of a matrix whose lines run across K."""
    return GROUP * terms.lanes


class Stream(NamedTuple):
    """`sums[v, w] += sum(factors[v, k] * matrix[k, w])` over `steps` steps of K.

    `line` is the stride of `matrix` that is not 1. `zeros` is as long as a line.
    """

    sums: Value
    pitch: Value
    factors: Value
    vectors: Value
    matrix: Value
    line: Value
    width: Value
    steps: Value
    zeros: Value


class Tiles:
    def __init__(
        self, ctx: Context, terms: Terms, casts: Casts, p: Stream, passes: Value
    ) -> None:
        self.ctx, self.b, self.terms, self.casts, self.p = ctx, ctx.b, terms, casts, p
        self.passes = passes
        self.share = self.b.cdiv(1 << _FRACTION, self.b.max(self.passes, 1))

    def registers(self, vectors: int) -> int:
        """Those of the matrix in a tile, whose sums fill up to half of all."""
        return min(
            GROUP, self.terms.lanes, self.ctx.cpu.vector_registers // 2 // vectors
        )

    def prefetched(self, number: Value, done: Value | int, total: Value | int) -> Value:
        """How far the prefetching is, of `total`, when a pass has come to `done`."""
        return (number * total + done) * self.share >> _FRACTION

    def factor_rows(self, first: Value, vectors: int) -> list[Value]:
        pitch = factor_pitch(self.terms)
        row = self.b.ptr_add(self.p.factors, first * pitch)
        return [self.b.ptr_add(row, v * pitch) for v in range(vectors)]

    def sum_rows(self, first: Value, vectors: int, w: Value) -> list[Value]:
        b, p = self.b, self.p
        rows = range(vectors)
        return [b.ptr_add(p.sums, (first + v) * p.pitch + w) for v in rows]

    def multiply(
        self,
        cells: Sequence[Sequence[Value]],
        factors: Sequence[Callable[[], Value]],
        matrix: Sequence[Value],
    ) -> None:
        for row, load in zip(cells, factors, strict=True):
            factor = load()
            for cell, value in zip(row, matrix, strict=True):
                self.terms.emit_add(self.ctx, cell, factor, value)
