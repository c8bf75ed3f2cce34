"""The order that fences, waits and atomics give, in LDS and in global memory.

A wave *releases* what it has done and knows. A barrier or an atomic carries that to
another wave, which has then *seen* it, and knows it once it *acquires*.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from ...ir.arithmetic import Array
from .order import WaveOrder

if TYPE_CHECKING:
    from .unit import Unit

# The scopes that a fence or an atomic of each scope covers, beyond its own wave.
_WITHIN = {
    "wavefront": (),
    "workgroup": ("workgroup",),
    "agent": ("workgroup", "agent"),
}


class Channel:
    """One kind of memory at one scope. Each array has a clock for each wave."""

    def __init__(
        self, order: WaveOrder, scope: str, published: dict[Hashable, Array]
    ) -> None:
        self.order, self.scope, self.published = order, scope, published
        self.released, self.seen = order.known.copy(), order.known.copy()
        self.has_released = False

    def release(self, waves: Array) -> None:
        self.order.converge(waves)
        self.released[waves], self.has_released = self.order.known[waves], True

    def see(self, waves: Array | int, clocks: Array) -> None:
        self.seen[waves] = np.maximum(self.seen[waves], clocks)

    def acquire(self, waves: Array) -> None:
        known = self.order.known
        known[waves] = np.maximum(known[waves], self.seen[waves])


class Ordering:
    """In LDS, each wave has a twin after the unit's waves, for its direct loads."""

    def __init__(self, unit: Unit) -> None:
        self._unit, launch, names = unit, unit.launch, unit.names
        size, order = unit.size, WaveOrder(unit.wave_size, 2 * unit.waves)
        order.begin_unit(size, lambda threads, span: names(threads % size, span))
        launch.order.begin_unit(size, names)
        self.lds: Channel = Channel(order, "workgroup", {})
        self.near = Channel(launch.order, "workgroup", {})
        self.far = Channel(launch.order, "agent", launch.published)

    def _channels(self, scope: str) -> Iterator[Channel]:
        return (c for c in (self.lds, self.near, self.far) if c.scope in _WITHIN[scope])

    def converge(self, waves: Array) -> None:
        self.lds.order.converge(waves)
        self.near.order.converge(waves)

    def release(self, waves: Array, scope: str) -> None:
        self.converge(waves)
        for channel in self._channels(scope):
            channel.release(waves)

    def acquire(self, waves: Array, scope: str) -> None:
        self.converge(waves)
        for channel in self._channels(scope):
            channel.acquire(waves)

    def synchronise(self, waves: Array) -> None:
        """A barrier with fences, among some waves of a block."""
        self.release(waves, "workgroup")
        for channel in self._channels("workgroup"):
            channel.see(waves, channel.released[waves].max(axis=0))
            channel.acquire(waves)

    def exchange(
        self, threads: Array, addresses: Array, scope: str, *, reads: bool, writes: bool
    ) -> None:
        """Pass clocks through the addresses of an atomic, wave after wave."""
        unit = self._unit
        channels = [c for c in self._channels(scope) if c.has_released or c.published]
        if not channels or not unit.launch.program.observes:
            return
        waves = threads // unit.wave_size
        waves_a_block = unit.waves // unit.count
        for wave, address in dict.fromkeys(
            zip(waves.tolist(), addresses.tolist(), strict=True)
        ):
            for channel in channels:
                is_far = channel is self.far
                key = address if is_far else (address, wave // waves_a_block)
                held = channel.published.get(key)
                if reads and held is not None:
                    if is_far:
                        unit.launch.link()
                    channel.see(wave, held)
                if writes and channel.has_released:
                    mine = channel.released[wave]
                    channel.published[key] = np.maximum(
                        mine, mine if held is None else held
                    )
