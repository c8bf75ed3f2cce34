"""Barriers for threads that only the launch knows.

The hardware must be told how many threads to wait for, so the whole block takes part.
Each thread says how deep in the program it stands, and only the deepest go on. The
others keep voting, where they will meet those again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ...ir import I1, IRBuilder, Op, Region, Value
from .plan import Plan

# How many levels lie around a vote, and then how deep it is in the innermost.
Depth = tuple[int, int]


class Votes:
    def __init__(self, b: IRBuilder, plan: Plan) -> None:
        self._b, self._plan = b, plan
        self._loops: list[tuple[Region, Depth]] = []
        self._by_teams = 0

    def at_barrier(self, op: Op) -> None:
        """The author's barriers in one level match, under whatever conditions."""
        self._add(op, 0)

    def by_team(self, op: Op) -> None:
        """A barrier among the threads that get to `op`."""
        self._by_teams += 1
        self._rejoin(op)

    @contextmanager
    def rejoining(self, op: Op) -> Iterator[None]:
        """Threads that skip the regions of `op` take part in the votes there."""
        loops, by_teams = len(self._loops), self._by_teams
        yield
        if op.name == "parallel":
            if len(self._loops) > loops and op is not self._plan.launch:
                self._rejoin(op)
        elif self._by_teams > by_teams:
            self._rejoin(op)

    def _rejoin(self, op: Op) -> None:
        self._add(op, 1 + len(self._plan.places[op].controls))

    def _add(self, op: Op, depth: int) -> None:
        body = self._b.emit("loop", regions=(Region(),)).body
        self._loops.append((body, (len(self._plan.places[op].levels), depth)))

    def finish(self, all_agree: Callable[[bool], Value]) -> None:
        """Fill in the votes. A round asks one question for each depth but the last."""
        b = self._b
        depths = sorted({depth for _, depth in self._loops})
        limits = depths[:-1] or depths
        for body, depth in self._loops:
            with b.inside(body):
                none_deeper = {limit: all_agree(depth <= limit) for limit in limits}
                with b.scf_if(none_deeper.get(depth, b.const(True, I1))):
                    b.break_loop()
