"""Seeing through integer variables that are set once, as a loaded length is."""

from __future__ import annotations

from collections import Counter
from itertools import pairwise

from ..ir.core import KernelDef, Op, Value
from ..ir.types import ScalarType
from .patch import Patcher


def _definitions(kernel: KernelDef) -> dict[Value, Value]:
    """Each cell that is set as it is declared and then only read, and its value."""
    ops = list(kernel.body.walk())
    uses = Counter(value for op in ops if op.name != "get" for value in op.operands)
    regions = (kernel.body, *(region for op in ops for region in op.regions))
    return {
        first.value: second.arg("value")
        for region in regions
        for first, second in pairwise(region.ops)
        if (first.name, second.name) == ("var", "set")
        and second.arg("var") is first.value
        and uses[first.value] == 1
        and isinstance(type := second.arg("value").type, ScalarType)
        and type.is_integer
    }


class _Forwarding(Patcher):
    def __init__(self, kernel: KernelDef, defined: dict[Value, Value]) -> None:
        super().__init__(kernel)
        self._defined = defined

    def rewrite(self, op: Op) -> None:
        if op.name == "get" and op.arg("var") in self._defined:
            self.values[op.value] = self.value(self._defined[op.arg("var")])
        elif self._defined.keys().isdisjoint((op.result, *op.operands)):
            self.clone(op)


def forward_definitions(kernel: KernelDef) -> KernelDef:
    """Replace such variables by their values, about which bounds can be proved."""
    defined = _definitions(kernel)
    return _Forwarding(kernel, defined).run() if defined else kernel
