"""The order that fences, and atomics that release or acquire, give to threads."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..detect import Clock, Order, Site
from .formats import Array
from .lanes import Lanes


class _ProxyFence(NamedTuple):
    space: str
    stamps: Array
    clock: Clock


class Fences:
    """Scopes are not told apart: every fence reaches the whole device."""

    def __init__(self, order: Order) -> None:
        self._order = order
        # What has been released at each address, in the whole launch.
        self._released: dict[int, Clock] = {}
        self._proxy_fences: list[_ProxyFence] = []
        # For a thread: what it knew at its last fence, and will learn at its next.
        self._fenced: dict[int, Clock] = {}
        self._observed: dict[int, set[Clock]] = {}

    def begin_unit(self) -> None:
        self._proxy_fences, self._fenced, self._observed = [], {}, {}

    def fence(self, lanes: Lanes) -> None:
        threads = lanes.threads.tolist()
        if self._observed:
            self._acquire({t: self._observed.pop(t, set()) for t in threads})
        for _, block in lanes.blocks:
            clock = self._order.release(block.threads)
            self._fenced.update(dict.fromkeys(block.threads.tolist(), clock))

    def observe(self, threads: Array, addresses: Array, *, acquire: bool) -> None:
        """`threads` read `addresses` atomically."""
        if not self._released:
            return
        pairs = zip(threads.tolist(), addresses.tolist(), strict=True)
        seen = {t: {self._released[a]} for t, a in pairs if a in self._released}
        if acquire:
            self._acquire(seen)
            return
        for thread, clocks in seen.items():
            self._observed.setdefault(thread, set()).update(clocks)

    def publish(self, threads: Array, addresses: Array, *, release: bool) -> None:
        """`threads` write `addresses` atomically."""
        if not release and not self._fenced:
            return
        own = self._order.release(threads) if release else None
        joined: dict[tuple[Clock, Clock], Clock] = {}
        for thread, address in zip(threads.tolist(), addresses.tolist(), strict=True):
            if clock := own or self._fenced.get(thread):
                pair = self._released.get(address, clock), clock
                if pair not in joined:
                    joined[pair] = self._order.join(pair)
                self._released[address] = joined[pair]

    def proxy_fence(self, site: Site, threads: Array, space: str) -> None:
        """`space` is `shared`, `global`, or `generic` for both."""
        stamps = self._order.stamp(site, threads)
        fence = _ProxyFence(space, stamps, self._order.release(threads))
        self._proxy_fences.append(fence)

    def uncovered(self, writes: Array, actor: int, space: str) -> int | None:
        """One of `writes` that no proxy fence separates from what `actor` does now."""
        for fence in reversed(self._proxy_fences):
            if fence.stamps[0] < writes.min():
                break
            late = self._order.unordered(fence.stamps, actor)
            if fence.space in (space, "generic") and (late is None or not late.all()):
                writes = writes[self._order.unknown(writes, fence.clock)]
                if not writes.size:
                    return None
        return int(writes[0])

    def _acquire(self, seen: dict[int, set[Clock]]) -> None:
        learners: dict[frozenset[Clock], list[int]] = {}
        for thread, clocks in seen.items():
            if clocks:
                learners.setdefault(frozenset(clocks), []).append(thread)
        for learnt, threads in learners.items():
            self._order.acquire(np.array(threads), self._order.join(learnt))
