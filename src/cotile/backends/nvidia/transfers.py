"""The lowering of copies that may be asynchronous, and of the waits for them.

A future's low two bits are its `Kind`, and the rest count the operations of that kind
that its threads had started before. Zero is complete.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from enum import IntEnum

from ...analysis.captures import leading_to
from ...analysis.demands import Demand
from ...analysis.roots import roots_of, roots_written
from ...arch.nvidia import NvidiaTarget
from ...ir import I32, Op, Value
from ..gpu.device import DeviceLowering
from ..gpu.memory import RAW_ACCESSES
from ..gpu.plan import Plan
from ..gpu.refusal import refusal
from ..gpu.teams import Team
from . import tma
from .events import NvidiaEvent
from .machine import NvidiaMachine
from .ptx import ptx

# So many TMA loads of one team can be in flight, and so many groups are told apart.
_RING = 8


class Kind(IntEnum):
    THREADS = 1
    TMA_LOAD = 2
    TMA_STORE = 3


class NeedsThreads(Exception):
    """With `only_tma`: the threads would make an asynchronous copy better."""


def _is_best(transfer: tma.Transfer | None) -> bool:
    """A batch may be broadcast, and would be copied out in full for a tensor map."""
    return transfer is not None and transfer.is_sure and len(transfer.far.origin) <= 2


class TransferLowering(DeviceLowering):
    m: NvidiaMachine
    only_tma = False

    def __init__(self, plan: Plan, gpu: NvidiaTarget) -> None:
        super().__init__(plan)
        self.start(NvidiaMachine(self.b, plan, gpu))
        self._kinds = {op: self._kind(op) for op in plan.places if op.name == "copy"}
        # The shared memory that tensor cores or TMA touch, through the async proxy.
        self.proxied: set[Value] = set()
        for op, kind in self._kinds.items():
            if kind is not Kind.THREADS:
                self.add_proxied(op)

    def add_proxied(self, op: Op) -> None:
        memory = self.plan.memory
        roots = (root for view in op.operands for root in roots_of(view))
        self.proxied.update(
            memory.aliases.find(r) for r in roots if r in memory.buffers
        )

    def _kind(self, op: Op) -> Kind:
        """TMA reads only what no thread writes, and writes only what none touches."""
        spaces = tuple(view.tensor.space for view in op.operands)
        if op.text("engine") != "tma" or not self.m.gpu.is_hopper:
            return Kind.THREADS
        team, futures = self.plan.block.team(op), self.plan.futures
        # Only an event, or a barrier of all threads, says that a cluster is ready.
        unready = op not in futures.attached and team != self.plan.block.everyone
        if team.open or (self._blocks(op) > 1 and unready):
            return Kind.THREADS
        if spaces == ("global", "shared"):
            steady = not any(map(self.plan.is_written, roots_of(op.arg("src"))))
            return Kind.TMA_LOAD if steady else Kind.THREADS
        users = [
            (user, view)
            for root in roots_of(op.arg("dst"))
            for user, view in self.plan.memory.accesses[root]
        ]
        alone = all(
            u.attrs.get("engine") == "tma" and v is u.arg("dst") for u, v in users
        )
        return (
            Kind.TMA_STORE if spaces == ("shared", "global") and alone else Kind.THREADS
        )

    def feeds_proxy(self, op: Op) -> bool:
        """Foreign code may write any buffer whose address has been taken."""
        memory, roots = self.plan.memory, roots_written(op)
        if op.name in RAW_ACCESSES:
            roots.update(filter(memory.is_raw, memory.buffers))
        return any(memory.aliases.find(root) in self.proxied for root in roots)

    def fence_proxy(self, *writers: Op) -> None:
        if any(map(self.feeds_proxy, writers)):
            ptx(self.b, "fence.proxy.async.shared::cta;")

    def complete(self, copies: Sequence[Op]) -> None:
        ptx(self.b, "cp.async.wait_all;")
        self.fence_proxy(*copies)

    def may_overlap(self, op: Op, copy: Op) -> bool:
        by_threads = self._kinds.get(op, Kind.THREADS) is Kind.THREADS
        return by_threads and super().may_overlap(op, copy)

    def _op_copy(self, op: Op) -> None:
        kind, future = self._kinds[op], self.b.const(0, I32)
        team, transfer = self.plan.block.team(op), None
        if kind is not Kind.THREADS and team.groups:
            src, dst = (self.tiles[view] for view in op.operands)
            far, near = (dst, src) if kind is Kind.TMA_STORE else (src, dst)
            transfer = tma.plan_transfer(self.m, far, near, storing=far is dst)
        if self.only_tma and op.result is not None and not _is_best(transfer):
            raise NeedsThreads
        if (
            transfer is not None
            and len(roots_of(op.operands[kind is Kind.TMA_STORE])) == 1
        ):
            emit = self._store if kind is Kind.TMA_STORE else self._load
            future = emit(op, team, transfer)
        elif not self.can_copy_alone(op):
            raise refusal(
                op,
                "TMA cannot make this multicast, and no block can make it alone",
                "compute its source from indices alone, in a tensor that the kernel "
                "does not write",
            )
        elif kind is Kind.THREADS:
            future = self._by_threads(op)
        else:
            self._at_once(op)
        if op.result is not None:
            self.values[op.result] = future

    def _blocks(self, op: Op) -> int:
        return self.plan.launch.number("cluster") if op.attrs["multicast"] else 1

    def _at_once(self, op: Op) -> None:
        self.m.copying = False
        self.copy_now(op)
        if self.m.copying:
            ptx(self.b, "cp.async.wait_all;")
        self.fence_proxy(op)

    def _by_threads(self, op: Op) -> Value:
        m, b, futures = self.m, self.b, self.plan.futures
        m.copying = False
        self.copy_now(op)
        if not m.copying:
            self.fence_proxy(op)
        elif futures.stays_in_flight(op):
            ptx(b, "cp.async.commit_group;")
            return self._next_future(Kind.THREADS, Kind.THREADS)
        elif op in futures.attached and not self.feeds_proxy(op):
            ptx(
                b, "cp.async.mbarrier.arrive.shared.b64 [$0];", self._bound_mbarrier(op)
            )
        else:
            self.unsettled.append(op)
        return b.const(0, I32)

    def _started(self, counter: Hashable) -> Value:
        return self.b.get(self.m.cell(counter, I32, 0))

    def _next_future(self, kind: Kind, counter: Hashable) -> Value:
        number = self._started(counter)
        self.b.set(self.m.cell(counter, I32, 0), number + 1)
        return number << 2 | int(kind)

    def _bound_mbarrier(self, copy: Op) -> Value:
        """That of the `bind` that follows, whose index is computed early."""
        bind = self.plan.futures.attached[copy]
        event = self.events[bind.arg("event")]
        assert isinstance(event, NvidiaEvent)
        for op in leading_to(bind.args("index"), self.plan.futures.between[copy]):
            super().rewrite(op)
        return event.mbarrier(event.slot(bind, self.value(bind.arg("index"))))

    def _ring(self, team: Team, number: Value) -> tuple[Value, Value]:
        """The mbarrier of a team's load `number`, and the parity of its phase."""
        m = self.m
        offset = m.mbarriers(("loads", team), [1] * (_RING * len(team.groups)))
        slot = m.group_number(team) * _RING + self.b.index(number & _RING - 1)
        return m.word(offset, slot), number >> _RING.bit_length() - 1 & 1

    def _load(self, op: Op, team: Team, transfer: tma.Transfer) -> Value:
        m, b, blocks = self.m, self.b, self._blocks(op)
        attached = op in self.plan.futures.attached
        if attached:
            mbarrier, future = self._bound_mbarrier(op), b.const(0, I32)
        else:
            mbarrier, parity = self._ring(team, self._started(team))
            future = self._next_future(Kind.TMA_LOAD, team)
            # Every thread must have seen the phase before, or it could miss it.
            m.wait_parity(mbarrier, parity ^ 1)
            m.meet(team)

        def expect() -> None:
            ptx(b, f"mbarrier.expect_tx.shared.b64 [$0], {transfer.bytes};", mbarrier)

        def issue() -> None:
            tma.emit_load(
                m, transfer, self.signature, mbarrier, blocks, op.text("evict")
            )

        def start() -> None:
            m.as_leader(team, expect)
            first = [m.rank(team) < 1]
            if blocks > 1:
                first.append(m.special("cluster.ctarank") < 1)
                if not attached:
                    m.meet_cluster()
            m.branch(m.views.all_of(*first), issue)

        if self.can_copy_alone(op):
            m.branch(transfer.applies, start, lambda: self._at_once(op))
        else:
            message = (
                "the source of this multicast is not a whole tile of its tensor",
            )
            hint = "pass sizes that divide evenly, or tile with `subspan(...).at`"
            self.check([Demand(transfer.applies, message, "multicast-shape", hint)])
            start()
        if not attached:
            m.as_leader(
                team, lambda: ptx(b, "mbarrier.arrive.shared.b64 _, [$0];", mbarrier)
            )
            if not self.plan.futures.stays_in_flight(op):
                m.wait_parity(mbarrier, parity)
        return future

    def _store(self, op: Op, team: Team, transfer: tma.Transfer) -> Value:
        m, b = self.m, self.b

        def issue() -> None:
            tma.emit_store(m, transfer, self.signature, op.text("evict"))

        m.branch(
            transfer.applies,
            lambda: m.as_leader(team, issue),
            lambda: self._at_once(op),
        )
        ptx(b, "cp.async.bulk.commit_group;")
        if self.plan.futures.stays_in_flight(op):
            return self._next_future(Kind.TMA_STORE, Kind.TMA_STORE)
        ptx(b, "cp.async.bulk.wait_group 0;")
        return b.const(0, I32)

    def _op_await(self, op: Op) -> None:
        sources = [
            s for s in self.plan.futures.sources(op.arg("future")) if s.name == "copy"
        ]
        future = self.value(op.arg("future"))
        for kind in dict.fromkeys(self._kinds[source] for source in sources):
            with (
                self.b.scf_if(self.b.cmp_eq(future & 3, int(kind))),
                self.m.bounds.scope(),
            ):
                self._complete(kind, future, sources)

    _op_bind = _op_await

    def _complete(self, kind: Kind, future: Value, sources: list[Op]) -> None:
        m, team = self.m, self.plan.block.team(sources[0])
        # Counts wrap around, so they are compared in the bits that a future has.
        started = self._started(team if kind is Kind.TMA_LOAD else kind)
        later = (started << 2) - (future & ~3) - 4 >> 2
        if kind is Kind.TMA_LOAD:
            m.branch(
                later < _RING, lambda: m.wait_parity(*self._ring(team, future >> 2))
            )
            return
        wait = (
            "cp.async.wait_group"
            if kind is Kind.THREADS
            else "cp.async.bulk.wait_group"
        )
        most = _RING - 1
        steps = (f"setp.eq.s32 p, $0, {n}; @p {wait} {n};" for n in range(most))
        ptx(
            self.b,
            "\n\t".join(["{ .reg .pred p;", *steps, f"{wait} {most}; }}"]),
            later,
        )
        if kind is Kind.THREADS:
            self.fence_proxy(*sources)

    def finish_transfers(self) -> None:
        """A block's shared memory must outlast the stores that read it."""
        in_flight = self.plan.futures.stays_in_flight
        if any(
            kind is Kind.TMA_STORE and in_flight(op) for op, kind in self._kinds.items()
        ):
            ptx(self.b, "cp.async.bulk.wait_group 0;")
