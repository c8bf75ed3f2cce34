"""Cells that the threads of a team accumulate into together."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial, reduce

from ...ir import Value
from ...passes.reductions import NEUTRAL
from ..emitter import stored_type
from .machine import Machine
from .teams import Team


@contextmanager
def reducing(m: Machine, team: Team, kinds: Mapping[Value, str]) -> Iterator[None]:
    """Inside, each thread's cells hold partial results. After it, all hold the whole.

    The team's groups must be runs of whole warps.
    """
    b = m.b
    before = {cell: b.get(cell) for cell, kind in kinds.items() if kind in NEUTRAL}
    for cell, value in before.items():
        b.set(cell, b.const(NEUTRAL[kinds[cell]], value.type))
    yield
    for cell, kind in kinds.items():
        total = _combined(m, team, kind, b.get(cell))
        b.set(cell, b.arith(kind, before[cell], total) if cell in before else total)


def _combined(m: Machine, team: Team, kind: str, part: Value) -> Value:
    """Every thread combines the same words in the same order, so all agree."""
    b, elem, stored = m.b, part.elem, stored_type(part.elem)
    for bit in range(m.lanes.bit_length() - 1):
        other = m.exchange(b.cast(part, stored), 1 << bit)
        part = b.arith(kind, part, b.cast(other, elem))
    warps = -(-m.plan.block.threads // m.lanes)
    offset, _ = m.control_offset(("reduction", team), warps)
    own = m.word(offset, m.warp, stored)
    m.branch(m.thread % m.lanes < 1, lambda: b.ptr_store(own, b.cast(part, stored)))
    m.meet(team)
    first = m.warp - m.rank(team) // m.lanes
    words = (m.word(offset, first + n, stored) for n in range(team.size // m.lanes))
    parts = [b.cast(b.ptr_load(word, stored), elem) for word in words]
    m.meet(team)
    return reduce(partial(b.arith, kind), parts)
