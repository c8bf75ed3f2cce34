"""Asynchronous copies that their threads commit in groups, and wait for."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from ..detect import Completion, Site
from .formats import Array
from .lanes import Lanes

Item = TypeVar("Item")


@dataclass(eq=False)
class _Entry(Generic[Item]):
    item: Item
    threads: Array
    groups: Array
    left: Array


class Groups(Generic[Item]):
    """Each thread has its own groups. An item belongs to all that issued it at once."""

    def __init__(self, threads: int) -> None:
        self._committed = np.zeros(threads, np.int64)
        self._entries: list[_Entry[Item]] = []

    def add(self, threads: Array, item: Item) -> None:
        left = np.ones(len(threads), bool)
        self._entries.append(_Entry(item, threads, self._committed[threads], left))

    def commit(self, lanes: Lanes) -> None:
        self._committed[lanes.at] += 1

    def pending(self, lanes: Lanes) -> Iterator[tuple[Item, Array, Array]]:
        """Each item that `lanes` have yet to wait for, its threads, and their mask."""
        for entry, mask in self._older(lanes, -1):
            yield entry.item, entry.threads, mask

    def wait(self, lanes: Lanes, keep: int) -> list[tuple[Item, Array, Array]]:
        """Retire all but the `keep` latest groups, and give them as `pending` does."""
        done = list(self._older(lanes, keep))
        for entry, mask in done:
            entry.left &= ~mask
        finished = {entry for entry, _ in done if not entry.left.any()}
        self._entries = [entry for entry in self._entries if entry not in finished]
        return [(entry.item, entry.threads, mask) for entry, mask in done]

    def _older(self, lanes: Lanes, keep: int) -> Iterator[tuple[_Entry[Item], Array]]:
        limits = np.zeros_like(self._committed)
        limits[lanes.at] = self._committed[lanes.at] - keep
        for entry in self._entries:
            mask = entry.left & (entry.groups < limits[entry.threads])
            if np.count_nonzero(mask):
                yield entry, mask


@dataclass(eq=False)
class Copy:
    """One `cp.async` of many threads. Those whose bytes have not landed are `flying`.

    `ends` has the completions of the parts that were handed to an mbarrier.
    """

    site: Site
    offsets: Array
    width: int
    flying: Array
    ends: list[tuple[Array, Completion]]


class AsyncCopies:
    """A bulk store ends twice: when it has read its source, and when it has written."""

    def __init__(self, threads: int) -> None:
        self.plain: Groups[Copy] = Groups(threads)
        # For each thread, the end of the last copies that it handed to an mbarrier.
        self.handed = np.full(threads, None)
        self.bulk_reads: Groups[Completion] = Groups(threads)
        self.bulk_writes: Groups[Completion] = Groups(threads)
