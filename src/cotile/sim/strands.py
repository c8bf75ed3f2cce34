"""Lanes that run together, and the order in which they take turns.

A *lane* is an instance of the innermost level, known by its first thread. A *strand*
is the lanes that stand at one instruction. The strand at the lowest instruction runs
first and strands that meet are merged, so lanes stay together wherever they can.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..ir import Const, Value
from ..ir.arithmetic import Array
from .detect import Waiter
from .values import Register, at, blend, pick, settle

if TYPE_CHECKING:
    from .unit import Unit

# A step gives None to go on, an instruction to jump to, or `STOP` if the strand has
# ended or has been handed back to its pool.
STOP = -1
Step = Callable[["Strand"], int | None]
Excuse = Callable[["Strand"], list[Waiter]]


class Scope(NamedTuple):
    """The registers that are defined at an instruction, the latest first."""

    slot: int
    dtype: Any
    outer: Scope | None


@dataclass
class Program:
    """Instructions, and the registers as they are at the start."""

    steps: list[Step]
    scopes: list[Scope | None]
    slots: dict[Value, int]
    registers: list[Register]


@dataclass(eq=False, slots=True)
class Strand:
    """`mask` covers every thread of the instances `lanes`, and registers hold for all.

    `firsts` gives each thread the lane that it belongs to, where that is not itself.
    Within an `apply`, lanes are elements and `team` does the work of them all.
    """

    unit: Unit
    pool: Pool
    pc: int
    regs: list[Register]
    mask: Array
    lanes: Array
    firsts: Array | None
    team: Array | None = None
    excuse: Excuse | None = None

    @property
    def actors(self) -> int | Array:
        """The thread that acts for each lane, or one that acts for all."""
        if self.team is not None:
            return int(self.team[0])
        return int(self.lanes[0]) if len(self.lanes) == 1 else self.lanes

    def read(self, value: Value) -> Register:
        """What the lanes see of `value`."""
        if isinstance(value, Const) and isinstance(value.value, int):
            return value.value
        return pick(self.regs[self.pool.program.slots[value]], self.lanes)

    def reader(self, lane: int) -> Callable[[Value], Register]:
        regs, slots = self.regs, self.pool.program.slots

        def read(value: Value) -> Register:
            if isinstance(value, Const) and isinstance(value.value, int):
                return value.value
            return at(regs[slots[value]], lane)

        return read

    def spread(self, values: Array) -> Register:
        """The register for `values`: an entry for each lane, or one for all."""
        if len(values) == 1:
            return values if values.ndim > 1 else settle(values.reshape(()))
        full = np.zeros((len(self.mask), *values.shape[1:]), values.dtype)
        full[self.lanes] = values
        return full if self.firsts is None else full[self.firsts]

    def cover(self, lanes: Array) -> Array:
        """A mask of the threads of these lanes."""
        mask = np.zeros(len(self.mask), bool)
        mask[lanes] = True
        return mask if self.firsts is None else mask[self.firsts] & self.mask

    def split(self, leaving: Array) -> Strand:
        """Take out the lanes that `leaving` marks, not all, as a new strand."""
        lanes = self.lanes[leaving]
        other = replace(
            self, regs=self.regs.copy(), mask=self.cover(lanes), lanes=lanes
        )
        self.mask, self.lanes = self.mask & ~other.mask, self.lanes[~leaving]
        return other

    def branch(self, taken: Register, target: int) -> int | None:
        """Send the lanes in which the register `taken` is true to `target`."""
        if isinstance(taken, bool):
            return target if taken else None
        leaving = taken[self.lanes]
        count = np.count_nonzero(leaving)
        if count in (0, len(leaving)):
            return target if count else None
        other = self.split(leaving)
        other.pc = target
        self.pool.add(other)
        return None

    def hold(self, ready: bool | Array, excuse: Excuse) -> bool:
        """Keep the lanes that are not `ready` at this step. Gives whether any go on."""
        if not isinstance(ready, bool) and (count := np.count_nonzero(ready)):
            if count < len(ready):
                self.pool.block(self.split(~ready), excuse)
            return True
        if ready is not True:
            self.pool.block(self, excuse)
        return ready is True


class Pool:
    """The strands of a unit, or of one `apply`."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._ready: dict[int, Strand] = {}
        self._blocked: dict[int, Strand] = {}
        self._limit = 0

    def add(self, strand: Strand) -> None:
        self._place(strand, self._ready)
        self._limit = min(self._limit, strand.pc)

    def block(self, strand: Strand, excuse: Excuse) -> None:
        """The strand tries its step again once no other can run."""
        strand.excuse = excuse
        self.pause(strand)

    def pause(self, strand: Strand) -> None:
        """Let every strand that can run go first."""
        self._place(strand, self._blocked)

    def run(self) -> Sequence[Waiter]:
        """Run until every strand has ended, or else give who waits for what."""
        while True:
            moved = False
            while self._ready:
                moved |= self._advance(self._ready.pop(min(self._ready)))
            if not moved or not self._blocked:
                stuck = (self._blocked[pc] for pc in sorted(self._blocked))
                return [w for s in stuck if s.excuse for w in s.excuse(s)]
            self._ready, self._blocked = self._blocked, {}

    def _advance(self, strand: Strand) -> bool:
        """Run a strand until another's turn comes. Gives whether it got anywhere."""
        steps, moved = self.program.steps, False
        self._limit = min(self._ready, default=len(steps))
        strand.excuse = None
        while True:
            pc = strand.pc
            target = steps[pc](strand)
            if target == STOP:
                return moved or strand.excuse is None
            strand.pc, moved = pc + 1 if target is None else target, True
            if strand.pc >= self._limit:
                self._place(strand, self._ready)
                return True

    def _place(self, strand: Strand, strands: dict[int, Strand]) -> None:
        held = strands.setdefault(strand.pc, strand)
        if held is strand:
            return
        ours, theirs, scope = held.regs, strand.regs, self.program.scopes[strand.pc]
        while scope is not None:
            slot, dtype, scope = scope
            if ours[slot] is not theirs[slot]:
                ours[slot] = blend(held.mask, ours[slot], theirs[slot], dtype)
        held.mask = held.mask | strand.mask
        held.lanes = np.sort(np.concatenate([held.lanes, strand.lanes]))
