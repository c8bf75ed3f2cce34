"""Waves that run together, and the order in which they take turns.

A *gang* is some waves that share registers and run as one NumPy step. As on hardware,
lanes that part are masked off: the lanes at the earliest run go first, so all meet
again after a branch or a loop. A gang splits, between waves, only where some wait.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ...ir.arithmetic import Array
from ..detect import Waiter, deadlock
from ..gpu.faults import Fault
from ..values import Register, blend
from .lanes import Lanes

if TYPE_CHECKING:
    from .unit import Unit

Excuse = Callable[["Gang"], Waiter]

# For waves that count their attempts while they poll what nothing changes.
_MOST_IDLE_ROUNDS = 20_000


@dataclass(eq=False, slots=True)
class Gang:
    """`lanes` are at the run `pc`, and `parked` has the lanes that wait at later ones.

    A gang that is held has an `excuse`. It is woken once the unit's `changes` differ
    from `seen`. `rounds` is what each loop has noted of its current round.
    """

    unit: Unit
    regs: list[Register]
    pc: int
    lanes: Lanes
    parked: dict[int, Array] = field(default_factory=dict)
    rounds: dict[int, tuple[int, Lanes, list[Register]]] = field(default_factory=dict)
    excuse: Excuse | None = None
    seen: int = -1

    def park(self, pc: int, mask: Array) -> None:
        held = self.parked.get(pc)
        self.parked[pc] = mask if held is None else held | mask

    def branch(self, taken: Register, target: int, otherwise: int) -> int:
        """Send lanes on by the register `taken`. Gives where those left active go."""
        if not isinstance(taken, np.ndarray):
            return target if taken else otherwise
        mask = self.lanes.mask & taken
        count = np.count_nonzero(mask)
        if count in (0, self.lanes.count):
            return target if count else otherwise
        self.park(otherwise, self.lanes.mask ^ mask)
        self.lanes = self.unit.lanes(mask)
        return target

    def resume(self) -> None:
        """Make the earliest parked lanes the active ones."""
        self.pc = min(self.parked)
        self.lanes = self.unit.lanes(self.parked.pop(self.pc))


class Scheduler:
    def __init__(self, unit: Unit) -> None:
        self._unit, self._runs = unit, unit.launch.program.runs
        self._ready: dict[int, Gang] = {}
        self._held: dict[int, Gang] = {}

    def run(self, gang: Gang) -> None:
        """Run until every lane has ended."""
        unit, idle, changes = self._unit, 0, 0
        self._ready[gang.pc] = gang
        while True:
            while self._ready:
                self._advance(self._ready.pop(min(self._ready)))
            if not self._held:
                return
            idle, changes = (idle + 1) * (changes == unit.changes), unit.changes
            for pc, held in list(self._held.items()):
                if held.seen != changes and idle < _MOST_IDLE_ROUNDS:
                    self._ready[pc] = self._held.pop(pc)
            if not self._ready:
                stuck = (self._held[pc] for pc in sorted(self._held))
                raise deadlock([g.excuse(g) for g in stuck if g.excuse])

    def hold(self, gang: Gang, waves: Array, excuse: Excuse, *, stuck: bool) -> None:
        """Let all others go before `waves`, which are active and stay at `gang.pc`.

        Those that are `stuck` also wait for something to change.
        """
        unit = self._unit
        staying = np.zeros(gang.lanes.grid.shape, bool)
        staying[waves] = True
        stay = staying.ravel()
        gang.park(gang.pc, gang.lanes.mask)
        parked = gang.parked.items()
        going = {pc: part for pc, mask in parked if (part := mask & ~stay).any()}
        if going:
            gang.parked = {pc: m for pc, mask in parked if (m := mask & stay).any()}
            other = Gang(unit, gang.regs.copy(), gang.pc, gang.lanes, going)
            other.resume()
            self._place(other, self._ready)
        gang.resume()
        gang.excuse, gang.seen = excuse, unit.changes if stuck else -1
        self._place(gang, self._held)

    def gather(self, gang: Gang, is_free: Callable[[Gang], bool]) -> None:
        """Take in the gangs that stand where `gang` does and are free to go on."""
        for gangs in (self._held, self._ready):
            if gang.pc in gangs and is_free(gangs[gang.pc]):
                self._merge(gang, gangs.pop(gang.pc))

    def _advance(self, gang: Gang) -> None:
        unit, runs, executions = self._unit, self._runs, self._unit.launch.executions
        while gang.pc < len(runs):
            run, step = runs[gang.pc], None
            executions[gang.pc] += gang.lanes.wave_count
            try:
                for step in run.steps:
                    step(gang)
                step = None
                target = run.exit(gang) if run.exit else gang.pc + 1
            except Fault as fault:
                at = run.locations[run.steps.index(step)] if step else run.end
                assert at is not None
                raise fault.at(at, unit.who(fault.thread)) from None
            if target is None:
                return
            if gang.parked and min(gang.parked) <= target:
                gang.park(target, gang.lanes.mask)
                gang.resume()
            else:
                gang.pc = target
        unit.end(gang.lanes.waves)

    def _place(self, gang: Gang, gangs: dict[int, Gang]) -> None:
        if (held := gangs.setdefault(gang.pc, gang)) is not gang:
            self._merge(held, gang)

    def _merge(self, gang: Gang, other: Gang) -> None:
        mask = other.lanes.mask
        for pc, parked in other.parked.items():
            gang.park(pc, parked)
            mask = mask | parked
        ours, theirs = gang.regs, other.regs
        scope = self._runs[gang.pc].scope if gang.pc < len(self._runs) else None
        while scope is not None:
            slot, dtype, scope = scope
            if ours[slot] is not theirs[slot]:
                ours[slot] = blend(mask, theirs[slot], ours[slot], dtype)
        gang.lanes = self._unit.lanes(gang.lanes.mask | other.lanes.mask)
        gang.seen, gang.rounds = min(gang.seen, other.seen), {}
