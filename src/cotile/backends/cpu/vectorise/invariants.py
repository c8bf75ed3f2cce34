"""The part of a loop's body that the main loop computes only once."""

from __future__ import annotations

from collections.abc import Iterator

from ....ir.core import Op, Value
from .conditions import Conditions
from .plan import Plan

_MOVABLE = frozenset(("var", "get", "set", "if"))


def split_invariants(plan: Plan) -> tuple[list[Op], list[Op]]:
    """The ops of the body that can run before the main loop, and the others."""
    varying = {*plan.loop.body.args, *plan.carried.cells}
    while True:
        once, repeated = _split(plan, set(varying))
        # A cell moves with all the ops that use it, or not at all.
        moved = {op.value for op in once if op.name == "var"}
        used = {v for op in repeated for inner in op.walk() for v in inner.operands}
        if moved.isdisjoint(used):
            return once, repeated
        varying |= moved & used


def _taken(ops: list[Op], conditions: Conditions) -> Iterator[Op]:
    """`ops`, with each branch that the main loop always takes in place of its `if`."""
    for op in ops:
        if op.name == "if" and conditions.decides(op.arg("cond"), True):
            yield from _taken(op.regions[0].ops, conditions)
        else:
            yield op


def _split(plan: Plan, varying: set[Value]) -> tuple[list[Op], list[Op]]:
    """What two or more independent iterations all load, none of them writes.

    But a load stays behind any check that stays, which may be what makes it safe.
    """
    stores = (op for op in plan.loop.walk() if op.name == "ptr_store")
    may_load = not any(plan.main_shapes.is_uniform(op.arg("ptr")) for op in stores)
    once, repeated = [], []
    for op in _taken(plan.loop.body.ops, plan.conditions):
        nested = list(op.walk())
        if all(_is_movable(inner, varying, may_load) for inner in nested):
            once.append(op)
            continue
        repeated.append(op)
        if op.result is not None:
            varying.add(op.result)
        may_load = may_load and all(
            check.name != "assert" or plan.conditions.decides(check.arg("cond"), True)
            for check in nested
        )
    return once, repeated


def _is_movable(op: Op, varying: set[Value], may_load: bool) -> bool:
    if op.result in varying or not varying.isdisjoint(op.operands):
        return False
    loads = may_load and op.name in ("ptr_load", "assert")
    return op.is_pure or op.name in _MOVABLE or loads
