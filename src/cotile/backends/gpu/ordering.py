"""The barriers that a kernel needs.

The language puts a barrier around every collective and every level. Code of an outer
level, which several threads run, needs them around its accesses too. All of these
start out as candidates, and one is dropped if no two accesses that it would order are
left without another barrier between them.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ...analysis.roots import roots_of, views_read, views_written
from ...ir import Op
from .fragments import FragmentPlan
from .futures import FuturePlan, awaited_by
from .memory import MemoryPlan
from .teams import Team

Side = Literal["before", "after"]

# These order, or may do, what other threads do outside the team.
_OPAQUE = ("call", "verbatim", "atomic", "fence", "poll", "barrier")
_PRIVATE = ("alloc", "var", "get", "set", "assert", "event")
_OUTPUT = "standard output"


class Access(NamedTuple):
    """`memory` is None for one that is ordered with every other."""

    memory: Hashable
    writes: bool
    threads: int


@dataclass(eq=False)
class _Node:
    """A point of the program. What `starts` here may be one that `ends` later."""

    starts: list[Access] = field(default_factory=list)
    ends: list[Access] = field(default_factory=list)
    barrier: Team | None = None
    # The threads that wait for an event or trigger one here, each for itself.
    signal: Team | None = None
    depth: int = 0
    before: list[_Node] = field(default_factory=list)
    after: list[_Node] = field(default_factory=list)


class Ordering:
    """`barriers` gives the team that meets before or after an op."""

    def __init__(
        self,
        fragments: FragmentPlan,
        memory: MemoryPlan,
        futures: FuturePlan,
    ) -> None:
        self._fragments, self._memory, self._futures = fragments, memory, futures
        self._block = fragments.block
        self._candidates: dict[tuple[Op, Side], _Node] = {}
        self._heads = [_Node()]
        self._loops: list[tuple[_Node, list[_Node]]] = []
        self._exits: list[list[_Node]] = [[]]
        self._visit(self._block.launch.body.ops)
        # Those in loops cost most, so they get the first chance to go.
        for node in sorted(self._candidates.values(), key=lambda node: -node.depth):
            if not self._is_needed(node):
                node.barrier = None
        self.barriers = {
            key: node.barrier for key, node in self._candidates.items() if node.barrier
        }

    def _add(self, node: _Node) -> _Node:
        node.depth = len(self._loops)
        self._join(self._heads, node)
        self._heads = [node]
        return node

    def _join(self, heads: Sequence[_Node], node: _Node) -> None:
        node.before += heads
        for head in heads:
            head.after.append(node)

    def _candidate(self, op: Op, side: Side, team: Team) -> None:
        if not team.is_alone:
            self._candidates[op, side] = self._add(_Node(barrier=team))

    def _visit(self, ops: Sequence[Op]) -> None:
        for op in ops:
            if op.is_pure or op.name in _PRIVATE:
                continue
            if op.definition.collective:
                self._visit_collective(op)
            elif op.regions or op.definition.terminator:
                self._visit_control(op)
            elif op.name in ("await", "bind"):
                self._visit_completion(op)
            else:
                self._visit_scalar(op)

    def _visit_control(self, op: Op) -> None:
        entry = self._heads
        if op.name == "if":
            ends = []
            for region in op.regions:
                self._heads = entry
                self._visit(region.ops)
                ends += self._heads
            self._heads = list(dict.fromkeys(ends))
        elif op.name == "parallel":
            self._candidate(op, "before", self._block.instance(op))
            self._exits.append(list(self._heads))
            self._visit(op.body.ops)
            self._heads = self._heads + self._exits.pop()
            self._candidate(op, "after", self._block.instance(op))
        elif op.regions:
            top = self._add(_Node())
            self._loops.append((top, [top] if op.name == "for" else []))
            self._visit(op.body.ops)
            self._join(self._heads, top)
            self._heads = self._loops.pop()[1]
        else:
            if op.name == "break":
                self._loops[-1 - op.number("depth")][1].extend(entry)
            elif op.name == "continue":
                self._join(entry, self._loops[-1 - op.number("depth")][0])
            else:
                self._exits[-1] += entry
            self._heads = []

    def _accesses(self, op: Op, readers: int, writers: int) -> list[Access]:
        """`readers` and `writers` are the masks of the threads that do each."""
        return [*self._walk(op, readers, writers)]

    def _walk(self, op: Op, readers: int, writers: int) -> Iterator[Access]:
        fragments = self._fragments
        for inner in op.walk():
            if inner.name in _OPAQUE:
                yield Access(None, True, readers)
            elif inner.name == "print":
                yield Access(_OUTPUT, True, writers)
            for views, writes in (
                (views_read(inner), False),
                (views_written(inner), True),
            ):
                for root in (root for view in views for root in roots_of(view)):
                    if root in fragments.computed and inner is op:
                        yield from self._walk(
                            fragments.computed[root], readers, writers
                        )
                    elif root.op is None or root in self._memory.buffers:
                        memory = self._memory.aliases.find(root)
                        yield Access(memory, writes, writers if writes else readers)

    def _visit_collective(self, op: Op) -> None:
        team, futures = self._block.team(op), self._futures
        accesses = self._accesses(op, team.mask, team.mask)
        self._candidate(op, "before", team)
        later = futures.stays_in_flight(op) or op in futures.attached
        self._add(_Node(accesses, [] if later else accesses))
        if not later and op.name != "converge":
            self._candidate(op, "after", team)

    def _visit_completion(self, op: Op) -> None:
        futures, (future,) = self._futures, awaited_by(op)
        if future.op is not None and futures.attached.get(future.op) is op:
            # The event must know of the copy before anyone else arrives there.
            team = self._block.team(future.op)
            self._add(_Node([], [Access(op.arg("event"), True, team.mask)]))
            self._candidate(op, "after", team)
        elif sources := futures.sources(future):
            team = self._block.team(sources[0])
            ends = [a for s in sources for a in self._accesses(s, team.mask, team.mask)]
            self._add(_Node([], ends))
            self._candidate(op, "after", team)

    def _visit_scalar(self, op: Op) -> None:
        block = self._block
        instance = block.instance(op)
        if op.name == "barrier" and op.text("scope") in ("block", "cluster", "grid"):
            self._add(_Node(barrier=block.present(op)))
            return
        accesses = self._accesses(op, instance.mask, instance.leaders.mask)
        signal = None
        if op.name in ("wait", "trigger"):
            signal = block.team(op) if self._is_by_each(op) else instance.leaders
        ends = accesses
        if op.name == "wait":
            # A thread that has yet to see this generation must not be overtaken.
            ends = [Access(op.arg("event"), False, instance.mask)]
        if accesses or signal:
            self._candidate(op, "before", instance)
            self._add(_Node(accesses, ends, signal=signal))
            self._candidate(op, "after", instance)

    def _is_by_each(self, op: Op) -> bool:
        """Whether each thread that gets to a `wait` or `trigger` counts for itself."""
        event = op.arg("event").op
        assert event is not None
        in_level = bool(self._block.nesting.places[op].levels)
        return op.name == "wait" or (in_level and not event.number("count"))

    def _is_needed(self, node: _Node) -> bool:
        team = node.barrier
        assert team is not None
        earlier = self._reach(node, team, backwards=True)
        later = earlier and self._reach(node, team, backwards=False)
        return any(
            (a.memory is None or b.memory is None or a.memory is b.memory)
            and (a.writes or b.writes)
            and any(_are_apart(a.threads & m, b.threads & m) for m in team.masks)
            for a in earlier
            for b in later
        )

    def _reach(self, start: _Node, team: Team, *, backwards: bool) -> set[Access]:
        """The accesses on one side of `start`, up to the barriers that cover `team`."""
        found: set[Access] = set()
        seen, pending = {start}, [start]
        while pending:
            node = pending.pop()
            for other in node.before if backwards else node.after:
                if other in seen:
                    continue
                seen.add(other)
                if other.barrier and other.barrier.covers(team):
                    continue
                pending.append(other)
                found.update(other.ends if backwards else other.starts)
                if other.barrier and not team.covers(other.barrier):
                    found.add(Access(None, True, other.barrier.mask))
                if other.signal and not other.signal.covers(team):
                    found.add(Access(None, True, other.signal.mask))
        return {access for access in found if access.threads & team.mask}


def _are_apart(a: int, b: int) -> bool:
    """Whether two sets of threads have members that are not the same thread."""
    return bool(a and b) and (a | b).bit_count() > 1
