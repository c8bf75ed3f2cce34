"""What an operator does during one call, and the scripts that repeat it."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..runtime.cpu.scripts import Launch


@dataclass
class Recording:
    allocations: list[Any] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    touches_data: bool = False


# While one is set, every operator runs its Python code.
RECORDING: ContextVar[Recording | None] = ContextVar("cotile_recording", default=None)

# For each operator, by signature: a script, or whether one is still to be written.
SCRIPTS: list[dict[bytes, object]] = []


def touch_data() -> None:
    """Say that the operator reads or writes elements outside a kernel."""
    if (recording := RECORDING.get()) is not None:
        recording.touches_data = True


def forget_scripts() -> None:
    """For when an operator might now choose other kernels."""
    for scripts in SCRIPTS:
        scripts.clear()
