"""Checks every access to one region: races, and copies in flight."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...diagnostics import Diagnostic, SimulationError
from ...ir.arithmetic import Array
from ..detect import Order, Shadow, Site
from ..detect.history import refined, subset, zeros
from ..detect.order import Actors
from ..detect.reports import race
from .memory import CHUNK, Region

_MIXER = np.uint64(0x9E3779B97F4A7C15)


class RaceWatch:
    """Cells are as wide as the narrowest access so far, so tiles cost few of them.

    `spell` gives the words for an offset, and `hints` the fix for each finding.
    """

    def __init__(
        self,
        order: Order,
        region: Region,
        spell: Callable[[int], str],
        warn: Callable[[Diagnostic], None],
        hints: dict[str, str],
        grain: int = CHUNK,
    ) -> None:
        self._order, self._region, self._hints = order, region, hints
        self._grain, self._spell_offset = grain, spell
        cells = len(region.data) // grain
        self._shadow = Shadow(order, cells, region.name, self._spell, warn)
        # For each cell, the stamp of the copy that is on its way there.
        self._flying: Array | None = None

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
            raise self._reword(race("", self._spell(cells[at]), now, before))

        def bits() -> tuple[Array, Array]:
            assert rows is not None
            return self._digest(self._region.get(offsets, width)), self._digest(rows)

        try:
            self._shadow.access(site, cells, actors, None if rows is None else bits)
        except SimulationError as error:
            raise self._reword(error) from None
        self._note(site, cells, actors)

    def _note(self, site: Site, cells: Array, actors: Actors) -> None:
        """For a subclass to follow the accesses that are sound."""

    def take_off(self, site: Site, offsets: Array, width: int, threads: Array) -> None:
        """Refuse any access to these bytes until they `land`."""
        cells, actors = self._cells(offsets, width, threads)
        if self._flying is None:
            self._flying = zeros(len(self._region.data) // self._grain, np.int64)
        self._flying[cells] = self._order.stamp(site, actors)

    def land(self, site: Site, offsets: Array, width: int, actors: Actors) -> None:
        """The bytes count as written now, by `actors`, who follow their take-off."""
        assert self._flying is not None
        cells, _ = self._cells(offsets, width, 0)
        self._flying[cells] = 0
        self.access(site, offsets, width, actors, self._region.get(offsets, width))

    def _cells(
        self, offsets: Array, width: int, actors: Actors
    ) -> tuple[Array, Actors]:
        if width < self._grain:
            self._refine(self._grain // width)
        cells, count = offsets // self._grain, width // self._grain
        if count == 1:
            return cells, actors
        cells = (cells[:, None] + np.arange(count)).ravel()
        return cells, actors if isinstance(actors, int) else actors.repeat(count)

    def _refine(self, parts: int) -> None:
        self._grain //= parts
        self._shadow.refine(parts)
        if self._flying is not None:
            self._flying = refined(self._flying, parts)

    def _digest(self, rows: Array) -> Array:
        """A number for the bytes of each cell."""
        words = np.ascontiguousarray(rows).view(f"u{min(self._grain, 8)}").ravel()
        return words[::2] * _MIXER + words[1::2] if self._grain > 8 else words

    def _spell(self, cell: int) -> str:
        return self._spell_offset(int(cell) * self._grain)

    def _reword(self, error: SimulationError) -> SimulationError:
        """The same finding, with a hint in the terms of the machine."""
        found = error.diagnostics[0]
        return SimulationError(replace(found, hint=self._hints[found.code]))
