"""Events as counters of arrivals in LDS, one for each slot."""

from __future__ import annotations

from ...ir import U32, Op, Value
from ..gpu.events import Event
from ..gpu.refusal import refusal
from ..gpu.teams import Team
from .machine import AmdMachine


class AmdEvent(Event):
    """A counter divided by its slot's count gives the generations that are complete."""

    m: AmdMachine

    def __init__(self, m: AmdMachine, op: Op) -> None:
        super().__init__(m, op)
        self.offset = m.counters(op, self.slots)

    def _count(self, slot: Value) -> Value:
        m = self.m
        return m.u32(m.views.picker(slot)(*m.b.indices(self.counts)))

    def trigger(self, op: Op, slot: Value) -> None:
        m, plan = self.m, self.m.plan
        if op.attrs["cluster"] and plan.launch.number("cluster") > 1:
            raise refusal(
                op,
                "an AMD GPU has no clusters, so a block cannot trigger another's event",
                "use a plain `trigger`: each block makes its own copy of a multicast",
            )
        if plan.places[op].levels:
            m.meet(Team(plan.block.team(op).split(self.unit).groups))
            arrives, arrivals = m.thread % self.unit < 1, m.u32(1)
        else:
            arrives, arrivals = m.thread < 1, self._count(slot)
        m.fence()
        m.branch(arrives, lambda: self._arrive(slot, arrivals))

    def _arrive(self, slot: Value, arrivals: Value) -> None:
        """Unless the count divides 2^32, a counter is kept from wrapping around.

        Taking two generations off it leaves the parity as it is.
        """
        m, counter = self.m, self.m.word(self.offset, slot, U32)
        before = m.count_up(counter, arrivals)
        if any(count & count - 1 for count in self.counts):
            period = self._count(slot) * 2
            m.branch(
                before % period + arrivals >= period,
                lambda: m.count_up(counter, -period),
            )

    def _is_complete(self, op: Op, index: Value, arrivals: Value) -> Value:
        generations = arrivals // self._count(self.slot(op, index))
        return self.m.b.cmp_ne(generations & 1, self.parity(op, index))

    def test(self, op: Op, index: Value) -> Value:
        m = self.m
        arrivals = m.peek(m.word(self.offset, self.slot(op, index), U32))
        m.fence()
        return self._is_complete(op, index, arrivals)

    def block_until(self, op: Op, index: Value) -> None:
        m = self.m
        counter = m.word(self.offset, self.slot(op, index), U32)
        m.spin(counter, lambda arrivals: self._is_complete(op, index, arrivals))
        m.fence()
