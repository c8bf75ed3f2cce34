"""What every GPU's events share: counts, slots and generations."""

from __future__ import annotations

from abc import ABC, abstractmethod

from ...analysis.arrivals import arrival_counts, triggers_of
from ...ir import U32, U64, Op, Value
from .machine import Machine
from .refusal import refusal

_MAX_COUNT = (1 << 20) - 1


class Event(ABC):
    """One lane arrives for each `unit`: a warp, where whole warps trigger the event.

    A generation of each slot takes `counts` such arrivals.
    """

    def __init__(self, m: Machine, op: Op) -> None:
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
        by_warps = (
            all(count * block.stretch % m.lanes == 0 for count in counts)
            and all(m.plan.places[trigger].levels for trigger in triggers)
            and all(block.team(trigger).is_made_of(m.lanes) for trigger in triggers)
        )
        self.unit = m.lanes if by_warps else block.stretch
        self.counts = [count * block.stretch // self.unit for count in counts]
        self.is_remote = any(trigger.attrs["cluster"] for trigger in triggers)

    @abstractmethod
    def trigger(self, op: Op, slot: Value) -> None: ...

    @abstractmethod
    def test(self, op: Op, index: Value) -> Value:
        """Whether the generation that `op` asks for is complete."""

    @abstractmethod
    def block_until(self, op: Op, index: Value) -> None: ...

    def slot(self, op: Op, index: Value) -> Value:
        """An index that is out of range has been reported, and gives some slot."""
        views = self.m.views
        index = views.most(index, 0)
        return (
            index % self.slots
            if op.attrs["ring"]
            else views.least(index, self.slots - 1)
        )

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
        """Of the generation to wait for. A fresh slot passes a wait for an odd one."""
        m, b = self.m, self.m.b
        if op.attrs["ring"]:
            generation = m.u32(m.views.most(index, 0) // self.slots)
        else:
            seen = b.get(self._seen())
            generation = m.u32(seen >> b.cast(self.slot(op, index), seen.elem))
        return (generation ^ int(bool(self.op.attrs["ready"]))) & 1

    def consume(self, op: Op, index: Value) -> None:
        if not op.attrs["ring"]:
            b, cell = self.m.b, self._seen()
            seen = b.get(cell)
            b.set(
                cell,
                seen ^ b.const(1, seen.type) << b.cast(self.slot(op, index), seen.elem),
            )
