"""Runs the threads of blocks that may wait for one another."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ...arch.nvidia import WARP
from ..gpu.faults import Fault
from .barriers import Barriers
from .companies import Companies
from .formats import Array
from .groups import AsyncCopies
from .hazards import Warpgroup
from .lanes import Lanes, Step
from .lifetimes import Lifetimes
from .mbarriers import MBarriers
from .pools import RegisterPools
from .spaces import Spaces
from .stalls import Stalls, name_threads

if TYPE_CHECKING:
    from .launch import Launch


class Unit:
    """Threads at one instruction execute it together, as NumPy operations.

    They part at branches and waits, and merge whenever they are ready at one step.
    `progress` rises with each change that a waiting thread could notice.
    """

    def __init__(self, launch: Launch, block_ids: Array) -> None:
        self.launch: Launch = launch
        self.block_ids: Array = block_ids
        self.order = launch.order
        self.is_plural = len(block_ids) > 1
        self.steps = launch.function.steps
        self.pc = self.progress = 0
        self.live = launch.present.copy()
        self._lanes: dict[bytes, Lanes] = {}
        self._ready: dict[int, Lanes] = {}
        self.everyone: Lanes = self.lanes(np.arange(len(self.live)))
        self._namer = _namer(block_ids, launch.block_stride)
        self.order.begin_unit(len(self.live), self._namer)
        launch.fences.begin_unit()
        launch.function.layout.fill(self)

        self.spaces = Spaces(self)
        self.lifetimes = Lifetimes(self)
        self.stalls = Stalls(self)
        self.companies = Companies(self)
        self.barriers = Barriers(self)
        self.mbarriers = MBarriers(self)
        self.pools = RegisterPools(self)
        self.copies = AsyncCopies(len(self.live))
        self.warpgroups = {int(n): Warpgroup() for n in np.unique(launch.warpgroup_of)}

    def lanes(self, threads: Array) -> Lanes:
        key = threads.tobytes()
        if key not in self._lanes:
            self._lanes[key] = Lanes(self, threads)
        return self._lanes[key]

    def threads_of(self, block: int) -> Array:
        return block * self.launch.block_stride + np.arange(self.launch.block_size)

    def live_lanes(self) -> Array:
        """For each warp, a row that tells which lanes have not exited."""
        return self.live.reshape(-1, WARP)

    def name(self, threads: Array) -> str:
        return self._namer(threads, 1)[0]

    def block_name(self, block: int) -> str:
        return self._namer(self.threads_of(block), 1)[1]

    def run(self) -> None:
        ready, priority = self._ready, self.launch.function.priority.__getitem__
        self.resume(0, self.lanes(np.flatnonzero(self.live)))
        try:
            while ready or self.stalls.revive():
                pc = min(ready, key=priority)
                self._advance(pc, ready.pop(pc))
        except Fault as fault:
            who = "" if fault.thread is None else self.name(np.array([fault.thread]))
            raise fault.at(self.steps[self.pc].location, who) from None

    def resume(self, pc: int, lanes: Lanes | None) -> None:
        """Let `lanes` go on at the step `pc`."""
        if lanes is None:
            return
        if others := self._ready.get(pc):
            threads = np.concatenate([others.threads, lanes.threads])
            lanes = self.lanes(np.sort(threads))
        self._ready[pc] = lanes

    def execute(self, pc: int, lanes: Lanes) -> None:
        """Execute a step for threads that meet its guard and have their company."""
        self.pc, step = pc, self.steps[pc]
        self.launch.executions[pc] += lanes.warps
        step.action(lanes)
        if not step.steers:
            self.resume(pc + 1, lanes)

    def exit(self, lanes: Lanes) -> None:
        self.live[lanes.at] = False
        self.progress += 1
        for block, _ in lanes.blocks:
            if not self.live[self.threads_of(block)].any():
                self.lifetimes.end_block(block)
        self.companies.excuse()
        self.barriers.excuse()

    def _advance(self, pc: int, lanes: Lanes) -> None:
        """Run `lanes` until they part, wait, or may meet others."""
        steps, executions, ready = self.steps, self.launch.executions, self._ready
        step = steps[pc]
        while True:
            self.pc = pc
            if step.plain:
                executions[pc] += lanes.warps
                step.action(lanes)
            elif not self._stays_together(pc, step, lanes):
                return
            pc += 1
            step = steps[pc]
            if ready and (step.joins or pc in ready):
                self.resume(pc, lanes)
                return

    def _stays_together(self, pc: int, step: Step, lanes: Lanes) -> bool:
        """Execute a step that is not plain, and tell if all of `lanes` just go on."""
        mask = step.guard(lanes) if step.guard else None
        active = lanes if mask is None else lanes.where(mask)
        if active is None:
            return True
        complete = not step.company or self.companies.is_complete(step.company, active)
        if complete and not step.steers:
            self.launch.executions[pc] += active.warps
            step.action(active)
            return True
        if mask is not None and active is not lanes:
            self.resume(pc + 1, lanes.where(~mask))
        if complete:
            self.execute(pc, active)
        else:
            self.companies.gather(pc, active)
        return False


def _namer(block_ids: Array, stride: int) -> Callable[[Array, int], tuple[str, str]]:
    """It outlives the unit, so it holds nothing large."""

    def name(threads: Array, span: int) -> tuple[str, str]:
        first = int(threads[0]) // stride
        block = f"block {tuple(block_ids[first].tolist())}"
        own = threads[threads // stride == first] % stride
        others = " and of other blocks" if len(own) < len(threads) else ""
        return f"{name_threads(own)} of {block}{others}", block

    return name
