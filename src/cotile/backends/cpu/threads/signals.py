"""Triggers and waits in device code, and the counts that complete a generation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product

from ....analysis.arrivals import arrival_counts, triggers_of
from ....analysis.nesting import conjuncts
from ....diagnostics import CompileError, Diagnostic
from ....ir import I64, U8, Op, Value
from ....ir.rewrite import Rewriter
from .cohort import Indices
from .events import Event
from .lockstep import Lockstep
from .plan import Plan
from .storage import Home


class Signals(Lockstep):
    """`events` starts with the host's.

    `rank` is this block's among the `ranks` blocks that can reach each other's events.
    """

    def __init__(
        self, host: Rewriter, plan: Plan, events: Mapping[Value, Event]
    ) -> None:
        super().__init__(host, plan)
        self.events = dict(events)
        self.rank, self.ranks = self.b.index(0), 1
        self._seen: dict[Value, Home] = {}

    def rewrite(self, op: Op) -> None:
        if op.name == "trigger":
            self._trigger(op)
        elif op.name in ("wait", "poll"):
            self._wait(op)
        elif op.name != "event":
            super().rewrite(op)

    def _is_own(self, event: Value) -> bool:
        return self.nesting.declared(event) is not None

    def _trigger(self, op: Op) -> None:
        b, event = self.b, self.events[op.arg("event")]
        number = event.number(op, self.value(op.arg("index")))
        own = self._is_own(op.arg("event"))
        ranks = self.ranks if own and op.attrs["cluster"] else 1
        slot = event.slot(self.rank if own else 0, number)
        if self.place.levels:
            threads = self.present() * self.nesting.width(self.place.levels[-1])
        else:
            threads = b.cdiv(event.count(slot), ranks)
        if ranks == 1:
            event.arrive(slot, threads)
            return
        with b.scf_for(0, ranks) as rank:
            event.arrive(event.slot(rank, number), threads)

    def _wait(self, op: Op) -> None:
        event, index = self.events[op.arg("event")], self.value(op.arg("index"))
        number, ring = event.number(op, index), bool(op.attrs["ring"])
        slot = event.slot(self.rank if self._is_own(op.arg("event")) else 0, number)
        if ring:
            generation = index // event.slots
        elif op.name == "poll":
            seen = self._seen[op.arg("event")]
            generation = self.b.load(seen.array, [self.position(seen, {}), number])
        else:
            seen = self._seen[op.arg("event")]
            with self.copies(seen) as waiter:
                event.wait_next(slot, seen.array, [waiter, number])
            return
        if op.name == "poll":
            self.values[op.value] = event.is_complete(slot, generation, ring=ring)
        else:
            event.wait(slot, generation, ring=True)

    def start_waiters(self) -> None:
        """At the top of a block: no thread has seen a generation yet."""
        apart: dict[Value, set[Value]] = {}
        for op, place in self.nesting.places.items():
            if op.name in ("wait", "poll") and not op.attrs["ring"]:
                axes = apart.setdefault(op.arg("event"), set())
                axes.update(filter(self.plan.in_fibers, place.axes))
                axes.update(*map(self.variation.divergence, place.controls))
        for event, axes in apart.items():
            slots, grain = self.events[event].slots, self.grain_of(axes)
            self._seen[event] = self.new_home(I64, [slots], "local", [], grain)
            self.b.fill(self._seen[event].array, 0)

    def count_arrivals(self, old: Value, cluster: Sequence[Indices]) -> None:
        """Set the counts of an event of each of the blocks of `cluster`."""
        b, event = self.b, self.events[old]
        counts = arrival_counts(old, self.variation)
        if counts is not None and len(set(counts)) > 1:
            for rank, number in product(range(len(cluster)), range(event.slots)):
                event.set_count(event.slot(rank, number), counts[number])
            return
        with b.scf_for(0, event.slots) as slot:
            if counts is None:
                totals = self._totals(old, slot, cluster)
            else:
                totals = [b.index(counts[0])] * len(cluster)
            for rank, total in enumerate(totals):
                event.set_count(event.slot(rank, slot), total)

    def _totals(
        self, old: Value, slot: Value, cluster: Sequence[Indices]
    ) -> list[Value]:
        b, triggers = self.b, triggers_of(old, self.variation)
        totals = [self.arrivals(triggers, slot, block) for block in cluster]
        remote = [op for op in triggers if op.attrs["cluster"] and len(cluster) > 1]
        if remote:
            sent = [self.arrivals(remote, slot, block) for block in cluster]
            totals = [sum(sent, own) - to for own, to in zip(totals, sent, strict=True)]
        return [b.select(n > 0, n, len(cluster) if remote else 1) for n in totals]

    def arrivals(self, triggers: Sequence[Op], number: Value, block: Indices) -> Value:
        """Count the distinct threads of `block` that may arrive at a slot."""
        b, nesting = self.b, self.nesting
        triggers = [op for op in triggers if nesting.places[op].levels]
        threads = b.index(0)
        for op in triggers:
            self._require_fixed_levels(op)
            threads = b.max(
                threads, self.threads_in(nesting.places[op].levels[0], block)
            )
        marks = b.alloc(U8, [threads], "local")
        b.fill(marks, 0)
        for op in triggers:
            self._mark(op, number, block, marks)
        total = b.var(b.index(0))
        with b.scf_for(0, threads) as thread:
            b.set(total, b.get(total) + b.index(b.load(marks, [thread])))
        return b.get(total)

    def _require_fixed_levels(self, trigger: Op) -> None:
        nesting = self.nesting
        for level in nesting.places[trigger].levels:
            for extent in level.args("extents"):
                if not nesting.is_fixed(extent) or self.variation.axes_of(extent):
                    raise CompileError(
                        Diagnostic(
                            "unknown-arrival-count",
                            "the number of threads that trigger this event is not "
                            "known when the block starts",
                            trigger.loc,
                            "state it in the declaration, as in `event<128>`",
                        )
                    )

    def _mark(self, trigger: Op, number: Value, block: Indices, marks: Value) -> None:
        b, nesting = self.b, self.nesting
        place = nesting.places[trigger]
        spans = {axis: self.whole(axis, block) for axis in place.axes}
        guards = [g for g in conjuncts(place.guards) if nesting.is_fixed(g.cond)]
        with self.visiting(spans, guards, block) as thread:
            chosen = b.cmp_eq(number, number)
            if nesting.is_fixed(index := trigger.arg("index")):
                slot = self.value_at(index, thread)
                slots = self.events[trigger.arg("event")].slots
                chosen = b.cmp_eq(
                    slot % slots if trigger.attrs["ring"] else slot, number
                )
            first = self.number(place.levels, 1, thread)
            with b.scf_if(chosen):
                b.fill(b.window(marks, [first], [nesting.width(place.levels[-1])]), 1)
