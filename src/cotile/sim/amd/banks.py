"""Conflicts among the banks of LDS, by the model in `cotile.arch`."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ...arch import ArchTarget, lds_conflicts


@lru_cache(maxsize=1024)
def bank_conflicts(
    gpu: ArchTarget, threads: bytes, offsets: bytes, size: int, width: int, write: bool
) -> int:
    """The extra cycles of `size` bytes a thread, moved `width` by each instruction.

    Both arrays come as their int64 bytes. A thread that is listed more than once
    makes one instruction's access after another's.
    """
    who, places = np.frombuffer(threads, np.int64), np.frombuffer(offsets, np.int64)
    turns = np.arange(len(who)) - np.searchsorted(who, who)
    waves, lanes = np.divmod(who, gpu.wave_size)
    rows = np.full((turns.max() + 1, waves[-1] + 1, gpu.wave_size), -1)
    rows[turns, waves, lanes] = places
    return sum(
        _of_wave(gpu, row.tobytes(), size, width, write)
        for row in rows.reshape(-1, gpu.wave_size)
    )


@lru_cache(maxsize=8192)
def _of_wave(gpu: ArchTarget, row: bytes, size: int, width: int, write: bool) -> int:
    places = np.frombuffer(row, np.int64)
    starts = places + np.arange(0, size, width)[:, None]
    return lds_conflicts(gpu, starts, width, write=write, active=places >= 0)
