"""The steps of each op and intrinsic. Importing a module registers its handlers."""

from . import (
    accesses,
    atomics,
    buffers,
    control,
    matrices,
    numerics,
    scalars,
    sync,
    waves,
)

__all__ = [
    "accesses",
    "atomics",
    "buffers",
    "control",
    "matrices",
    "numerics",
    "scalars",
    "sync",
    "waves",
]
