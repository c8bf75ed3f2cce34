"""The AMD instructions behind the operations that every GPU has."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from ...ir import I32, U32, IRBuilder, PtrType, ScalarType, Value
from ..addressing import Place
from ..emitter import stored_type
from ..gpu.machine import Machine
from ..gpu.plan import Plan
from ..gpu.refusal import refusal
from ..gpu.teams import Team
from ..numerics.atomics import WORDS

# A vote counts arrivals in the low half of a word, and dissent in the high half.
_DISSENT = 1 << 16


class AmdMachine(Machine):
    """While code is `interleaved`, the lanes of a wave may be at different places."""

    def __init__(self, b: IRBuilder, plan: Plan) -> None:
        self.interleaved = False
        super().__init__(b, plan)

    def thread_number(self) -> Value:
        return self.u32(self.b.thread_id_x())

    def warp_number(self) -> Value:
        b = self.b
        return self.u32(b.readfirstlane(b.thread_id_x() >> self.lanes.bit_length() - 1))

    def block_number(self, axis: int) -> Value:
        return self.u32(self.b.compute("block_id", axis=axis))

    def exchange(self, value: Value, lanes: int) -> Value:
        return self._as_bits(value, lambda bits: self.b.warp_shuffle_xor(bits, lanes))

    def _as_bits(self, value: Value, move: Callable[[Value], Value]) -> Value:
        bits = self.b.bitcast(value, WORDS[value.elem.size])
        return self.b.bitcast(move(bits), value.elem)

    def broadcast(
        self, team: Team, type: ScalarType, make: Callable[[], Value]
    ) -> Value:
        if team.is_alone or team.open or not team.lies_within(self.lanes):
            return super().broadcast(team, type, make)
        b, stored = self.b, stored_type(type)
        made = self.guarded(self.rank(team) < 1, stored, lambda: b.cast(make(), stored))
        self.meet(team)
        if team.is_made_of(self.lanes):
            return b.cast(self._as_bits(made, b.readfirstlane), type)
        firsts = team.emit_each(b, self.thread, (group[0] for group in team.groups))
        lane = b.cast(firsts % self.lanes, I32)
        return b.cast(self._as_bits(made, lambda v: b.warp_shuffle(v, lane)), type)

    def store_some(
        self, ptr: Value, values: Sequence[Value], room: Value, used: int
    ) -> None:
        b, count, elem = self.b, len(values), values[0].elem
        if count == 1:
            self.branch(room > used, lambda: b.ptr_store(ptr, values[0]))
            return
        run = b.vec_pack(values, elem)

        def one_by_one() -> None:
            with self.loop(0, self.views.least(room - used, count)) as n:
                b.ptr_store(b.ptr_add(ptr, n), b.compute("extract", run, n))

        self.branch(
            room >= used + count,
            lambda: b.ptr_store(ptr, run, align=count * elem.size),
            one_by_one,
        )

    def atomic(
        self, kind: str, place: Place, value: Value, *compare: Value, **order: str
    ) -> Value:
        """One that orders other accesses costs a flush of the caches."""
        assert isinstance(place[0].type, PtrType)
        scope = "device" if place[0].type.space == "global" else "block"
        ordering = "seq_cst" if self.plan.atomics_order else "monotonic"
        order = {"scope": scope, "ordering": ordering, **order}
        return super().atomic(kind, place, value, *compare, **order)

    def counters(self, key: Hashable, count: int) -> int:
        """The offset of consecutive words in LDS, which the prologue clears."""
        offset, new = self.control_offset(key, count)
        if new:
            self.zeroed_words += range(offset, offset + 8 * count, 8)
        return offset

    def fence(self, scope: str = "block") -> None:
        self.b.emit("fence", scope=scope)

    def count_up(
        self, counter: Value, step: Value | int, scope: str = "block"
    ) -> Value:
        """Gives the old count. Like `peek`, it orders nothing without a `fence`."""
        return self.b.ptr_atomic(
            "add", counter, self.u32(step), ordering="monotonic", scope=scope
        )

    def peek(self, counter: Value, scope: str = "block") -> Value:
        return self.b.ptr_load(
            counter, U32, atomic=True, ordering="monotonic", scope=scope
        )

    def spin(
        self, counter: Value, is_over: Callable[[Value], Value], scope: str = "block"
    ) -> Value:
        """Sleep until the count is one that `is_over`, and give that count."""
        b = self.b
        seen = b.var(U32)
        with b.loop():
            count = self.peek(counter, scope)
            b.set(seen, count)
            with b.scf_if(is_over(count)):
                b.break_loop()
            b.s_sleep(1)
        return b.get(seen)

    def _has_reached(self, goal: Value) -> Callable[[Value], Value]:
        """A test that holds up when the count wraps around."""
        return lambda count: self.b.cast(count - goal, I32) >= 0

    def _meet(self, team: Team) -> None:
        b, block = self.b, self.plan.block
        if team.lies_within(block.stretch if self.interleaved else self.lanes):
            b.wave_barrier()
        elif self.interleaved or team.groups != block.everyone.groups:
            self._meet_at_counter(team)
        elif self.plan.orders_global_memory:
            b.sync()
        else:
            b.sync_lds_only()

    def _meet_at_counter(self, team: Team) -> None:
        """`s_barrier` waits for every wave, so any other team counts its arrivals."""
        b, offset = self.b, self.counters(("team", team), len(team.groups))
        counter = self.word(offset, self.group_number(team), U32)
        goal = self.cell(("arrivals", team), U32, 0)
        size = team.emit_each(b, self.thread, map(len, team.groups))
        b.set(goal, b.get(goal) + self.u32(size))
        by_waves = not self.interleaved and team.is_made_of(self.lanes)
        unit = self.lanes if by_waves else 1
        self.fence()
        self.branch(self.thread % unit < 1, lambda: self.count_up(counter, unit))
        self.spin(counter, self._has_reached(b.get(goal)))
        self.fence()

    def all_agree(self, agrees: bool) -> Value:
        """Rounds take two words in turn, so that no thread can miss a result."""
        b, threads = self.b, self.plan.block.threads
        turn, this, other = (self.cell(("votes", n), U32, 0) for n in range(3))
        counter = self.word(self.counters("votes", 2), b.get(turn), U32)
        before = b.get(this)
        self.fence()
        self.count_up(counter, 1 if agrees else 1 + _DISSENT)
        after = self.spin(counter, lambda count: (count - before) % _DISSENT >= threads)
        self.fence()
        b.set(turn, b.get(turn) ^ 1)
        b.set(this, b.get(other))
        b.set(other, after)
        return after - before < _DISSENT

    def meet_cluster(self) -> None:
        """Blocks that cannot see each other's effects need not wait for each other."""
        if self.plan.orders_global_memory or self.plan.has("print"):
            raise refusal(
                self.op,
                "an AMD GPU has no clusters, so blocks cannot wait for each other here",
                "use `sync.shared` for one block, or `sync.global` in a "
                "`block<cooperative>` launch",
            )
        self.meet(self.plan.block.everyone)

    def meet_blocks(self) -> None:
        b, counter = self.b, self.b.compute("gpu.counter")
        blocks = self.u32(b.grid_dim_x() * b.grid_dim_y() * b.grid_dim_z())
        self.fence("grid")
        goal = (self.count_up(counter, 1, "device") // blocks + 1) * blocks
        self.spin(counter, self._has_reached(goal), "device")
        self.fence("grid")

    def emit_prologue(self) -> None:
        top, words = self.top, self.zeroed_words
        if not words:
            return
        first = top.ptr_add(self.shared, min(words))
        counters = top.bitcast(first, PtrType(U32, "shared"))
        count = (max(words) - min(words)) // U32.size + 1
        with top.scf_for(self.thread, count, self.plan.block.threads) as n:
            top.ptr_store(top.ptr_add(counters, n), top.const(0, U32))
        top.sync_lds_only()
