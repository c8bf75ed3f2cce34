"""Which hardware threads run each level, and which of them act together.

Every thread runs the whole program. Code of an outer level is run by all the threads
of its instance, and the first of them performs its effects.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod

import numpy as np

from ...analysis.nesting import THREADS_IN, Place, conjuncts, instances_of, unit_of
from ...analysis.roots import roots_of, views_written
from ...analysis.variation import Variation, is_private
from ...ir import U16, IRBuilder, Op, PtrType, Value, as_int
from ...ir.arithmetic import Array
from .capacities import Capacities
from .refusal import refusal

MAX_THREADS = 1024
# Without levels of its own, a block gets the larger size for a large accumulator.
_DEFAULT_THREADS = (128, 256)
_DEFAULT_WARPS = 4
_LARGE_ACCUMULATOR = 128 * 128


def _mask_of(threads: Iterable[int]) -> int:
    return sum(1 << thread for thread in threads)


@dataclass(frozen=True)
class Team:
    """Disjoint groups of thread numbers, each of which acts as one.

    If `open`, only the launch knows which of a group's threads take part.
    """

    groups: tuple[tuple[int, ...], ...]
    open: bool = False

    @cached_property
    def masks(self) -> tuple[int, ...]:
        return tuple(map(_mask_of, self.groups))

    @cached_property
    def mask(self) -> int:
        return sum(self.masks)

    @cached_property
    def size(self) -> int:
        """How many threads of each group share the work."""
        return min(map(len, self.groups), default=1)

    @cached_property
    def is_alone(self) -> bool:
        return all(len(group) == 1 for group in self.groups)

    @cached_property
    def leaders(self) -> Team:
        return Team(tuple(group[:1] for group in self.groups))

    @cached_property
    def each_alone(self) -> Team:
        return self.split(1)

    def covers(self, other: Team) -> bool:
        """Whether each group of `other` lies in one group of this team."""
        if other.mask & ~self.mask or (self.open and self != other):
            return False
        return all(any(not m & ~mine for mine in self.masks) for m in other.masks)

    def split(self, grain: int) -> Team:
        """The team, divided further at each multiple of `grain`."""
        parts: dict[tuple[int, int], list[int]] = {}
        for number, group in enumerate(self.groups):
            for thread in group:
                parts.setdefault((number, thread // grain), []).append(thread)
        return Team(tuple(map(tuple, parts.values())), self.open and grain > 1)

    def lies_within(self, unit: int) -> bool:
        """Whether each group lies in one aligned run of `unit` threads."""
        return all(group[0] // unit == group[-1] // unit for group in self.groups)

    def is_made_of(self, unit: int) -> bool:
        """Whether each group is a union of aligned runs of `unit` threads."""
        parts = self.split(unit).groups
        return not self.open and all(len(part) == unit for part in parts)

    @cached_property
    def is_regular(self) -> bool:
        """Whether the groups are runs of one length, a multiple of it apart."""
        return not self.open and all(
            group[-1] - group[0] + 1 == len(group) == self.size
            and (group[0] - self.groups[0][0]) % self.size == 0
            for group in self.groups
        )

    def emit_rank(self, b: IRBuilder, thread: Value) -> Value:
        """A member's position in its group."""
        ranks = {t: rank for group in self.groups for rank, t in enumerate(group)}
        return emit_lookup(b, thread, ranks)

    def emit_each(self, b: IRBuilder, thread: Value, values: Iterable[int]) -> Value:
        """The one of `values`, each below 2^16, that belongs to a member's group."""
        pairs = zip(self.groups, values, strict=True)
        return emit_lookup(b, thread, {t: n for group, n in pairs for t in group})


