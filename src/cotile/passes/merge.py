"""One store in place of one in each branch, which a vector loop would have to mask."""

from __future__ import annotations

from ..ir.core import KernelDef, Op, Region, Value
from .patch import Patcher


def _final_stores(region: Region) -> list[Op]:
    """The stores with which each way through `region` ends; none unless all do."""
    last = region.ops[-1] if region.ops else None
    if last is None or last.name != "if":
        return [last] if last is not None and last.name == "store" else []
    then, otherwise = map(_final_stores, last.regions)
    return then + otherwise if then and otherwise else []


def _common_stores(branch: Op) -> list[Op]:
    """The final stores of an `if`, if all are to the same element."""
    stores = _final_stores(Region(ops=[branch]))
    # A value that both sides of a branch use is defined before it.
    return stores if len({store.groups[:2] for store in stores}) == 1 else []


class _Merging(Patcher):
    def __init__(self, kernel: KernelDef) -> None:
        super().__init__(kernel)
        self._cells: dict[Op, Value] = {}

    def rewrite(self, op: Op) -> None:
        stores = _common_stores(op) if op.name == "if" else []
        if op in self._cells:
            self.b.set(self._cells[op], self.value(op.arg("value")))
        elif stores and stores[0] not in self._cells:
            view, indices = stores[0].arg("dst"), stores[0].args("indices")
            cell = self.b.var(view.elem)
            self._cells.update(dict.fromkeys(stores, cell))
            self.clone(op)
            self.b.loc = stores[0].loc
            self.b.store(self.value(view), self.mapped(indices), self.b.get(cell))
        else:
            self.clone(op)


def merge_stores(kernel: KernelDef) -> KernelDef:
    """Move a store with which both sides of an `if` end to after the `if`."""
    if not any(op.name == "if" and _common_stores(op) for op in kernel.body.walk()):
        return kernel
    return _Merging(kernel).run()
