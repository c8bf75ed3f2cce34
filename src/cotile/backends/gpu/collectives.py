"""The lowering of collectives, and of the barriers around them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from math import prod

from ...analysis.captures import free_values
from ...analysis.demands import product_demands
from ...analysis.roots import roots_of, roots_read, roots_written
from ...analysis.variation import is_private
from ...ir import I32, Op, Value, VarType
from ..emitter import stored_type
from . import copies, products, registers
from .applies import (
    has_outward_effects,
    outer_cells_set,
    outer_roots_written,
    reductions_of,
)
from .fragments import Fragment
from .machine import Slot
from .ordering import Side
from .plan import Plan
from .products import Factors, Metadata
from .reductions import reducing
from .refusal import refusal
from .scalars import ScalarLowering
from .teams import Team
from .views import View

_MAX_OVERLAP_BYTES = 16384


class CollectiveLowering(ScalarLowering):
    """A vendor adds its asynchronous and matrix instructions."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.fragments = plan.fragments.registers
        # In an `apply` on registers: the offset that each index stands for.
        self._offsets: dict[Value, int] = {}
        self._loaded: dict[Hashable, Value] | None = None
        self._apply_region = self.b.region
        self._changing: set[Value] = set()

    def rewrite(self, op: Op) -> None:
        self.m.op = op
        self.meet_at(op, "before")
        self.lower(op)
        self.m.op, self.b.loc = op, op.loc
        self.meet_at(op, "after")

    def lower(self, op: Op) -> None:
        super().rewrite(op)

    def meet_at(self, op: Op, side: Side) -> None:
        if (team := self.plan.barriers.get((op, side))) is not None:
            self.meet(team)

    def meet(self, team: Team) -> None:
        self.m.meet(team)

    def work(self, op: Op, action: Callable[[Team], object]) -> None:
        """Have the threads that do the work of a collective do `action`."""
        team, workers = self.plan.workers(op)
        if not team.groups:
            return
        if workers.mask == team.mask:
            action(workers)
        else:
            self.m.branch(self.m.rank(team) < workers.size, lambda: action(workers))

    def _op_converge(self, op: Op) -> None:
        """Its barrier, if it needs one, is the one before it."""

    def _op_fill(self, op: Op) -> None:
        m, dst, value = self.m, op.arg("dst"), self.value(op.arg("value"))
        if dst in self.fragments:
            registers.emit_fill(m, self.fragments[dst], value)
        else:
            self.work(
                op, lambda team: copies.emit_fill(m, team, self.tiles[dst], value)
            )

    def operand(self, op: Op, view: Value, team: Team) -> View:
        """An operand that `op` reads: each thread's own copy, if `op` may change it."""
        m, src = self.m, self.tiles[view]
        if set(roots_of(view)).isdisjoint(roots_written(op)):
            return src
        shape = self.plan.capacities.of_view(view)
        stored = stored_type(view.elem)
        size = stored.size * prod(shape or ())
        if shape is None or size > _MAX_OVERLAP_BYTES:
            raise refusal(
                op,
                f"this {op.name} reads and writes parts of one buffer that may overlap",
                "copy the source into a buffer of its own first",
            )
        data = m.stack(size, stored)
        box = m.views.buffer(
            view.elem, data, src.extents, m.views.row_major(self.b.indices(shape))
        )
        snapshot = View(box, box, None)
        copies.emit_copy(m, team.each_alone, snapshot, src)
        self.meet(team)
        return snapshot

    def copy_now(self, op: Op) -> None:
        """A copy by the threads themselves. It is complete once `settle` has run."""
        m, src, dst = self.m, op.arg("src"), op.arg("dst")

        def copy(team: Team) -> None:
            if src in self.fragments and dst in self.fragments:
                registers.emit_move(m, self.fragments[dst], self.fragments[src])
            elif src in self.fragments:
                registers.emit_store(m, self.fragments[src], self.tiles[dst])
            elif dst in self.fragments:
                registers.emit_load(m, self.fragments[dst], self.tiles[src])
            else:
                copies.emit_copy(m, team, self.tiles[dst], self.tiles[src])

        self.work(op, copy)

    def _op_reduce(self, op: Op) -> None:
        m, src, dst, kind = self.m, op.arg("src"), op.arg("dst"), op.text("kind")

        def reduce(team: Team) -> None:
            if src in self.fragments:
                to = self.fragments.get(dst) or self.tiles[dst]
                registers.emit_reduce(m, kind, to, self.fragments[src])
            else:
                source = self.operand(op, src, team)
                copies.emit_reduce(
                    m, team, kind, self.tiles[dst], source, op.number("axis")
                )

        self.work(op, reduce)

    def _op_mma(self, op: Op) -> None:
        acc, a, b = op.operands[:3]
        shapes = [self.extents_of(view) for view in (acc, a, b)]
        self.check(product_demands(self.b, shapes, sparse=bool(op.args("meta"))))
        shape = self.plan.capacities.of_view(b)

        def multiply(team: Team) -> None:
            factors = Factors(
                self.fragments.get(a) or self.operand(op, a, team),
                self.operand(op, b, team),
                self._metadata(op.arg("meta")) if op.args("meta") else None,
                bool(op.attrs["tf32"]),
                shape[0] if shape else None,
                op.numbers("atom"),
                op.numbers("k_order"),
            )
            if acc in self.fragments:
                self.multiply(op, self.fragments[acc], factors)
            else:
                products.emit_in_memory(self.m, team, self.tiles[acc], factors)

        self.work(op, multiply)
        if op.result is not None:
            self.values[op.result] = self.b.const(0, I32)

    def multiply(self, op: Op, acc: Fragment, factors: Factors) -> None:
        products.emit_in_registers(self.m, acc, factors)

    def _metadata(self, meta: Value) -> Metadata:
        m, apply = self.m, self.plan.fragments.computed.get(meta)
        if apply is None:
            return Metadata(meta.elem, lambda at: m.viewer.read(self.tiles[meta], at))
        *body, store = apply.body.ops

        def compute(at: Sequence[Value]) -> Value:
            self._run(apply, at, body)
            return self.value(store.arg("value"))

        def read(at: Sequence[Value]) -> Value:
            exists = registers.within(m, at, m.extents[meta])
            return m.guarded(exists, meta.elem, lambda: compute(at))

        return Metadata(meta.elem, read)

    def _run(self, apply: Op, at: Sequence[Value], ops: Sequence[Op]) -> None:
        outer, self.own_code = self.own_code, True
        self.values.update(zip(apply.body.args, at, strict=True))
        self.rewrite_ops(ops)
        self.own_code = outer

    def _op_apply(self, op: Op) -> None:
        if op in self.plan.fragments.computed.values():
            return
        with self._first_copies(op):
            self._apply(op)

    @contextmanager
    def _first_copies(self, apply: Op) -> Iterator[None]:
        """Whichever thread runs an index, it reads the variables of the first."""
        m, changed = self.m, outer_cells_set(apply)
        cells = [
            value
            for value in free_values(apply.body)
            if isinstance(value.type, VarType) and self.plan.has_diverged(value, apply)
        ]
        own = {cell: self.value(cell) for cell in cells if cell not in changed}
        self.values.update({old: m.b.var(m.b.get(new)) for old, new in own.items()})
        m.broadcast_cells(self.team_of(apply), self.mapped(cells))
        yield
        self.values.update(own)

    def _apply(self, op: Op) -> None:
        m, extents = self.m, self.mapped(op.args("extents"))
        touched = [inner.operands[0] for inner in op.body.walk() if inner.operands]
        held = [self.fragments[view] for view in touched if view in self.fragments]

        def visit(at: list[Value]) -> None:
            self._run(op, list(map(m.bounded, at, extents)), op.body.ops)

        if held:
            widest = max(held, key=lambda fragment: len(fragment.shape))
            self.work(op, lambda _: self._apply_to_registers(op, widest, extents))
        elif op in self.plan.fragments.parallel:
            self.work(op, lambda team: m.share(team, extents, visit))
        elif (kinds := reductions_of(op)) and (warps := self._whole_warps(op)):
            with reducing(m, warps, {self.value(c): k for c, k in kinds.items()}):
                m.share(warps, extents, visit)
        else:
            self._apply_in_order(op, extents)

    def _whole_warps(self, op: Op) -> Team | None:
        """The team of `op`, if all of it works on it, in runs of whole warps."""
        team, workers = self.plan.workers(op)
        is_whole = team == workers and team.is_regular and team.is_made_of(self.m.lanes)
        reads_copies = any(map(is_private, roots_read(op)))
        return team if team.groups and is_whole and not reads_copies else None

    def _apply_to_registers(
        self, op: Op, fragment: Fragment, extents: list[Value]
    ) -> None:
        m, origin = self.m, registers.origin_of(self.m, fragment)
        self._changing = roots_written(op)
        self._primary = registers.is_first_copy(m, fragment)
        self._loaded, self._apply_region = {}, self.b.region
        for slot in registers.slots_of(fragment):
            at = registers.moved(origin, slot)
            self._offsets = dict(zip(op.body.args, slot, strict=True))
            inside = registers.within(m, at, extents)
            m.branch(inside, partial(self._run, op, at, op.body.ops))
        self._offsets, self._loaded = {}, None

    def _apply_in_order(self, op: Op, extents: list[Value]) -> None:
        """One thread runs it; all do, if it only changes what each has a copy of."""
        m, team = self.m, self.plan.block.team(op)

        def run() -> None:
            with ExitStack() as nest:
                at = [nest.enter_context(m.loop(0, extent)) for extent in extents]
                self._run(op, at, op.body.ops)

        spaces = {root.tensor.space for root in outer_roots_written(op)}
        differs = any(
            is_private(root) and self.plan.has_diverged(root, op)
            for root in roots_read(op) - roots_written(op)
        )
        if team.is_alone or not (
            differs or "frag" in spaces or has_outward_effects(op)
        ):
            run()
            return
        workers = self.plan.workers(op)[1]
        if "local" in spaces:
            raise refusal(
                op,
                "this apply writes both a `local` buffer and memory that threads share",
                "split it in two",
            )
        self.work(op, lambda _: m.as_leader(workers, run))
        m.broadcast_cells(team, self.mapped(outer_cells_set(op)))

    def _slot(self, op: Op) -> Slot:
        return tuple(self._offsets[index] for index in op.args("indices"))

    def _op_load(self, op: Op) -> None:
        view = op.arg("src")
        if view in self.fragments:
            value = registers.read(self.m, self.fragments[view], self._slot(op))
            self.values[op.value] = value
            return
        # The registers of one row or column all load the same scale or bias.
        key = self.tiles[view], *self.mapped(op.args("indices"))
        steady = self._changing.isdisjoint(roots_of(view))
        if (
            self._loaded is None
            or not steady
            or self.b.region is not self._apply_region
        ):
            super()._op_load(op)
        elif key in self._loaded:
            self.values[op.value] = self._loaded[key]
        else:
            super()._op_load(op)
            self._loaded[key] = self.values[op.value]

    def _op_store(self, op: Op) -> None:
        view = op.arg("dst")
        if view in self.fragments:
            value = self.value(op.arg("value"))
            registers.write(self.m, self.fragments[view], self._slot(op), value)
        elif self._offsets and view.tensor.space != "local":
            self.m.branch(self._primary, lambda: ScalarLowering._op_store(self, op))
        else:
            super()._op_store(op)
