"""One launch as an NVIDIA device function."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from ...analysis.roots import roots_read, roots_written
from ...arch.nvidia import NvidiaTarget
from ...ir import I1, I32, KernelDef, Op, Region, Value
from ..gpu import registers
from ..gpu.fragments import Fragment
from ..gpu.ordering import Side
from ..gpu.plan import Plan
from ..gpu.prepare import prepare_device
from ..gpu.products import Factors
from ..gpu.refusal import refusal
from ..gpu.split import Device
from .atoms import Atom, choose_atom
from .budget import RegisterBudget
from .events import NvidiaEvent
from .foreign import emit_verbatim, needs_every_thread
from .inflight import InFlight, Wait
from .ptx import ptx, ptx_value
from .stages import in_stages
from .tiling import NvidiaTiling
from .transfers import NeedsThreads, TransferLowering
from .warp_mma import emit_warp_mma
from .wgmma import Wgmma, suits

_FENCE_SCOPES = {"cluster": "cluster", "grid": "gpu"}
_WRITERS = ("store", "atomic", "fill", "apply", "reduce", "mma", "call", "verbatim")


def lower_device(kernel: KernelDef, gpu: NvidiaTarget) -> Device:
    plan = Plan(prepare_device(kernel), NvidiaTiling(gpu))
    if plan.launch.number("cluster") > 1 and not gpu.is_hopper:
        raise refusal(plan.launch, f"{gpu.name} has no clusters", "compile for sm_90a")
    if gpu.is_hopper and (staged := in_stages(plan, gpu.shared_bytes, "tma")):
        # Where TMA cannot make a copy, the threads would make it with no overlap.
        with suppress(NeedsThreads):
            return _lower(staged, gpu, only_tma=True)
    return _lower(in_stages(plan, gpu.shared_bytes, "dma") or plan, gpu)


def _lower(plan: Plan, gpu: NvidiaTarget, *, only_tma: bool = False) -> Device:
    products = [op for op in plan.places if _may_be_wgmma(plan, gpu, op)]
    in_registers = plan.fragments.registers
    fed = [op for op in products if op.args("meta") or op.arg("a") in in_registers]
    # Only lowering shows where operands lie. If the guess was wrong, it starts again.
    while True:
        lowering = _Lowering(plan, gpu, products, fed)
        lowering.only_tma = only_tma
        lowering.run()
        if (lowering.products, lowering.fed) == (products, fed):
            return lowering.finish()
        products, fed = lowering.products, lowering.fed


def _atom_of(plan: Plan, gpu: NvidiaTarget, op: Op) -> Atom | None:
    acc = plan.fragments.registers.get(op.arg("acc"))
    if acc is None:
        return None
    a, b, sparse = op.arg("a").elem, op.arg("b").elem, bool(op.args("meta"))
    return choose_atom(
        gpu, acc.stored, a, b, sparse=sparse, tf32=bool(op.attrs["tf32"])
    )


def _may_be_wgmma(plan: Plan, gpu: NvidiaTarget, op: Op) -> bool:
    atom = _atom_of(plan, gpu, op) if gpu.is_hopper and op.name == "mma" else None
    if atom is None or op.arg("b").tensor.space == "global":
        return False
    return suits(plan.fragments.registers[op.arg("acc")], atom, op.numbers("atom"))


class _Lowering(TransferLowering):
    """`products` become `wgmma`, and those that are `fed` read registers."""

    def __init__(
        self,
        plan: Plan,
        gpu: NvidiaTarget,
        products: Collection[Op],
        fed: Collection[Op],
    ) -> None:
        super().__init__(plan, gpu)
        self.products, self.fed = list(products), list(fed)
        self.in_flight = InFlight(plan, products, fed)
        self.budget = RegisterBudget(self.m)
        for op in products:
            self.add_proxied(op)
        # Accumulators that hold nothing but the zeros of a fill just before.
        self._zeroed: set[Value] = set()
        self._deferring: list[Op] = []

    def finish(self) -> Device:
        m, plan = self.m, self.plan
        self.finish_transfers()
        if plan.launch.number("cluster") > 1:
            # Another block may still arrive at this one's mbarriers.
            m.meet_cluster()
        device = self.seal(m.gpu.name, m.gpu.shared_bytes)
        device.function.attrs.update(self.budget.attrs)
        if (cluster := plan.launch.number("cluster")) > 1:
            device.function.attrs["cluster"] = cluster
        return device

    def rewrite(self, op: Op) -> None:
        if op.regions:
            self._zeroed.clear()
        super().rewrite(op)
        if not op.is_pure and op.name != "fill":
            self._zeroed -= roots_read(op) | roots_written(op)

    def lower(self, op: Op) -> None:
        if op.regions and op.name != "apply":
            self.budget.before(op)
        super().lower(op)
        if op.name in _WRITERS and not self.own_code:
            self.fence_proxy(op)

    def rewrite_region(self, region: Region) -> None:
        super().rewrite_region(region)
        self._wait(self.in_flight.waits.get(region))
        self._zeroed.clear()

    def meet_at(self, op: Op, side: Side) -> None:
        self._wait(self.in_flight.waits.get((op, side)))
        if side == "after" and op in self.in_flight.deferred:
            self._pay(self.in_flight.deferred[op])
        super().meet_at(op, side)

    def _wait(self, wait: Wait | None) -> None:
        """Passing through the wait keeps LLVM from reading a register before it."""
        if wait is not None:
            fragments = [self.fragments[root] for root in wait.accumulators]
            cells = [
                self.m.register(f, s) for f in fragments for s in registers.slots_of(f)
            ]
            ptx(self.b, f"wgmma.wait_group.sync.aligned {wait.groups};", updates=cells)

    def _op_fill(self, op: Op) -> None:
        super()._op_fill(op)
        dst, value = op.operands
        zero = value == self.b.const(0, value.type)
        (self._zeroed.add if zero else self._zeroed.discard)(dst)

    def multiply(self, op: Op, acc: Fragment, factors: Factors) -> None:
        m, atom = self.m, _atom_of(self.plan, self.m.gpu, op)
        if atom is None:
            super().multiply(op, acc, factors)
            return
        if op in self.products:
            wgmma = Wgmma(m, atom, acc, factors)
            if wgmma.b is not None:
                self.fed += [op] * (wgmma.takes_registers and op not in self.fed)
                wgmma.emit(zeroed=acc.root in self._zeroed)
                return
            self.products.remove(op)
        emit_warp_mma(m, atom, acc, factors)

    def _op_event(self, op: Op) -> None:
        self.events[op.value] = NvidiaEvent(self.m, op)

    def _op_for(self, op: Op) -> None:
        trigger = self.in_flight.deferred.get(op)
        self._deferring += [trigger] if trigger else []
        super()._op_for(op)
        if trigger:
            self._deferring.pop()

    def _owed(self, trigger: Op) -> Value:
        """The slot that a deferred trigger has yet to arrive at, or -1."""
        return self.m.cell((trigger, "owed"), I32, -1)

    def _pay(self, trigger: Op) -> None:
        b, event = self.b, self.events[trigger.arg("event")]
        slot = b.get(self._owed(trigger))
        self.m.branch(slot >= 0, lambda: event.trigger(trigger, b.index(slot)))
        b.set(self._owed(trigger), -1)

    def _op_trigger(self, op: Op) -> None:
        event, index = self.event_of(op)
        if op not in self._deferring:
            event.trigger(op, event.slot(op, index))
            return
        self._wait(Wait(1, ()))
        self._pay(op)
        self.b.set(self._owed(op), self.b.cast(event.slot(op, index), I32))

    def _op_wait(self, op: Op) -> None:
        event, index = self.event_of(op)

        def block() -> None:
            # Whoever is to complete this generation may be waiting for that trigger.
            for trigger in self._deferring:
                self._wait(Wait(0, ()))
                self._pay(trigger)
            event.block_until(op, index)

        if self._deferring:
            ready = event.test(op, index)
            text = "vote.sync.all.pred $r, $0, -1;"
            self.m.branch(~ptx_value(self.b, I1, text, ready), block)
        else:
            block()
        event.consume(op, index)

    def _op_fence(self, op: Op) -> None:
        scope = _FENCE_SCOPES.get(op.text("scope"), "cta")
        wide = scope == "cluster" and not self.m.gpu.is_hopper
        ptx(self.b, f"fence.acq_rel.{'cta' if wide else scope};")

    def _op_atomic(self, op: Op) -> None:
        """One fence releases what came before, and the other acquires."""
        scope = "gpu" if op.arg("dst").tensor.space == "global" else "cta"
        fence = f"fence.acq_rel.{scope};"
        if self.plan.atomics_publish:
            ptx(self.b, fence)
        super()._op_atomic(op)
        if self.plan.atomics_publish and op.result in self.plan.used:
            ptx(self.b, fence)

    def _op_registers(self, op: Op) -> None:
        self.budget.in_place(op)

    def _op_verbatim(self, op: Op) -> None:
        self.run_verbatim(op, emit_verbatim, together=needs_every_thread(op))
