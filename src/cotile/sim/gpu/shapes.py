"""The extents of grids and blocks."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...ir.arithmetic import Array
from .faults import require

Dims = tuple[int, ...]


def dims(sizes: int | Sequence[int]) -> Dims:
    given = tuple(map(int, sizes)) if isinstance(sizes, Sequence) else (int(sizes),)
    require(len(given) <= 3, f"{given} has more than three dimensions")
    return given + (1,) * (3 - len(given))


def points(dims: Dims) -> Array:
    """Every (x, y, z) below `dims`, with x running fastest."""
    return np.indices(dims[::-1]).reshape(3, -1)[::-1].T
