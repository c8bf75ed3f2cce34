"""How many arrivals complete a generation, from the sizes that a launch really has."""

from __future__ import annotations

import numpy as np

from ..analysis.arrivals import triggers_of
from ..analysis.nesting import conjuncts
from ..diagnostics import Diagnostic, LaunchError
from ..ir import Op, Value
from ..ir.arithmetic import Array
from .launches import Launch
from .strands import Strand
from .unit import forecast


def arrival_count(strand: Strand, event: Value, block: int, slot: int) -> int:
    """The stated count, or the distinct threads that may trigger the slot.

    It is 0 where this launch has no say: it does not trigger the event.
    """
    unit, launch = strand.unit, strand.unit.launch
    assert event.op is not None
    if event.op.number("count") or launch is None:
        return event.op.number("count")
    if ("arrivals", event) not in unit.state:
        unit.state["arrivals", event] = _counts(strand, launch, event)
    return int(unit.state["arrivals", event][slot, block])


def _counts(strand: Strand, launch: Launch, event: Value) -> Array:
    """A count for each slot and block. The host's event counts as the first block's."""
    assert event.op is not None
    unit, slots = strand.unit, event.op.number("slots")
    own, remote = np.zeros((2, slots, unit.size), bool)
    triggers = triggers_of(event, launch.variation)
    for trigger in triggers:
        arrivers = _arrivers(strand, launch, trigger, slots)
        own |= arrivers
        remote |= arrivers & bool(trigger.attrs["cluster"])
    if not launch.nesting.declared(event):
        return np.asarray(np.maximum(own.sum(axis=1, keepdims=True), bool(triggers)))
    shape = slots, -1, launch.cluster, unit.threads
    near, far = own.reshape(shape).sum(axis=3), remote.reshape(shape).sum(axis=3)
    counts = (near + far.sum(axis=2, keepdims=True) - far).reshape(slots, -1)
    least = launch.cluster if any(op.attrs["cluster"] for op in triggers) else 1
    return np.where(counts, counts, least)


def _arrivers(strand: Strand, launch: Launch, trigger: Op, slots: int) -> Array:
    """For each slot, a mask of the threads that `trigger` may arrive for."""
    unit, place = strand.unit, launch.ops[trigger]
    if not place.levels:
        return np.zeros((slots, unit.size), bool)
    slot_of, geometry = strand.pool.program.slots, unit.blocks
    block = {index: strand.regs[slot_of[index]] for index in launch.op.body.args}
    for level in place.levels:
        known = block | geometry.indices
        extents = [forecast(launch, n, strand, known) for n in level.args("extents")]
        if any(extent is None for extent in extents):
            message = "the block's own code decides how many threads trigger here"
            hint = "state the number of arrivals, as in `event<N>`"
            raise LaunchError(
                Diagnostic("unknown-arrival-count", message, trigger.loc, hint)
            )
        geometry = geometry.divide(level, launch.width(level), extents)
    mask, known = geometry.exists, block | geometry.indices
    # A guard that chooses whole blocks matters only where they arrive in other blocks.
    wide = trigger.attrs["cluster"] or not launch.nesting.declared(trigger.arg("event"))
    choosing = known if wide else geometry.indices
    for cond, truth in conjuncts(place.guards):
        formula = launch.forecast(cond)
        if formula is not None and any(leaf in choosing for leaf in formula.leaves):
            holds = forecast(launch, cond, strand, known)
            mask = mask & (holds is None or holds == truth)
    index = forecast(launch, trigger.arg("index"), strand, known)
    if index is not None:
        number = index % slots if trigger.attrs["ring"] else index
        mask = mask & (number == np.arange(slots)[:, None])
    return np.broadcast_to(mask, (slots, unit.size))
