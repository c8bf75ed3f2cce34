"""What a run has found, short of the error that ends it."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ..diagnostics import Diagnostic, Error, Location, Note, SimulationError
from ..ir.arithmetic import Array
from .detect import Order
from .memory import UNWRITTEN

if TYPE_CHECKING:
    from .memory import Access, Buffer

_RACES = ("race", "in-flight", "ring-overrun")


class Findings:
    """Warnings, and the first use of memory that was never written.

    Such a use is raised only when the launch ends. By then a writer that merely came
    late has shown itself, and the finding is the race that it is on other schedules.
    """

    def __init__(self) -> None:
        self.order = Order()
        self.warnings: dict[tuple[str, Location], Diagnostic] = {}
        self.unwritten: Diagnostic | None = None
        self.opaque: dict[Location, Note] = {}
        self._origins: list[Diagnostic] = []
        self._taints: dict[tuple[Location, str], int] = {}

    def warn(self, warning: Diagnostic) -> None:
        self.warnings.setdefault((warning.code, warning.location), warning)

    def trace(self, buffer: Buffer, index: Array, taints: Array, by: Access) -> Array:
        """The taints of what was read at `index`, which now tell of this read."""
        fresh = taints == UNWRITTEN
        if not fresh.any():
            return taints
        key = by.site.location, buffer.layout.name
        if key not in self._taints:
            first = int(fresh.argmax())
            actors = by.actors if by.actors is not None else 0
            actor = actors[first] if isinstance(actors, np.ndarray) else actors
            who = self.order.party(self.order.stamp(by.site, actor))
            self._taints[key] = UNWRITTEN + 1 + len(self._origins)
            self._origins.append(
                Diagnostic(
                    "uninitialised",
                    f"{who} reads {buffer.spell(index[first])} before it is written",
                    by.site.location,
                    f"write or fill {buffer.layout.name} first, for example with an "
                    "initialiser such as `{0}`",
                )
            )
        return np.where(fresh, np.uint16(self._taints[key]), taints)

    def use(self, taints: Array, location: Location) -> None:
        """Note that traced values, some of them tainted, decide a result here."""
        if self.unwritten is None:
            found = self._origins[int(taints[taints > 0][0]) - UNWRITTEN - 1]
            if found.location != location:
                note = Note("what was read is used here", location)
                found = replace(found, notes=(note,))
            self.unwritten = found

    def settle(self) -> None:
        if self.unwritten is not None:
            raise SimulationError(self.unwritten)

    def explain(self, error: Error) -> Error:
        """The error to give for a run that `error` has ended."""
        found = error.diagnostics[0]
        if self.unwritten is not None and found.code not in _RACES:
            found, error = self.unwritten, SimulationError(self.unwritten)
        if isinstance(error, SimulationError):
            notes = (*found.notes, *self.opaque.values())
            return SimulationError(replace(found, notes=notes))
        return error
