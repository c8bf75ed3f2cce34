"""How many arrivals complete a generation of an event."""

from __future__ import annotations

import numpy as np

from ..ir.core import Op, Value
from .nesting import conjuncts
from .variation import Variation


def triggers_of(event: Value, variation: Variation) -> list[Op]:
    """The triggers of `event` in a launch."""
    ops = variation.nesting.places
    return [op for op in ops if op.name == "trigger" and op.arg("event") is event]


def arrival_counts(event: Value, variation: Variation) -> tuple[int, ...] | None:
    """The count of each slot of a block's event, or None if the launch decides it.

    Unless the event states a count, it is the number of distinct threads that may
    trigger the slot, those of other blocks of the cluster included. Code of the block
    itself adds no thread: where nothing else triggers, each triggering block counts 1.
    """
    assert event.op is not None
    slots, stated = event.op.number("slots"), event.op.number("count")
    if stated:
        return (stated,) * slots
    own: list[set[int]] = [set() for _ in range(slots)]
    remote: list[set[int]] = [set() for _ in range(slots)]
    triggers = triggers_of(event, variation)
    for trigger in triggers:
        arrivers = _arrivers(trigger, slots, variation)
        if arrivers is None:
            return None
        for slot, threads in enumerate(arrivers):
            own[slot] |= threads
            if trigger.attrs["cluster"]:
                remote[slot] |= threads
    others = variation.nesting.launch.number("cluster") - 1
    least = 1 + others * any(trigger.attrs["cluster"] for trigger in triggers)
    counts = (len(a) + others * len(b) for a, b in zip(own, remote, strict=True))
    return tuple(count or least for count in counts)


def _arrivers(trigger: Op, slots: int, variation: Variation) -> list[set[int]] | None:
    """For each slot, the numbers of the threads that `trigger` may arrive for."""
    nesting, roles = variation.nesting, variation.roles
    place = nesting.places[trigger]
    if not place.levels:
        return [set()] * slots
    first = roles.first_threads(place)
    if first is None or _launch_decides(trigger, variation):
        return None
    span = np.arange(nesting.width(place.levels[-1]))
    members, index = roles.members(place).mask, roles.table(trigger.arg("index"))

    def threads(slot: int) -> set[int]:
        mask = members
        if index is not None:
            mask = mask & ((index % slots if trigger.attrs["ring"] else index) == slot)
        numbers, chosen = np.broadcast_arrays(first, mask)
        return set((numbers[chosen][:, None] + span).ravel().tolist())

    return [threads(0)] * slots if index is None else list(map(threads, range(slots)))


def _launch_decides(trigger: Op, variation: Variation) -> bool:
    """Whether a value that is fixed, but not constant, chooses threads or their slot.

    One that chooses whole blocks matters only where their arrivals reach other blocks.
    """
    nesting, roles = variation.nesting, variation.roles
    conds = [guard.cond for guard in conjuncts(nesting.places[trigger].guards)]
    blocks = set(nesting.launch.body.args if trigger.attrs["cluster"] else ())
    return any(
        roles.table(value) is None
        and nesting.is_fixed(value)
        and (variation.axes_of(value) or not blocks.isdisjoint(nesting.sources(value)))
        for value in (*conds, trigger.arg("index"))
    )
