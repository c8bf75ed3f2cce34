"""The emitter of one device function, and what each vendor supplies to it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from math import prod

from ...ir import (
    I32,
    I64,
    U8,
    U32,
    IRBuilder,
    Op,
    PtrType,
    Region,
    ScalarType,
    Type,
    Value,
    VarType,
    as_int,
)
from ...ir.builder import Index
from ..emitter import Emitter, stored_type
from . import ops as _ops  # noqa: F401  (registers the declarations)
from .fragments import Fragment
from .memory import round_up
from .plan import Plan
from .refusal import refusal
from .teams import Team
from .views import View, Viewer
from .votes import Votes

_MAX_UNROLLED_SHARES = 16
_WORD = 8

Slot = tuple[int, ...]


class Machine(Emitter, ABC):
    """`top` emits at the start of the function: what it makes is valid everywhere."""

    starts_copies = False

    def __init__(self, b: IRBuilder, plan: Plan) -> None:
        super().__init__(b)
        self.plan = plan
        self.lanes = plan.block.lanes
        self.votes = Votes(b, plan)
        self.viewer = Viewer(self)
        self.top = IRBuilder("top", capture_loc=False)
        # The op that is being lowered, for refusals.
        self.op: Op = plan.launch
        self.shared = b.compute("shared_base")
        self.control_bytes = 0
        # The offsets of words that the prologue must clear.
        self.zeroed_words: list[int] = []
        self._control: dict[Hashable, int] = {}
        self._cells: dict[Hashable, Value] = {}
        # Of the fragments that have no view.
        self.extents: dict[Value, Sequence[Value]] = {}
        self.thread = self.bounded(self.thread_number(), plan.block.threads)
        self.warp = self.bounded(
            self.warp_number(), -(-plan.block.threads // self.lanes)
        )

    def bounded(self, index: Value, extent: Index) -> Value:
        """`index`, known from here on to be at least 0 and below `extent`."""
        if as_int(extent) == 1:
            return self.b.index(0)
        value = self.b.compute("gpu.index", *self.b.indices((index, extent)))
        self.bounds.count(value, 0, extent)
        return value

    @abstractmethod
    def thread_number(self) -> Value: ...

    @abstractmethod
    def warp_number(self) -> Value:
        """In a form that the assembler knows to be the same in all lanes."""

    @abstractmethod
    def block_number(self, axis: int) -> Value: ...

    @abstractmethod
    def _meet(self, team: Team) -> None: ...

    @abstractmethod
    def all_agree(self, agrees: bool) -> Value:
        """A barrier for the whole block, which tells whether every thread `agrees`."""

    @abstractmethod
    def meet_cluster(self) -> None: ...

    @abstractmethod
    def meet_blocks(self) -> None:
        """One thread of each block adds 1 to a counter, and waits for the others."""

    @abstractmethod
    def exchange(self, value: Value, lanes: int) -> Value:
        """The value of the lane whose number differs from this one's by xor."""

    @abstractmethod
    def emit_prologue(self) -> None:
        """Prepare the control words, through `top`."""

    def start_copy(self, dst: Value, src: Value, size: int, valid: Value) -> None:
        """Start to copy `valid` of `size` bytes from global memory; the rest are 0."""
        raise NotImplementedError("only a machine that `starts_copies` can")

    @abstractmethod
    def store_some(
        self, ptr: Value, values: Sequence[Value], room: Value, used: int
    ) -> None:
        """Store as many of some aligned `values` as `room - used` allows."""

    def store_matrices(self, fragment: Fragment, dst: View) -> bool:
        """Store a whole fragment with matrix instructions, if there are any for it."""
        return False

    def meet(self, team: Team) -> None:
        """A barrier among the threads of each group."""
        if team.open:
            self._meet_open()
        elif not team.is_alone:
            self._meet(team)

    def _meet_open(self) -> None:
        """Wait until every thread of the block is at such a barrier, or has ended."""
        if self.plan.has("wait"):
            raise refusal(
                self.op,
                "only the launch knows which threads do this together, and others may "
                "be waiting for an event",
                "move it out of the level or the condition that depends on a size",
            )
        self.votes.by_team(self.op)

    def roll_call(self, team: Team) -> tuple[Value, Value]:
        """A rank for each thread of an open team that is here, and how many are."""
        b = self.b
        offset, new = self.control_offset(("roll call", team), len(team.groups))
        self.zeroed_words += [offset + _WORD * n for n in range(len(team.groups) * new)]
        counter = self.word(offset, self.group_number(team), I32)
        ticket = b.ptr_atomic("add", counter, b.const(1, I32))
        self.meet(team)
        count = b.ptr_load(counter, I32)
        self.meet(team)
        self.branch(ticket < 1, lambda: b.ptr_store(counter, b.const(0, I32)))
        self.meet(team)
        most = self.plan.block.threads
        return self.bounded(ticket, most), self.bounded(count - 1, most) + 1

    def u32(self, value: Value | int) -> Value:
        return self.b.cast(self.b.operand(value, U32), U32)

    def rank(self, team: Team) -> Value:
        return team.emit_rank(self.b, self.thread)

    def as_leader(self, team: Team, action: Callable[[], object]) -> None:
        rank = self.roll_call(team)[0] if team.open else self.rank(team)
        self.branch(rank < 1, action)

    def cell(self, key: Hashable, type: Type, initial: int | None = None) -> Value:
        """A cell that is made once, at the top of the function."""
        if key not in self._cells:
            start = type if initial is None else self.top.const(initial, type)
            self._cells[key] = self.top.var(start)
        return self._cells[key]

    def register(self, fragment: Fragment, slot: Slot) -> Value:
        return self.cell((fragment.root, slot), fragment.stored)

    def holder_rank(self, fragment: Fragment) -> Value:
        """This thread's position among those that hold one copy of a fragment."""
        size = fragment.layout.threads
        if size == self.plan.block.threads:
            return self.thread
        return (self.thread + -fragment.phase % size) % size

    def holder_warp_rank(self, fragment: Fragment) -> Value:
        """The `holder_rank` of this warp's first lane."""
        warps = fragment.layout.threads // self.lanes
        return (self.warp + -fragment.phase // self.lanes % warps) % warps * self.lanes

    def stack(self, size: int, elem: ScalarType) -> Value:
        return self.b.bitcast(self.b.stack(max(size, 1)), PtrType(elem, "local"))

    def shared_at(self, offset: Index, elem: ScalarType) -> Value:
        ptr = self.b.ptr_add(self.shared, offset)
        return self.b.bitcast(ptr, PtrType(elem, "shared"))

    def control_offset(self, key: Hashable, words: int) -> tuple[int, bool]:
        """Where the 8-byte words of `key` lie in shared memory, and if they are new."""
        new = key not in self._control
        if new:
            start = round_up(self.plan.memory.static_bytes, _WORD)
            self._control[key] = start + self.control_bytes
            self.control_bytes += words * _WORD
        return self._control[key], new

    def word(self, offset: int, index: Index, elem: ScalarType = U8) -> Value:
        return self.shared_at(self.b.index(index) * _WORD + offset, elem)

    def group_number(self, team: Team) -> Value:
        return team.emit_each(self.b, self.thread, range(len(team.groups)))

    def broadcast(
        self, team: Team, type: ScalarType, make: Callable[[], Value]
    ) -> Value:
        """What the first thread of each group makes, for all of it."""
        if team.is_alone:
            return make()
        b, stored = self.b, stored_type(type)
        offset, _ = self.control_offset(("broadcast", team), len(team.groups))
        slot = self.word(offset, self.group_number(team), stored)
        self.as_leader(team, lambda: b.ptr_store(slot, b.cast(make(), stored)))
        self.meet(team)
        value = b.ptr_load(slot, stored)
        self.meet(team)
        return b.cast(value, type)

    def broadcast_cells(self, team: Team, cells: Sequence[Value]) -> None:
        """Give every thread what the first of its group holds."""
        for cell in cells:
            assert isinstance(cell.type, VarType)
            content = cell.type.content
            assert isinstance(content, ScalarType)
            self.b.set(cell, self.broadcast(team, content, partial(self.b.get, cell)))

    def share(
        self,
        team: Team,
        extents: Sequence[Index],
        visit: Callable[[list[Value]], object],
        *,
        unroll: bool = False,
    ) -> None:
        """Deal out the indices, the last axis fastest, to the threads of each group."""
        b, size = self.b, team.size
        sizes = [self.views.most(extent, 0) for extent in extents]
        total, rank = self.views.product(sizes), self.rank(team)
        if team.open:
            rank, present = self.roll_call(team)
            with self.loop(rank, total, present) as number:
                visit(self.unravel(number, sizes))
            return
        if any(len(group) > size for group in team.groups):
            rank = b.select(rank < size, rank, total)
            unroll = False
        count = as_int(total)
        if not unroll or count is None or count > size * _MAX_UNROLLED_SHARES:
            with self.loop(rank, total, size) as number:
                visit(self.unravel(number, sizes))
            return
        self.visit_shares(rank, range(0, count, size), sizes, lambda _, at: visit(at))

    def visit_shares(
        self,
        first: Value,
        steps: range,
        sizes: Sequence[Value],
        visit: Callable[[int, list[Value]], object],
    ) -> None:
        """For each step, the indices of `first + step`, if constant `sizes` have it."""
        long = [axis for axis, extent in enumerate(sizes) if as_int(extent) != 1]
        count = prod(as_int(extent) or 0 for extent in sizes)
        inner = prod(as_int(sizes[axis]) or 1 for axis in long[1:])

        def share(step: int) -> None:
            if not long or step % inner:
                visit(step, self.unravel(first + step, sizes))
                return
            at = self.unravel(first, sizes)
            at[long[0]] += step // inner
            visit(step, at)

        for step in steps:
            self.branch(first < count - step, partial(share, step))

    def unravel(self, number: Value, sizes: Sequence[Value]) -> list[Value]:
        """The row-major indices of `number`, which is below the product of `sizes`."""
        at = [self.b.const(0, I64)] * len(sizes)
        long = [axis for axis, extent in enumerate(sizes) if as_int(extent) != 1]
        for axis in long[:0:-1]:
            divisor = self.views.most(sizes[axis], 1)
            at[axis], number = number % divisor, number // divisor
        if long:
            at[long[0]] = number
        return at

    def finish(self, region: Region, position: int) -> None:
        """Put what `top` has emitted in its place."""
        region.ops[position:position] = self.top.kernel.body.ops
