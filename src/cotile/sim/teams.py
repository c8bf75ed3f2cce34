"""The threads that do a collective together, and their meeting before it."""

from __future__ import annotations

import numpy as np

from ..analysis.nesting import conjuncts
from ..ir import Op, Value
from ..ir.arithmetic import Array
from .detect import Waiter
from .formulas import Formula
from .launches import Launch
from .strands import Strand
from .values import Register


class Teams:
    """The teams of one op: lanes of `blocks` adjacent blocks that agree on some axes.

    A member also meets the op's guards. Those are worked out for it, since it may not
    have come to them yet.
    """

    def __init__(self, launch: Launch | None, op: Op, blocks: int = 1) -> None:
        self._op, self._blocks = op, blocks
        self._alone = launch is None
        self._guards: list[tuple[Formula, bool]] = []
        self._leaves: list[Value] = []
        if launch is not None:
            self._level, self._span = launch.level(op), launch.span(op)
            self._plan(launch)

    def _plan(self, launch: Launch) -> None:
        place, axes_of = launch.ops[self._op], launch.variation.axes_of
        self._axes = axes = launch.variation.team(self._op)
        self._alone = self._blocks == 1 and axes.issuperset(place.axes)

        def is_common(value: Value) -> bool:
            return axes.issuperset(axes_of(value).intersection(place.axes))

        for cond, truth in conjuncts(place.guards):
            if not is_common(cond):
                formula = Formula(cond, is_common)
                self._guards.append((formula, truth))
                self._leaves += filter(is_common, formula.leaves)

    def gather(self, strand: Strand) -> list[Array]:
        """The teams that are complete. Their lanes go on, and the others wait."""
        if self._alone:
            return list(strand.lanes[:, None])
        complete, ready = [], np.zeros(len(strand.mask), bool)
        for present, absent in self._survey(strand):
            if not absent.size:
                complete.append(present)
                ready[present] = True
        return complete if strand.hold(ready[strand.lanes], self._excuse) else []

    def _survey(self, strand: Strand) -> list[tuple[Array, Array]]:
        """For each team with a lane here, the members that are and are not here."""
        found, left = [], strand.mask.copy()
        slots, lanes = strand.pool.program.slots, strand.lanes
        while lanes.size:
            known = list(map(strand.reader(lanes[0]), self._leaves))
            members = self._members(strand, int(lanes[0]), known)
            here = left[members]
            for leaf, value in zip(self._leaves, known, strict=True):
                # A lane that sees another value has come for another iteration.
                register = strand.regs[slots[leaf]]
                if isinstance(register, np.ndarray) and self._blocks == 1:
                    here &= register[members] == value
            here |= members == lanes[0]
            found.append((members[here], members[~here]))
            left[members[here]] = False
            lanes = lanes[left[lanes]]
        return found

    def _members(self, strand: Strand, lane: int, known: list[Register]) -> Array:
        unit = strand.unit
        geometry = unit.geometry[self._level]
        key = self, geometry, lane, *known
        if (members := unit.run.memo.get(key)) is not None:
            return np.asarray(members)
        together = np.arange(unit.size) // (unit.threads * self._blocks)
        mask = geometry.leads & (together == together[lane])
        for index in (geometry.indices[axis] for axis in self._axes):
            mask &= isinstance(index, int) or index == index[lane]
        values = dict(zip(self._leaves, known, strict=True)) | geometry.indices

        def read(leaf: Value) -> Register:
            slot = strand.pool.program.slots[leaf]
            return values[leaf] if leaf in values else strand.regs[slot]

        for formula, truth in self._guards:
            mask &= formula.evaluate(read) == truth
        mask[lane] = True
        unit.run.memo[key] = members = np.flatnonzero(mask)
        return members

    def _excuse(self, strand: Strand) -> list[Waiter]:
        name, op = strand.unit.name, self._op
        what = "`inthreads`" if op.name == "converge" else f"`{op.name}`"
        return [
            Waiter(
                name(present, self._span),
                f"waiting at this {what} for {name(absent, self._span)}",
                op.loc,
                "threads with the same operands do it together: let them all reach it",
            )
            for present, absent in self._survey(strand)
        ]
