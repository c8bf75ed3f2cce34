"""A running maximum as the minimum of the negated values.

Before AVX-512, x86 takes three instructions for an exact `min` and five for a `max`.
"""

from __future__ import annotations

from ....arch.cpu import CpuTarget
from ....ir.core import KernelDef, Op, Value
from ....ir.types import F32, F64, VarType
from ....passes.loops import Variance
from ....passes.patch import Patcher
from ....passes.reductions import count_uses, updates
from .body import is_scalar_code

_CELLS = (VarType(F32), VarType(F64))


def _maxima(loop: Op) -> dict[Value, list[Op]]:
    """The float cells that a plain innermost loop only raises, and the ops that do."""
    ops = list(loop.body.walk())
    if not any(op.name == "max" for op in ops) or not all(
        is_scalar_code(op) and op.name not in ("for", "loop", "break", "continue")
        for op in ops
    ):
        return {}
    uses, private = count_uses(loop), Variance(loop).defined
    cells = dict.fromkeys(op.arg("var") for op in ops if op.name == "set")
    found = {
        cell: updates(loop, cell, uses)
        for cell in cells
        if cell.type in _CELLS and cell not in private
    }
    return {
        c: steps for c, steps in found.items() if {s.name for s in steps} == {"max"}
    }


class _Negation(Patcher):
    def __init__(self, function: KernelDef) -> None:
        super().__init__(function)
        self._steps: set[Op] = set()
        # The values that are negated already.
        self._running: set[Value] = set()

    def rewrite(self, op: Op) -> None:
        if op in self._steps:
            self.values[op.value] = self.b.arith(
                "min", *map(self._negated, op.operands)
            )
            return
        maxima = _maxima(op) if op.name == "for" else {}
        for cell, steps in maxima.items():
            reads = (o for o in op.walk() if o.name == "get" and o.arg("var") is cell)
            self._steps.update(steps)
            self._running.update(o.value for o in (*reads, *steps))
        self._negate(list(maxima))
        self.clone(op)
        self._negate(list(maxima))

    def _negated(self, old: Value) -> Value:
        new = self.value(old)
        return new if old in self._running else self.b.arith("neg", new)

    def _negate(self, cells: list[Value]) -> None:
        for cell in self.mapped(cells):
            self.b.set(cell, self.b.arith("neg", self.b.get(cell)))


def negate_maxima(function: KernelDef, cpu: CpuTarget) -> KernelDef:
    if cpu.machine != "x86_64" or cpu.has_masks:
        return function
    loops = (op for op in function.body.walk() if op.name == "for")
    return _Negation(function).run() if any(map(_maxima, loops)) else function
