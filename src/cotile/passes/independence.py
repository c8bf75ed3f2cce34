"""Preparing element loops for a vectoriser."""

from __future__ import annotations

from ..ir.core import KernelDef, Op
from .apply import lower_apply
from .dependence import is_independent
from .forward import forward_cells
from .loops import is_element_loop
from .merge import merge_stores
from .patch import Patcher
from .promote import promote_elements
from .segments import cut_at_quotients


class _Marking(Patcher):
    def rewrite(self, op: Op) -> None:
        self.clone(op)
        if is_element_loop(op) and not op.attrs["independent"] and is_independent(op):
            self.b.region.ops[-1].attrs["independent"] = True


def mark_independent(kernel: KernelDef) -> KernelDef:
    """Turn `apply` into loops, and mark the element loops that are `independent`.

    The kernel must be sequential below its block level.
    """
    kernel = lower_apply(kernel)
    if not any(map(is_element_loop, kernel.body.walk())):
        return kernel
    kernel = cut_at_quotients(merge_stores(forward_cells(kernel)))
    # An element that stayed in memory would tie all iterations of its loop together.
    return _Marking(promote_elements(kernel)).run()
