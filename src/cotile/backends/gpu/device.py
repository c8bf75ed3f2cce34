"""One launch as a device function: what no vendor does in its own way."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace

from ...analysis.demands import slot_demands
from ...analysis.roots import roots_of, roots_written
from ...ir import I1, Op, PtrType, Region, Value, remove_dead
from .barriers import Barriers
from .collectives import CollectiveLowering
from .events import Event
from .machine import Machine
from .memory import CONTROL_RESERVE, round_up
from .narrow import narrow_indices
from .refusal import refusal
from .split import Device
from .teams import Team


class DeviceLowering(CollectiveLowering, ABC):
    """`unsettled` are synchronous copies that have been started and not completed."""

    def start(self, m: Machine) -> None:
        super().start(m)
        self.events: dict[Value, Event] = {}
        self.barriers = Barriers(m)
        self.unsettled: list[Op] = []
        self._prologue = len(self.b.region.ops)

    @abstractmethod
    def complete(self, copies: Sequence[Op]) -> None:
        """Finish `unsettled` copies."""

    def settle(self) -> None:
        """Complete the synchronous copies. Those that follow each other overlap."""
        if self.unsettled:
            self.complete(self.unsettled)
            self.unsettled = []

    def may_overlap(self, op: Op, copy: Op) -> bool:
        if op.name != "copy":
            return op.is_pure or op.name in ("alloc", "assert")
        find = self.plan.memory.aliases.find
        mine, other = ({find(root) for root in roots_written(o)} for o in (op, copy))
        loads = (view.tensor.space for view in op.operands)
        return tuple(loads) == ("global", "shared") and mine.isdisjoint(other)

    def rewrite(self, op: Op) -> None:
        if not all(self.may_overlap(op, copy) for copy in self.unsettled):
            self.settle()
        super().rewrite(op)

    def lower(self, op: Op) -> None:
        if op.regions and op.name != "apply":
            with self.m.votes.rejoining(op):
                super().lower(op)
        else:
            super().lower(op)

    def rewrite_region(self, region: Region) -> None:
        super().rewrite_region(region)
        self.settle()

    def meet(self, team: Team) -> None:
        self.settle()
        super().meet(team)

    def can_copy_alone(self, op: Op) -> bool:
        """Whether each block knows the source of a multicast, which stays as it is."""
        plan, src = self.plan, op.arg("src")
        if not op.attrs["multicast"] or plan.launch.number("cluster") == 1:
            return True
        nesting, axis = plan.block.nesting, plan.launch.body.args[0]
        pending = list(nesting.sources(src))
        for value in pending:
            if value.op in plan.places:
                return False
            # A counter is the first block's too, unless its start or step has the rank.
            loop = nesting.counters.get(value)
            for bound in loop.operands[::2] if loop else ():
                if axis in (origins := nesting.sources(bound)):
                    return False
                pending += origins.difference(pending)
        return not any(map(plan.is_written, roots_of(src)))

    def event_of(self, op: Op) -> tuple[Event, Value]:
        event, index = self.events[op.arg("event")], self.value(op.arg("index"))
        self.check(slot_demands(self.b, op, index))
        return event, index

    def _op_poll(self, op: Op) -> None:
        """Threads that ask together must get one answer, or they would part ways."""
        event, index = self.event_of(op)
        m, team = self.m, self.plan.block.team(op)
        self.values[op.value] = m.broadcast(team, I1, lambda: event.test(op, index))

    def _op_barrier(self, op: Op) -> None:
        self.barriers.emit(op)

    def _op_call(self, op: Op) -> None:
        b = self.b

        def call() -> Value | None:
            args = [
                b.bitcast(arg, PtrType(arg.type.pointee))
                if isinstance(arg.type, PtrType)
                else arg
                for arg in map(self.decayed, op.operands)
            ]
            type = None if op.result is None else op.result.type
            return b.emit(
                "invoke", None, args, type=type, name=op.text("symbol")
            ).result

        if op.attrs["converges"]:
            # It would wait in vain for the threads that had left it to the first.
            result = call()
            self.once(op, lambda: result)
        else:
            self.once(op, call)

    def run_verbatim(
        self, op: Op, emit: Callable[..., None], *, together: bool
    ) -> None:
        """`emit` takes the builder, the op, its cells and its inputs.

        One thread of the team runs the text, unless all must run it `together`.
        """
        team, cells = self.team_of(op), self.mapped(op.args("outputs"))
        inputs = list(map(self.decayed, op.args("inputs")))
        self.m.as_leader(
            team.each_alone if together else team,
            lambda: emit(self.b, op, cells, inputs),
        )
        self.m.broadcast_cells(team, cells)

    def seal(self, chip: str, shared_limit: int) -> Device:
        """The finished function, once the whole launch has been lowered."""
        m, plan, function = self.m, self.plan, self.b.kernel
        m.votes.finish(m.all_agree)
        m.emit_prologue()
        m.finish(function.body, self._prologue)
        size = round_up(plan.memory.static_bytes, 8) + m.control_bytes
        reserve = CONTROL_RESERVE if plan.memory.dynamic else size
        if size > shared_limit or m.control_bytes > reserve:
            raise self._overflow(
                f"a block needs {size} bytes of shared memory, and {chip} has "
                f"{shared_limit}"
            )
        function = remove_dead(
            narrow_indices(remove_dead(function), self.signature.ranges)
        )
        arguments, params, maps = self.signature.used_in(function)
        function = replace(function, params=params)
        function.attrs = {"exported": True, "threads": plan.block.threads}
        function.attrs.update({"maps": maps} if maps else {})
        return Device(function, plan, arguments, size)

    def _overflow(self, message: str) -> Exception:
        hint = "use smaller tiles or fewer stages"
        if spilled := [root.name for root in self.plan.fragments.in_memory]:
            hint += f"; these fragments do not fit in registers: {', '.join(spilled)}"
        buffers = self.plan.memory.buffers.values()
        largest = max(buffers, key=lambda buffer: buffer.bytes, default=None)
        return refusal((largest and largest.root.op) or self.plan.launch, message, hint)
