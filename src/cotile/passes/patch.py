"""Rewrites that change a few places, and share everything else with their input."""

from __future__ import annotations

from ..ir.core import KernelDef, Op, Region, Value
from ..ir.rewrite import Rewriter


class Patcher(Rewriter):
    """A rewriter under which a value stands for itself unless it is in `values`.

    An op whose operands are unchanged is shared, not copied, so each op may be
    rewritten only once. Shared values belong to an earlier builder: use the methods
    of `b` on them, never their operators.
    """

    def __init__(self, kernel: KernelDef) -> None:
        super().__init__(kernel)
        self.b.kernel.params = list(kernel.params)
        self.values.clear()

    def value(self, old: Value) -> Value:
        return self.values.get(old, old)

    def new_region(self, old: Region) -> Region:
        return Region(old.args)

    def clone(self, op: Op) -> None:
        if op.regions or (self.values and any(v in self.values for v in op.operands)):
            super().clone(op)
        else:
            self.b.region.ops.append(op)
