"""Turns levels into loops over their threads, cut wherever the threads must meet."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby

from ....analysis.nesting import LOOPS, Guard, instances_of
from ....analysis.variation import NO_AXES
from ....ir import Const, Op, ScalarType, Value, as_int
from ....ir.rewrite import Rewriter
from .cohort import Span
from .plan import Plan
from .storage import Storage

_DECLARATIONS = ("var", "alloc")


class Lockstep(Storage):
    """Takes the open axes one by one, outermost first. `_undecided` are to come."""

    def __init__(self, host: Rewriter, plan: Plan) -> None:
        super().__init__(host, plan)
        self._undecided: tuple[Value, ...] = ()
        self._declared: set[Op] = set()

    def rewrite_ops(self, ops: Sequence[Op]) -> None:
        with self.scope():
            self.run_ops(ops, self._undecided)

    def run_ops(self, ops: Sequence[Op], axes: Sequence[Value]) -> None:
        """Emit `ops`, with loops over those of `axes` that they need."""
        axes = [axis for axis in axes if axis in self.open]
        if not axes:
            for op in ops:
                self._emit(op, ())
            return
        across, leaves = self.plan.across, self.lifetimes.leaves
        self._cut(
            ops, axes, lambda op: axes[0] in across.get(op, NO_AXES) or leaves(op)
        )

    def _cut(
        self, ops: Sequence[Op], axes: Sequence[Value], is_cut: Callable[[Op], bool]
    ) -> None:
        """Emit the cuts once for all of the first axis, and loops for the rest."""
        for cuts, run in [(key, list(run)) for key, run in groupby(ops, is_cut)]:
            if not cuts:
                for segment in self._at_sized_buffers(run):
                    self._run_segment(segment, axes)
                continue
            for op in run:
                if op.regions and not op.definition.collective:
                    self._emit(op, axes)
                else:
                    self.run_ops([op], axes[1:])

    def _at_sized_buffers(self, ops: list[Op]) -> Iterator[list[Op]]:
        """Start anew at a lasting buffer whose extents earlier ops may compute."""
        start = 0
        for position, op in enumerate(ops):
            sized = op.name == "alloc" and None in op.value.tensor.shape
            if sized and position and self.lifetimes.outlives(op.value, ops):
                yield ops[start:position]
                start = position
        yield ops[start:]

    def _run_segment(self, ops: list[Op], axes: Sequence[Value]) -> None:
        axis, lifetimes = axes[0], self.lifetimes
        for op in ops:
            if op.name in _DECLARATIONS and lifetimes.outlives(op.value, ops):
                self.declare(op)
        if not any(axis in lifetimes.needs.get(op, NO_AXES) for op in ops):
            self.run_ops(ops, axes[1:])
            return
        lasting = {
            op
            for op in ops
            if op.result is not None
            and op not in lifetimes.recomputed
            and op.name not in _DECLARATIONS
            and lifetimes.outlives(op.result, ops)
        }
        once = {op for op in ops if self._runs_once(op, axis, op in lasting)}
        if once:
            self._cut(ops, axes, once.__contains__)
            return
        for op in ops:
            if op in lasting and op.value not in self.homes:
                self.spill(op.value)
        self._bring_in(ops)
        with self.each(axis, independent=lifetimes.are_independent(ops, axis)):
            self.run_ops(ops, axes[1:])

    def _bring_in(self, ops: Sequence[Op]) -> None:
        """Before a loop over `ops`, compute the earlier scalars that it will use."""
        inside = dict.fromkeys(inner for op in ops for inner in op.walk())
        for value in (value for op in inside for value in op.operands):
            if value in self.values or value.op is None or value.op in inside:
                continue
            bound = self.variation.axes_of(value).isdisjoint(self.open)
            if bound and isinstance(value.type, ScalarType):
                self.value(value)

    def _runs_once(self, op: Op, axis: Value, lasting: bool) -> bool:
        """Whether `op` stays out of the loop over `axis`, though none meet there."""
        if lasting:
            return axis not in self.variation.axes_of(op.value)
        if any(cell in self.values for cell in self.lifetimes.sets.get(op, ())):
            return True
        if op.name != "if" or op.regions[1].ops:
            return False
        chosen = self.roles.meeting([Guard(op.arg("cond"), True)])
        return chosen.exact and self.roles.at_most_one(chosen.mask, [axis])

    def declare(self, op: Op) -> None:
        if op not in self._declared:
            self._declared.add(op)
            super().declare(op)

    def _emit(self, op: Op, axes: Sequence[Value]) -> None:
        if op in self.lifetimes.recomputed:
            if all(v in self.values or isinstance(v, Const) for v in op.operands):
                self.b.loc = op.loc
                self.clone(op)
            return
        self.b.loc, self.place = op.loc, self.nesting.places[op]
        if op.name in (*LOOPS, "apply") and self.place.levels:
            self._bring_in([op])
        outer, self._undecided = self._undecided, tuple(axes)
        self.rewrite(op)
        self._undecided = outer
        if op.name not in _DECLARATIONS and op.result in self.homes:
            self.write(self.homes[op.value], self.values[op.value])

    def rewrite(self, op: Op) -> None:
        if op.name in _DECLARATIONS:
            self.declare(op)
        elif op.name == "parallel":
            self._open_level(op)
        elif op.name == "if":
            self._branch(op)
        elif op.name == "get" and op.arg("var") in self.homes:
            self.values[op.value] = self.read(op.arg("var"))
        elif op.name == "set" and op.arg("var") in self.homes:
            self.write(self.homes[op.arg("var")], self.value(op.arg("value")))
        elif op.definition.writes or op.name == "apply":
            with self.reaching_below(op):
                self.clone(op)
        else:
            self.clone(op)

    def _branch(self, op: Op) -> None:
        cond = op.arg("cond")
        if self.variation.axes_of(cond).isdisjoint(self.open):
            self.clone(op)
            return
        branches = list(zip(op.regions, (True, False), strict=True))
        # Threads that end without meeting the others do so before those go on.
        branches.sort(key=lambda pair: any(o in self.plan.across for o in pair[0].ops))
        for region, truth in branches:
            if region.ops:
                with self.among([Guard(cond, truth)]):
                    self.rewrite_ops(region.ops)

    def _open_level(self, level: Op) -> None:
        b = self.b
        if instances_of(level) == 0:
            return
        with self.scope(), ExitStack() as not_empty:
            axes = []
            for index, old in zip(level.body.args, level.args("extents"), strict=True):
                extent = self.value(old)
                if index in self.nesting.singles:
                    self.values[index] = b.index(0)
                    continue
                if as_int(extent) is None or as_int(extent > 0) is False:
                    not_empty.enter_context(b.scf_if(extent > 0))
                self.open[index] = Span(b.index(0), extent, b.index(0))
                axes.append(index)
            self.run_ops(level.body.ops, [*self._undecided, *axes])
