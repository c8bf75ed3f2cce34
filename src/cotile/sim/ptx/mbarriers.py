"""mbarrier objects: arrivals, bytes in flight and phases.

A waiter sees only the parity of a phase. So a wait means one phase on every schedule
only if it follows the phase before and precedes the one after, and an arrival counts
for one phase only if it follows the one before. Anything else is an overrun.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ...arch.nvidia import WARP
from ...diagnostics import Note
from ..detect import Clock, Completion, Site
from ..detect.reports import overrun
from ..gpu.faults import Fault
from .formats import Array
from .lanes import Lanes, Writer
from .stalls import Stall

if TYPE_CHECKING:
    from .unit import Unit

MBARRIER_BYTES = 8
_MOST = (1 << 20) - 1
# What an mbarrier's bytes hold, so that a store to them is noticed.
_SEAL = np.uint64(0x5EA1_ED0B_A221_E25A)
_THROTTLE = "let the other side signal that it is done before the next phase starts"


@dataclass
class _Phase:
    """`deeds` are the stamps of all that completes it, and `waits` of who saw it."""

    clocks: list[Clock] = field(default_factory=list)
    deeds: list[Array] = field(default_factory=list)
    waits: list[tuple[Array, Array]] = field(default_factory=list)


class MBarrier:
    def __init__(self, unit: Unit, offset: int, count: int, born: int) -> None:
        self._unit, self._order, self._born = unit, unit.order, born
        self.block = offset // unit.spaces.stride
        self.name = f"the mbarrier at {unit.spaces.spell(offset)}"
        self.count = self.pending = count
        self.number = self._bytes = 0
        self._before_last, self._last, self._current = _Phase(), _Phase(), _Phase()
        self._waiters: list[tuple[Stall, Site, Writer]] = []
        self._acquainted: set[Lanes] = set()

    def check_initialised(self, lanes: Lanes) -> None:
        if lanes in self._acquainted:
            return
        if found := self._order.first_unordered(np.array([self._born]), lanes.threads):
            note = Note(
                "it is initialised here", self._order.site_of(self._born).location
            )
            problem = (
                f"uses {self.name}, and nothing orders that after its initialisation"
            )
            hint = (
                "put a barrier of the block, or of the cluster, after `mbarrier.init`"
            )
            raise Fault("race", problem, found[1], hint, note)
        self._acquainted.add(lanes)

    def arrive(
        self, site: Site, lanes: Lanes, count: int, after: Completion | None = None
    ) -> None:
        """Count `count` arrivals in all. They are made now, or `after` some copies."""
        if not 0 <= count <= self.pending:
            problem = (
                f"and its company make {count} arrivals at {self.name}, whose phase "
                f"{self.number} lacks {self.pending} of {self.count}"
            )
            raise Fault("barrier-misuse", problem, lanes.first)
        self._check_turn(site, lanes)
        self.pending -= count
        if after and after.clock:
            self._contribute(np.array([after.stamp]), after.clock)
        else:
            stamps = self._order.stamp(site, lanes.threads)
            self._contribute(stamps, self._order.release(lanes.threads))

    def expect(self, site: Site, lanes: Lanes, size: int) -> None:
        """Let the phase wait for `size` more bytes, or fewer if it is negative."""
        self._check_turn(site, lanes)
        self._add_bytes(size, lanes)
        self._settle()

    def deliver(self, site: Site, lanes: Lanes, size: int, end: Completion) -> None:
        """A copy that `lanes` started has brought `size` bytes."""
        assert end.clock is not None
        self._check_turn(site, lanes)
        self._add_bytes(-size, lanes)
        self._contribute(np.array([end.stamp]), end.clock)

    def wait(self, site: Site, lanes: Lanes, parity: int, result: Writer) -> None:
        """Give True once the phase of `parity` is complete, or False on a timeout."""
        unit, done = self._unit, self.number % 2 != parity
        wanted = self.number - done
        if found := self._unordered(self._before_last if done else self._last, lanes):
            problem = (
                f"may come here before or after phase {wanted - 1} of {self.name} "
                f"completes, and cannot tell phase {wanted} from {wanted - 2}"
            )
            self._fail(self._order.stamp(site, found[1]), problem, found[0])
        if done:
            self._observe(site, lanes, result)
            unit.resume(unit.pc + 1, lanes)
            return
        result(lanes, np.zeros(1, bool))
        hint = "check the count of arrivals, the expected bytes and the parity"
        stall = Stall(unit.pc, lanes, self._reason, hint, unit.pc + 1)
        self._waiters.append((unit.stalls.add(stall), site, result))

    def _reason(self) -> str:
        return (
            f"waiting for phase {self.number} of {self.name}, which lacks "
            f"{self.pending} of {self.count} arrivals and {self._bytes} bytes"
        )

    def _add_bytes(self, size: int, lanes: Lanes) -> None:
        self._bytes += size
        if abs(self._bytes) > _MOST:
            problem = f"makes {self.name} expect {self._bytes} bytes, beyond {_MOST}"
            raise Fault("barrier-misuse", problem, lanes.first)

    def _contribute(self, stamps: Array, clock: Clock) -> None:
        self._current.deeds.append(stamps)
        self._current.clocks.append(clock)
        self._settle()

    def _settle(self) -> None:
        self._unit.progress += 1
        if self.pending or self._bytes:
            return
        phase = self._current
        phase.clocks = [self._order.join(phase.clocks)]
        phase.deeds = [np.concatenate(phase.deeds)]
        self._check_waits(phase)
        self._before_last, self._last, self._current = self._last, phase, _Phase()
        self.number, self.pending = self.number + 1, self.count
        waiters, self._waiters = self._waiters, []
        for stall, site, result in waiters:
            if self._unit.stalls.end(stall):
                self._observe(site, stall.lanes, result)

    def _observe(self, site: Site, lanes: Lanes, result: Writer) -> None:
        self._last.waits.append((self._order.stamp(site, lanes.threads), lanes.threads))
        for clock in self._last.clocks:
            self._order.acquire(lanes.threads, clock)
        result(lanes, np.ones(1, bool))

    def _check_waits(self, phase: _Phase) -> None:
        """Waits for the last phase must precede `phase`. A lane speaks for its warp."""
        for stamps, threads in self._last.waits:
            late = self._order.unknown(stamps, phase.clocks[0])
            if late.any():
                late &= ~np.isin(threads // WARP, threads[~late] // WARP)
            if late.any():
                problem = (
                    f"may wait for phase {self.number - 1} of {self.name} only after "
                    f"phase {self.number} is complete too"
                )
                self._fail(int(stamps[late][0]), problem, int(phase.deeds[0][0]))

    def _check_turn(self, site: Site, lanes: Lanes) -> None:
        if found := self._unordered(self._last, lanes):
            problem = (
                f"may count towards phase {self.number - 1} or {self.number} of "
                f"{self.name}, which takes {self.count} arrivals for each"
            )
            self._fail(self._order.stamp(site, found[1]), problem, found[0])

    def _unordered(self, phase: _Phase, lanes: Lanes) -> tuple[int, int] | None:
        """A deed of a complete phase, and a thread that does not follow it."""
        if not phase.deeds:
            return None
        return self._order.first_unordered(phase.deeds[0], lanes.threads)

    def _fail(self, stamp: int, problem: str, deed: int) -> None:
        now, before = self._order.party(stamp), self._order.party(deed)
        raise overrun(f"{now} {problem}", now, before, "signals it", _THROTTLE)


class MBarriers:
    """The mbarriers of a unit, by their offsets in its shared memory."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._words = unit.spaces.shared.data.view(np.uint64)
        self._objects: dict[int, MBarrier] = {}

    def initialise(self, site: Site, thread: int, offset: int, count: int) -> None:
        if not 1 <= count <= _MOST:
            problem = f"gives an mbarrier the count {count}, outside 1 to {_MOST}"
            raise Fault("barrier-misuse", problem, thread)
        born = self._unit.order.stamp(site, thread)
        self._objects[offset] = MBarrier(self._unit, offset, count, born)
        self._words[offset // MBARRIER_BYTES] = _SEAL

    def invalidate(self, offset: int) -> None:
        self._objects.pop(offset, None)

    def find(self, lanes: Lanes, offset: int) -> MBarrier:
        found = self._objects.get(offset)
        if found and self._words[offset // MBARRIER_BYTES] == _SEAL:
            found.check_initialised(lanes)
            return found
        state = "has been overwritten" if found else "is not initialised"
        problem = f"uses an mbarrier at {self._unit.spaces.spell(offset)} that {state}"
        hint = "give it 8 bytes of its own, and put a barrier after `mbarrier.init`"
        raise Fault("uninitialised", problem, lanes.first, hint)
