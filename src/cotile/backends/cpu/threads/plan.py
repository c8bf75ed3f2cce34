"""Decides which levels of a launch run in lockstep, and which become fibers.

Threads in lockstep are loops, cut wherever an op is *across* their axis: where it needs
all of them to have arrived. That fails if they reach such an op on different paths, or
if one must run ahead while another waits. Their level then becomes fibers, and so does
every level around it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from ....analysis.nesting import LOOPS, THREADS_IN, Guard, Place, conjuncts, unit_of
from ....analysis.spins import find_spins
from ....analysis.variation import NO_AXES, Axes, Variation
from ....ir import Op, Value, as_int

_WAITS = ("wait", "poll")
_MOST_RANGES = 16


class Plan:
    """`across` has the axes that an op, or one in it, brings together.

    `fibers` are levels, and `meetings` the collectives whose teams span several fibers.
    A level in `ranges` has a fiber for the threads between each two of its bounds.
    """

    def __init__(self, launch: Op) -> None:
        self.variation = Variation(launch)
        self.nesting = self.variation.nesting
        self.roles = self.variation.roles
        self.spins = find_spins(self.nesting)
        self.across: dict[Op, Axes] = {}
        self.fibers: set[Op] = set()
        self.ranges: dict[Op, list[int]] = {}
        self.meetings: dict[Op, int] = {}
        for op, place in reversed(self.nesting.places.items()):
            if place.axes and (axes := self._across(op, place)):
                self.across[op] = axes
        settled: tuple[int, ...] = ()
        while settled != self._progress():
            settled = self._progress()
            for op, place in self.nesting.places.items():
                if place.axes:
                    self._consider(op, place)

    @cached_property
    def unit(self) -> str:
        """What is scheduled as one task: a block, a cluster or the whole grid."""
        ops, declared = self.nesting.places, self.nesting.declared
        scopes = {op.text("scope") for op in ops if op.name == "barrier"}
        for op in ops:
            if op.name in (*_WAITS, "trigger") and not declared(op.arg("event")):
                scopes.add("grid")
            elif op.name == "trigger" and op.attrs["cluster"]:
                scopes.add("cluster")
        if "grid" in scopes or any("global" in s.spaces for s in self.spins.values()):
            return "grid"
        return "cluster" if "cluster" in scopes else "block"

    @cached_property
    def numbers_threads(self) -> bool:
        """Whether a barrier among fibers or a C++ call may need a thread's number."""
        asking = ("call", "barrier") if self.fibers else ("call",)
        return any(op.name in asking for op in self.nesting.places)

    def in_fibers(self, axis: Value) -> bool:
        return self.nesting.level_of[axis] in self.fibers

    def _across(self, op: Op, place: Place) -> Axes:
        if op.name == "barrier":
            scope, level_of = op.text("scope"), self.nesting.level_of
            return frozenset(
                axis
                for axis in place.axes
                if scope not in THREADS_IN
                or unit_of(level_of[axis]) < THREADS_IN[scope]
            )
        if op.name in _WAITS:
            return frozenset(place.axes)
        if op.definition.collective:
            team = frozenset(place.axes) if place.apply else self.variation.team(op)
            return frozenset(place.axes) - team
        inner = [self.across.get(o, NO_AXES) for r in op.regions for o in r.ops]
        return NO_AXES.union(*inner).intersection(place.axes)

    def _progress(self) -> tuple[int, ...]:
        return len(self.fibers), len(self.meetings), *map(len, self.ranges.values())

    def _consider(self, op: Op, place: Place) -> None:
        """Separate the threads that `op` keeps from running in lockstep."""
        variation = self.variation
        watches = op in self.spins and self.spins[op].spaces
        if watches or (op.name == "call" and op.attrs["converges"]):
            self._separate(place.axes)
        elif op.name == "alloc":
            self._separate(variation.axes_of(op.value))
        elif op not in self.across:
            return
        elif op.name in LOOPS or op.name == "parallel":
            parting = variation.divergence(op).intersection(place.axes)
            last = max((self.nesting.depth_of[axis] for axis in parting), default=-1)
            self._separate(self.across[op].intersection(place.axes[: last + 1]))
        elif op.name == "barrier":
            guards = self._unlike_exits(op, place)
            self._separate(self.across[op] & self._choosing(guards), guards)
            if op.text("scope") in THREADS_IN:
                self.ranges.pop(place.levels[-1], None)
        elif op.name in _WAITS:
            self._separate(variation.axes_of(op.arg("index")))
            self._separate(self._left_behind(place), place.guards)
        elif op.definition.collective and self.spans_fibers(place, self.across[op]):
            self.meetings.setdefault(op, len(self.meetings))
            self._separate(variation.team(op))
            self._separate(self._left_behind(place), place.guards)

    def _separate(self, axes: Iterable[Value], guards: Sequence[Guard] = ()) -> None:
        """Give threads that differ in `axes` their own fibers; or, if that is only
        because of `guards`, threads that those tell apart."""
        for axis in axes:
            level = self.nesting.level_of[axis]
            bounds = self._bounds(axis, guards)
            if bounds and (level in self.ranges or level not in self.fibers):
                self.ranges[level] = sorted(bounds.union(self.ranges.get(level, ())))
            if not bounds or len(self.ranges.get(level, ())) > _MOST_RANGES:
                self.ranges.pop(level, None)
            self.fibers.update((level, *self.nesting.places[level].levels))

    def _bounds(self, axis: Value, guards: Sequence[Guard]) -> set[int]:
        """Where a level of threads along one axis splits so that `guards` never split a
        part, its two ends included. Nothing if that cannot be told."""
        level, extent = (
            self.nesting.level_of[axis],
            as_int(self.nesting.extent_of[axis]),
        )
        if not guards or not extent or unit_of(level) > 1 or len(level.body.args) > 1:
            return set()
        varying = [g for g in conjuncts(guards) if axis in self.variation.divergence(g)]
        tables = [self.roles.holds(guard) for guard in varying]
        bounds = {0, extent}
        for table in tables:
            if table is None:
                return set()
            rows = table.reshape(extent, -1)
            bounds.update(np.flatnonzero((rows[1:] != rows[:-1]).any(1)) + 1)
        return set(map(int, bounds))

    def _choosing(self, guards: list[Guard]) -> Axes:
        return NO_AXES.union(*map(self.variation.divergence, guards))

    def _unlike_exits(self, barrier: Op, place: Place) -> list[Guard]:
        """The guards of a barrier, less those that only let the other threads end."""
        level = place.levels[-1]
        guards = place.guards
        if level in self.fibers:
            return guards
        depth, ops = len(self.nesting.places[level].guards), level.body.ops
        kept = guards[:depth]
        for position, guard in enumerate(guards[depth:], depth):
            last = next(op for op in reversed(ops) if op.name != "converge")
            taken = int(not guard.truth)
            if (
                last.name != "if"
                or barrier not in last.regions[taken].walk()
                or any(op in self.across for op in last.regions[1 - taken].ops)
            ):
                return kept + guards[position:]
            ops = last.regions[taken].ops
        return kept

    def spans_fibers(self, place: Place, along: Iterable[Value]) -> bool:
        """Whether threads at `place` that differ `along` axes are several fibers."""
        axes = [axis for axis in along if self.in_fibers(axis)]
        if not axes:
            return False
        others = [axis for axis in place.axes if not self.in_fibers(axis)]
        mask = self.roles.members(place).mask
        present = mask.any(self.roles.dimensions(mask, others), keepdims=True)
        last = place.axes[-1]
        bounds = self.ranges.get(self.nesting.level_of[last])
        if bounds and last in axes:
            # The first thread of a range stands for all of it.
            threads = self.roles.spread(np.asarray(present), [last])
            assert threads is not None
            present = np.zeros_like(threads)
            present[bounds[:-1]] = np.logical_or.reduceat(threads, bounds[:-1])
        return not self.roles.at_most_one(np.asarray(present), axes)

    def _left_behind(self, place: Place) -> Axes:
        """The axes of threads that may be needed while those at `place` are blocked."""
        axes, level = self._choosing(place.guards), place.levels[-1]
        threads = {a for a in axes if unit_of(self.nesting.level_of[a]) == 1}
        if not threads or level in self.fibers:
            return axes
        signals = [
            op
            for op in level.body.walk()
            if op.name in ("trigger", "barrier") or op in self.meetings
        ]
        if all(self._can_follow(signal, place, threads) for signal in signals):
            return axes - threads
        return axes

    def _can_follow(self, signal: Op, blocked: Place, threads: set[Value]) -> bool:
        """Whether nobody is held up if `signal` waits for the threads at `blocked`.

        So it is if only those threads give the signal, or if it takes them all.
        """
        place = self.nesting.places[signal]
        signalling, waiting = conjuncts(place.guards), conjuncts(blocked.guards)
        if set(waiting) <= set(signalling):
            return True
        first = self.roles.meeting(set(signalling) - set(waiting))
        second = self.roles.meeting(set(waiting) - set(signalling))
        givers, waiters = (
            self.roles.members(place).mask,
            self.roles.members(blocked).mask,
        )
        givers, waiters = np.broadcast_arrays(givers, waiters)
        dimensions = self.roles.dimensions(givers, threads)
        outside = (givers & ~waiters).any(dimensions) | (
            givers.any(dimensions) & (not second.exact)
        )
        missing = (waiters & ~givers).any(dimensions) | (not first.exact)
        if signal.name == "trigger":
            event = signal.arg("event").op
            stated = event is not None and event.number("count") > 0
            missing |= stated or bool(self.variation.axes_of(signal.arg("index")))
        return not np.any(outside & missing & waiters.any(dimensions))
