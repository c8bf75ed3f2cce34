"""Happens-before among waves, which synchronise only as wholes."""

from __future__ import annotations

import numpy as np

from ...ir.arithmetic import Array
from ..detect import Order
from ..detect.order import Actors, Namer, actors_of


class WaveOrder(Order):
    """Stamps are those of threads, but all the clocks are one matrix.

    `known[v, w]` is the stamp below which wave `v` knows the deeds of wave `w`. There
    are columns for as many `units` as can learn of each other, with `waves` in each.
    """

    def __init__(self, wave_size: int, waves: int, units: int = 1) -> None:
        super().__init__()
        self._shift, self._waves = wave_size.bit_length() - 1, waves
        self.begin_launch(linked=units > 1)
        self.known = np.full((waves, waves * units), self.launch)
        self._first_column = 0

    def begin_unit(self, threads: int, namer: Namer) -> None:
        self._first_column = len(self._starts) * self._waves * self.linked
        super().begin_unit(0, namer)
        self.known.fill(self.launch)

    def converge(self, waves: Array) -> None:
        """From now on each lane of a wave knows what the others have done."""
        self.known[waves, waves + self._first_column] = self._now()

    def unordered(self, stamps: Array, actors: Actors) -> Array | None:
        if stamps.max(initial=0) < self.launch:
            return None
        who = actors_of(stamps)
        columns = who >> self._shift
        if self.linked:
            units = np.searchsorted(self._starts, stamps, "right") - 1
            columns += np.maximum(units, 0) * self._waves
        columns += (actors >> self._shift) * self.known.shape[1]
        found = stamps >= self.known.take(columns)
        if len(self._starts) > 1 and not self.linked:
            found |= (stamps < self.unit) & (stamps >= self.launch)
        if not found.any():
            return None
        found &= (who != actors) | (stamps < self.unit)
        return found if found.any() else None