def emit_lookup(b: IRBuilder, thread: Value, table: dict[int, int]) -> Value:
    """`table[thread]`, as arithmetic if the table has a pattern."""
    if len(set(table.values())) <= 1:
        return b.index(next(iter(table.values()), 0))
    first, top = min(table), max(table.values())
    start = table[first]
    change = next(t for t in sorted(table) if table[t] != start)
    run, step = change - first, table[change] - start
    position = b.max(thread - first, 0) if first else thread
    if all(n == start + (t - first) // run * step for t, n in table.items()):
        value = position // run * step + start
        return b.min(value, top) if step > 0 else value
    if all(n == (t - first) % (top + 1) for t, n in table.items()):
        return position % (top + 1)
    content = np.zeros(max(table) + 1, np.uint16)
    content[list(table)] = list(table.values())
    entries = b.bitcast(b.data(content.tobytes()), PtrType(U16))
    return b.min(b.index(b.ptr_load(b.ptr_add(entries, thread), U16)), top)


class Block:
    """The hardware threads of one block of a launch, in warps of `lanes`.

    Where a warp is wider than a group, each of the author's threads is an instance of
    `stretch` lanes, so that a group fills a warp and all threads keep their order.
    If the block is `packed`, or would get too large, several groups share a warp.
    """

    def __init__(
        self,
        launch: Op,
        capacities: Capacities,
        lanes: int,
        *,
        packed: bool = False,
    ) -> None:
        self.launch, self.lanes = launch, lanes
        self.capacities = capacities
        self.variation = Variation(launch)
        self.nesting = self.variation.nesting
        self.stretch = 1 if packed else self._choose_stretch()
        self.threads = self._count_threads()
        self.everyone = Team((tuple(range(self.threads)),))
        self._teams: dict[tuple[Place, frozenset[Value]], Team] = {}

    def _choose_stretch(self) -> int:
        nesting, stretch = self.nesting, self.lanes // THREADS_IN["group"]
        levels = [op for op in nesting.places if op.name == "parallel"]
        narrow = any(
            unit_of(level) > 1 and nesting.width(level) % (unit_of(level) * stretch)
            for level in levels
        )
        return stretch if narrow and self._needed() * stretch <= MAX_THREADS else 1

    def _needed(self) -> int:
        """How many of the author's threads a block with levels has."""
        levels = self.nesting.children[self.launch]
        return max(self.room(level) * self.nesting.width(level) for level in levels)

    def width(self, level: Op) -> int:
        """The hardware threads of one instance of a level."""
        return self.nesting.width(level) * self.stretch

    def _count_threads(self) -> int:
        nesting, ops = self.nesting, self.nesting.places
        levels = nesting.children[self.launch]
        if levels:
            needed = max(self._needed() * self.stretch, 1)
            if needed > MAX_THREADS:
                raise refusal(
                    levels[0],
                    f"a block has {needed} threads, and a GPU's at most {MAX_THREADS}",
                    "use fewer threads, and more blocks or a loop",
                )
            together = any(op.definition.collective for op in ops)
            return -(-needed // self.lanes) * self.lanes if together else needed
        private = any(
            op.name == "call" and any(map(is_private, op.operands)) for op in ops
        )
        if private or not any(op.definition.collective for op in ops):
            return 1
        shapes = [
            self.capacities.of_view(op.operands[0]) for op in ops if op.name == "mma"
        ]
        large = any(prod(shape or ()) >= _LARGE_ACCUMULATOR for shape in shapes)
        return max(_DEFAULT_THREADS[large], _DEFAULT_WARPS * self.lanes)

    def room(self, level: Op) -> int:
        """The most instances that a level can have."""
        if (static := instances_of(level)) is not None:
            return static
        outer = self.nesting.places[level].levels
        threads = self.nesting.width(outer[-1]) if outer else MAX_THREADS
        fits = threads // self.nesting.width(level)
        shape = self.capacities.of_extents(level.args("extents"))
        return fits if shape is None else min(fits, prod(shape))

    def team(self, op: Op) -> Team:
        """The threads that reach `op` with the same operands."""
        place, axes = self.nesting.places[op], self.variation.team(op)
        for level in place.levels if op.definition.collective else ():
            tangled = set(_open_axes(level)).intersection(place.axes)
            if tangled & axes and not tangled <= axes:
                raise refusal(
                    op,
                    "only the launch knows which threads do this together",
                    "give the level a constant extent on each axis but its first",
                )
        return self.grouped(place, axes)

    def instance(self, op: Op) -> Team:
        """The threads of each instance of the innermost level around `op`."""
        place = self.nesting.places[op]
        return self.grouped(place, frozenset(place.axes))

    def present(self, op: Op) -> Team:
        """The threads of the levels around `op`, whether or not they get to it."""
        return self.grouped(replace(self.nesting.places[op], controls=()), frozenset())

    def grain(self, storage: Value) -> int:
        """How many consecutive threads share one copy of a private buffer."""
        axes = self.variation.stored(storage)
        levels = [self.nesting.level_of[axis] for axis in axes]
        levels += self._partial_writers.get(storage, ())
        return min(map(self.width, levels), default=self.threads)

    @cached_property
    def _partial_writers(self) -> dict[Value, set[Op]]:
        """The levels that write a cell or `local` buffer while other lanes idle."""
        found: dict[Value, set[Op]] = {}
        for op, place in self.nesting.places.items():
            written = [*op.groups[0]] if op.name in ("set", "verbatim") else []
            views = (v for v in views_written(op) if v.tensor.space == "local")
            for storage in written + [root for v in views for root in roots_of(v)]:
                outer = (self.nesting.declared(storage) or Place()).levels
                levels = place.levels[len(outer) :]
                found.setdefault(storage, set()).update(filter(self._has_gaps, levels))
        return found

    def _has_gaps(self, level: Op) -> bool:
        outer = self.nesting.places[level].levels
        room = self.width(outer[-1]) if outer else self.threads
        return (instances_of(level) or 0) * self.width(level) < room

    def grouped(self, place: Place, axes: frozenset[Value]) -> Team:
        """The threads that get to `place`, grouped by their indices along `axes`."""
        if (place, axes) not in self._teams:
            self._teams[place, axes] = self._group(place, axes)
        return self._teams[place, axes]

    def _group(self, place: Place, axes: frozenset[Value]) -> Team:
        roles, axes_of = self.variation.roles, self.variation.axes_of
        present, indices, unknown = self._indices(place)
        guards = conjuncts(place.guards)
        constant = [
            guard
            for guard in guards
            if roles.holds(guard) is not None
            and unknown.isdisjoint(axes_of(guard.cond))
        ]
        mask = roles.meeting(constant).mask
        if mask.ndim:
            at = [indices[axis] for axis in place.axes[: mask.ndim]][::-1]
            sizes = zip(at, mask.shape, strict=True)
            mask = mask[tuple(np.minimum(index, size - 1) for index, size in sizes)]
        for guard in guards:
            if guard not in constant:
                unknown |= axes_of(guard.cond).intersection(place.axes)
        groups: dict[tuple[int, ...], list[int]] = {}
        keys = [indices[axis].tolist() for axis in place.axes if axis in axes]
        for thread in np.flatnonzero(present & mask).tolist():
            groups.setdefault(tuple(key[thread] for key in keys), []).append(thread)
        return Team(tuple(map(tuple, groups.values())), not unknown <= axes)

    def _indices(self, place: Place) -> tuple[Array, dict[Value, Array], set[Value]]:
        """Who is in the levels, each thread's indices, and the axes of open extent."""
        rest = np.arange(self.threads)
        present = np.ones(self.threads, bool)
        indices: dict[Value, Array] = {}
        unknown: set[Value] = set()
        for level in place.levels:
            ordinal, rest = np.divmod(rest, self.width(level))
            present &= ordinal < self.room(level)
            tangled = _open_axes(level)
            axes = list(zip(level.body.args, level.args("extents"), strict=True))
            for index, extent in reversed(axes[len(tangled) :]):
                size = max(as_int(extent) or 0, 1)
                ordinal, indices[index] = np.divmod(ordinal, size)
            indices.update(dict.fromkeys(tangled, ordinal))
            unknown.update(set(tangled).intersection(place.axes))
        return present, indices, unknown


def _open_axes(level: Op) -> Sequence[Value]:
    """The axes up to the last of open extent. Only their joint index is known."""
    extents = enumerate(level.args("extents"), start=1)
    last = max((n for n, extent in extents if as_int(extent) is None), default=0)
    return level.body.args[:last]
