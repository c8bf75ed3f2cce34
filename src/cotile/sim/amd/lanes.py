"""The threads that execute an instruction."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from ...ir.arithmetic import Array
from ..gpu.faults import Fault
from ..values import Register


class Lanes:
    """Some threads of a unit, at least one. `Unit.lanes` makes and caches them.

    `grid` is `mask` with a row for each wave, and `waves` those with a thread here.
    """

    def __init__(self, mask: Array, wave_size: int) -> None:
        self.mask, self.grid = mask, mask.reshape(-1, wave_size)
        self.threads = np.flatnonzero(mask)
        self.waves = np.flatnonzero(self.grid.any(axis=1))
        self.count, self.wave_count = len(self.threads), len(self.waves)
        self.is_everyone = self.count == len(mask)
        self.fills_waves = self.count == self.wave_count * wave_size
        self._wave_size = wave_size

    @cached_property
    def leaders(self) -> Array:
        """The first of these threads in each wave of the unit, or else its lane 0."""
        firsts: Array = self.grid.argmax(axis=1)
        return firsts + np.arange(0, len(self.mask), self._wave_size)

    def everywhere(self, value: Register, dtype: Any) -> Array:
        """A scalar register, with an entry for every thread of the unit."""
        if isinstance(value, np.ndarray):
            return value
        return np.full(len(self.mask), value, dtype)

    def pick(self, value: Register, dtype: Any) -> Array:
        """A register, with an entry or a row for each of these threads."""
        if not isinstance(value, np.ndarray):
            return np.full(self.count, value, dtype)
        if len(value) == 1:
            return value.repeat(self.count, axis=0)
        return value if self.is_everyone else value[self.threads]

    def bytes_of(self, value: Register, dtype: Any) -> Array:
        """A register, as a row of bytes for each of these threads."""
        values = np.ascontiguousarray(self.pick(value, dtype))
        return values.reshape(self.count, -1).view(np.uint8)

    def spread(self, values: Array) -> Array:
        """The register for `values`, which has an entry or a row for each thread."""
        if self.is_everyone:
            return values
        full = np.zeros((len(self.mask), *values.shape[1:]), values.dtype)
        full[self.threads] = values
        return full

    def require_whole_waves(self, what: str) -> None:
        if not self.fills_waves:
            wave = int(self.waves[self.grid[self.waves].all(axis=1).argmin()])
            active = np.count_nonzero(self.grid[wave])
            raise Fault(
                "divergent",
                f"executes {what} with {active} of its wave's {self._wave_size} lanes",
                int(self.leaders[wave]),
                "let whole waves reach it: branch only on what their lanes agree on, "
                f"and make a block a multiple of {self._wave_size} threads",
            )

    def require_uniform(self, value: Register, what: str) -> None:
        """For an operand that the hardware takes from one lane of each wave."""
        if isinstance(value, np.ndarray):
            first = value[self.leaders].repeat(self._wave_size)
            if (differs := (value != first) & self.mask).any():
                raise Fault(
                    "divergent",
                    f"differs from the first active lane of its wave in {what}",
                    int(differs.argmax()),
                    "the hardware has one for each wave: give all its lanes the same",
                )
