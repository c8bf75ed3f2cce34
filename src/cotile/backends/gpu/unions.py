"""Disjoint sets."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

Item = TypeVar("Item", bound=Hashable)


class Unions(Generic[Item]):
    def __init__(self) -> None:
        self._parents: dict[Item, Item] = {}

    def find(self, item: Item) -> Item:
        """The item that stands for the set of `item`."""
        while item in self._parents:
            item = self._parents[item]
        return item

    def same(self, a: Item, b: Item) -> bool:
        return self.find(a) == self.find(b)

    def join(self, a: Item, b: Item) -> None:
        if not self.same(a, b):
            self._parents[self.find(a)] = self.find(b)

    def partition(self, items: Iterable[Item]) -> list[list[Item]]:
        sets: dict[Item, list[Item]] = {}
        for item in items:
            sets.setdefault(self.find(item), []).append(item)
        return list(sets.values())
