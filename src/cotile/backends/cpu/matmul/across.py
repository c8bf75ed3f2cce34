"""The inner loops of a thin product whose matrix has its lines across K."""

from __future__ import annotations

from functools import partial
from itertools import chain

from ....arch.cpu import CACHE_LINE
from ....ir import Value
from ..tiles.context import Context
from ..tiles.routines import Casts
from .streams import GROUP, LEAD_BYTES, Stream, Tiles, piece_width
from .terms import Terms

# Lines that pass between loading and storing the sums. More would evict each other
# from the L1 cache, at a stride of a power of two.
_BAND = 8


class Across(Tiles):
    """The width is contiguous, so each line of the matrix is scaled and added.

    A piece that would cross the end of a line moves back. Its sums do not. One or two
    vectors that are left over *sweep* a band, with their factors in registers.
    """

    def __init__(self, ctx: Context, terms: Terms, casts: Casts, p: Stream) -> None:
        super().__init__(ctx, terms, casts, p, (p.vectors + 1) // GROUP)
        self.piece = piece_width(terms)
        self.end = self.b.cdiv(p.width, self.piece) * self.piece

    def emit(self) -> None:
        b, p, group = self.b, self.p, self.terms.group
        size, bands = _BAND // group, p.steps // _BAND
        alone, left_over = b.cmp_eq(self.passes, 0), p.vectors - self.passes * GROUP
        # Only a whole line runs on into the next.
        apart = alone & (p.line < p.width + self.piece)
        gap, step = b.select(apart, bands, 1), b.select(apart, 1, size)
        with b.scf_for(0, b.cdiv(p.steps, _BAND)) as band:
            with b.scf_if(~alone):
                self._passes(band * _BAND)
            for vectors in 1, 2:
                with b.scf_if(b.cmp_eq(left_over, vectors) & (band < bands)):
                    words = [band * step + n * gap for n in range(size)]
                    self._sweep(self.passes * GROUP, vectors, words, step * group)
        with (
            b.scf_for(bands * size, b.cdiv(p.steps, group)) as word,
            b.scf_for(self.passes * GROUP, p.vectors) as vector,
        ):
            self._sweep(vector, 1, [word], None)

    def _lines(self, source: Value, word: Value, *, whole: bool) -> list[Value]:
        """The lines of a word. Unless it is `whole`, its second step may be missing."""
        b, p, group = self.b, self.p, self.terms.group
        lines = [b.ptr_add(source, (word * group + n) * p.line) for n in range(group)]
        if group > 1 and not whole:
            zeros = b.bitcast(p.zeros, source.type)
            lines[1] = b.select(2 * word + 1 < p.steps, lines[1], zeros)
        return lines

    def _sweep(
        self, first: Value, vectors: int, words: list[Value], advance: Value | None
    ) -> None:
        """The next band starts `advance` lines on. What is no whole band has None."""
        b, p, terms, whole = self.b, self.p, self.terms, advance is not None
        rows = self.factor_rows(first, vectors)
        factors = [[self._spread(b.ptr_add(r, word)) for r in rows] for word in words]
        lines = [self._lines(p.matrix, word, whole=whole) for word in words]
        sums = self.sum_rows(first, vectors, b.index(0))
        # Converting a narrow type leaves too few loads in flight, without prefetching.
        size = self.casts[0].size
        fetches = whole and vectors == 1 and size < terms.total.size
        stride = min(CACHE_LINE // size, self.piece) if fetches else terms.span
        lead, count = b.min(LEAD_BYTES // size, p.width), stride // terms.lanes
        jump = b.index(0) if advance is None else advance * p.line - p.width
        # The whole pieces, and then the one that moves back.
        back = self.end - p.width
        with b.scf_for(0, 1 + b.index(back > 0)) as is_last:
            begin = is_last * (p.width - self.piece)
            end = b.select(is_last > 0, p.width, p.width - p.width % self.piece)
            moved = [b.ptr_add(row, is_last * back) for row in sums]
            with b.scf_for(begin, end, stride) as w:
                places = [
                    [b.ptr_add(row, w + n * terms.lanes) for n in range(count)]
                    for row in moved
                ]
                cells = self._cells(places)
                ahead = w + lead + b.select(w + lead < p.width, 0, jump)
                for spreads, word in zip(factors, lines, strict=True):
                    at = [b.ptr_add(line, w) for line in word]
                    matrix = terms.load_across(b, at, self.casts, count)
                    for line in word if fetches else ():
                        b.prefetch(b.ptr_add(line, ahead))
                    for row, factor in zip(cells, spreads, strict=True):
                        for cell, value in zip(row, matrix, strict=True):
                            terms.emit_add(self.ctx, cell, factor, value)
                self._store(places, cells)

    def _passes(self, band: Value) -> None:
        b, p, piece, end = self.b, self.p, self.piece, self.end
        lead = b.min(LEAD_BYTES // self.casts[0].size, end)
        # A piece that is not aligned reaches into one more cache line.
        offsets = *range(0, piece, CACHE_LINE // self.casts[0].size), piece - 1
        first, count = b.ptr_add(p.matrix, band * p.line), self.registers(GROUP)
        with b.scf_for(0, end, piece) as w, b.scf_for(0, self.passes) as number:
            # Further along this band, or else in the next.
            wrapped = b.select(w + lead < end, 0, _BAND * p.line - end)
            upcoming = b.ptr_add(first, w + lead + wrapped)
            start, stop = (self.prefetched(n, 0, _BAND) for n in (number, number + 1))
            with b.scf_for(start, stop) as line:
                for at in offsets:
                    b.prefetch(b.ptr_add(upcoming, line * p.line + at))
            with self.ctx.loop(0, piece, count * self.terms.lanes) as column:
                source = b.ptr_add(p.matrix, b.min(w, p.width - piece) + column)
                self._tile(band, source, number * GROUP, w + column)

    def _tile(self, band: Value, source: Value, first: Value, w: Value) -> None:
        b, p, terms, count = self.b, self.p, self.terms, self.registers(GROUP)
        places = [
            [b.ptr_add(row, n * terms.lanes) for n in range(count)]
            for row in self.sum_rows(first, GROUP, w)
        ]
        cells, factors = self._cells(places), self.factor_rows(first, GROUP)
        stop = b.cdiv(b.min(p.steps, band + _BAND), terms.group)
        with b.scf_for(band // terms.group, stop) as word:
            lines = self._lines(source, word, whole=False)
            matrix = terms.load_across(b, lines, self.casts, count)
            loads = [partial(self._spread, b.ptr_add(row, word)) for row in factors]
            self.multiply(cells, loads, matrix)
        self._store(places, cells)

    def _cells(self, places: list[list[Value]]) -> list[list[Value]]:
        b, sums = self.b, self.terms.sums
        return [[b.var(b.ptr_load(at, sums)) for at in row] for row in places]

    def _store(self, places: list[list[Value]], cells: list[list[Value]]) -> None:
        for at, cell in zip(chain(*places), chain(*cells), strict=True):
            self.b.ptr_store(at, self.b.get(cell))

    def _spread(self, at: Value) -> Value:
        return self.b.spread(self.b.ptr_load(at, self.terms.word), self.terms.lanes)
