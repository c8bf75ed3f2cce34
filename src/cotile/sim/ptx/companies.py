"""Brings together the threads that must execute an instruction as one.

Threads are scheduled independently, so they wait here for the rest of their warp or
warpgroup. If the rest can never come, the instruction was reached under divergence.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...arch.nvidia import WARP
from ..gpu.faults import Fault
from .formats import Array
from .lanes import WARPGROUP, Company, Lanes

if TYPE_CHECKING:
    from .unit import Unit

_NOWHERE = -1


def lane_bits(flags: Array) -> Array:
    """For each warp, the mask of its lanes whose flag is set."""
    return np.packbits(flags, bitorder="little").view("<u4")


class Companies:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._waits_at = np.full(len(unit.live), _NOWHERE)
        self._steps: dict[int, Company] = {}
        # The mask that each thread gave to its latest instruction that takes one.
        self.members = np.zeros(len(unit.live), np.uint32)

    def is_complete(self, company: Company, lanes: Lanes) -> bool:
        """Whether `lanes` are plainly all that it takes. Ask before `gather`."""
        if company.members:
            masks = self.members[lanes.at] = company.members(lanes)
            if not (inside := (masks >> lanes.lane) & 1).all():
                at = int(inside.argmin())
                problem = f"is not in its own member mask {int(masks[at]):#010x}"
                raise Fault("divergent", problem, int(lanes.threads[at]))
        return lanes.whole_warps if company.size == WARP else lanes.whole_warpgroups

    def gather(self, pc: int, lanes: Lanes) -> None:
        company = self._unit.steps[pc].company
        assert company is not None
        self._waits_at[lanes.at], self._steps[pc] = pc, company
        self._start(pc)

    def excuse(self) -> None:
        """Start what waited only for threads that have now exited."""
        for pc in list(self._steps):
            if pc in self._steps:
                self._start(pc)

    def report(self) -> None:
        """With no thread able to go on, raise a fault if some lack their company."""
        unit = self._unit
        for pc, company in self._steps.items():
            here = self._waits_at == pc
            first = int(here.argmax())
            scope = "warp" if company.size == WARP else "warpgroup"
            mates = self._teams(company) == self._teams(company)[first]
            if company.size != WARP and not self._is_split(mates, here):
                # Whole warps that are stuck elsewhere are the cause, not the effect.
                continue
            unit.pc = pc
            problem = (
                f"only {unit.name(np.flatnonzero(mates & here))} can reach this "
                f"instruction, which their {scope} must execute together"
            )
            hint = f"make the conditions around it the same for the whole {scope}"
            raise Fault("divergent", problem, hint=hint)

    def _is_split(self, mates: Array, here: Array) -> bool:
        """Whether the missing threads have exited, or wait for company themselves."""
        missing = mates & ~here
        return not (self._unit.live & (self._waits_at == _NOWHERE))[missing].any()

    def _teams(self, company: Company) -> Array:
        if company.size == WARPGROUP:
            return np.asarray(self._unit.launch.warpgroup_of)
        return self._unit.everyone.threads // WARP

    def _start(self, pc: int) -> None:
        unit, company = self._unit, self._steps[pc]
        here = self._waits_at == pc
        if company.anywhere:
            alike = [other for other, its in self._steps.items() if its.anywhere]
            here = np.isin(self._waits_at, alike)
        threads = np.flatnonzero(here)
        threads = threads[self._have_company(company, here, threads)]
        if not threads.size:
            return
        lanes, places = unit.lanes(threads), self._waits_at[threads]
        self._waits_at[threads] = _NOWHERE
        parts = list(lanes.by(places))
        for place, _ in parts:
            if not (self._waits_at == place).any():
                del self._steps[place]
        if len(parts) == 1:
            unit.execute(*parts[0])
            return
        unit.steps[pc].action(lanes)
        for place, part in parts:
            unit.launch.executions[place] += part.warps
            unit.resume(place + 1, part)

    def _have_company(self, company: Company, here: Array, threads: Array) -> Array:
        if company.all:
            teams = self._teams(company)[threads]
            return np.asarray(np.bincount(teams)[teams] == company.size)
        absent = lane_bits(self._unit.live & ~here)[threads // WARP]
        return np.asarray(
            (absent & self.members[threads] if company.members else absent) == 0
        )
