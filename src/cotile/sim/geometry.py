"""Which threads of a unit make up which instance of a level, and their names."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..ir import Op, Value
from ..ir.arithmetic import Array
from .values import Register

_MOST_RUNS = 4


@dataclass(eq=False)
class Geometry:
    """Arrays with an entry for each thread of a unit. Blocks follow each other.

    `firsts` is the first thread of its instance, which `exists` may deny. `indices`
    holds those of this level and of the levels around it, up to the block.
    """

    width: int
    firsts: Array
    exists: Array
    indices: dict[Value, Register] = field(default_factory=dict)
    _inner: dict[object, Geometry] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.leads = self.exists & (self.firsts == np.arange(len(self.firsts)))

    @staticmethod
    def of_blocks(blocks: int, threads: int) -> Geometry:
        firsts = np.arange(blocks * threads) // threads * threads
        return Geometry(threads, firsts, np.ones(len(firsts), bool))

    def divide(self, level: Op, width: int, extents: Sequence[Register]) -> Geometry:
        """The geometry of a level within this one. It must fit."""
        if not all(isinstance(extent, int) for extent in extents):
            return self._divide(level, width, extents)
        key = level, *extents
        if key not in self._inner:
            self._inner[key] = self._divide(level, width, extents)
        return self._inner[key]

    def _divide(self, level: Op, width: int, extents: Sequence[Register]) -> Geometry:
        ordinal = (np.arange(len(self.firsts)) - self.firsts) // width
        firsts = self.firsts + ordinal * width
        exists = self.exists & (ordinal < instances(extents))
        indices = dict(self.indices)
        for index, extent in zip(level.body.args[::-1], extents[::-1], strict=True):
            ordinal, position = np.divmod(ordinal, np.maximum(extent, 1))
            indices[index] = 0 if isinstance(extent, int) and extent == 1 else position
        return Geometry(width, firsts, exists, indices)

    def chunks(self, size: int) -> Array:
        """For each thread, the first of its run of `size` within its instance."""
        return np.asarray(
            self.firsts + (np.arange(len(self.firsts)) - self.firsts) // size * size
        )


def instances(extents: Sequence[Register]) -> Register:
    return math.prod(n * (n > 0) for n in extents)


@dataclass(frozen=True)
class Names:
    """The words for threads of a unit. Without `blocks` it is the host.

    With `wide_waves`, each group-4 holds a wave of 64 lanes, which count without gaps.
    """

    blocks: Sequence[tuple[int, ...]] = ()
    threads: int = 1
    wide_waves: bool = False

    def __call__(self, threads: Array, span: int) -> tuple[str, str]:
        if not self.blocks:
            return "the host", "the host"
        numbers, within = np.divmod(threads, self.threads)
        if self.wide_waves:
            within = within // 128 * 64 + within % 128
        index = self.blocks[numbers[0]]
        block = f"block {index[0] if len(index) == 1 else index}"
        more = len(np.unique(numbers)) - 1
        others = f" and {more} more block{'s' * (more > 1)}" if more else ""
        if not span:
            return block + others, block
        first = within[numbers == numbers[0]]
        covered = (first[:, None] + np.arange(span)).ravel()
        return f"{_spell(covered)} of {block}{others}", block


def _spell(threads: Array) -> str:
    if len(threads) == 1:
        return f"thread {threads[0]}"
    runs = np.split(threads, np.flatnonzero(np.diff(threads) != 1) + 1)
    words = [f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs]
    more = ", ..." if len(runs) > _MOST_RUNS else ""
    return f"threads {', '.join(words[:_MOST_RUNS])}{more}"
