"""The one barrier of each block, which counts waves."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...ir.arithmetic import Array
from ..gpu.faults import Fault

if TYPE_CHECKING:
    from .unit import Unit


class Barriers:
    """A barrier passes on only what its waves had released when they signalled it."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._channels = unit.ordering.lds, unit.ordering.near
        self._each = unit.waves // unit.count
        self._arrived = np.zeros(unit.waves, bool)
        self._ended = np.zeros(unit.waves, bool)
        # The waves that have signalled and not yet waited.
        self._due = np.zeros(unit.waves, bool)
        self._signalled = [c.released[: unit.waves].copy() for c in self._channels]
        self._passed = [clocks[: unit.count].copy() for clocks in self._signalled]

    def signal(self, waves: Array) -> None:
        self._require(waves, ~self._due[waves], "signals the barrier twice in a row")
        self._arrived[waves] = self._due[waves] = True
        self._arrive(waves)

    def leave(self, waves: Array) -> None:
        self._ended[waves] = True
        self._arrive(waves)

    def waiting(self, waves: Array) -> Array:
        """Those of `waves` whose barrier is not complete."""
        self._require(waves, self._due[waves], "waits for a barrier before its signal")
        return np.asarray(waves[self._arrived[waves]])

    def missing(self, wave: int) -> Array:
        """The waves of its block that `wave` waits for."""
        waves = wave // self._each * self._each + np.arange(self._each)
        return np.asarray(waves[~(self._arrived | self._ended)[waves]])

    def go_on(self, waves: Array) -> None:
        """LDS has no cache to refresh, and on CDNA a block's waves share one."""
        self._due[waves] = False
        for channel, passed in zip(self._channels, self._passed, strict=True):
            channel.see(waves, passed[waves // self._each])
        lds, near = self._channels
        lds.acquire(waves)
        if self._unit.launch.gpu.family == "cdna":
            near.acquire(waves)

    def _arrive(self, waves: Array) -> None:
        blocks = self._unit.count
        for channel, signalled in zip(self._channels, self._signalled, strict=True):
            signalled[waves] = channel.released[waves]
        arrived, ended = (a.reshape(blocks, -1) for a in (self._arrived, self._ended))
        complete = (arrived | ended).all(axis=1) & arrived.any(axis=1)
        if complete.any():
            for signalled, passed in zip(self._signalled, self._passed, strict=True):
                clocks = signalled.reshape(blocks, self._each, -1)
                passed[complete] = clocks[complete].max(axis=1)
            arrived[complete] = False
            self._unit.changes += 1

    def _require(self, waves: Array, holds: Array, problem: str) -> None:
        if not holds.all():
            thread = int(waves[holds.argmin()]) * self._unit.wave_size
            hint = "let each wave alternate one signal and one wait"
            raise Fault("barrier-misuse", problem, thread, hint)
