"""A launch: which blocks are scheduled as one task, and what they have in common."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from ....analysis.arrivals import triggers_of
from ....analysis.nesting import Place
from ....ir import Op, Value
from ....ir.rewrite import Rewriter
from .calls import emit_call
from .cohort import Span
from .events import Event
from .multicast import Multicasts
from .plan import Plan


class LaunchWriter(Multicasts):
    def __init__(
        self, host: Rewriter, launch: Op, events: Mapping[Value, Event]
    ) -> None:
        super().__init__(host, Plan(launch), events)
        self.launch, self.cluster = launch, launch.number("cluster")
        self.grid = host.mapped(launch.args("extents"))

    def write_launch(self) -> None:
        b, unit = self.b, self.plan.unit
        b.require(
            b.cmp_eq(self.grid[0] % self.cluster, 0),
            *("the grid has ", self.grid[0], " blocks along its first axis, which "),
            f"clusters of {self.cluster} do not divide",
            code="cluster-size",
            hint=f"round the number of blocks up to a multiple of {self.cluster}",
        )
        for event in self.events:
            self._count_host_arrivals(event)
        self.ranks = 1 if unit == "block" else self.cluster
        with self._tasks([self.grid[0] // self.ranks, *self.grid[1:]]) as indices:
            self._write_cluster(indices)

    @contextmanager
    def _tasks(self, extents: Sequence[Value]) -> Iterator[Sequence[Value]]:
        """Enters as the indices of a block, or of a cluster that runs as one."""
        b = self.b
        if self.plan.unit != "grid":
            with b.parallel("block", *extents) as indices, self.scope():
                yield indices
            return
        with b.parallel("block", 1), self.spawn(extents) as indices:
            number = b.index(0)
            for index, extent in zip(indices, extents, strict=True):
                number = number * extent + index
            self.join("cluster", number)
            yield indices

    def _write_cluster(self, indices: Sequence[Value]) -> None:
        b, args = self.b, self.launch.body.args
        first, *others = indices

        def block(rank: Value | int) -> dict[Value, Value]:
            return dict(zip(args, (first * self.ranks + rank, *others), strict=True))

        for op in self.launch.body.ops:
            if op.name == "event":
                b.loc = op.loc
                self.events[op.value] = Event.create(b, op, self.ranks)
                self.count_arrivals(op.value, [block(r) for r in range(self.ranks)])
        b.loc = self.launch.loc
        with ExitStack() as fibers:
            if self.ranks > 1:
                (self.rank,) = fibers.enter_context(self.spawn([b.index(self.ranks)]))
                self.join("block", self.rank)
            for old, index in block(self.rank).items():
                self.values[old], index.name = index, old.name
            self.place = Place()
            self.start_waiters()
            self.rewrite_ops(self.launch.body.ops)

    def _count_host_arrivals(self, old: Value) -> None:
        """The threads of all blocks arrive at an event of the host."""
        b, event, zero = self.b, self.events[old], self.b.index(0)
        triggers = triggers_of(old, self.variation)
        if event.op.number("count") or not triggers:
            return
        pairs = zip(self.launch.body.args, self.grid, strict=True)
        blocks = {index: Span(zero, extent, zero) for index, extent in pairs}
        with b.scf_for(0, event.slots) as number:
            total = b.var(zero)
            with self.visiting(blocks, [], {}) as block:
                b.set(total, b.get(total) + self.arrivals(triggers, number, block))
            event.set_count(event.slot(0, number), b.max(b.get(total), 1))

    def rewrite(self, op: Op) -> None:
        if op.name == "call":
            with self.reaching_below(op):
                block = self.mapped(self.launch.body.args)
                thread = self.number(self.place.levels, 1, {})
                emit_call(self, op, thread, self._block_size(), block, self.grid)
        else:
            super().rewrite(op)

    def _block_size(self) -> Value:
        threads = self.b.index(1)
        for level in self.nesting.children[self.launch]:
            known = all(map(self.nesting.is_fixed, level.args("extents")))
            if known or level in self.place.levels:
                threads = self.b.max(threads, self.threads_in(level, {}))
        return threads
