"""Where the lanes of a wave could wait for each other on different paths.

A wave runs one path at a time, so a lane that waits holds back the lanes on the other
paths. That is harmless if they have nothing to do, or if nothing waits for them.
"""

from __future__ import annotations

from collections.abc import Iterator

from ...analysis.spins import find_spins
from ...ir import Op
from ...ir.declare import Effect
from ..gpu.plan import Plan
from ..gpu.teams import Team

_UNSEEN = ("set", "assert", "registers", "await", "bind", "fence")


class Lockstep:
    """`spins` are the loops that may go round until another thread ends them."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._block = plan, plan.block
        asking = {
            control
            for op, place in plan.places.items()
            if op.name == "atomic" and op.result in plan.used
            for control in place.controls
            if isinstance(control, Op) and control.name == "loop"
        }
        self.spins = asking.union(find_spins(plan.block.nesting))

    def is_safe(self, level: Op) -> bool:
        """Whether an outermost level runs to its end with its waves in lockstep."""
        ops = list(level.body.walk())
        meetings = list(self._meetings(ops))
        if any(team.open for _, team in meetings):
            return False
        waits = [op for op in ops if op.name == "wait"]
        waits += [op.body.ops[0] for op in ops if op in self.spins]
        # Without waits, all waves come to their common barriers in the same order.
        if not waits:
            return True
        lanes = self._block.lanes
        blocking = [(op, self._block.team(op)) for op in waits]
        blocking += [(op, team) for op, team in meetings if not team.lies_within(lanes)]
        return not any(self._holds_back(op, team) for op, team in blocking)

    def _meetings(self, ops: list[Op]) -> Iterator[tuple[Op, Team]]:
        barriers = self._plan.barriers
        for op in ops:
            if op.definition.collective or op.name in ("barrier", "poll"):
                yield op, self._block.team(op)
            yield from (
                (op, barriers[op, side])
                for side in ("before", "after")
                if (op, side) in barriers
            )

    def _holds_back(self, op: Op, team: Team) -> bool:
        """Whether a wave has lanes in a group of `team`, and busy lanes outside it."""
        block = self._block
        levels = self._plan.places[op].levels
        level = next((v for v in levels if block.width(v) % block.lanes), None)
        if level is None:
            return False
        busy = team.mask
        for other in filter(_is_seen_by_others, level.body.walk()):
            busy |= block.team(other).mask
        waves = block.everyone.split(block.lanes).masks
        return team.open or any(
            wave & group and wave & busy & ~group
            for wave in waves
            for group in team.masks
        )


def _is_seen_by_others(op: Op) -> bool:
    definition = op.definition
    if definition.collective:
        return True
    control = bool(op.regions) or definition.terminator
    return definition.effect is Effect.WRITE and not control and op.name not in _UNSEEN
