"""Facts about the body of one loop."""

from __future__ import annotations

from collections.abc import Mapping

from ..ir.builder import IRBuilder
from ..ir.core import Op, Value

_SCALAR_CODE = frozenset(
    ("var", "get", "set", "alloc", "load", "store", "assert")
) | frozenset(("if", "for", "loop", "break", "continue"))


def is_element_loop(op: Op) -> bool:
    """Whether `op` is a `for` that reaches memory by `load` and `store` alone."""
    return op.name == "for" and all(
        inner.is_pure or inner.name in _SCALAR_CODE for inner in op.walk()
    )


def cells_set(op: Op) -> set[Value]:
    """The cells that `op`, or an op nested in it, sets."""
    return {inner.arg("var") for inner in op.walk() if inner.name == "set"}


class Variance:
    """Which values of a loop of scalar code may differ between its iterations."""

    def __init__(self, loop: Op) -> None:
        self.defined: set[Value] = set()
        self.variant: set[Value] = cells_set(loop)
        for op in loop.walk():
            for region in op.regions:
                self.defined.update(region.args)
                self.variant.update(region.args)
            if op.result is not None:
                self.defined.add(op.result)
                repeatable = op.is_pure or op.name == "get"
                if not repeatable or not self.is_invariant(*op.operands):
                    self.variant.add(op.result)

    def is_invariant(self, *values: Value) -> bool:
        return self.variant.isdisjoint(values)

    def recompute(
        self, b: IRBuilder, value: Value, given: Mapping[Value, Value]
    ) -> Value:
        """Emit, before the loop, the computation of a value of its body.

        The value may depend on invariants, and on the values for which `given` has
        a substitute.
        """
        known = dict(given)
        pending = [value]
        while pending:
            top = pending[-1]
            if top not in known and top not in self.defined:
                known[top] = top
            if top in known:
                pending.pop()
                continue
            op = top.op
            assert op is not None
            if missing := [v for v in op.operands if v not in known]:
                pending += missing
            else:
                groups = [[known[v] for v in group] for group in op.groups]
                known[top] = b.compute(op.name, *groups, type=top.type, **op.attrs)
        return known[value]
