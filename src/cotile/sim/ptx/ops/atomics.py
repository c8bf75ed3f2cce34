"""Atomic updates. Threads that meet at one address take turns in rising order."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ...detect import Kind
from ..decoder import Decoder, instruction
from ..formats import F32, Array, Type
from ..lanes import Action, Lanes
from ..spaces import Piece
from ..syntax import split
from .accesses import SCOPES, elements, gather, memory_operand, scatter, without_hints
from .floats import extreme
from .integers import REDUCTIONS

Update = Callable[..., Any]

_UPDATES: dict[str, Update] = {
    **REDUCTIONS,
    "inc": lambda old, limit: np.where(old >= limit, 0, old + 1),
    "dec": lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1),
    "exch": lambda old, new: new,
    "cas": lambda old, expected, new: np.where(old == expected, new, old),
}
UPDATES = tuple(_UPDATES)


def update_of(name: str, t: Type, *, is_global: bool) -> Update:
    """A function of the rows of bytes in memory and in the operands."""
    format_, plain = t.format, _UPDATES[name]

    def on_integers(*rows: Array) -> Array:
        result = plain(*[row.view(t.code) for row in rows])
        return np.asarray(result, t.code).view(np.uint8)

    if format_ is None or name in ("exch", "cas"):
        return on_integers

    def on_floats(old: Array, new: Array) -> Array:
        a, b = format_.decode(old), format_.decode(new)
        if name != "add":
            result = extreme(a, b, largest=name == "max")
        elif format_ is F32 and is_global:
            result = F32.flush(F32.flush(a) + F32.flush(b))
        else:
            result = a + b
        return format_.round(result).view(np.uint8)

    return on_floats


@instruction("atom", "red")
def _op_atomic(d: Decoder) -> Action:
    t, name, returns = d.type(), d.need(*UPDATES), d.name == "atom"
    ordering = d.take("relaxed", "acquire", "release", "acq_rel")
    d.take(*SCOPES)
    d.take("noftz")
    operands = without_hints(d, 2 + returns + (name == "cas"))
    parts = elements(d, t, operands[-1])
    values = [[d.source(part, t) for part in parts]]
    if name == "cas":
        values.insert(0, [d.source(operands[-2], t)])
    writers = [d.target(part, t) for part in split(operands[0])] if returns else []
    (space, address), width = memory_operand(d, operands[returns]), t.size * len(parts)
    updates = [update_of(name, t, is_global=is_global) for is_global in (False, True)]
    site = d.site(Kind.UPDATE)

    def atomic(lanes: Lanes) -> None:
        unit, threads, addresses = lanes.unit, lanes.threads, address(lanes)
        rows = [gather(lanes, readers, t) for readers in values]
        old = np.empty_like(rows[0])
        for piece in unit.spaces.locate(space, threads, addresses, width):
            unit.spaces.touch(site, piece, width)
            update = updates[piece.region is not unit.spaces.shared]
            old[piece.where] = _apply(
                lanes, piece, update, [r[piece.where] for r in rows]
            )
        scatter(lanes, writers, t, old)
        fences, places = (
            unit.launch.fences,
            unit.spaces.identify(space, threads, addresses, width),
        )
        # Published first, since a thread's turn may follow those of its companions.
        fences.publish(threads, places, release=ordering in ("release", "acq_rel"))
        if returns:
            fences.observe(threads, places, acquire=ordering in ("acquire", "acq_rel"))
            unit.stalls.poll(lanes, addresses, old)

    return atomic


def _apply(lanes: Lanes, piece: Piece, update: Update, rows: list[Array]) -> Array:
    """Update memory, and give what each thread found there."""
    old = np.empty_like(rows[0])
    for turn in _turns(piece.offsets):
        offsets = piece.offsets[turn]
        old[turn] = found = piece.region.get(offsets, old.shape[1])
        new = update(found, *[row[turn] for row in rows])
        lanes.unit.spaces.put(piece._replace(offsets=offsets), new)
    return old


def _turns(offsets: Array) -> Iterator[Array]:
    """Sets of positions, in none of which an offset comes twice."""
    rank = np.argsort(offsets, kind="stable")
    turn = np.arange(len(rank)) - np.searchsorted(offsets[rank], offsets[rank])
    return (rank[turn == number] for number in range(int(turn.max()) + 1))
