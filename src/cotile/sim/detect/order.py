"""Happens-before, by vector clocks.

Threads run in *units*, one unit after another: a block, or blocks that wait for each
other. An *actor* is a thread of the unit or an asynchronous operation. Whatever an
actor does gets a *stamp*, an integer that holds the actor and a rising tick. Threads
that have synchronised share one `Clock`, so a barrier costs one vector, not a matrix.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .reports import Party, Site

Array = NDArray[Any]
Actors = int | Array
# Gives the words for some threads of a unit and for their block, as `Site.span` says.
Namer = Callable[[Array, int], tuple[str, str]]

_ACTOR_BITS = 24
_ACTOR_MASK = (1 << _ACTOR_BITS) - 1
MOST_THREADS = 1 << _ACTOR_BITS - 1
_SPARE_ACTORS = 16


@dataclass(eq=False, slots=True)
class Clock:
    """For each actor of `unit`, the stamp below which its deeds are known.

    `earlier` holds the same for finished units. A clock's meaning never changes.
    """

    unit: int
    known: Array
    earlier: Mapping[int, Array] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Completion:
    """The end of an asynchronous operation. It has no clock until that has started."""

    clock: Clock | None = None
    stamp: int = 0


@dataclass(eq=False, slots=True)
class Moment:
    """What one thread had done and known at a time. It is cheaper than a `Clock`."""

    clock: Clock
    thread: int
    now: int


class Order:
    """What happens before what, in one run of a kernel."""

    def __init__(self) -> None:
        self._sites: list[Site | None] = [None]
        self._starts: list[int] = []
        self._namers: list[Namer] = []
        self.launch = self.unit = self.threads = 0
        self.linked = False
        self._clocks: Array = np.empty(0, object)
        self._finished: Array = np.empty(0, np.int64)

    def _now(self) -> int:
        return len(self._sites) << _ACTOR_BITS

    def begin_launch(self, *, linked: bool = False) -> None:
        """All so far happens before all that follows.

        Only in a `linked` launch may a unit acquire a clock of an earlier unit.
        """
        self._sites.append(None)
        self.launch, self.linked = self._now(), linked

    def begin_unit(self, threads: int, namer: Namer) -> None:
        """Start threads that are unordered with those of the launch's other units."""
        self.unit, self.threads = self._now(), threads
        self._sites.append(None)
        self._starts.append(self.unit)
        self._namers.append(namer)
        actors = threads + _SPARE_ACTORS
        self._clocks = np.full(actors, Clock(self.unit, np.full(actors, self.unit)))
        self._finished = np.zeros(_SPARE_ACTORS, np.int64)

    def stamp(self, site: Site, actors: Any) -> Any:
        """A stamp for each of `actors`, which act at `site` now."""
        now = self._now()
        self._sites.append(site)
        return now + actors

    def site_of(self, stamp: int) -> Site:
        site = self._sites[stamp >> _ACTOR_BITS]
        assert site is not None
        return site

    def party(self, stamp: int) -> Party:
        """Who made `stamp`, and where."""
        site, namer = self.site_of(stamp), self._namers[self._unit_of(stamp)]
        threads = np.array([stamp & _ACTOR_MASK]) if site.team is None else site.team
        return Party(*namer(threads, site.span), site)

    def _unit_of(self, stamp: int) -> int:
        return bisect_right(self._starts, stamp) - 1

    # Synchronisation

    def join(self, clocks: Iterable[Clock]) -> Clock:
        """A new clock that knows all that `clocks` know."""
        known = np.full(len(self._clocks), self.unit)
        earlier: dict[int, Array] = {}
        for clock in clocks:
            if clock.unit == self.unit:
                part = known[: len(clock.known)]
                np.maximum(part, clock.known, out=part)
            elif clock.unit >= self.launch:
                _absorb(earlier, {clock.unit: clock.known})
            _absorb(earlier, clock.earlier)
        return Clock(self.unit, known, earlier)

    def release(self, actors: Array, *others: Clock) -> Clock:
        """A clock that knows `others`, and all that `actors` have done and know."""
        clock = self.join({*self._clocks[actors], *others})
        clock.known[actors] = self._now()
        return clock

    def moments(self, threads: Array) -> list[Moment]:
        now = self._now()
        return [Moment(self._clocks[t], t, now) for t in threads.tolist()]

    def release_at(self, moment: Moment, *others: Clock) -> Clock:
        """As `release` would have given at an earlier moment of this unit."""
        clock = self.join((moment.clock, *others))
        clock.known[moment.thread] = max(clock.known[moment.thread], moment.now)
        return clock

    def acquire(self, threads: Array, clock: Clock) -> None:
        """From now on `threads` know what `clock` knows."""
        for old, sharers in self._by_clock(threads):
            self._clocks[threads[sharers]] = self.join((old, clock))

    def synchronise(self, threads: Array) -> None:
        """A barrier among `threads`."""
        if len(threads) > 1:
            self._clocks[threads] = self.release(threads)

    def start_operation(self, clock: Clock) -> int:
        """The actor of an asynchronous operation that starts after `clock`.

        It takes over the actor of one that is known to have ended, if there is one.
        """
        known = self._padded(clock)[self.threads :]
        free = np.flatnonzero(known >= self._finished)
        if free.size:
            actor = self.threads + int(free[0])
        else:
            actor, more = len(self._clocks), len(self._finished)
            self._clocks = np.append(self._clocks, np.full(more, clock))
            self._finished = np.append(self._finished, np.zeros(more, np.int64))
        self._clocks[actor] = clock
        return actor

    def finish_operation(self, actor: int, site: Site, end: Completion) -> None:
        """Fill in `end`, after the last access of the operation."""
        end.stamp = self.stamp(site, actor)
        end.clock = self.release(np.array([actor]))
        self._finished[actor - self.threads] = end.stamp

    def unobserved(self) -> list[Party]:
        """The unit's asynchronous operations whose end no thread knows of."""
        if not self._finished.any():
            return []
        known = self.join(set(self._clocks[: self.threads])).known[self.threads :]
        return [self.party(end) for end in self._finished[self._finished >= known]]

    # Questions

    def surely_ordered(self, stamp: int, actor: int) -> bool:
        """`unordered` for one stamp, but always False for one of another unit."""
        if stamp < self.unit:
            return stamp < self.launch
        who = stamp & _ACTOR_MASK
        return who == actor or stamp < self._padded(self._clocks[actor]).item(who)

    def unordered(self, stamps: Array, actors: Actors) -> Array | None:
        """Which stamps do not happen before their actor's next deed; None if all do."""
        latest = int(stamps.max(initial=0))
        if latest < self.launch:
            return None
        if isinstance(actors, int):
            if self.surely_ordered(latest, actors) and stamps.min() == latest:
                return None
            found = self.unknown(stamps, self._clocks[actors])
        else:
            found = np.empty(stamps.shape, bool)
            for clock, sharers in self._by_clock(actors):
                found[sharers] = self.unknown(stamps[sharers], clock)
        if found.any():
            found &= (stamps & _ACTOR_MASK != actors) | (stamps < self.unit)
        return found if found.any() else None

    def unknown(self, stamps: Array, clock: Clock) -> Array:
        """Which of `stamps` a clock of this unit does not know."""
        who = stamps & _ACTOR_MASK
        found = np.asarray(stamps >= self._padded(clock).take(who, mode="clip"))
        if self.unit > self.launch:
            foreign = (stamps < self.unit) & (stamps >= self.launch)
            found |= foreign
            if clock.earlier and foreign.any():
                at = np.flatnonzero(foreign)
                units = np.searchsorted(self._starts, stamps[at], "right") - 1
                for unit in np.unique(units):
                    if (known := clock.earlier.get(self._starts[unit])) is not None:
                        its = at[(units == unit) & (who[at] < len(known))]
                        found[its] = stamps[its] >= known[who[its]]
        return found

    def first_unordered(self, stamps: Array, threads: Array) -> tuple[int, int] | None:
        """One of `stamps` and one of `threads` that it does not happen before."""
        for clock, sharers in self._by_clock(threads):
            for stamp in stamps[self.unknown(stamps, clock)]:
                others = threads[sharers]
                if stamp >= self.unit:
                    others = others[others != stamp & _ACTOR_MASK]
                if others.size:
                    return int(stamp), int(others[0])
        return None

    def _by_clock(self, actors: Array) -> Iterator[tuple[Clock, Array | slice]]:
        """Each clock that `actors` have, and the positions of those that have it."""
        distinct = actors
        if len(actors) > len(self._clocks):
            distinct = np.flatnonzero(np.bincount(actors))
        clocks = self._clocks[distinct].tolist()
        if (
            clocks
            and clocks[0] is clocks[-1]
            and clocks.count(clocks[0]) == len(clocks)
        ):
            yield clocks[0], slice(None)
            return
        numbers = {clock: number for number, clock in enumerate(dict.fromkeys(clocks))}
        table = np.zeros(len(self._clocks), np.int64)
        table[distinct] = [numbers[clock] for clock in clocks]
        which = table[actors]
        for clock, number in numbers.items():
            yield clock, np.flatnonzero(which == number)

    def _padded(self, clock: Clock) -> Array:
        if missing := len(self._clocks) - len(clock.known):
            clock.known = np.append(clock.known, np.full(missing, self.unit))
        return clock.known


def actors_of(stamps: Array) -> Array:
    return stamps & _ACTOR_MASK


def _absorb(earlier: dict[int, Array], more: Mapping[int, Array]) -> None:
    if not earlier:
        earlier.update(more)
        return
    for unit, known in more.items():
        held = earlier.setdefault(unit, known)
        if held is not known:
            short, long = sorted((held, known), key=len)
            earlier[unit] = np.maximum(long, np.pad(short, (0, len(long) - len(short))))
