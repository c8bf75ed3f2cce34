"""The inner loops of a thin product: register tiles that read the matrix in place.

A piece of the matrix stays in the L1 cache while each group of vectors passes over it.
The passes share the prefetching of a later piece, which keeps memory busy throughout.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from ....arch.cpu import CACHE_LINE
from ....ir import I16, IRBuilder, PtrType, Value, VectorType
from ..tiles.context import Context
from ..tiles.routines import Casts
from .terms import Terms, empty_sum

# The vectors of a register tile. One that is left over has a tile of its own.
GROUP = 4
# The words of each vector that are converted at a time.
DEPTH = 1024
# Words of K that pass between loading and storing the sums, where K runs across lines.
_BAND = 8
# How far along those lines the prefetching is ahead.
_LEAD_BYTES = 1024
# The bits below the point in the share of the prefetching that one pass has.
_FRACTION = 16


def factor_pitch(terms: Terms) -> int:
    """The words from one vector's factors to the next one's."""
    return DEPTH + 3 * terms.lanes


class Stream(NamedTuple):
    """`sums[v, w] += sum(factors[v, k] * matrix[k, w])` over `steps` steps of K.

    `line` is the stride of `matrix` that is not 1. `zeros` is as long as a line.
    """

    sums: Value
    pitch: Value
    factors: Value
    count: Value
    matrix: Value
    line: Value
    width: Value
    steps: Value
    zeros: Value


class _Tiles:
    def __init__(self, ctx: Context, terms: Terms, casts: Casts, p: Stream) -> None:
        self.ctx, self.b, self.terms, self.casts, self.p = ctx, ctx.b, terms, casts, p
        self.passes = self.b.cdiv(p.count, GROUP)
        self.share = self.b.cdiv(1 << _FRACTION, self.b.max(self.passes, 1))

    def registers(self, vectors: int) -> int:
        """Those of the matrix in a tile, whose sums fill up to half of all."""
        return min(
            GROUP, self.terms.lanes, self.ctx.cpu.vector_registers // 2 // vectors
        )

    def each_pass(self, tile: Callable[[Value, int], None]) -> None:
        """Call `tile` with the number of the pass, and how many vectors it has."""
        b = self.b
        with b.scf_for(0, self.passes) as number:
            one, several = b.scf_if_else(b.cmp_eq(self.p.count - number * GROUP, 1))
            with one:
                tile(number, 1)
            with several:
                tile(number, GROUP)

    def prefetched(self, number: Value, done: Value, total: Value | int) -> Value:
        """How far the prefetching is, of `total`, when a pass has come to `done`."""
        return (number * total + done) * self.share >> _FRACTION

    def factor_rows(self, number: Value, vectors: int) -> list[Value]:
        pitch = factor_pitch(self.terms)
        first = self.b.ptr_add(self.p.factors, number * (GROUP * pitch))
        return [self.b.ptr_add(first, v * pitch) for v in range(vectors)]

    def sum_rows(self, number: Value, vectors: int, w: Value) -> list[Value]:
        b, p = self.b, self.p
        rows = range(vectors)
        return [b.ptr_add(p.sums, (number * GROUP + v) * p.pitch + w) for v in rows]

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


class Dots(_Tiles):
    """K is contiguous, so a sum is a dot product. Lines beyond the last repeat it."""

    def emit(self) -> None:
        with self.b.scf_for(0, self.p.width, GROUP) as w:
            self.each_pass(lambda number, vectors: self._piece(w, number, vectors))

    def _piece(self, first: Value, number: Value, vectors: int) -> None:
        count = self.registers(vectors)
        with self.ctx.loop(first, first + GROUP, count) as w:
            self._tile(w, count, number, vectors)

    def _tile(self, w: Value, count: int, number: Value, vectors: int) -> None:
        b, p, terms = self.b, self.p, self.terms
        lines = [
            b.ptr_add(p.matrix, b.min(w + n, p.width - 1) * p.line)
            for n in range(count)
        ]
        rows = [
            b.bitcast(row, PtrType(terms.factor))
            for row in self.factor_rows(number, vectors)
        ]
        cells = [[b.var(empty_sum(b, terms.sums)) for _ in lines] for _ in rows]

        def step(k: Value, keep: Callable[[Value], Value]) -> None:
            def load(at: Value, casts: Casts) -> Value:
                return keep(terms.load_along(b, b.ptr_add(at, k), casts))

            matrix = [load(line, self.casts) for line in lines]
            factors = [partial(load, row, (terms.factor,)) for row in rows]
            self.multiply(cells, factors, matrix)

        rest = p.steps % terms.span
        with b.scf_for(0, p.steps - rest, terms.span) as k:
            ahead = GROUP * p.line + self.prefetched(number, k, p.steps)
            for line in lines:
                b.prefetch(b.ptr_add(line, ahead))
            step(k, lambda words: words)
        with b.scf_if(rest > 0):
            # The last register moves back, and drops the steps that it repeats.
            step(p.steps - terms.span, partial(self._last_factors, rest))
        totals = _fold_each(
            b, [b.get(cell) for row in cells for cell in row], terms.lanes
        )
        for v, at in enumerate(self.sum_rows(number, vectors, w)):
            register, lane = divmod(v * count, terms.lanes)
            source = totals[register]
            part = b.shuffle(source, source, range(lane, lane + count))
            b.ptr_store(at, b.ptr_load(at, part.type) + part)

    def _last_factors(self, count: Value, words: Value) -> Value:
        b, terms = self.b, self.terms
        elem = terms.word if terms.group == 1 else I16
        factors = b.bitcast(words, VectorType(elem, terms.span))
        first = b.spread(b.cast(terms.span - count, I16), terms.span)
        kept = b.iota(terms.span, I16) >= first
        return b.bitcast(b.select(kept, factors, b.const(0, factors.type)), words.type)


def _fold_each(b: IRBuilder, registers: list[Value], lanes: int) -> list[Value]:
    """The sum of each register's lanes, in order, in the lanes of fewer registers."""
    evens, odds = range(0, 2 * lanes, 2), range(1, 2 * lanes, 2)
    for _ in range(lanes.bit_length() - 1):
        pairs = zip(registers[::2], registers[1::2] or registers, strict=True)
        registers = [b.shuffle(x, y, evens) + b.shuffle(x, y, odds) for x, y in pairs]
    return registers


