"""Conflicts among the banks of shared memory."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ...arch.nvidia import WARP

_BANKS, _BANK_BYTES = 32, 4


@lru_cache(maxsize=4096)
def bank_conflicts(threads: bytes, offsets: bytes, width: int) -> int:
    """The extra passes that an access takes. Both arrays come as their int64 bytes.

    A pass serves a warp, half of one for 8 bytes a thread, or a quarter for 16 bytes.
    Threads that touch the same word share it.
    """
    width = max(width, _BANK_BYTES)
    slots = _BANKS * _BANK_BYTES // width
    passes = np.frombuffer(threads, np.int64) // min(slots, WARP)
    words = np.unique(passes << 32 | np.frombuffer(offsets, np.int64) // width)
    places = (words >> 32) * slots + words % slots
    load = np.bincount(places, minlength=(int(passes.max()) + 1) * slots)
    depth = load.reshape(-1, slots).max(axis=1)
    return int(depth.sum() - np.count_nonzero(depth))
