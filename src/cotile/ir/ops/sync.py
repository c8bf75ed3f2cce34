"""Barriers, futures and events."""

from __future__ import annotations

from ..core import Op
from ..declare import AttrDef, Effect, OpDef, choice, declare, flag
from ..types import EVENT, FUTURE, I1

# Narrowest first: the threads of one group, of one group-4, of one block, and so on.
SCOPES = ("group", "group4", "block", "cluster", "grid")


def _event_rule(op: Op) -> str | None:
    if op.number("slots") < 1 or op.number("count") < 0:
        return "it needs at least one slot, and a count that is not negative"
    return None


_RING = {"ring": flag()}

declare(
    OpDef(
        "barrier",
        "Wait until every thread of the scope has reached a barrier or has ended.",
        attrs={"scope": choice(*SCOPES)},
    ),
    OpDef(
        "converge",
        "A barrier among the threads that reach this op together: its team.",
        collective=True,
    ),
    OpDef(
        "fence",
        "Order this thread's earlier accesses before its later ones, within the scope.",
        attrs={"scope": choice(*SCOPES)},
    ),
    OpDef(
        "no_future",
        "A future that is complete and may be waited on any number of times.",
        "",
        lambda op: FUTURE,
        effect=Effect.PURE,
    ),
    OpDef(
        "await",
        "Wait until the whole operation behind a future is complete. Not a barrier.",
        "future:future",
    ),
    OpDef(
        "event",
        "An array of events: one for each block or, outside a launch, one for all. A "
        "generation completes after `count` arrivals; 0 means as many as there are "
        "distinct triggering threads. If `ready`, generation 0 is complete at once.",
        "",
        lambda op: EVENT,
        {"slots": AttrDef("int", 1), "count": AttrDef("int", 0), "ready": flag()},
        effect=Effect.READ,
        rule=_event_rule,
    ),
    OpDef(
        "trigger",
        "Arrive at slot `index` (`index % slots` in a `ring`), in every block of the "
        "cluster if `cluster`. Code of a group level arrives for all its threads, and "
        "code of the block itself for the whole count.",
        "event:event index:index",
        attrs={**_RING, "cluster": flag()},
    ),
    OpDef(
        "bind",
        "Keep the slot's current generation from completing before the future has. "
        "It neither blocks nor arrives.",
        "event:event index:index future:future",
        attrs=_RING,
    ),
    OpDef(
        "wait",
        "Wait for a generation of a slot: in a `ring` for `index / slots`, of which "
        "only the parity counts; else for the first that this thread has not yet seen.",
        "event:event index:index",
        attrs=_RING,
    ),
    OpDef(
        "poll",
        "Whether `wait` would return at once. It consumes no generation.",
        "event:event index:index",
        lambda op: I1,
        _RING,
    ),
)
