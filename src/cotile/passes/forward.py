"""Seeing through cells inside element loops, so that indices become expressions."""

from __future__ import annotations

from ..ir.core import KernelDef, Op, Region, Value
from .loops import cells_set, is_element_loop
from .patch import Patcher


class _Forwarding(Patcher):
    def __init__(self, kernel: KernelDef) -> None:
        super().__init__(kernel)
        self._contents: dict[Value, Value] = {}
        self._in_loop = False

    def rewrite(self, op: Op) -> None:
        if self._in_loop:
            self._forward(op)
        elif is_element_loop(op):
            self._in_loop = True
            self._forward(op)
            self._in_loop = False
        else:
            self.clone(op)

    def _forward(self, op: Op) -> None:
        if op.regions:
            self._forward_regions(op)
        elif op.name == "get" and op.arg("var") in self._contents:
            self.values[op.value] = self._contents[op.arg("var")]
        else:
            self.clone(op)
            if op.name == "get":
                self._contents[op.arg("var")] = op.value
            elif op.name == "set":
                self._assign(op.arg("var"), self.value(op.arg("value")))

    def _assign(self, cell: Value, value: Value) -> None:
        # A series of updates stays in its cell, where it can be seen to be a reduction.
        before = self._contents.pop(cell, None)
        if before is None or before.op is None or before.op.operands != [cell]:
            self._contents[cell] = value

    def _forward_regions(self, op: Op) -> None:
        changed, before = cells_set(op), self._contents
        after = {cell: v for cell, v in before.items() if cell not in changed}
        regions = tuple(Region(region.args) for region in op.regions)
        groups = map(self.mapped, op.groups)
        self.b.emit(op.name, *groups, type=None, regions=regions, **op.attrs)
        for old, new in zip(op.regions, regions, strict=True):
            self._contents = dict(before if op.name == "if" else after)
            with self.b.inside(new):
                self.rewrite_ops(old.ops)
        self._contents = after


def forward_cells(kernel: KernelDef) -> KernelDef:
    """In element loops, replace each `get` whose value is at hand by that value."""
    if not any(op.name == "get" for op in kernel.body.walk()):
        return kernel
    return _Forwarding(kernel).run()
