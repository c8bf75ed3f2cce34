"""The barriers that the author wrote.

One waits until every thread of its scope has reached a barrier or has ended. Where all
threads reach the same one, that is an ordinary barrier. Otherwise they vote: a thread
that has left the level keeps arriving until no one is in it any more.
"""

from __future__ import annotations

from ...analysis.nesting import THREADS_IN
from ...ir import Op
from .machine import Machine
from .refusal import refusal
from .teams import Team

_WIDE_SCOPES = ("block", "cluster", "grid")


class Barriers:
    def __init__(self, m: Machine) -> None:
        self.m, self.plan, self.block = m, m.plan, m.plan.block
        ops = [op for op in m.plan.places if op.name == "barrier"]
        # The outermost levels in which threads vote.
        self.voting = {
            m.plan.places[op].levels[0]
            for op in ops
            if op.text("scope") in _WIDE_SCOPES and not self._is_reached_by_all(op)
        }

    def _is_reached_by_all(self, op: Op) -> bool:
        team = self.block.team(op)
        return not team.open and team.groups in ((), self.block.present(op).groups)

    def emit(self, op: Op) -> None:
        m, scope, levels = self.m, op.text("scope"), self.plan.places[op].levels
        if scope not in _WIDE_SCOPES:
            m.meet(self._groups(op, THREADS_IN[scope] * self.block.stretch))
        elif scope == "grid":
            self._emit_grid(op)
        elif scope == "cluster" and self.plan.launch.number("cluster") > 1:
            self._require_everyone(op)
            m.meet_cluster()
        elif levels and levels[0] in self.voting:
            m.votes.at_barrier(op)
        else:
            m.meet(self.block.team(op))

    def _groups(self, op: Op, unit: int) -> Team:
        team = self.block.team(op).split(unit)
        present = self.block.present(op).split(unit)
        if team.open or not set(team.groups) <= set(present.groups):
            raise refusal(
                op,
                f"only some threads of a {op.text('scope')} reach this barrier",
                "move the barrier out of the condition",
            )
        return team

    def _require_everyone(self, op: Op) -> None:
        if self.block.team(op) != self.block.everyone:
            raise refusal(
                op,
                f"some threads of the block skip this {op.text('scope')} barrier",
                "move the barrier out of the levels and conditions around it",
            )

    def _emit_grid(self, op: Op) -> None:
        m, everyone = self.m, self.block.everyone
        self._require_everyone(op)
        if self.plan.has("exit"):
            raise refusal(
                op,
                "a block that has left the kernel would never reach this grid barrier",
                "replace the `yield` by a condition around the work",
            )
        m.meet(everyone)
        m.as_leader(everyone, m.meet_blocks)
        m.meet(everyone)
