"""What an operator does during one call, and the scripts that repeat it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from ..runtime.cpu.scripts import Launch

_T = TypeVar("_T")


@dataclass
class Recording:
    allocations: list[Any] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    touches_data: bool = False


# While this is set, every operator runs its Python code.
WATCHED = ContextVar("cotile_watched", default=False)
RECORDING: ContextVar[Recording | None] = ContextVar("cotile_recording", default=None)

# For each operator, by signature: a script, or whether one is still to be written.
SCRIPTS: list[dict[bytes, object]] = []


@contextmanager
def watching(variable: ContextVar[_T], value: _T) -> Iterator[None]:
    """Set a variable that operators must see."""
    token, watched = variable.set(value), WATCHED.set(True)
    try:
        yield
    finally:
        WATCHED.reset(watched)
        variable.reset(token)


def touch_data() -> None:
    """Say that the operator reads or writes elements outside a kernel."""
    if (recording := RECORDING.get()) is not None:
        recording.touches_data = True


def forget_scripts() -> None:
    """For when an operator might now choose other kernels."""
    for scripts in SCRIPTS:
        scripts.clear()
