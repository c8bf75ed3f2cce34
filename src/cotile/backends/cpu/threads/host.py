"""Host code, which is one thread with events of its own."""

from __future__ import annotations

from ....ir import I64, KernelDef, Op, Value
from ....ir.rewrite import Rewriter
from .calls import emit_call
from .events import Event
from .launch import LaunchWriter


class HostWriter(Rewriter):
    def __init__(self, kernel: KernelDef) -> None:
        super().__init__(kernel)
        self.events: dict[Value, Event] = {}
        self.seen: dict[Value, Value] = {}

    def rewrite(self, op: Op) -> None:
        b = self.b
        if op.name == "parallel":
            LaunchWriter(self, op, self.events).write_launch()
        elif op.name == "event":
            self.events[op.value] = Event.create(b, op, 1)
            self.seen[op.value] = b.alloc(I64, [op.number("slots")], "local")
            b.fill(self.seen[op.value], 0)
        elif op.name in ("trigger", "wait", "poll"):
            self._use_event(op)
        elif op.name == "call":
            emit_call(self, op, b.index(0), b.index(1), [], [])
        elif op.name == "exit":
            b.ret()
        elif op.name not in ("barrier", "converge"):
            self.clone(op)

    def _use_event(self, op: Op) -> None:
        event, seen = self.events[op.arg("event")], self.seen[op.arg("event")]
        index, ring = self.value(op.arg("index")), bool(op.attrs["ring"])
        number = event.number(op, index)
        slot = event.slot(0, number)
        if op.name == "trigger":
            event.arrive(slot, event.count(slot))
        elif op.name == "poll":
            generation = index // event.slots if ring else self.b.load(seen, [number])
            self.values[op.value] = event.is_complete(slot, generation, ring=ring)
        elif ring:
            event.wait(slot, index // event.slots, ring=True)
        else:
            event.wait_next(slot, seen, [number])
