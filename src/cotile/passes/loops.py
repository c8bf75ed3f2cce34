"""Facts about the body of one loop."""

from __future__ import annotations

from collections.abc import Mapping

from ..analysis.roots import roots_of
from ..ir.builder import IRBuilder
from ..ir.core import Op, Value, as_int
from ..ir.types import I32, I64, U32

_SCALAR_CODE = frozenset(
    ("var", "get", "set", "alloc", "load", "store", "assert")
) | frozenset(("if", "for", "loop", "break", "continue"))
_COUNTER_TYPES = (I32, U32, I64)


def is_element_loop(op: Op) -> bool:
    """Whether `op` is a `for` that reaches memory by `load` and `store` alone."""
    return op.name == "for" and all(
        inner.is_pure or inner.name in _SCALAR_CODE for inner in op.walk()
    )


def accesses_by_root(loop: Op) -> dict[Value, list[Op]]:
    """The loads and stores that may reach each buffer, in order."""
    accesses: dict[Value, list[Op]] = {}
    for op in loop.walk():
        if op.name in ("load", "store"):
            for root in roots_of(op.operands[0]):
                accesses.setdefault(root, []).append(op)
    return accesses


def cells_set(op: Op) -> set[Value]:
    """The cells that `op`, or an op nested in it, sets."""
    return {inner.arg("var") for inner in op.walk() if inner.name == "set"}


def may_fail(op: Op) -> bool:
    """Whether a pure op of tile IR can fail the launch."""
    divides = op.name in ("div", "mod") and op.value.elem.is_integer
    return divides and not as_int(op.arg("b"))


class Variance:
    """Which values of a loop of scalar code may differ between its iterations."""

    def __init__(self, loop: Op) -> None:
        self._counter = loop.body.args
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

    def is_hoistable(self, *values: Value) -> bool:
        """Whether `values` can be computed before the loop, with no risk of failing."""
        pending, seen = list(values), set()
        while pending:
            value = pending.pop()
            if value in self.defined and value not in seen:
                seen.add(value)
                if value.op is None or value in self.variant or may_fail(value.op):
                    return False
                pending += value.op.operands
        return True

    def recompute(
        self, b: IRBuilder, value: Value, given: Mapping[Value, Value]
    ) -> Value:
        """Emit, before the loop, the computation of a value of its body.

        The value may depend on invariants and on the counter. `given` says what stands
        for the counter, and for values from before the loop.
        """
        known = {
            counter: given[counter] for counter in self._counter if counter in given
        }
        pending = [value]
        while pending:
            top = pending[-1]
            if top not in known and top not in self.defined:
                known[top] = given.get(top, top)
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


def counting_values(loop: Op, variance: Variance) -> list[Value]:
    """The integers that differ from the counter by an invariant, but for wrapping."""
    counting = [counter for counter in loop.body.args if counter.type in _COUNTER_TYPES]
    for op in loop.body.walk():
        if op.name in ("add", "sub", "cast") and op.value.type in _COUNTER_TYPES:
            moving, *fixed = op.operands
            if op.name == "add" and fixed[0] in counting:
                moving, fixed = fixed[0], [moving]
            if moving in counting and variance.is_hoistable(*fixed):
                counting.append(op.value)
    return counting
