"""Checks every access to one region: also for contents and for proxy fences."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ...diagnostics import Diagnostic, Note, SimulationError
from ..detect import Kind, Site
from ..detect.history import refined, subset, zeros
from ..detect.order import Actors
from ..gpu.memory import CHUNK, Region
from ..gpu.watch import RaceWatch
from .formats import Array

if TYPE_CHECKING:
    from .launch import Launch

_HINTS = {
    "race": "order the two with a barrier, an mbarrier, or a release and an acquire",
    "in-flight": "wait for the operation, and let a barrier or an mbarrier tell the "
    "other threads; start it only after one that follows every earlier use",
}


class Watch(RaceWatch):
    """Shared memory `starts_unwritten`."""

    def __init__(
        self,
        launch: Launch,
        region: Region,
        spell: Callable[[int], str],
        grain: int = CHUNK,
        *,
        starts_unwritten: bool = False,
    ) -> None:
        super().__init__(launch.order, region, spell, launch.warn, _HINTS, grain)
        self._launch, cells = launch, len(region.data) // grain
        self._unwritten = np.ones(cells, bool) if starts_unwritten else None
        # For each cell, the stamp of the last write if that was in the generic proxy.
        self._generic = zeros(cells, np.int64) if launch.has_async_proxy else None

    def _note(self, site: Site, cells: Array, actors: Actors) -> None:
        if self._unwritten is not None:
            self._note_contents(site, cells, actors, self._unwritten)
        if self._generic is not None and site.kind in (Kind.WRITE, Kind.UPDATE):
            self._generic[cells] = self._order.stamp(site, actors)

    def access_async(self, site: Site, offsets: Array, width: int, actor: int) -> None:
        """`access`, by an operation in the async proxy."""
        assert self._generic is not None
        cells, _ = self._cells(offsets, width, actor)
        stamps = self._generic[cells]
        self.access(site, offsets, width, actor)
        if site.kind is not Kind.READ:
            self._generic[cells] = 0
        if stamps.max() < self._order.unit:
            return
        recent = stamps[stamps >= self._order.unit]
        space = "global" if self._unwritten is None else "shared"
        if (stamp := self._launch.fences.uncovered(recent, actor, space)) is not None:
            cell = int(cells[(stamps == stamp).argmax()])
            raise self._unfenced(site, actor, cell, stamp)

    def _refine(self, parts: int) -> None:
        super()._refine(parts)
        self._unwritten, self._generic = (
            None if table is None else refined(table, parts)
            for table in (self._unwritten, self._generic)
        )

    def _note_contents(
        self, site: Site, cells: Array, actors: Actors, unwritten: Array
    ) -> None:
        if site.kind is Kind.WRITE:
            unwritten[cells] = False
        elif not self._launch.unwritten and (fresh := unwritten[cells]).any():
            at = int(fresh.argmax())
            who = self._order.party(self._order.stamp(site, subset(actors, at)))
            problem = f"{who} reads {self._spell(cells[at])} before it is written"
            self._launch.unwritten = Diagnostic("uninitialised", problem, site.location)

    def _unfenced(
        self, site: Site, actor: int, cell: int, stamp: int
    ) -> SimulationError:
        now = self._order.party(self._order.stamp(site, actor))
        writer = self._order.party(stamp)
        found = Diagnostic(
            "missing-fence",
            f"{now} {site.kind.value} {self._spell(cell)}, which {writer} wrote in "
            "the generic proxy, and no `fence.proxy.async` lies between the two",
            site.location,
            "let the writers execute `fence.proxy.async` before they signal or sync",
            notes=(Note("it is written here", writer.site.location),),
        )
        return SimulationError(found)
