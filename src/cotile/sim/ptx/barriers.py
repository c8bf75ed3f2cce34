"""The numbered barriers of each block, and the barrier of each cluster."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ...arch.nvidia import WARP
from ..detect import Clock
from ..gpu.faults import Fault
from .formats import Array
from .lanes import Lanes
from .stalls import Stall

if TYPE_CHECKING:
    from .unit import Unit

_BARRIERS = 16
# Takes the threads' votes in a `bar.red`, and gives some of them the result.
Finish = Callable[[Lanes, Array], None]


@dataclass
class _Round:
    """One use of a barrier. Without a `count` it takes every warp that is left."""

    count: int | None
    arrived: Array
    clocks: list[Clock] = field(default_factory=list)
    votes: list[Array] = field(default_factory=list)
    waiters: list[tuple[Stall, Finish | None]] = field(default_factory=list)


class Barriers:
    """A warp counts as 32 threads once all of its threads that are left have come."""

    def __init__(self, unit: Unit) -> None:
        self._unit, self._order = unit, unit.order
        self._rounds: dict[tuple[int, int], _Round] = {}
        self._cluster_rounds: dict[int, _Round] = {}
        # Which threads have arrived at their cluster's barrier and not yet waited.
        self._between = np.zeros(len(unit.live), bool)
        self._passed: dict[int, Clock] = {}

    def arrive(
        self,
        lanes: Lanes,
        number: int,
        count: int | None,
        *,
        wait: bool,
        vote: tuple[Array, Finish] | None = None,
    ) -> None:
        """Let threads of one block arrive, and go on now or when the barrier opens."""
        unit, key = self._unit, (int(lanes.block[0]), number)
        round_ = self._join(key, count, lanes)
        round_.arrived[lanes.at] = True
        round_.clocks.append(self._order.release(lanes.threads))
        if vote:
            round_.votes.append(vote[0].copy())
        if wait:
            hint = "every thread that a barrier counts must reach it, with one count"
            stall = Stall(unit.pc, lanes, lambda: self._reason(key), hint)
            round_.waiters.append((unit.stalls.add(stall), vote[1] if vote else None))
        else:
            unit.resume(unit.pc + 1, lanes)
        self._try(key)

    def room(self, block: int, number: int, count: int) -> int:
        """How many more threads a barrier takes before it opens."""
        round_ = self._rounds.get((block, number))
        return count - (self._counted(round_) if round_ else 0)

    def arrive_in_cluster(self, cluster: int, lanes: Lanes) -> None:
        if (again := self._between[lanes.at]).any():
            problem = "arrives at the cluster's barrier again before it has waited"
            raise Fault("barrier-misuse", problem, int(lanes.threads[again.argmax()]))
        if cluster not in self._cluster_rounds:
            self._cluster_rounds[cluster] = _Round(None, np.zeros_like(self._between))
        round_ = self._cluster_rounds[cluster]
        self._between[lanes.at] = round_.arrived[lanes.at] = True
        round_.clocks.append(self._order.release(lanes.threads))
        self._try_cluster(cluster)

    def wait_in_cluster(self, cluster: int, lanes: Lanes) -> None:
        unit = self._unit
        if not (arrived := self._between[lanes.at]).all():
            problem = "waits at the cluster's barrier before it has arrived"
            raise Fault("barrier-misuse", problem, int(lanes.threads[arrived.argmin()]))
        self._between[lanes.at] = False
        round_ = self._cluster_rounds.get(cluster)
        early = round_.arrived[lanes.at] if round_ else np.zeros(lanes.count, bool)
        if through := lanes.where(~early):
            self._order.acquire(through.threads, self._passed[cluster])
            unit.resume(unit.pc + 1, through)
        if round_ and (waiting := lanes.where(early)):
            hint = "every thread of the cluster must arrive, or exit"
            stall = Stall(unit.pc, waiting, lambda: "waiting for the cluster", hint)
            round_.waiters.append((unit.stalls.add(stall), None))

    def excuse(self) -> None:
        """Open what waited only for threads that have now exited."""
        for key in list(self._rounds):
            self._try(key)
        for cluster in list(self._cluster_rounds):
            self._try_cluster(cluster)

    def _join(self, key: tuple[int, int], count: int | None, lanes: Lanes) -> _Round:
        number, problem = key[1], ""
        if key not in self._rounds:
            self._rounds[key] = _Round(count, np.zeros_like(self._between))
        round_, whole = self._rounds[key], self._unit.launch.block_stride
        if number >= _BARRIERS:
            problem = f"names barrier {number}, and a block has {_BARRIERS}"
        elif count is not None and (count % WARP or not count):
            problem = f"gives a barrier {count} threads, not a multiple of {WARP}"
        elif (count or whole) != (round_.count or whole):
            problem = (
                f"gives barrier {number} {count or whole} threads, while others wait "
                f"there for {round_.count or whole}"
            )
        elif round_.arrived[lanes.at].any():
            problem = f"arrives at barrier {number} again before it has opened"
        if problem:
            raise Fault("barrier-misuse", problem, lanes.first)
        return round_

    def _counted(self, round_: _Round) -> int:
        arrived = round_.arrived.reshape(-1, WARP)
        late = (self._unit.live_lanes() & ~arrived).any(axis=1)
        return WARP * int(np.count_nonzero(arrived.any(axis=1) & ~late))

    def _reason(self, key: tuple[int, int]) -> str:
        round_ = self._rounds[key]
        wanted = round_.count or "the block's"
        return (
            f"waiting at barrier {key[1]}, which has {self._counted(round_)} of "
            f"{wanted} threads"
        )

    def _try(self, key: tuple[int, int]) -> None:
        round_ = self._rounds[key]
        if round_.count is None:
            opens = self._all_came(round_, self._unit.threads_of(key[0]))
        else:
            opens = self._counted(round_) >= round_.count
        if opens:
            self._open(self._rounds.pop(key), share=True)

    def _try_cluster(self, cluster: int) -> None:
        launch = self._unit.launch
        size = launch.cluster_size * launch.block_stride
        threads = np.arange(cluster * size, (cluster + 1) * size)
        if self._all_came(self._cluster_rounds[cluster], threads):
            self._passed[cluster] = self._open(self._cluster_rounds.pop(cluster))

    def _all_came(self, round_: _Round, threads: Array) -> bool:
        """Whether each of `threads` has arrived or exited, which counts the same."""
        missing = threads[~round_.arrived[threads]]
        if missing.size:
            if self._unit.live[missing].any():
                return False
            round_.clocks.append(self._order.release(missing))
        return True

    def _open(self, round_: _Round, *, share: bool = False) -> Clock:
        """Threads that did nothing since they arrived may `share` one clock."""
        unit, clock = self._unit, self._order.join(round_.clocks)
        if round_.waiters:
            waiting = np.concatenate([s.lanes.threads for s, _ in round_.waiters])
            if share:
                self._order.synchronise(waiting)
            self._order.acquire(waiting, clock)
        for stall, finish in round_.waiters:
            if finish:
                finish(stall.lanes, np.concatenate(round_.votes))
            unit.stalls.end(stall)
        return clock
