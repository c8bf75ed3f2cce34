"""The cells that a vector loop carries: reductions, ordered sums and last values."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ....ir.builder import IRBuilder
from ....ir.core import Value
from ....passes.reductions import NEUTRAL
from .body import Carried
from .lockstep import Lockstep


def _narrowed(b: IRBuilder, kind: str, vector: Value, count: int, to: int) -> Value:
    while count > to:
        count //= 2
        low, high = (b.shuffle(vector, vector, range(n, n + count)) for n in (0, count))
        vector = b.arith(kind, low, high)
    return vector


class Partials:
    """A vector of partial results for each reduction, from here until `finish`."""

    def __init__(self, b: IRBuilder, carried: Carried, lanes: int) -> None:
        self._b, self._kinds, self._lanes = b, carried.reductions, lanes
        self._vectors = {cell: b.var(self._start(cell, lanes)) for cell in self._kinds}

    def _start(self, cell: Value, count: int) -> Value:
        b, kind = self._b, self._kinds[cell]
        start = b.get(cell)
        return b.spread(
            b.const(NEUTRAL[kind], start.type) if kind in NEUTRAL else start, count
        )

    @contextmanager
    def continued(self, body: Lockstep) -> Iterator[None]:
        """Around a short loop that has as many lanes."""
        b, own = self._b, {cell: body.declare(cell) for cell in self._kinds}
        for cell, vector in self._vectors.items():
            b.set(own[cell], b.get(vector))
        yield
        for cell, vector in self._vectors.items():
            b.set(vector, b.get(own[cell]))

    @contextmanager
    def joined(self, body: Lockstep) -> Iterator[None]:
        """Around a loop of as many lanes or more, which starts afresh."""
        b, own = self._b, {cell: body.declare(cell) for cell in self._kinds}
        for cell in self._kinds:
            b.set(own[cell], self._start(cell, body.lanes.count))
        yield
        for cell, kind in self._kinds.items():
            part = _narrowed(b, kind, b.get(own[cell]), body.lanes.count, self._lanes)
            b.set(self._vectors[cell], b.arith(kind, b.get(self._vectors[cell]), part))

    def finish(self, *, cells_changed: bool) -> None:
        b = self._b
        for cell, kind in self._kinds.items():
            vector = _narrowed(b, kind, b.get(self._vectors[cell]), self._lanes, 1)
            total = b.vec_extract(vector, 0)
            if cells_changed or kind in NEUTRAL:
                total = b.arith(kind, b.get(cell), total)
            b.set(cell, total)


@contextmanager
def iterating(
    body: Lockstep,
    carried: Carried,
    mask: Value | None,
) -> Iterator[None]:
    """Around one vector of iterations, those of `mask`."""
    b = body.b
    terms = {cell: body.declare(cell) for cell in carried.ordered}
    for new in terms.values():
        b.set(new, NEUTRAL["add"])
    body.mask = mask
    lasts = {cell: body.declare(cell) for cell in carried.overwritten}
    yield
    for cell, new in terms.items():
        total, vector = b.get(cell), b.get(new)
        for lane in range(body.lanes.count):
            total = b.arith("add", total, b.vec_extract(vector, lane))
        b.set(cell, total)
    for cell, new in lasts.items():
        b.set(cell, b.vec_extract(b.get(new), body.active_lane("max", mask)))
    body.mask = None
