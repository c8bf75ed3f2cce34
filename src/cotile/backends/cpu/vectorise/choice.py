"""The pass: which loop of each nest is vectorised."""

from __future__ import annotations

from collections.abc import Sequence

from ....arch.cpu import CpuTarget
from ....ir.core import KernelDef, Op, as_int
from ....ir.dead import remove_dead
from ....passes.loops import Variance
from ....passes.patch import Patcher
from . import cost
from .body import NotVectorisable, is_scalar_code
from .divisions import hoist_divisions
from .loop import LoopEmitter
from .maxima import negate_maxima
from .plan import Plan

# Other things being equal, an inner loop makes less code and walks memory in order.
_OUTER_HANDICAP = 1.2


def _is_candidate(op: Op) -> bool:
    return (
        op.name == "for"
        and bool(op.attrs["independent"])
        and as_int(op.arg("step")) is not None
        and cost.trips(op) > 1
        and all(map(is_scalar_code, op.walk()))
    )


class _Choice:
    """The cheapest plans for one nest of scalar code."""

    def __init__(self, nest: Op, cpu: CpuTarget) -> None:
        self._cpu = cpu
        self.plans: dict[Op, Plan] = {}
        self._cost([nest])

    def _cost(self, ops: Sequence[Op]) -> float:
        total = 0.0
        for op in ops:
            if op.name in ("for", "loop"):
                total += self._choose(op)
            else:
                inner = sum(self._cost(region.ops) for region in op.regions)
                total += cost.scalar_cost(op) + inner
        return total

    def _choose(self, loop: Op) -> float:
        planned = len(self.plans)
        body = self._cost(loop.body.ops) + cost.LOOP
        if _carries_a_float(loop):
            body = max(body, cost.SERIAL_ADDITION)
        scalar = body * cost.trips(loop)
        if not _is_candidate(loop):
            return scalar
        try:
            plan = Plan(loop, self._cpu)
        except NotVectorisable:
            return scalar
        if plan.cost * (_OUTER_HANDICAP if len(self.plans) > planned else 1) >= scalar:
            return scalar
        self.plans[loop] = plan
        return plan.cost


def _carries_a_float(loop: Op) -> bool:
    variance = Variance(loop)
    carried = variance.variant - variance.defined
    return any(
        op.name == "get"
        and op.arg("var") in carried
        and getattr(op.value.type, "is_float", False)
        for op in loop.walk()
    )


class _Vectoriser(Patcher):
    def __init__(
        self, function: KernelDef, cpu: CpuTarget, plans: dict[Op, Plan]
    ) -> None:
        super().__init__(function)
        self._cpu, self._plans = cpu, plans

    def rewrite(self, op: Op) -> None:
        if op in self._plans:
            LoopEmitter(self.b, self._cpu, self._plans[op]).emit()
        else:
            self.clone(op)


def _find_plans(ops: Sequence[Op], cpu: CpuTarget) -> dict[Op, Plan]:
    plans: dict[Op, Plan] = {}
    for op in ops:
        if _is_candidate(op):
            plans |= _Choice(op, cpu).plans
        else:
            for region in op.regions:
                plans |= _find_plans(region.ops, cpu)
    return plans


def vectorise(function: KernelDef, cpu: CpuTarget) -> KernelDef:
    """Vectorise the `independent` loops of scalar low IR, where that pays."""
    function = negate_maxima(hoist_divisions(function), cpu)
    plans = _find_plans(function.body.ops, cpu)
    return remove_dead(_Vectoriser(function, cpu, plans).run()) if plans else function