class Across(_Tiles):
    """The width is contiguous, so each line of the matrix is scaled and added.

    A register that would cross the end of a line moves back. Its sums do not.
    """

    def emit(self) -> None:
        b, p, terms = self.b, self.p, self.terms
        words = b.cdiv(p.steps, terms.group)
        with (
            b.scf_for(0, words, _BAND) as band,
            b.scf_for(0, p.width, GROUP * terms.lanes) as w,
        ):
            stop = b.min(band + _BAND, words)
            self.each_pass(partial(self._piece, band, stop, w))

    def _piece(
        self, band: Value, stop: Value, first: Value, number: Value, vectors: int
    ) -> None:
        count, lanes = self.registers(vectors), self.terms.lanes
        with self.ctx.loop(first, first + GROUP * lanes, count * lanes) as w:
            self._tile(band, stop, w, count, number, vectors)

    def _tile(
        self,
        band: Value,
        stop: Value,
        w: Value,
        count: int,
        number: Value,
        vectors: int,
    ) -> None:
        b, p, terms = self.b, self.p, self.terms
        lanes, group = terms.lanes, terms.group
        columns = [b.min(w + n * lanes, p.width - lanes) for n in range(count)]
        places = [
            [b.ptr_add(row, n * lanes) for n in range(count)]
            for row in self.sum_rows(number, vectors, w)
        ]
        cells = [[b.var(b.ptr_load(at, terms.sums)) for at in row] for row in places]
        rows = self.factor_rows(number, vectors)
        upcoming = self._upcoming(band, w)

        def step(word: Value) -> None:
            later = self.prefetched(number, word - band, _BAND)
            for n in range(group):
                ahead = b.ptr_add(upcoming, (later * group + n) * p.line)
                for at in range(0, count * lanes, CACHE_LINE // self.casts[0].size):
                    b.prefetch(b.ptr_add(ahead, at))
            lines = [b.ptr_add(p.matrix, word * group * p.line)]
            if group > 1:
                second = b.ptr_add(lines[0], p.line), b.bitcast(p.zeros, p.matrix.type)
                lines.append(b.select(word * group + 1 < p.steps, *second))
            matrix = [
                terms.load_across(b, [b.ptr_add(x, column) for x in lines], self.casts)
                for column in columns
            ]
            factors = [partial(self._spread, b.ptr_add(row, word)) for row in rows]
            self.multiply(cells, factors, matrix)

        done = band
        if vectors == 1:
            # Unrolled, each load has a steady stride, which the hardware foresees.
            whole = b.cmp_eq(stop - band, _BAND)
            with b.scf_if(whole):
                for n in range(_BAND):
                    step(band + n)
            done = b.select(whole, stop, band)
        with b.scf_for(done, stop) as word:
            step(word)
        for at, cell in zip(chain(*places), chain(*cells), strict=True):
            b.ptr_store(at, b.get(cell))

    def _upcoming(self, band: Value, w: Value) -> Value:
        """The piece to prefetch: further along this band, or else in the next."""
        b, p, piece = self.b, self.p, GROUP * self.terms.lanes
        end = b.cdiv(p.width, piece) * piece
        column = w + b.min(_LEAD_BYTES // self.casts[0].size, end)
        wrapped = b.select(column < end, 0, _BAND * self.terms.group * p.line - end)
        return b.ptr_add(p.matrix, band * self.terms.group * p.line + column + wrapped)

    def _spread(self, at: Value) -> Value:
        return self.b.spread(self.b.ptr_load(at, self.terms.word), self.terms.lanes)
