"""Where each op of a launch stands: in which levels, under which control flow.

An *axis* is an index of a level below the block. One of extent 1 seldom tells threads
apart, and is then left out. A block's threads are numbered as on a GPU: a group-4
starts at a multiple of 128, a group at a multiple of 32, and the instances of a level
follow each other in row-major order.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..ir.core import Op, Region, Value, as_int
from .roots import roots_written

THREADS_IN = {"group4": 128, "group": 32, "thread": 1}
LOOPS = ("for", "loop")


class Guard(NamedTuple):
    """A condition that has the value `truth` for every thread that gets here."""

    cond: Value
    truth: bool


@dataclass(frozen=True, eq=False)
class Place:
    """The surroundings of an op, each part listed outermost first.

    `levels` leaves out the block. `controls` are guards and loops; a level counts as a
    loop from the first statement on that some of its instances may `exit` from.
    """

    levels: tuple[Op, ...] = ()
    axes: tuple[Value, ...] = ()
    controls: tuple[Guard | Op, ...] = ()
    apply: Op | None = None

    @property
    def guards(self) -> list[Guard]:
        return [control for control in self.controls if isinstance(control, Guard)]

    def under(self, control: Guard | Op) -> Place:
        return replace(self, controls=(*self.controls, control))

    def inside(self, outer: Place) -> tuple[Guard | Op, ...]:
        """The controls between `outer`, which encloses this place, and here."""
        return self.controls[len(outer.controls) :]


def conjuncts(guards: Iterable[Guard]) -> list[Guard]:
    """The smallest guards that together say the same as `guards`."""
    found, pending = [], list(guards)[::-1]
    while pending:
        cond, truth = guard = pending.pop()
        op = cond.op
        if op is not None and op.name == "not":
            pending.append(Guard(op.arg("a"), not truth))
        elif op is not None and op.name == ("and" if truth else "or"):
            pending += [Guard(operand, truth) for operand in op.operands[::-1]]
        else:
            found.append(guard)
    return found


def unit_of(level: Op) -> int:
    """The threads in one instance of a level below the block."""
    return THREADS_IN[level.text("level")]


def instances_of(level: Op) -> int | None:
    """How many instances a level has, if that is known before the launch."""
    extents = [as_int(extent) for extent in level.args("extents")]
    known = [max(extent, 0) for extent in extents if extent is not None]
    return math.prod(known) if len(known) == len(extents) else None


def same_shape(one: Op, other: Op) -> bool:
    """Whether two levels have the same threads."""
    return one.attrs == other.attrs and one.args("extents") == other.args("extents")


def exiting_branch(op: Op) -> int | None:
    """The branch of an `if` that ends in the only `exit` that the `if` holds."""
    if op.name != "if":
        return None
    ends = [region.ops[-1] if region.ops else None for region in op.regions]
    found = exits_in(op)
    return ends.index(found[0]) if len(found) == 1 and found[0] in ends else None


def exits_in(op: Op) -> list[Op]:
    """The ops in `op` that end an instance of the level around it."""
    if op.name in ("exit", "return"):
        return [op]
    regions = () if op.name == "parallel" else op.regions
    return [
        end for region in regions for inner in region.ops for end in exits_in(inner)
    ]


class Nesting:
    """The structure of one launch, a `parallel` op of level block.

    `places` holds every op in the launch, each before those nested in it. `escapes`
    gives, for a loop or level, the ops that leave it or end one of its iterations.
    `counters` gives the op that binds an index of a loop or an `apply`, and `singles`
    are the indices of levels that are no axes.
    """

    def __init__(self, launch: Op) -> None:
        self.launch = launch
        self.places: dict[Op, Place] = {}
        self.level_of: dict[Value, Op] = {}
        self.extent_of: dict[Value, Value] = {}
        self.depth_of: dict[Value, int] = {}
        self.children: dict[Op, list[Op]] = defaultdict(list)
        self.escapes: dict[Op, list[Op]] = defaultdict(list)
        self.singles: set[Value] = set()
        self.counters: dict[Value, Op] = {}
        self._visit(launch.body, Place())

    def declared(self, value: Value) -> Place | None:
        """The place of the op that makes `value`, if that is in the launch."""
        return None if value.op is None else self.places.get(value.op)

    def sources(self, value: Value) -> set[Value]:
        """What the pure ops of the launch compute `value` from."""
        pending, seen = [value], {value}
        found = set()
        while pending:
            part = pending.pop()
            if part.op is not None and part.op.is_pure and part.op in self.places:
                fresh = set(part.op.operands) - seen
                seen |= fresh
                pending += fresh
            else:
                found.add(part)
        return found

    def is_fixed(self, value: Value) -> bool:
        """Whether `value` follows from the host's values and the indices of levels."""
        return not any(
            source in self.counters or source.op in self.places
            for source in self.sources(value)
        )

    def width(self, level: Op) -> int:
        """The thread numbers that an instance takes: more if it is given more threads.

        A level inside it whose size is known only at launch must fit in this many.
        """
        unit = unit_of(level)
        inner = [(instances_of(c) or 1) * self.width(c) for c in self.children[level]]
        return -(-max([unit, *inner]) // unit) * unit

    def _visit(self, region: Region, place: Place) -> None:
        for op in region.ops:
            self._add(op, place)

    def _add(self, op: Op, place: Place) -> None:
        self.places[op] = place
        if op.regions and op.name != "parallel":
            self.counters.update(dict.fromkeys(op.body.args, op))
        if op.name == "if":
            for region, truth in zip(op.regions, (True, False), strict=True):
                if region.ops:
                    self._visit(region, place.under(Guard(op.arg("cond"), truth)))
        elif op.name in LOOPS:
            self._visit(op.body, place.under(op))
        elif op.name == "parallel":
            self._add_level(op, place)
        elif op.regions:
            self._visit(op.body, replace(place, apply=place.apply or op))
        elif op.definition.terminator:
            self._add_escape(op, place)

    def _add_level(self, level: Op, place: Place) -> None:
        self.children[place.levels[-1] if place.levels else self.launch].append(level)
        axes = list(place.axes)
        apart = instances_of(level) == 1 and self._writes_for_few(level, place)
        for index, extent in zip(level.body.args, level.args("extents"), strict=True):
            if as_int(extent) != 1 or apart:
                self.level_of[index], self.extent_of[index] = level, extent
                self.depth_of[index] = len(axes)
                axes.append(index)
            else:
                self.singles.add(index)
        place = replace(place, levels=(*place.levels, level), axes=tuple(axes))
        for op in level.body.ops:
            branch = exiting_branch(op)
            if branch is None and op.regions and level not in place.controls:
                place = place.under(level) if exits_in(op) else place
            self._add(op, place)
            if branch is not None:
                place = place.under(Guard(op.arg("cond"), branch == 1))

    def _writes_for_few(self, level: Op, place: Place) -> bool:
        """Whether `level` sets its copy of something that another level has too."""
        inside = set(level.walk())
        written = [op.arg("var") for op in inside if op.name == "set"]
        written += [r for r in roots_written(level) if r.tensor.space == "local"]
        return any(storage.op not in inside for storage in written) and any(
            op.name == "parallel" and op not in inside and not same_shape(op, level)
            for op in (place.levels[-1] if place.levels else self.launch).body.walk()
        )

    def _add_escape(self, op: Op, place: Place) -> None:
        loops = [control for control in place.controls if isinstance(control, Op)]
        if op.name in ("break", "continue"):
            left = loops[-1 - op.number("depth") :]
        elif place.levels and place.levels[-1] in loops:
            left = loops[loops.index(place.levels[-1]) :]
        else:
            left = []
        for loop in left:
            self.escapes[loop].append(op)
