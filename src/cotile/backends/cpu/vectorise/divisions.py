"""Moving divisions out of the loops in which they do not change.

LLVM leaves them, since they might trap. In low IR none does: a check stands before it.
"""

from __future__ import annotations

from ....ir.core import KernelDef, Op
from ....passes.loops import Variance, may_fail
from ....passes.patch import Patcher
from .body import is_scalar_code


class _Hoisting(Patcher):
    def __init__(self, function: KernelDef) -> None:
        super().__init__(function)
        self._moved: set[Op] = set()

    def rewrite(self, op: Op) -> None:
        if op in self._moved:
            return
        if op.name == "for" and all(map(is_scalar_code, op.walk())):
            left = [o for o in op.walk() if may_fail(o) and o not in self._moved]
            variance = Variance(op) if left else None
            for division in left:
                if variance and variance.is_invariant(value := division.value):
                    self.values[value] = variance.recompute(self.b, value, self.values)
                    self._moved.add(division)
        self.clone(op)


def hoist_divisions(function: KernelDef) -> KernelDef:
    if not any(map(may_fail, function.body.walk())):
        return function
    return _Hoisting(function).run()
