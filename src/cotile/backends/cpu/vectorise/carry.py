"""The cells that a vector loop carries: reductions, ordered sums and last values."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ....ir.builder import IRBuilder
from ....ir.core import Value
from ....passes.reductions import NEUTRAL
from .body import Carried
from .lockstep import Lockstep


def _fold(b: IRBuilder, kind: str, vector: Value, count: int) -> Value:
    while count > 1:
        count //= 2
        low, high = (b.shuffle(vector, vector, range(n, n + count)) for n in (0, count))
        vector = b.arith(kind, low, high)
    return b.vec_extract(vector, 0)


@contextmanager
def reducing(body: Lockstep, carried: Carried) -> Iterator[None]:
    """Around a vector loop: a partial result for each lane, combined at the end."""
    b, count = body.b, body.lanes.count
    partials = {cell: body.declare(cell) for cell in carried.reductions}
    for cell, kind in carried.reductions.items():
        start = b.get(cell)
        if kind in NEUTRAL:
            start = b.const(NEUTRAL[kind], start.type)
        b.set(partials[cell], b.spread(start, count))
    yield
    for cell, kind in carried.reductions.items():
        total = _fold(b, kind, b.get(partials[cell]), count)
        if kind in NEUTRAL:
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
