"""The errors of an emulator."""

from __future__ import annotations

from ...diagnostics import Diagnostic, LaunchError, Location, Note, SimulationError


class Fault(Exception):
    """A broken rule, raised where the instruction at fault is not known.

    Given a `thread` of the running unit, `message` continues that thread's name.
    """

    def __init__(
        self,
        code: str,
        message: str,
        thread: int | None = None,
        hint: str = "",
        note: Note | None = None,
    ) -> None:
        super().__init__(message)
        self.code, self.message, self.thread = code, message, thread
        self.hint, self.note = hint, note

    def at(self, location: Location, who: str = "") -> SimulationError:
        message = f"{who} {self.message}" if who else self.message
        notes = (self.note,) if self.note else ()
        found = Diagnostic(self.code, message, location, self.hint, notes=notes)
        return SimulationError(found)


def require(holds: object, problem: str) -> None:
    """Refuse a request as the driver would."""
    if not holds:
        raise LaunchError(Diagnostic("invalid-value", problem))
