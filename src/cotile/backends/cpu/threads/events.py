"""Events as plain counters: all the fibers that share one run on a single thread."""

from __future__ import annotations

from dataclasses import dataclass

from ....ir import I64, IRBuilder, Op, Value
from ....ir.builder import Index
from ..structs import Struct
from .blocking import emit_blocking

# `completed` counts generations, and `arrived` the threads of the current one.
SLOT = Struct(completed=I64, arrived=I64, count=I64)


@dataclass(frozen=True)
class Event:
    """The slots of an `event` op, for each of some blocks that run as one task."""

    b: IRBuilder
    op: Op
    memory: Value

    @staticmethod
    def create(b: IRBuilder, op: Op, blocks: int) -> Event:
        """Fresh slots. Each takes the stated count, or else one arrival."""
        slots = blocks * op.number("slots")
        event = Event(b, op, b.stack(slots * SLOT.size))
        with b.scf_for(0, slots) as number:
            slot = SLOT.at(b, event.memory, number)
            SLOT.store(b, slot, "completed", op.number("ready") + 0)
            SLOT.store(b, slot, "arrived", 0)
            SLOT.store(b, slot, "count", op.number("count") or 1)
        return event

    @property
    def slots(self) -> int:
        return self.op.number("slots")

    @property
    def title(self) -> str:
        return f"event '{self.op.value.name}'" if self.op.value.name else "an event"

    def number(self, use: Op, index: Value) -> Value:
        """The slot that `use` means by `index`."""
        b, ring = self.b, use.attrs["ring"]
        b.require(
            (index >= 0) & (index < self.slots if not ring else True),
            *(
                "index ",
                index,
                f" is outside {self.title}, which has {self.slots} slots",
            ),
            code="event-index",
            hint=f"keep the index from 0 to {self.slots - 1}, or use `.at(i)` with an "
            "`i` of at least 0 to go round",
        )
        return index % self.slots if ring else index

    def slot(self, block: Index, number: Index) -> Value:
        return SLOT.at(self.b, self.memory, self.b.index(block) * self.slots + number)

    def count(self, slot: Value) -> Value:
        return SLOT.load(self.b, slot, "count")

    def set_count(self, slot: Value, count: Index) -> None:
        SLOT.store(self.b, slot, "count", count)

    def arrive(self, slot: Value, threads: Value) -> None:
        b = self.b
        total, count = (
            SLOT.load(b, slot, "arrived") + threads,
            b.max(self.count(slot), 1),
        )
        SLOT.store(
            b, slot, "completed", SLOT.load(b, slot, "completed") + total // count
        )
        SLOT.store(b, slot, "arrived", total % count)

    def is_complete(self, slot: Value, generation: Value, *, ring: bool) -> Value:
        completed = SLOT.load(self.b, slot, "completed")
        if ring:
            return self.b.cmp_ne((completed ^ generation) & 1, 0)
        return completed > generation

    def wait(self, slot: Value, generation: Value, *, ring: bool) -> None:
        """Block until the generation, which is at most the current one, is complete."""
        b = self.b
        with b.scf_if(~self.is_complete(slot, generation, ring=ring)):
            word = SLOT.address(b, slot, "completed")
            emit_blocking(b, "cotile_sleep", f"waits for {self.title}", word)

    def wait_next(self, slot: Value, seen: Value, indices: list[Value]) -> None:
        """Wait for the generation that an element of `seen` holds, and advance it."""
        generation = self.b.load(seen, indices)
        self.wait(slot, generation, ring=False)
        self.b.store(seen, indices, generation + 1)
