"""How long each `wgmma` may stay in flight, and where to wait for it.

Every `mma` is one group, and groups complete in order. So it is enough to know, for
whatever stands for a group, the fewest groups that can have been started since: its
age. Waiting until at most that many are in flight completes it.

An `mma` without a future is complete, in meaning, at once. It is really waited for when
its accumulator is touched, or before another thread could learn that it is over.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...analysis.nesting import Guard, exits_in
from ...analysis.roots import roots_read, roots_written
from ...ir import Op, Region, Value
from ..gpu.ordering import Side
from ..gpu.plan import Plan
from .tiling import LANES, WARPGROUP

Ages = dict[Op | Value, int]

_RELEASES = ("trigger", "barrier", "fence", "atomic", "call", "verbatim", "registers")
_SCALAR = ("alloc", "var", "get", "set", "load", "assert")
_HARMLESS = (*_SCALAR, "if", "for")


@dataclass(frozen=True)
class Wait:
    """Until at most `groups` are in flight, which completes these `accumulators`."""

    groups: int
    accumulators: tuple[Value, ...]


class InFlight:
    """`waits` go before or after an op, or at the end of a region.

    In a `deferred` loop, the one trigger is put off until the next iteration has
    started its `mma`, or finds that it has to wait. The tensor cores then never idle.
    `products` are the ops that become `wgmma`; those in `register_fed` read registers.
    """

    def __init__(
        self, plan: Plan, products: Collection[Op], register_fed: Collection[Op]
    ) -> None:
        self._plan, self._products, self._register_fed = plan, products, register_fed
        self.waits: dict[tuple[Op, Side] | Region, Wait] = {}
        self.deferred: dict[Op, Op] = {}
        if products:
            self._drained(plan.launch.body)

    def _wait(
        self,
        where: tuple[Op, Side] | Region,
        ages: Ages,
        needed: Collection[Op | Value],
    ) -> Ages:
        self.waits.pop(where, None)
        groups = min((ages[key] for key in needed if key in ages), default=None)
        if groups is None:
            return ages
        left = {key: age for key, age in ages.items() if age < groups}
        busy = [key.arg("acc") for key in left if isinstance(key, Op)]
        done = dict.fromkeys(key.arg("acc") for key in ages if isinstance(key, Op))
        self.waits[where] = Wait(groups, tuple(acc for acc in done if acc not in busy))
        return left

    def _drained(self, region: Region) -> None:
        ages = self._run(region.ops, {})
        self._wait(region, ages, ages)

    def _run(self, ops: Sequence[Op], ages: Ages) -> Ages:
        for op in ops:
            if op in self.deferred.values():
                continue
            ages = self._wait((op, "before"), ages, self._needed_by(op, ages))
            ages = self._step(op, ages)
            ending = op in self.deferred or (op, "after") in self._plan.barriers
            over = self._synchronous(ages) if ending else []
            ages = self._wait((op, "after"), ages, over)
        return ages

    def _synchronous(self, ages: Ages) -> list[Op | Value]:
        """The products that the barriers take to be complete as they start."""
        in_flight = self._plan.futures.stays_in_flight
        return [key for key in ages if isinstance(key, Op) and not in_flight(key)]

    def _needed_by(self, op: Op, ages: Ages) -> list[Op | Value]:
        if not ages or op.is_pure:
            return []
        if op.definition.terminator:
            return list(ages)
        needed: list[Op | Value] = []
        if op.name in _RELEASES or (op, "before") in self._plan.barriers:
            needed += self._synchronous(ages)
        if op.name in ("await", "bind"):
            needed.append(op.arg("future"))
        if op.regions and op.name != "apply":
            quiet = all(inner.is_pure or inner.name in _HARMLESS for inner in op.walk())
            return needed if quiet or self._is_uniform(op) else list(ages)
        written, touched = roots_written(op), roots_read(op) | roots_written(op)
        for key in ages:
            if isinstance(key, Op):
                acc = key.arg("acc")
                chained = op in self._products and op.arg("acc") is acc
                if (acc in touched and not chained) or (
                    roots_read(key) - {acc}
                ) & written:
                    needed.append(key)
        return needed

    def _is_uniform(self, op: Op) -> bool:
        """Whether the regions of `op` are run by the same whole warpgroups as `op`."""
        block = self._plan.block
        variation, inner = block.variation, [o for r in op.regions for o in r.ops]
        if op.name == "parallel":
            exits = any(map(exits_in, inner))
            return not exits and all(
                block.team(o).mask == block.team(op).mask for o in inner[:1]
            )
        control = Guard(op.arg("cond"), True) if op.name == "if" else op
        if isinstance(control, Guard) and variation.roles.holds(control) is not None:
            return False
        levels = (
            block.nesting.level_of[axis] for axis in variation.divergence(control)
        )
        return all(
            block.nesting.width(level) % (WARPGROUP * LANES) == 0 for level in levels
        )

    def _step(self, op: Op, ages: Ages) -> Ages:
        if op in self._products:
            started: list[Op | Value] = [op] if op.result is None else [op, op.result]
            return {
                **{key: age + 1 for key, age in ages.items()},
                **dict.fromkeys(started, 0),
            }
        if op.name in ("get", "set", "select"):
            target = op.arg("var") if op.name == "set" else op.value
            sources = op.operands[1:] if op.name == "set" else op.operands
            held = [ages[value] for value in sources if value in ages]
            ages = {key: age for key, age in ages.items() if key is not target}
            return {**ages, target: min(held)} if held else ages
        if not op.regions or op.name == "apply":
            return ages
        if not self._is_uniform(op):
            for region in op.regions:
                self._drained(region)
            return ages
        if op.name in ("for", "loop"):
            return self._loop(op, ages)
        return _join(*(self._run(region.ops, ages) for region in op.regions))

    def _loop(self, loop: Op, ages: Ages) -> Ages:
        if (trigger := self._deferrable(loop)) is not None:
            self.deferred[loop] = trigger
        inside = [op for op in loop.walk() if op in self._register_fed]
        while True:
            # The next iteration would overwrite the registers that these still read.
            after = self._wait(loop.body, self._run(loop.body.ops, ages), inside)
            if (joined := _join(ages, after)) == ages:
                return ages
            ages = joined

    def _deferrable(self, loop: Op) -> Op | None:
        """The trigger that ends a loop of waits and then synchronous products."""
        ops = loop.body.ops
        effects = [op for op in ops if not op.is_pure and op.name not in _SCALAR]
        if loop.name != "for" or len(effects) < 2 or effects[-1].name != "trigger":
            return None
        if any(
            (op, side) in self._plan.barriers
            for op in ops
            for side in ("before", "after")
        ):
            return None
        products = [op for op in effects[:-1] if op.name != "wait"]
        plain = all(
            op in self._products and op not in self._register_fed and op.result is None
            for op in products
        )
        return effects[-1] if products and plain else None


def _join(*states: Ages) -> Ages:
    keys = dict.fromkeys(key for state in states for key in state)
    return {key: min(state[key] for state in states if key in state) for key in keys}
