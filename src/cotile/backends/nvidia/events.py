"""Events as mbarriers, one for each slot."""

from __future__ import annotations

from ...analysis.arrivals import arrival_counts, triggers_of
from ...ir import U32, U64, Op, Value
from ..gpu.refusal import refusal
from .machine import NvidiaMachine
from .ptx import ptx
from .tiling import LANES

_MAX_COUNT = (1 << 20) - 1


class Event:
    """Where whole warps trigger it, one lane arrives for its warp."""

    def __init__(self, m: NvidiaMachine, op: Op) -> None:
        self.m, self.op = m, op
        self.slots, block = op.number("slots"), m.plan.block
        counts = arrival_counts(op.value, block.variation)
        if counts is None or max(counts) > _MAX_COUNT:
            raise refusal(
                op,
                f"how many threads trigger '{op.value.name}' is not known before the "
                "launch, or is too large",
                "state the count, as in `shared event<128> name;`",
            )
        triggers = triggers_of(op.value, block.variation)
        self.by_warps = (
            all(count % LANES == 0 for count in counts)
            and all(m.plan.places[trigger].levels for trigger in triggers)
            and all(block.team(trigger).is_made_of(LANES) for trigger in triggers)
        )
        self.counts = [count // LANES if self.by_warps else count for count in counts]
        self.offset = m.mbarriers(op, self.counts)
        # Ordering at the cluster's scope is slow, and only global memory needs it.
        remote = any(trigger.attrs["cluster"] for trigger in triggers)
        self.far = remote and m.plan.rereads_global_memory

    def slot(self, op: Op, index: Value) -> Value:
        """An index that is out of range has been reported, and gives some slot."""
        views = self.m.views
        index = views.most(index, 0)
        return (
            index % self.slots
            if op.attrs["ring"]
            else views.least(index, self.slots - 1)
        )

    def mbarrier(self, slot: Value) -> Value:
        return self.m.word(self.offset, slot)

    def trigger(self, op: Op, slot: Value) -> None:
        m = self.m
        if not m.plan.places[op].levels:
            m.as_leader(m.plan.block.everyone, lambda: self._arrive_for_all(op, slot))
        elif self.by_warps:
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

    def _seen(self) -> Value:
        """A bit for each slot: the parity of the generations that this thread saw."""
        if self.slots > 64:
            raise refusal(
                self.op,
                f"'{self.op.value.name}' has {self.slots} slots, and at most 64 can be "
                "indexed with `[]`",
                "use it as a ring, with `.at(i)`",
            )
        return self.m.cell((self.op, "seen"), U32 if self.slots <= 32 else U64, 0)

    def parity(self, op: Op, index: Value) -> Value:
        """Of the phase to wait for. A fresh mbarrier passes a wait for an odd one."""
        m, b = self.m, self.m.b
        if op.attrs["ring"]:
            generation = m.u32(m.views.most(index, 0) // self.slots)
        else:
            seen = b.get(self._seen())
            generation = m.u32(seen >> b.cast(self.slot(op, index), seen.elem))
        return (generation ^ int(bool(self.op.attrs["ready"]))) & 1

    @property
    def _order(self) -> str:
        return ".acquire.cluster" * self.far

    def test(self, op: Op, index: Value) -> Value:
        mbarrier = self.mbarrier(self.slot(op, index))
        return self.m.test_parity(mbarrier, self.parity(op, index), self._order)

    def block_until(self, op: Op, index: Value) -> None:
        mbarrier = self.mbarrier(self.slot(op, index))
        self.m.wait_parity(mbarrier, self.parity(op, index), self._order)

    def consume(self, op: Op, index: Value) -> None:
        if not op.attrs["ring"]:
            b, cell = self.m.b, self._seen()
            seen = b.get(cell)
            b.set(
                cell,
                seen ^ b.const(1, seen.type) << b.cast(self.slot(op, index), seen.elem),
            )
