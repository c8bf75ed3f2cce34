"""One launch as an AMD device function."""

from __future__ import annotations

from dataclasses import replace

from ...analysis.roots import roots_read, roots_written
from ...arch import ArchTarget
from ...diagnostics import CompileError
from ...ir import KernelDef, Op, Region
from ..gpu.fragments import Fragment
from ..gpu.plan import Plan
from ..gpu.prepare import prepare_device
from ..gpu.products import Factors
from ..gpu.split import Device
from ..gpu.teams import Team
from .events import AmdEvent
from .interleave import interleave
from .lockstep import Lockstep
from .producers import share_producers
from .products import AmdTiling, multiply
from .transfers import TransferLowering
from .verbatim import emit_verbatim, needs_every_thread


def lower_device(kernel: KernelDef, gpu: ArchTarget) -> Device:
    kernel, tiling = share_producers(prepare_device(kernel)), AmdTiling(gpu)
    plan = Plan(kernel, tiling, packed=_needs_single_lanes(kernel))
    try:
        return _Lowering(plan, gpu).finish()
    except CompileError:
        if plan.block.stretch == 1:
            raise
    # Some statements are refused where a thread is more than one lane.
    return _Lowering(Plan(kernel, tiling, packed=True), gpu).finish()


def _needs_single_lanes(kernel: KernelDef) -> bool:
    """Whether two lanes that stand for one thread would not act as one.

    Both would run a call or assembly that involves other threads. One would run ahead
    while the other waits in an `apply`.
    """
    return any(
        op.attrs.get("converges")
        or (op.name == "verbatim" and needs_every_thread(op))
        or (op.name == "apply" and any(inner.name == "loop" for inner in op.walk()))
        for op in kernel.body.walk()
    )


class _Lowering(TransferLowering):
    def __init__(self, plan: Plan, gpu: ArchTarget) -> None:
        super().__init__(plan, gpu)
        self.lockstep = Lockstep(plan)
        self._spinning = {loop.body for loop in self.lockstep.spins}
        self._interleaves = False

    def finish(self) -> Device:
        self.run()
        device = self.seal(self.gpu.name, self.gpu.lds_capacity_bytes)
        if self._interleaves:
            device = replace(device, function=interleave(device.function))
        if self.plan.memory.dynamic or not device.shared_bytes:
            return device
        device.function.attrs["lds_bytes"] = device.shared_bytes
        return replace(device, shared_bytes=0)

    def lower(self, op: Op) -> None:
        m = self.m
        if op in self.plan.block.nesting.children[self.plan.launch] and (
            op in self.barriers.voting or not self.lockstep.is_safe(op)
        ):
            m.interleaved = self._interleaves = True
            with self.nested(self.b.emit("gpu.interleaved", regions=(Region(),)).body):
                super().lower(op)
            m.interleaved = False
            return
        if m.interleaved and op.definition.collective and self._uses_registers(op):
            # Lanes that exchange registers must be at the same step.
            m.meet(Team(self.plan.block.team(op).split(m.lanes).groups))
        super().lower(op)

    def _uses_registers(self, op: Op) -> bool:
        return not (roots_read(op) | roots_written(op)).isdisjoint(self.fragments)

    def rewrite_region(self, region: Region) -> None:
        if region in self._spinning:
            self.b.s_sleep(1)
        super().rewrite_region(region)

    def multiply(self, op: Op, acc: Fragment, factors: Factors) -> None:
        if not multiply(self.m, op, acc, factors):
            super().multiply(op, acc, factors)

    def _op_event(self, op: Op) -> None:
        self.events[op.value] = AmdEvent(self.m, op)

    def _op_trigger(self, op: Op) -> None:
        event, index = self.event_of(op)
        event.trigger(op, event.slot(op, index))

    def _op_wait(self, op: Op) -> None:
        event, index = self.event_of(op)
        event.block_until(op, index)
        event.consume(op, index)

    def _op_fence(self, op: Op) -> None:
        self.m.fence("grid" if op.text("scope") in ("cluster", "grid") else "block")

    def _op_registers(self, op: Op) -> None:
        """An AMD wave keeps the registers that it starts with."""

    def _op_verbatim(self, op: Op) -> None:
        self.run_verbatim(op, emit_verbatim, together=needs_every_thread(op))
