"""Loads that go straight to LDS, and are in flight until their wave waits for them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...ir.arithmetic import Array
from ..detect import Site

if TYPE_CHECKING:
    from .unit import Unit


@dataclass(eq=False)
class _Flight:
    """`numbers` tells for each thread how many loads its wave had issued before."""

    site: Site
    threads: Array
    offsets: Array
    width: int
    numbers: Array


class Transfers:
    """Data moves at once, and any access to it before it has landed is a finding.

    Only these loads count towards `vmcnt`, since LLVM may move or drop any others.
    """

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._issued = np.zeros(unit.waves, np.int64)
        self._flights: list[_Flight] = []

    def start(self, site: Site, threads: Array, offsets: Array, width: int) -> None:
        """`threads` have just written `width` bytes at each of `offsets`."""
        waves, watch = threads // self._unit.wave_size, self._unit.spaces.lds.watch
        assert watch is not None
        watch.take_off(site, offsets, width, threads)
        self._flights.append(
            _Flight(site, threads, offsets, width, self._issued[waves])
        )
        self._issued[waves] += 1

    def complete(self, waves: Array, allowed: int) -> None:
        """Land all but the latest `allowed` loads of each of `waves`."""
        if not self._flights:
            return
        unit, watch = self._unit, self._unit.spaces.lds.watch
        assert watch is not None
        lds, twins = unit.ordering.lds, waves + unit.waves
        known, limits = lds.order.known, np.zeros(unit.waves, np.int64)
        limits[waves] = self._issued[waves] - allowed
        lds.order.converge(waves)
        known[twins] = known[waves]
        for flight in self._flights:
            due = flight.numbers < limits[flight.threads // unit.wave_size]
            if due.any():
                actors = flight.threads[due] + unit.size
                site = flight.site._replace(asynchronous=False)
                watch.land(site, flight.offsets[due], flight.width, actors)
                flight.threads, flight.offsets, flight.numbers = (
                    x[~due] for x in (flight.threads, flight.offsets, flight.numbers)
                )
        self._flights = [flight for flight in self._flights if flight.threads.size]
        lds.order.converge(twins)
        known[waves, twins] = lds.released[waves, twins] = known[twins, twins]
        lds.has_released = True
