"""Atomic updates, and the order that they give to the threads that make them.

An `atomic` releases what its thread did before its last fence, and a raw atomic all
that its thread has done. One whose result is used acquires what its address holds.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..ir import Op
from ..ir.arithmetic import Array, convert, dtype_of, evaluate
from .memory import Access, Spot
from .ops.sync import fences_of
from .strands import Strand
from .values import bits_of, per_lane

_ANY_BLOCK = -1


def update(strand: Strand, op: Op, spot: Spot) -> Array:
    """Apply `op` lane after lane, and give the old values. Races are the caller's."""
    buffer, cells, by, positions = spot
    kind, elem, unseen = op.text("kind"), op.value.elem, Access(by.site, None)
    stored = buffer.layout.stored if op.name == "atomic" else elem
    value, *compare = (
        per_lane(strand.read(operand), len(strand.lanes), dtype_of(elem))[
            slice(None) if positions is None else positions
        ]
        for operand in (op.arg("value"), *op.args("compare"))
    )
    found = np.empty(len(cells), dtype_of(elem))
    for turn in turns(cells):
        old = convert(
            buffer.read(cells[turn], unseen, dtype_of(stored))[0], stored, elem
        )
        found[turn], new = old, value[turn]
        if kind == "cas":
            new = np.where(bits_of(old) == bits_of(compare[0][turn]), new, old)
        elif kind != "exch":
            new = evaluate(kind, elem, old, new)
        strand.unit.run.changes += bool((bits_of(old) != bits_of(new)).any())
        buffer.write(cells[turn], convert(new, elem, stored), unseen)
    link(strand, op, spot)
    return found


def turns(cells: Array) -> Iterator[Array]:
    """The positions in `cells`, in rounds that each touch a cell at most once."""
    rank = np.argsort(cells, kind="stable")
    earlier = np.arange(len(cells)) - np.searchsorted(cells[rank], cells[rank])
    order = rank[np.argsort(earlier, kind="stable")]
    return iter(np.split(order, np.cumsum(np.bincount(earlier))[:-1]))


def link(strand: Strand, op: Op, spot: Spot) -> None:
    """Pass clocks through the addresses of an atomic op, lane after lane."""
    unit, launch = strand.unit, strand.unit.launch
    if launch is None or not launch.linked or spot.by.actors is None:
        return
    order, published = unit.order, unit.run.published
    threads = per_lane(spot.by.actors, len(spot.cells))
    for cell, thread in zip(spot.cells.tolist(), threads[:, None], strict=True):
        block = order.unit + int(thread[0]) // unit.threads
        near, far = ((spot.buffer, cell, scope) for scope in (block, _ANY_BLOCK))
        for key in (near, far) if op.result in launch.used else ():
            if key in published:
                order.acquire(thread, published[key])
        moments = [fences_of(unit, wide=wide)[thread[0]] for wide in (False, True)]
        if op.name in ("ptr_atomic", "ptr_store"):
            moments[1:] = order.moments(thread)
        for key, moment in zip((near, far), moments, strict=True):
            if moment is not None and op.name != "ptr_load":
                held = [published[key]] if key in published else []
                published[key] = order.release_at(moment, *held)
