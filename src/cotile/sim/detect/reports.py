"""The words of a race, an overrun and a deadlock."""

from __future__ import annotations

from collections.abc import Sequence
from enum import Enum
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ...diagnostics import Diagnostic, Location, Note, SimulationError

# On one line. Many blocks that are stuck alike would bury the other lines.
_MOST_WAITERS = 8


class Kind(Enum):
    """How memory is touched. The value is the verb of a report."""

    READ = "reads"
    WRITE = "writes"
    UPDATE = "atomically updates"
    PEEK = "atomically reads"


class Site(NamedTuple):
    """A place where threads act, as a report describes it.

    An actor here stands for `span` threads, or with 0 for its whole block. `operation`
    names a collective, which `team` performs. Sites with different `role`s belong to
    different threads of a block, which a barrier would not be the way to order.
    """

    location: Location
    kind: Kind = Kind.READ
    span: int = 1
    role: object = None
    operation: str = ""
    asynchronous: bool = False
    team: NDArray[Any] | None = None


class Party(NamedTuple):
    """One side of a finding: who acted, in which block, and where."""

    who: str
    block: str
    site: Site

    def __str__(self) -> str:
        if not self.site.operation:
            return self.who
        manner = "asynchronous " if self.site.asynchronous else ""
        return f"the {manner}{self.site.operation} by {self.who}"

    @property
    def deed(self) -> str:
        """Such as "thread 0 reads", or "threads 0-31 read"."""
        verb, subject = self.site.kind.value, str(self)
        return f"{subject} {verb[:-1] if subject.startswith('threads') else verb}"


class Waiter(NamedTuple):
    """Threads that cannot go on. `reason` continues their name: "waiting for ..."."""

    who: str
    reason: str
    location: Location
    hint: str


def race(buffer: str, element: str, now: Party, before: Party) -> SimulationError:
    """Two accesses to `element` of `buffer` that nothing orders."""
    in_flight = now.site.asynchronous or before.site.asynchronous
    if in_flight and not before.site.asynchronous:
        now, before = before, now
    other = before.deed
    ending = " while it is in flight" if in_flight else ", and nothing orders the two"
    message = f"{now.deed} {element}, which {other}{ending}"
    code = "in-flight" if in_flight else "race"
    note = Note(f"{other} it here", before.site.location)
    hint = _race_hint(buffer, now, before)
    return SimulationError(
        Diagnostic(code, message, now.site.location, hint, notes=(note,))
    )


def _race_hint(buffer: str, now: Party, before: Party) -> str:
    one, other = now.site, before.site
    if now.block != before.block:
        return (
            f"blocks run in no order: give each its own part of {buffer} or update it "
            "atomically; to hand data over, use a second launch, a cluster's events, "
            "or `sync.fence : device` and then an atomic"
        )
    if other.asynchronous:
        return (
            f"`wait` for the {other.operation}'s future, or for an event triggered "
            f"after it, before touching {buffer}; and start the {other.operation} "
            "only after a `wait` or barrier that follows every earlier use"
        )
    if one.role and other.role and one.role is not other.role:
        return "`trigger` an event after one access, and `wait` for it before the other"
    if one.kind is other.kind is Kind.WRITE and one.location == other.location:
        if one.operation:
            return f"a block has only one {buffer}: give each team its own part of it"
        return "give each thread its own element, or pick one writer with `inthreads`"
    if one.location.line == other.location.line:
        return "use an atomic update, or read, then `sync.shared`, and then write"
    return "put `sync.shared` between the two accesses"


def redundant_write(element: str, now: Party, before: Party) -> Diagnostic:
    return Diagnostic(
        "redundant-write",
        f"{now} and {before} write the same value to {element}, in no order",
        now.site.location,
        "this is a race as soon as the values differ: let only one of them write",
        "warning",
    )


def overrun(
    problem: str, now: Party, before: Party, deed: str, hint: str
) -> SimulationError:
    """An event whose generations can be mistaken for one another."""
    note = Note(f"{before} {deed} here", before.site.location)
    found = Diagnostic("ring-overrun", problem, now.site.location, hint, notes=(note,))
    return SimulationError(found)


def deadlock(waiters: Sequence[Waiter]) -> SimulationError:
    """No thread can go on. The first waiter is the likeliest cause."""
    places: dict[Location, list[Waiter]] = {}
    for waiter in waiters:
        places.setdefault(waiter.location, []).append(waiter)
    notes = []
    for location, here in places.items():
        notes += [Note(f"{w.who}, {w.reason}", location) for w in here[:_MOST_WAITERS]]
        if (more := len(here) - _MOST_WAITERS) > 0:
            notes.append(Note(f"{more} more sets of threads wait here", location))
    (message, location), *others = notes
    hint = waiters[0].hint
    return SimulationError(
        Diagnostic("deadlock", f"deadlock: {message}", location, hint, notes=(*others,))
    )
