"""A multicast as a copy that each block of the cluster makes for itself.

Every block works out the source that the first would send. That needs no access to
another block's memory, so the blocks stay independent tasks.
"""

from __future__ import annotations

from functools import cached_property

from ....analysis.nesting import Guard, conjuncts
from ....analysis.roots import roots_of, roots_written, views_read, views_written
from ....diagnostics import CompileError, Diagnostic
from ....ir import Op, Value
from .cohort import Indices
from .fibers import Fibers


class Multicasts(Fibers):
    @cached_property
    def _axis(self) -> Value:
        return self.nesting.launch.body.args[0]

    @cached_property
    def _ranked(self) -> set[Value]:
        """The values, cells and buffers that may differ within a cluster."""
        ranked, known = {self._axis}, 0
        while known != len(ranked):
            known = len(ranked)
            for op, place in self.nesting.places.items():
                read = [root for view in views_read(op) for root in roots_of(view)]
                changed = [
                    root for view in views_written(op) for root in roots_of(view)
                ]
                changed += op.groups[0] if op.name in ("set", "verbatim") else ()
                for control in place.controls if changed else ():
                    read += (
                        [control.cond]
                        if isinstance(control, Guard)
                        else control.operands
                    )
                if op.name in ("atomic", "call") or ranked.intersection(
                    [*op.operands, *read]
                ):
                    ranked.update(v for v in changed if self.nesting.declared(v))
                    if op.name == "for" and not ranked.isdisjoint(op.operands[::2]):
                        ranked.update(op.body.args)
                    ranked.update([] if op.result is None else [op.result])
        return ranked

    def _is_lookup(self, op: Op | None) -> bool:
        """Whether `op` reads an element of an input, as any block may."""
        if op is None or op.name != "load":
            return False
        written = roots_written(self.nesting.launch)
        roots = roots_of(op.arg("src"))
        return not any(root in written or self.nesting.declared(root) for root in roots)

    def _is_shared_knowledge(self, value: Value) -> bool:
        """Whether one block can work out `value` for another."""
        return all(
            source is self._axis
            or source not in self._ranked
            or (
                source.op is not None
                and self._is_lookup(source.op)
                and all(map(self._is_shared_knowledge, source.op.operands))
            )
            for source in self.nesting.sources(value)
        )

    def stored(self, old: Value, indices: Indices) -> Value:
        if self._axis in indices and old.op is not None and self._is_lookup(old.op):
            found = {v: self.value_at(v, indices) for v in old.op.operands}
            return self.recompute(old.op, found)
        return super().stored(old, indices)

    def clone(self, op: Op) -> None:
        if op.name != "copy" or not op.attrs["multicast"]:
            super().clone(op)
            return
        source, size = op.arg("src"), self.nesting.launch.number("cluster")
        first = self.value(self._axis) // size * size
        if size > 1:
            self._require_known_source(op)
            self._require_every_block(first, size)
        sent, target = (
            self.value_at(view, {self._axis: first}) if size > 1 else self.value(view)
            for view in (source, op.arg("dst"))
        )
        self.b.copy(sent, target, (), **{**op.attrs, "multicast": False})

    def _require_known_source(self, copy: Op) -> None:
        if not self._is_shared_knowledge(copy.arg("src")):
            raise CompileError(
                Diagnostic(
                    "unsupported-multicast",
                    "the source of this multicast depends on variables or memory of "
                    "the cluster's first block, which the others cannot see on a CPU",
                    copy.loc,
                    "compute it from indices, loop counters and inputs alone, or let "
                    "each block make a plain copy",
                )
            )

    def _require_every_block(self, first: Value, size: int) -> None:
        b = self.b
        for cond, truth in conjuncts(self.place.guards):
            uniform = not self.variation.axes_of(cond)
            if uniform and cond in self._ranked and self._is_shared_knowledge(cond):
                with b.scf_for(first, first + size) as block:
                    b.require(
                        b.cmp_eq(self.value_at(cond, {self._axis: block}), truth),
                        *("block ", block, " skips a multicast that others of its "),
                        "cluster make",
                        code="multicast-divergence",
                        hint="let every block of the cluster reach the copy: the first "
                        "issues it for all",
                    )
