"""Blocks that run side by side."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...ir.arithmetic import Array
from ..geometry import Names
from ..values import Register
from .barriers import Barriers
from .gangs import Gang, Scheduler
from .lanes import Lanes
from .ordering import Ordering
from .spaces import Spaces
from .transfers import Transfers

if TYPE_CHECKING:
    from .launch import Launch


class Unit:
    """`count` blocks from the launch's `first`, x running fastest.

    `changes` rises with all that a waiting wave could notice.
    """

    def __init__(self, launch: Launch, first: int, count: int) -> None:
        self.launch, self.first, self.count = launch, first, count
        self.wave_size = launch.gpu.wave_size
        self.block_of, within = np.divmod(
            np.arange(count * launch.stride), launch.stride
        )
        self.size, self.waves = len(within), len(within) // self.wave_size
        self.lane_of = within % self.wave_size
        self.changes = 0
        self._within, self._lanes = within, dict[bytes, Lanes]()
        grid = launch.shape.grid
        indices = np.unravel_index(np.arange(first, first + count), grid[::-1])[::-1]
        self.block_ids = np.stack(indices, axis=1).astype(np.int32)
        axes = max((axis + 1 for axis, n in enumerate(grid) if n > 1), default=1)
        blocks = [tuple(index[:axes]) for index in self.block_ids.tolist()]
        self.names = Names(blocks, launch.stride)

        self.ordering: Ordering = Ordering(self)
        self.spaces = Spaces(self)
        self.barriers = Barriers(self)
        self.transfers = Transfers(self)
        self.scheduler = Scheduler(self)

    def run(self) -> None:
        present = self.lanes(self._within < self.launch.block_size)
        self.scheduler.run(Gang(self, self.launch.registers.copy(), 0, present))

    def lanes(self, mask: Array) -> Lanes:
        key = mask.tobytes()
        if key not in self._lanes:
            self._lanes[key] = Lanes(mask, self.wave_size)
        return self._lanes[key]

    def thread_id(self, axis: int) -> Register:
        launch = self.launch
        if launch.shape.block[axis] == 1:
            return 0
        return launch.thread_ids[self._within % launch.block_size, axis]

    def block_id(self, axis: int) -> Register:
        ids = self.block_ids[:, axis]
        return int(ids[0]) if (ids == ids[0]).all() else ids[self.block_of]

    def who(self, thread: int | None) -> str:
        return "" if thread is None else self.name(np.array([thread]))

    def name(self, threads: Array) -> str:
        return self.names(threads, 1)[0]

    def end(self, waves: Array) -> None:
        """A wave ends once its accesses are complete, and then leaves the barrier."""
        self.transfers.complete(waves, 0)
        self.ordering.release(waves, "workgroup")
        self.barriers.leave(waves)
