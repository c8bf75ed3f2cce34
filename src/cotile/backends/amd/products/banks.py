"""The swizzle under which a tile's accesses meet in the fewest LDS banks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import gcd

import numpy as np

from ....arch import ArchTarget, lds_conflicts
from ....arch.banks import BANK_BYTES
from ...gpu.swizzle import CHUNK, SWIZZLE_ROWS, Swizzle

# Operands are read in every step of K, and results are written once.
_READS_FOR_A_WRITE = 16


@dataclass(frozen=True)
class Pattern:
    """Each lane of a wave touches `width` bytes at its row and its byte in that row."""

    rows: tuple[int, ...]
    columns: tuple[int, ...]
    width: int
    write: bool


@lru_cache(256)
def choose_swizzle(
    gpu: ArchTarget, row_bytes: int, patterns: Sequence[Pattern]
) -> Swizzle | None:
    """Start with the usual one, and change one key at a time while that helps."""
    line = gpu.lds.count * BANK_BYTES
    width = gcd(row_bytes, line)
    if width <= CHUNK:
        return None
    best = Swizzle.by_lines(width, line)
    least = _cost(gpu, best, patterns)
    while least:
        rivals = _neighbours(best, max(max(p.rows) for p in patterns).bit_length())
        cost, position = min((_cost(gpu, s, patterns), n) for n, s in enumerate(rivals))
        if cost >= least:
            break
        least, best = cost, rivals[position]
    return best


def _neighbours(swizzle: Swizzle, row_bits: int) -> list[Swizzle]:
    images = [
        0,
        *(1 << bit for bit in range((swizzle.width // CHUNK).bit_length() - 1)),
    ]
    found = [swizzle]
    for bit in range(row_bits):
        keys = swizzle.keys + (0,) * (bit + 1 - len(swizzle.keys))
        changed = [(*keys[:bit], image, *keys[bit + 1 :]) for image in images]
        found += [Swizzle(swizzle.width, each) for each in changed if each != keys]
    return found


def _cost(gpu: ArchTarget, swizzle: Swizzle, patterns: Sequence[Pattern]) -> int:
    total = 0
    for pattern in patterns:
        rows = np.array(pattern.rows)
        panels, columns = np.divmod(pattern.columns, swizzle.width)
        # Any number of rows will do for a panel, if it ends at the end of the banks.
        height = (rows.max() // SWIZZLE_ROWS + 1) * SWIZZLE_ROWS
        starts = (panels * height + rows) * swizzle.width
        addresses = starts + (columns ^ swizzle.key(rows) * CHUNK)
        conflicts = lds_conflicts(gpu, addresses, pattern.width, write=pattern.write)
        total += conflicts * (1 if pattern.write else _READS_FOR_A_WRITE)
    return total
