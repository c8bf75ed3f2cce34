"""The banks of LDS: which lanes are served together, and what conflicts cost."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from .amd import ArchTarget

BANK_BYTES = 4
WIDEST_ACCESS = 16


class Phases(NamedTuple):
    """Only the lanes of one of `groups` can conflict, over `banks` banks."""

    banks: int
    groups: tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class LdsBanks:
    """A phase serves as many lanes as the banks have room for.

    They are neighbours, except in a 16-byte read where `interleaves_wide_reads`.
    """

    wave_size: int
    count: int = 32
    write_count: int = 32
    interleaves_wide_reads: bool = True

    def phases(self, width: int, write: bool = False) -> Phases:
        """For an access of `width` bytes a lane."""
        if not 0 < width <= WIDEST_ACCESS:
            raise ValueError(f"an LDS access has 1 to 16 bytes a lane, not {width}")
        banks = self.write_count if write else self.count
        words = 1 << (-(-width // BANK_BYTES) - 1).bit_length()
        interleaved = words == 4 and self.interleaves_wide_reads and not write
        return Phases(banks, _groups(self.wave_size, banks // words, interleaved))


@cache
def _groups(wave: int, size: int, interleaved: bool) -> tuple[tuple[int, ...], ...]:
    order = list(range(wave))
    if interleaved:
        # Runs of four lanes: 0-3 go with 20-23, and on 64 banks with 12-15 and 24-27.
        quads = (0, 5, 3, 6, 1, 4, 2, 7)
        order = [i // 32 * 32 + quads[i // 4 % 8] * 4 + i % 4 for i in order]
    return tuple(tuple(sorted(order[i : i + size])) for i in range(0, wave, size))


def lds_conflicts(
    gpu: ArchTarget,
    addresses: ArrayLike,
    width: int,
    *,
    write: bool = False,
    active: ArrayLike = True,
) -> int:
    """The cycles that bank conflicts add to accesses of `width` bytes a lane.

    The last axis of `addresses`, which count bytes, is the lanes of one wave; the
    result is the sum over any other axes. A phase takes as many cycles as its busiest
    bank has distinct words, so lanes that name one word do not conflict.
    """
    import numpy as np  # Checking a program does not need it.

    starts = np.asarray(addresses, np.int64)
    if starts.shape[-1:] != (gpu.wave_size,):
        raise ValueError(
            f"{gpu.name} has waves of {gpu.wave_size} lanes, but the addresses have "
            f"the shape {starts.shape}"
        )
    banks, groups = gpu.lds.phases(width, write)
    words = starts[..., None] // BANK_BYTES + np.arange(-(-width // BANK_BYTES))
    words = np.where(np.asarray(active, bool)[..., None], words, -1)
    words = words[..., np.array(groups), :]
    words = np.sort(words.reshape(-1, words.shape[-2] * words.shape[-1]))
    distinct = np.diff(words, prepend=-1) != 0
    slots = np.arange(len(words))[:, None] * banks + words % banks
    loads = np.bincount(slots[distinct], minlength=len(words) * banks)
    return int(np.maximum(loads.reshape(-1, banks).max(axis=1) - 1, 0).sum())
