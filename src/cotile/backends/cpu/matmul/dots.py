"""The inner loops of a thin product whose matrix has its lines along K."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import product

from ....arch.cpu import CACHE_LINE
from ....ir import I16, IRBuilder, PtrType, Value, VectorType
from ..tiles.context import Context
from ..tiles.routines import Casts
from .streams import GROUP, LEAD_BYTES, Stream, Tiles
from .terms import Terms, empty_sum


class Dots(Tiles):
    """K is contiguous, so a sum is a dot product. Lines beyond the last repeat it."""

    def __init__(self, ctx: Context, terms: Terms, casts: Casts, p: Stream) -> None:
        super().__init__(ctx, terms, casts, p, ctx.b.cdiv(p.vectors, GROUP))
        self.alone = p.vectors <= 2

    def emit(self) -> None:
        b, p = self.b, self.p
        groups = b.cdiv(p.width, GROUP)
        gap, step = b.select(self.alone, groups, 1), b.select(self.alone, 1, GROUP)
        with b.scf_for(0, groups) as group, b.scf_for(0, self.passes) as number:
            left = p.vectors - number * GROUP
            for vectors in 1, 2:
                with b.scf_if(b.cmp_eq(left, vectors)):
                    columns = [group * step + n * gap for n in range(GROUP)]
                    self._left_over(columns, number, vectors)
            count = self.registers(GROUP)
            with b.scf_if(left > 2), self.ctx.loop(0, GROUP, count) as first:
                w = group * GROUP + first
                totals = self._totals([w + n for n in range(count)], number, GROUP)
                for v, at in enumerate(self.sum_rows(number * GROUP, GROUP, w)):
                    register, lane = divmod(v * count, self.terms.lanes)
                    source = totals[register]
                    part = b.shuffle(source, source, range(lane, lane + count))
                    b.ptr_store(at, b.ptr_load(at, part.type) + part)

    def _left_over(self, columns: list[Value], number: Value, vectors: int) -> None:
        b, totals = self.b, self._totals(columns, number, vectors)
        rows = self.sum_rows(number * GROUP, vectors, b.index(0))
        for n, (row, w) in enumerate(product(rows, columns)):
            register, lane = divmod(n, self.terms.lanes)
            at, part = b.ptr_add(row, w), b.vec_extract(totals[register], lane)
            b.ptr_store(at, b.ptr_load(at, part.type) + part)

    def _totals(self, columns: list[Value], number: Value, vectors: int) -> list[Value]:
        """The dot products of each vector of a pass with each line, in lanes."""
        b, p, terms = self.b, self.p, self.terms
        lines = [b.ptr_add(p.matrix, b.min(w, p.width - 1) * p.line) for w in columns]
        rows = [
            b.bitcast(row, PtrType(terms.factor))
            for row in self.factor_rows(number * GROUP, vectors)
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
            if vectors < GROUP:
                lead = LEAD_BYTES // self.casts[0].size
                ahead = b.select(self.alone, k + lead, ahead)
            for line in lines:
                b.prefetch(b.ptr_add(line, ahead))
            for n in range(0, stride, terms.span):
                step(k + n, lambda words: words)
        with b.scf_for(whole, p.steps, terms.span) as k:
            # The last register moves back, and drops the steps that it repeats.
            start = b.min(k, p.steps - terms.span)
            step(start, partial(self._without_first, k - start))
        sums = [b.get(cell) for row in cells for cell in row]
        return _fold_each(b, sums, terms.lanes)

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
