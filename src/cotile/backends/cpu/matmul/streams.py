"""The inner loops of a thin product: register tiles that read the matrix in place.

A piece of the matrix stays in the L1 cache while each group of vectors passes over it.
The passes share the prefetching of a later piece, which keeps memory busy throughout.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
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
# Lines that pass between loading and storing the sums, where K runs across them. More
# would evict each other from the L1 cache, at a stride of a power of two.
_BAND = 8
# How far along those lines the prefetching is ahead.
_LEAD_BYTES = 1024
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


class _Tiles:
    def __init__(self, ctx: Context, terms: Terms, casts: Casts, p: Stream) -> None:
        self.ctx, self.b, self.terms, self.casts, self.p = ctx, ctx.b, terms, casts, p
        self.passes = self.b.cdiv(p.vectors, GROUP)
        self.share = self.b.cdiv(1 << _FRACTION, self.b.max(self.passes, 1))

    def registers(self, vectors: int) -> int:
        """Those of the matrix in a tile, whose sums fill up to half of all."""
        return min(
            GROUP, self.terms.lanes, self.ctx.cpu.vector_registers // 2 // vectors
        )

    def each_pass(self) -> Iterator[tuple[Value, int]]:
        """Enter each kind of pass: its number, and how many vectors it has."""
        b = self.b
        with b.scf_for(0, self.passes) as number:
            sides = b.scf_if_else(b.cmp_eq(self.p.vectors - number * GROUP, 1))
            for side, vectors in zip(sides, (1, GROUP), strict=True):
                with side:
                    yield number, vectors

    def prefetched(self, number: Value, done: Value | int, total: Value | int) -> Value:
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
        with self.b.scf_for(0, self.p.width, GROUP) as first:
            for number, vectors in self.each_pass():
                count = self.registers(vectors)
                with self.ctx.loop(0, GROUP, count) as n:
                    self._tile(first + n, count, number, vectors)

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

        # One prefetch a cache line, unless that would unroll too much.
        per_line = CACHE_LINE // (terms.span * self.casts[0].size)
        stride = terms.span * max(1, min(per_line, 4 if vectors == 1 else 2))
        whole = p.steps - p.steps % stride
        with b.scf_for(0, whole, stride) as k:
            ahead = GROUP * p.line + self.prefetched(number, k, p.steps)
            for line in lines:
                b.prefetch(b.ptr_add(line, ahead))
            for n in range(0, stride, terms.span):
                step(k + n, lambda words: words)
        with b.scf_for(whole, p.steps, terms.span) as k:
            # The last register moves back, and drops the steps that it repeats.
            start = b.min(k, p.steps - terms.span)
            step(start, partial(self._without_first, k - start))
        totals = _fold_each(
            b, [b.get(cell) for row in cells for cell in row], terms.lanes
        )
        for v, at in enumerate(self.sum_rows(number, vectors, w)):
            register, lane = divmod(v * count, terms.lanes)
            source = totals[register]
            part = b.shuffle(source, source, range(lane, lane + count))
            b.ptr_store(at, b.ptr_load(at, part.type) + part)

    def _without_first(self, count: Value, words: Value) -> Value:
        b, terms = self.b, self.terms
        elem = terms.word if terms.group == 1 else I16
        factors = b.bitcast(words, VectorType(elem, terms.span))
        first = b.spread(b.cast(count, I16), terms.span)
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

    A piece that would cross the end of a line moves back. Its sums do not.
    """

    def emit(self) -> None:
        b, p, piece = self.b, self.p, piece_width(self.terms)
        end = b.cdiv(p.width, piece) * piece
        lead = b.min(_LEAD_BYTES // self.casts[0].size, end)
        # A piece that is not aligned reaches into one more cache line.
        offsets = *range(0, piece, CACHE_LINE // self.casts[0].size), piece - 1
        with b.scf_for(0, p.steps, _BAND) as band, b.scf_for(0, end, piece) as w:
            first = b.ptr_add(p.matrix, band * p.line)
            source = b.ptr_add(first, b.min(w, p.width - piece))
            # Further along this band, or else in the next.
            wrapped = b.select(w + lead < end, 0, _BAND * p.line - end)
            upcoming = b.ptr_add(first, w + lead + wrapped)
            for number, vectors in self.each_pass():
                start, stop = (
                    self.prefetched(n, 0, _BAND) for n in (number, number + 1)
                )
                with b.scf_for(start, stop) as line:
                    for at in offsets:
                        b.prefetch(b.ptr_add(upcoming, line * p.line + at))
                count = self.registers(vectors)
                with self.ctx.loop(0, piece, count * self.terms.lanes) as column:
                    sums = self.sum_rows(number, vectors, w + column)
                    factors = self.factor_rows(number, vectors)
                    self._tile(band, b.ptr_add(source, column), factors, sums)

    def _tile(
        self, band: Value, source: Value, factors: list[Value], sums: list[Value]
    ) -> None:
        b, p, terms, count = self.b, self.p, self.terms, self.registers(len(sums))
        places = [
            [b.ptr_add(row, n * terms.lanes) for n in range(count)] for row in sums
        ]
        cells = [[b.var(b.ptr_load(at, terms.sums)) for at in row] for row in places]
        factors = [b.ptr_add(row, band // terms.group) for row in factors]
        steps = b.min(p.steps - band, _BAND)

        def step(word: Value, *, whole: bool) -> None:
            lines = [
                b.ptr_add(source, (word * terms.group + n) * p.line)
                for n in range(terms.group)
            ]
            if terms.group > 1 and not whole:
                zeros = b.bitcast(p.zeros, source.type)
                lines[1] = b.select(2 * word + 1 < steps, lines[1], zeros)
            matrix = terms.load_across(b, lines, self.casts, count)
            loads = [partial(self._spread, b.ptr_add(row, word)) for row in factors]
            self.multiply(cells, loads, matrix)

        done = b.index(0)
        if len(sums) == 1:
            # Unrolled, each load has a steady stride, which the hardware foresees.
            whole = b.cmp_eq(steps, _BAND)
            with b.scf_if(whole):
                for n in range(_BAND // terms.group):
                    step(b.index(n), whole=True)
            done = b.select(whole, _BAND // terms.group, 0)
        with b.scf_for(done, b.cdiv(steps, terms.group)) as word:
            step(word, whole=False)
        for at, cell in zip(chain(*places), chain(*cells), strict=True):
            b.ptr_store(at, b.get(cell))

    def _spread(self, at: Value) -> Value:
        return self.b.spread(self.b.ptr_load(at, self.terms.word), self.terms.lanes)
