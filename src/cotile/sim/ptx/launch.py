"""One launch of a kernel: its shape, and what its units share."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from ...arch.nvidia import WARP
from ...diagnostics import Diagnostic, Location, SimulationError
from ..detect import Order
from ..gpu.memory import GlobalMemory, Region, align_up
from ..gpu.shapes import Dims, points
from ..gpu.statistics import Line, Statistics, summed
from .fences import Fences
from .formats import Array
from .lanes import WARPGROUP
from .program import Function
from .shapes import Shape
from .unit import Unit
from .watch import Watch

_ASYNC_PROXY = ("cp.async.bulk", "cp.reduce.async.bulk", "wgmma")
_RACES = ("race", "in-flight", "ring-overrun")


class Launch:
    """Its *units* run one after another: each a cluster, or a whole cooperative grid.

    A unit numbers its threads block by block, and pads each block to whole warps.

    """

    def __init__(self, memory: GlobalMemory, function: Function, shape: Shape) -> None:
        self.memory, self.function = memory, function
        self.grid: Dims = shape.grid
        self.block: Dims = shape.block
        self.cluster: Dims = shape.cluster
        self.shared_bytes: int = shape.shared_bytes
        self._together = shape.cooperative
        self.block_size = math.prod(self.block)
        self.block_stride: int = align_up(self.block_size, WARP)
        self.cluster_size: int = math.prod(self.cluster)
        blocks = math.prod(self.grid) if self._together else self.cluster_size
        block, thread = np.divmod(
            np.arange(blocks * self.block_stride), self.block_stride
        )
        self.present = thread < self.block_size
        self.thread_ids: Array = points(self.block)[thread % self.block_size]
        self.warpgroup_of = block * self.block_stride + thread // WARPGROUP * WARPGROUP
        self.files = function.layout.make_files(len(thread))

        self.order = Order()
        self.fences = Fences(self.order)
        self.has_async_proxy = any(o.startswith(_ASYNC_PROXY) for o in function.opcodes)
        self.executions = [0] * len(function.steps)
        self.conflicts = [0] * len(function.steps)
        # The first read of unwritten memory. It is raised only when its unit ends: by
        # then a writer that merely came late has shown itself, as a race.
        self.unwritten: Diagnostic | None = None
        self._warnings: dict[tuple[str, Location], Diagnostic] = {}
        self._watches: dict[Region, Watch] = {}

    def run(self) -> Statistics:
        self.order.begin_launch(linked=self.function.releases)
        for block_ids in self._units():
            try:
                with np.errstate(all="ignore"):
                    Unit(self, block_ids).run()
            except SimulationError as error:
                if not self.unwritten or error.diagnostics[0].code in _RACES:
                    raise
            if self.unwritten:
                raise SimulationError(self.unwritten)
        return self._statistics()

    def warn(self, warning: Diagnostic) -> None:
        self._warnings.setdefault((warning.code, warning.location), warning)

    def watch(self, region: Region, width: int) -> Watch | None:
        """The watch of an allocation that is about to be accessed `width` at a time."""
        if region.writable and region not in self._watches:
            self._watches[region] = Watch(
                self, region, lambda offset: f"byte {offset} of {region.name}", width
            )
        return self._watches.get(region)

    def _units(self) -> Iterator[Array]:
        """The `%ctaid` of each block of each unit."""
        x, y, z = (n // size for n, size in zip(self.grid, self.cluster, strict=True))
        ranks = points(self.cluster)
        clusters = (
            np.array(at[::-1]) * self.cluster + ranks for at in np.ndindex(z, y, x)
        )
        return iter([np.concatenate(list(clusters))]) if self._together else clusters

    def _statistics(self) -> Statistics:
        function = self.function
        counts = zip(
            function.steps,
            self.executions,
            self.conflicts,
            function.census,
            strict=True,
        )
        lines = (
            Line(step.location, step.location.text, executions, conflicts, *census)
            for step, executions, conflicts, census in counts
        )
        return Statistics(function.name, summed(lines), tuple(self._warnings.values()))
