"""The steps of each op. Importing registers them with the assembler."""

from . import (
    apply,
    calls,
    collectives,
    control,
    elements,
    events,
    levels,
    pointers,
    scalars,
    sync,
)

__all__ = [
    "apply",
    "calls",
    "collectives",
    "control",
    "elements",
    "events",
    "levels",
    "pointers",
    "scalars",
    "sync",
]
