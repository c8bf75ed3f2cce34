"""Events as mbarriers, one for each slot."""

from __future__ import annotations

from ...ir import Op, Value
from ..gpu.events import Event
from .machine import NvidiaMachine
from .ptx import ptx
from .tiling import LANES


class NvidiaEvent(Event):
    m: NvidiaMachine

    def __init__(self, m: NvidiaMachine, op: Op) -> None:
        super().__init__(m, op)
        self.offset = m.mbarriers(op, self.counts)
        # Ordering at the cluster's scope is slow, and only global memory needs it.
        self.far = self.is_remote and m.plan.rereads_global_memory

    def mbarrier(self, slot: Value) -> Value:
        return self.m.word(self.offset, slot)

    def trigger(self, op: Op, slot: Value) -> None:
        m = self.m
        if not m.plan.places[op].levels:
            m.as_leader(m.plan.block.everyone, lambda: self._arrive_for_all(op, slot))
        elif self.unit == LANES:
            ptx(m.b, "bar.warp.sync -1;")
            m.branch(m.thread % LANES < 1, lambda: self._arrive(op, slot))
        else:
            self._arrive(op, slot)

    def _blocks(self, op: Op) -> int:
        return self.m.plan.launch.number("cluster") if op.attrs["cluster"] else 1

    def _arrive_for_all(self, op: Op, slot: Value) -> None:
        """Code of the block stands for the whole count, shared out over a cluster."""
        m, blocks = self.m, self._blocks(op)
        counts = m.b.indices([max(count // blocks, 1) for count in self.counts])
        with m.loop(0, m.views.picker(slot)(*counts)):
            self._arrive(op, slot)

    def _arrive(self, op: Op, slot: Value) -> None:
        """The first block comes last: when it multicasts, the others have heard too."""
        m, order = self.m, ".release.cluster" * self.far
        lines = ["{ .reg .b64 phase; mbarrier.arrive.shared.b64 phase, [$0]; }"]
        if self._blocks(op) > 1:
            lines = [
                f"{{ .reg .b32 there; mapa.shared::cluster.u32 there, $0, {block}; "
                f"mbarrier.arrive{order}.shared::cluster.b64 _, [there]; }}"
                for block in reversed(range(self._blocks(op)))
            ]
        ptx(m.b, "\n\t".join(lines), self.mbarrier(slot))

    @property
    def _order(self) -> str:
        return ".acquire.cluster" * self.far

    def test(self, op: Op, index: Value) -> Value:
        mbarrier = self.mbarrier(self.slot(op, index))
        return self.m.test_parity(mbarrier, self.parity(op, index), self._order)

    def block_until(self, op: Op, index: Value) -> None:
        mbarrier = self.mbarrier(self.slot(op, index))
        self.m.wait_parity(mbarrier, self.parity(op, index), self._order)
