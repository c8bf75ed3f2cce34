"""Levels whose instances are fibers, and the places where those fibers meet."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from ....analysis.nesting import THREADS_IN, instances_of
from ....analysis.roots import roots_written
from ....diagnostics import CompileError, Diagnostic
from ....ir import I64, Op, Value, VectorType
from ....ir.builder import Index
from ....ir.rewrite import Rewriter
from ..abi import LEADS, UNITS
from .blocking import emit_blocking
from .cohort import Span
from .events import Event
from .plan import Plan
from .signals import Signals

# As much shared memory as any GPU gives a block.
_RESERVED_BYTES = 227 << 10


class Fibers(Signals):
    def __init__(
        self, host: Rewriter, plan: Plan, events: Mapping[Value, Event]
    ) -> None:
        super().__init__(host, plan, events)
        self._reserved: dict[Op, Value] = {}

    def rewrite(self, op: Op) -> None:
        if op.name == "parallel":
            self._require_room(op)
        if op in self.plan.fibers:
            self._spawn_level(op)
        elif op.name == "barrier":
            self._barrier(op)
        elif op in self.plan.meetings:
            self._meet(op)
        elif op in self.plan.spins:
            self._spin(op)
        elif op.name != "converge":
            super().rewrite(op)

    @contextmanager
    def spawn(self, extents: Sequence[Value]) -> Iterator[tuple[Value, ...]]:
        """A fiber for each index. Enters as the indices."""
        body = self.b.new_region(*[I64] * len(extents))
        self.b.emit("cpu.fibers", extents, regions=(body,))
        with self.b.inside(body), self.scope():
            yield body.args

    def join(self, unit: str, number: Index) -> None:
        """Say which thread, group or block this fiber is in."""
        worker = self.b.compute("cpu.worker")
        self.b.invoke_void("cotile_join", worker, UNITS.index(unit), number)

    def _require_room(self, level: Op) -> None:
        """Where threads are told apart by number, no two may get the same."""
        numbered = self.plan.numbers_threads or any(
            h.grain for h in self.homes.values()
        )
        if numbered and self.place.levels and instances_of(level) is None:
            threads = self.threads_in(level, {})
            room = self.nesting.width(self.place.levels[-1])
            self.b.require(
                threads <= room,
                *(
                    "this level has ",
                    threads,
                    f" threads, but the one around it {room}",
                ),
                code="level-size",
                hint="a group has 32 threads and a group-4 has 128: use more groups",
            )

    def _spawn_level(self, level: Op) -> None:
        if self.nesting.singles.issuperset(level.body.args):
            super().rewrite(level)
            return
        for op in level.body.walk():
            is_new = op.name == "alloc" and op not in self._reserved
            if is_new and self._is_common(op, level):
                self._declare_common(op, level)
        self.b.loc, self.place = level.loc, self.nesting.places[level]
        levels = (*self.place.levels, level)
        spawn = self._spawn_ranges if level in self.plan.ranges else self._spawn_each
        with spawn(level):
            if self.plan.numbers_threads:
                for unit, threads in THREADS_IN.items():
                    self.join(unit, self.number(levels, threads, {}))
            self.run_ops(level.body.ops, list(self.open))

    @contextmanager
    def _spawn_each(self, level: Op) -> Iterator[None]:
        with self.spawn(self.mapped(level.args("extents"))) as indices:
            for old, index in zip(level.body.args, indices, strict=True):
                single = old in self.nesting.singles
                self.values[old] = self.b.index(0) if single else index
            yield

    @contextmanager
    def _spawn_ranges(self, level: Op) -> Iterator[None]:
        b, bounds = self.b, self.plan.ranges[level]
        with self.spawn([b.index(len(bounds) - 1)]) as (number,):
            table = b.const(bounds, VectorType(I64, len(bounds)))
            start, stop = (b.vec_extract(table, number + step) for step in (0, 1))
            self.open[level.body.args[0]] = Span(start, stop, start)
            yield

    def _is_common(self, alloc: Op, level: Op) -> bool:
        """Whether several fibers of `level` use the one buffer of `alloc`."""
        place, buffer = self.nesting.places[alloc], alloc.value
        axes = [axis for axis in level.body.args if axis in place.axes]
        if buffer.tensor.space == "local" or place.apply is not None:
            return False
        if not self.variation.stored(buffer).isdisjoint(axes):
            return False
        return self.plan.spans_fibers(place, axes)

    def _declare_common(self, alloc: Op, level: Op) -> None:
        """Before the fibers start. If only they know its size, reserve the most."""
        inside = set(level.walk())
        for extent in alloc.args("extents"):
            for source in self.nesting.sources(extent):
                maker = source.op or self.nesting.counters.get(source)
                if maker in inside or self.nesting.level_of.get(source) in inside:
                    type = alloc.value.tensor
                    room = [_RESERVED_BYTES // type.elem.size]
                    self._reserved[alloc] = self.b.alloc(type.elem, room, type.space)
                    return
        self.declare(alloc)

    def clone(self, op: Op) -> None:
        if op not in self._reserved:
            super().clone(op)
            return
        b, extents = self.b, self.mapped(op.args("extents"))
        size, room = b.index(1), b.dim(self._reserved[op], 0)
        for extent in extents:
            size = b.min(size * b.clamp(extent, 0, room + 1), room + 1)
        b.require(
            size <= room,
            f"threads that run apart share '{op.value.name}' and work out its size as "
            f"they go, which may then be at most {_RESERVED_BYTES} bytes",
            code="buffer-size",
            hint="declare it before the level",
        )
        part = b.window(self._reserved[op], [0], [size])
        self.values[op.value] = b.reshape(part, extents)

    def _barrier(self, op: Op) -> None:
        scope = op.text("scope")
        if self.has_fibers_in(scope) or any(
            map(self.plan.in_fibers, self.plan.across.get(op, ()))
        ):
            what = f"waits at a {scope} barrier"
            emit_blocking(self.b, "cotile_barrier", what, UNITS.index(scope))

    def has_fibers_in(self, scope: str) -> bool:
        """Whether the scope holds several blocks, each of which is a fiber."""
        launch = self.nesting.launch
        return scope == "grid" or (scope == "cluster" and launch.number("cluster") > 1)

    def _meet(self, op: Op) -> None:
        """The last fiber of a team to arrive does the op, before the others wake."""
        b = self.b
        if op not in self.lifetimes.sets:
            status = self._arrive(op)
            if op.name != "converge":
                with b.scf_if(b.cmp_eq(status, LEADS)), self.scope():
                    super().rewrite(op)
            return
        if any(root.op not in set(op.walk()) for root in roots_written(op)):
            raise CompileError(
                Diagnostic(
                    "unsupported-apply",
                    "threads that run apart share this `apply`, which sets both their "
                    "own variables and memory that they have in common",
                    op.loc,
                    "split it in two: one that sets variables, one that writes memory",
                )
            )
        self._arrive(op)
        super().rewrite(op)
        self._arrive(op)

    def _arrive(self, op: Op) -> Value:
        across = self.plan.across[op]
        apart = [axis for axis in self.place.axes if axis not in across]
        together = [axis for axis in self.place.axes if axis in across]
        return emit_blocking(
            self.b,
            "cotile_meet",
            "waits for the threads that share its operation",
            self.plan.meetings[op],
            self.ordinal(apart, {}),
            self.present(),
            self.count(together),
        )

    def _spin(self, loop: Op) -> None:
        b, idle = self.b, self.plan.spins[loop].idle
        laps = b.var(b.index(0))
        with b.loop():
            done = b.get(laps)
            b.set(laps, done + 1)
            with b.scf_if(done > 0):
                what = "loops until another thread changes something"
                emit_blocking(b, "cotile_yield", what, done if idle else 0)
            self.rewrite_ops(loop.body.ops)
