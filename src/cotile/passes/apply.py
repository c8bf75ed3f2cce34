"""`apply` as a nest of loops, for targets on which one thread runs all of it."""

from __future__ import annotations

from contextlib import ExitStack

from ..ir.core import KernelDef, Op
from .patch import Patcher


class _ApplyLowering(Patcher):
    def rewrite(self, op: Op) -> None:
        if op.name != "apply":
            self.clone(op)
            return
        reorder = bool(op.attrs["reorder"])
        with ExitStack() as nest:
            for index, extent in zip(op.body.args, op.args("extents"), strict=True):
                loop = self.b.scf_for(
                    0, self.value(extent), iv_name=index.name, reorder=reorder
                )
                self.values[index] = nest.enter_context(loop)
            self.rewrite_ops(op.body.ops)


def lower_apply(kernel: KernelDef) -> KernelDef:
    """Replace each `apply` by one `for` an axis, the last axis innermost."""
    if not any(op.name == "apply" for op in kernel.body.walk()):
        return kernel
    return _ApplyLowering(kernel).run()
