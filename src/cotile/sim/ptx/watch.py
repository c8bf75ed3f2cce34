"""Checks every access to one region: races, copies in flight and proxy fences."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ...diagnostics import Diagnostic, Note, SimulationError
from ..detect import Kind, Shadow, Site
from ..detect.history import refined, subset, zeros
from ..detect.order import Actors
from ..detect.reports import race
from .formats import Array
from .memory import CHUNK, Region

if TYPE_CHECKING:
    from .launch import Launch

_HINTS = {
    "race": "order the two with a barrier, an mbarrier, or a release and an acquire",
    "in-flight": "wait for the operation, and let a barrier or an mbarrier tell the "
    "other threads; start it only after one that follows every earlier use",
}
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Watch:
    """Cells are as wide as the narrowest access so far, so tiles cost few of them.

    Shared memory `starts_unwritten`. `spell` gives the words for an offset.
    """

    def __init__(
        self,
        launch: Launch,
        region: Region,
        spell: Callable[[int], str],
        grain: int = CHUNK,
        *,
        starts_unwritten: bool = False,
    ) -> None:
        self._launch, self._order, self._region = launch, launch.order, region
        self._grain, self._spell_offset = grain, spell
        cells = len(region.data) // grain
        self._shadow = Shadow(self._order, cells, region.name, self._spell, launch.warn)
        self._unwritten = np.ones(cells, bool) if starts_unwritten else None
        # For each cell, the stamp of the `cp.async` that is on its way there.
        self._flying: Array | None = None
        # For each cell, the stamp of the last write if that was in the generic proxy.
        self._generic = zeros(cells, np.int64) if launch.has_async_proxy else None

    def access(
        self,
        site: Site,
        offsets: Array,
        width: int,
        actors: Actors,
        rows: Array | None = None,
    ) -> None:
        """Check and record an access, before a write puts `rows` in memory."""
        cells, actors = self._cells(offsets, width, actors)
        if self._flying is not None and (stamps := self._flying[cells]).any():
            at = int(stamps.argmax())
            now = self._order.party(self._order.stamp(site, subset(actors, at)))
            before = self._order.party(int(stamps[at]))
            raise _reword(race("", self._spell(cells[at]), now, before))

        def bits() -> tuple[Array, Array]:
            assert rows is not None
            return self._digest(self._region.get(offsets, width)), self._digest(rows)

        try:
            self._shadow.access(site, cells, actors, None if rows is None else bits)
        except SimulationError as error:
            raise _reword(error) from None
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

    def take_off(self, site: Site, offsets: Array, width: int, threads: Array) -> None:
        """Refuse any access to these bytes until they `land`."""
        cells, actors = self._cells(offsets, width, threads)
        if self._flying is None:
            self._flying = zeros(len(self._region.data) // self._grain, np.int64)
        self._flying[cells] = self._order.stamp(site, actors)

    def land(self, site: Site, offsets: Array, width: int, actors: Actors) -> None:
        """The bytes count as written now, by `actors`."""
        assert self._flying is not None
        cells, _ = self._cells(offsets, width, 0)
        self._flying[cells] = 0
        self.access(site, offsets, width, actors, self._region.get(offsets, width))

    def _cells(
        self, offsets: Array, width: int, actors: Actors
    ) -> tuple[Array, Actors]:
        if width < self._grain:
            self._refine(width)
        cells, count = offsets // self._grain, width // self._grain
        if count == 1:
            return cells, actors
        cells = (cells[:, None] + np.arange(count)).ravel()
        return cells, actors if isinstance(actors, int) else actors.repeat(count)

    def _refine(self, grain: int) -> None:
        parts, self._grain = self._grain // grain, grain
        self._shadow.refine(parts)
        self._unwritten, self._flying, self._generic = (
            None if table is None else refined(table, parts)
            for table in (self._unwritten, self._flying, self._generic)
        )

    def _digest(self, rows: Array) -> Array:
        """A number for the bytes of each cell."""
        words = np.ascontiguousarray(rows).view(f"u{min(self._grain, 8)}").ravel()
        return words[::2] * _MIXER + words[1::2] if self._grain > 8 else words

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

    def _spell(self, cell: int) -> str:
        return self._spell_offset(int(cell) * self._grain)


def _reword(error: SimulationError) -> SimulationError:
    """The same finding, with a hint in the terms of PTX."""
    found = error.diagnostics[0]
    return SimulationError(replace(found, hint=_HINTS[found.code]))
