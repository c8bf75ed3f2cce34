"""Threads that execute an instruction together, and the form of an instruction."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...arch.nvidia import WARP
from ...diagnostics import Location
from ..gpu.faults import Fault
from .formats import Array

if TYPE_CHECKING:
    from .unit import Unit

WARPGROUP = 4 * WARP


class Lanes:
    """Some threads of a unit, in rising order. `Unit.lanes` makes and caches them.

    A register is a row of one of `files`, and `at` picks these threads' columns.
    """

    def __init__(self, unit: Unit, threads: Array) -> None:
        self.unit, self.threads, self.files = unit, threads, unit.launch.files
        self.count = len(threads)
        first, last = int(threads[0]), int(threads[-1])
        self.first = first
        dense = last - first + 1 == self.count
        self.at: slice | Array = slice(first, last + 1) if dense else threads
        self.warps = 1 + int(np.count_nonzero(np.diff(threads // WARP)))
        self.whole_warps = self.warps * WARP == self.count

    @cached_property
    def lane(self) -> Array:
        return self.threads % WARP

    @cached_property
    def block(self) -> Array:
        """Each thread's block, counted within the unit."""
        return self.threads // self.unit.launch.block_stride

    @cached_property
    def rank(self) -> Array:
        """The rank of each thread's block in its cluster."""
        return self.block % self.unit.launch.cluster_size

    @cached_property
    def blocks(self) -> list[tuple[int, Lanes]]:
        return list(self.by(self.block))

    @cached_property
    def warpgroups(self) -> list[tuple[int, Lanes]]:
        return list(self.by(self.unit.launch.warpgroup_of[self.threads]))

    @cached_property
    def whole_warpgroups(self) -> bool:
        return len(self.warpgroups) * WARPGROUP == self.count

    def get(self, bank: str, rows: Array) -> Array:
        """Several registers at once: a row for each, and a column for each thread."""
        if isinstance(self.at, slice):
            return self.files[bank][rows, self.at]
        return self.files[bank][rows].take(self.at, axis=1)

    def set(self, bank: str, rows: Array, values: Array) -> None:
        index = rows if isinstance(self.at, slice) else rows[:, None]
        self.files[bank][index, self.at] = values

    def where(self, mask: Array) -> Lanes | None:
        """Those of the threads for which `mask` holds, if there are any."""
        count = np.count_nonzero(mask)
        if count == self.count:
            return self
        return self.unit.lanes(self.threads[mask]) if count else None

    def by(self, keys: Array) -> Iterator[tuple[int, Lanes]]:
        """Each distinct key, and the threads that have it."""
        if self.count == 1 or not np.count_nonzero(keys != keys[0]):
            yield int(keys[0]), self
            return
        keys = keys.copy()
        for key in np.unique(keys):
            yield int(key), self.unit.lanes(self.threads[keys == key])

    def uniform(self, values: Array, what: str) -> int:
        """The one value that all the threads must have."""
        if np.count_nonzero(other := values != values[0]):
            at = int(other.argmax())
            problem = (
                f"gives {int(values[at]):#x} as {what}, where a thread that executes "
                f"the instruction with it gives {int(values[0]):#x}"
            )
            raise Fault("divergent", problem, int(self.threads[at]))
        return int(values[0])


Action = Callable[[Lanes], None]
Reader = Callable[[Lanes], Array]
Writer = Callable[[Lanes, Array], None]


class Company(NamedTuple):
    """The threads that must reach an instruction before any of them executes it.

    They are `size` consecutive threads, or those that `members` names in a warp.
    Threads that have exited are excused, unless it takes them `all`. With `anywhere`
    they may be at different instructions of this kind.
    """

    size: int = WARP
    all: bool = False
    members: Reader | None = None
    anywhere: bool = False


@dataclass(eq=False, slots=True)
class Step:
    """A decoded instruction. One that `steers` tells the unit where its threads go on.

    Where paths meet it `joins`. A `plain` one needs nothing but its action.
    """

    location: Location
    action: Action
    guard: Reader | None = None
    company: Company | None = None
    steers: bool = False
    targets: tuple[int, ...] = ()
    falls_through: bool = True
    joins: bool = False
    plain: bool = False
