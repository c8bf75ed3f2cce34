"""Folding the fill before an `mma`, and the store after it, into a `cpu.mma`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from ....analysis.roots import roots_of, views_touched
from ....ir import KernelDef, Op, Value
from ....ir.rewrite import Rewriter


def absorb_moves(kernel: KernelDef) -> KernelDef:
    """`kernel` with a `cpu.mma` for every `mma`."""
    return _Absorber(kernel).run()


def _touched(op: Op) -> set[Value]:
    return {root for view in views_touched(op) for root in roots_of(view)}


def _neighbour(ops: Iterable[Op], roots: set[Value]) -> Op | None:
    """The first op that touches `roots`, if only harmless ones come before it."""
    for op in ops:
        if not roots.isdisjoint(_touched(op)):
            return op
        if not (op.is_pure or op.name in ("alloc", "assert", "fill", "mma", "load")):
            return None
    return None


class _Absorber(Rewriter):
    def __init__(self, kernel: KernelDef) -> None:
        super().__init__(kernel)
        self.touches = Counter(r for op in kernel.body.walk() for r in _touched(op))
        self.absorbed: set[Op] = set()
        # Where each product is emitted: its `mma`, whether from zero, and its output.
        self.products: dict[Op, tuple[Op, bool, Value | None]] = {}

    def rewrite_ops(self, ops: Sequence[Op]) -> None:
        for position, op in enumerate(ops):
            if op.name == "mma":
                self._plan(op, ops[:position], ops[position + 1 :])
        super().rewrite_ops(ops)

    def _plan(self, mma: Op, before: Sequence[Op], after: Sequence[Op]) -> None:
        acc = mma.arg("acc")
        roots = set(roots_of(acc))
        inputs = {root for view in mma.operands[1:] for root in roots_of(view)}
        self.products[mma] = mma, False, None
        fill = _neighbour(reversed(before), roots)
        if fill is None or fill.name != "fill" or fill.arg("dst") is not acc:
            return
        value = fill.arg("value")
        if value != self.b.const(0, value.type) or not roots.isdisjoint(inputs):
            return
        self.absorbed.add(fill)
        self.products[mma] = mma, True, None
        # The product moves down to its store, so its inputs must not change before.
        store = _neighbour(after, roots | inputs)
        if store is None or store.name != "copy" or store.arg("src") is not acc:
            return
        distinct = (roots | inputs).isdisjoint(roots_of(store.arg("dst")))
        if distinct and all(self.touches[root] == 3 for root in roots):
            del self.products[mma]
            self.absorbed.add(mma)
            self.products[store] = mma, True, store.arg("dst")

    def rewrite(self, op: Op) -> None:
        if op in self.products:
            mma, zeroed, out = self.products[op]
            groups = [
                *map(self.mapped, mma.groups),
                self.mapped([out] if out is not None else []),
            ]
            self.b.loc = mma.loc
            self.b.emit("cpu.mma", *groups, zeroed=zeroed, tf32=mma.attrs["tf32"])
        elif op not in self.absorbed:
            self.clone(op)
