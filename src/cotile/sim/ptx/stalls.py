"""Threads that wait, and the report when none of them can go on."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..detect import Waiter, deadlock
from .formats import Array
from .lanes import Lanes

if TYPE_CHECKING:
    from .unit import Unit

# Threads that poll what nothing changes are stuck once their registers repeat, which is
# checked every so many rounds. Those that count their attempts get the second limit.
_CHECK_EVERY, _MOST_IDLE_ROUNDS = 24, 100_000
_MOST_RANGES = 4


@dataclass(eq=False)
class Stall:
    """`lanes` wait at the step `pc`. `reason` continues their name: "waiting for".

    One with a `timeout` lets them go on at that step if nothing else can happen.
    """

    pc: int
    lanes: Lanes
    reason: Callable[[], str]
    hint: str
    timeout: int | None = None


class Stalls:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._stalls: dict[Stall, None] = {}
        self._progress = self._idle_rounds = 0
        self._fingerprint: list[int] = []
        # For each step that reads memory atomically: what it last saw, and where.
        self._polls: dict[tuple[int, Lanes], bytes] = {}
        self._spinning = np.zeros(len(unit.live), bool)
        self.anyone_spins = False

    def add(self, stall: Stall) -> Stall:
        self._stalls[stall] = None
        return stall

    def end(self, stall: Stall) -> bool:
        """Let the threads go on after their step, unless they have timed out."""
        if stall not in self._stalls:
            return False
        del self._stalls[stall]
        self._unit.resume(stall.pc + 1, stall.lanes)
        return True

    def poll(self, lanes: Lanes, addresses: Array, rows: Array) -> None:
        """Note an atomic read. To repeat one with the same result is to spin."""
        key, seen = (self._unit.pc, lanes), addresses.tobytes() + rows.tobytes()
        if self._polls.get(key) == seen:
            self._spinning[lanes.at] = self.anyone_spins = True
        self._polls[key] = seen

    def loop(self, pc: int, target: int, lanes: Lanes) -> None:
        """Take a branch back to `target`; threads that spin let all others go first."""
        if not self.anyone_spins or not self._spinning[lanes.at].any():
            self._unit.resume(target, lanes)
            return
        self._spinning[lanes.at] = False
        reason = "spinning on memory that no thread is left to change"
        hint = (
            "a block may wait only for blocks of its cluster or of a cooperative grid"
        )
        self.add(Stall(pc, lanes, lambda: reason, hint, target))

    def revive(self) -> bool:
        """With no thread ready, let waits time out. False once all threads are done."""
        unit = self._unit
        if not unit.live.any():
            return False
        timed = [(s, s.timeout) for s in self._stalls if s.timeout is not None]
        if not timed or self._is_hopeless():
            unit.companies.report()
            raise deadlock(self._waiters())
        for stall, pc in timed:
            del self._stalls[stall]
            unit.resume(pc, stall.lanes)
        return True

    def _is_hopeless(self) -> bool:
        unit = self._unit
        if self._progress != unit.progress:
            self._progress, self._idle_rounds, self._fingerprint = unit.progress, 0, []
        self._idle_rounds += 1
        if self._idle_rounds % _CHECK_EVERY:
            return False
        state = [unit.launch.files[bank] for bank in ("b1", "u1", "u2", "u4", "u8")]
        before = self._fingerprint
        self._fingerprint = [
            zlib.crc32(part.tobytes()) for part in (*state, unit.spaces.frames)
        ]
        return before == self._fingerprint or self._idle_rounds > _MOST_IDLE_ROUNDS

    def _waiters(self) -> list[Waiter]:
        unit = self._unit
        return [
            Waiter(
                unit.name(s.lanes.threads),
                s.reason(),
                unit.steps[s.pc].location,
                s.hint,
            )
            for s in self._stalls
        ]


def name_threads(threads: Array) -> str:
    """Such as "threads 0-31, 64"."""
    runs = np.split(threads, np.flatnonzero(np.diff(threads) != 1) + 1)
    words = [
        f"{r[0]}-{r[-1]}" if len(r) > 1 else f"{r[0]}" for r in runs[:_MOST_RANGES]
    ]
    more = ", ..." if len(runs) > _MOST_RANGES else ""
    return f"thread{'s' if len(threads) > 1 else ''} {', '.join(words)}{more}"
