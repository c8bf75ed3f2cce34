"""One attempt at a launch: its shape, and what its units share."""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...diagnostics import Diagnostic, Location
from ...ir import PtrType
from ...ir.arithmetic import Array
from ..gpu.memory import GlobalMemory, Region, align_up
from ..gpu.shapes import Dims, points
from ..gpu.statistics import Line, Statistics, summed
from ..gpu.watch import RaceWatch
from ..ops.calls import Caller
from ..values import dtype_for, uniform
from .assembler import Program
from .order import WaveOrder
from .unit import Unit

# NumPy takes hardly longer for this many threads than for one wave.
_THREADS_SIDE_BY_SIDE = 2048


class Shape(NamedTuple):
    grid: Dims
    block: Dims
    lds_bytes: int
    cooperative: bool


@dataclass
class Precautions:
    """Checks that cost time, and are left out until an attempt shows the need.

    Races are looked for in the allocations that are `written`. In a `linked` launch,
    blocks that do not run side by side can pass order on through atomics.
    """

    written: set[Region] = field(default_factory=set)
    linked: bool = False


class Restart(Exception):
    """The precautions have grown, and the attempt is void."""


class Launch:
    """Its *units*, each some blocks side by side, run one after another.

    A unit numbers its threads block by block, and pads each block to whole waves.
    Undefined values are all ones at the places that `is_poisoned`, and else zero.
    """

    def __init__(
        self,
        memory: GlobalMemory,
        program: Program,
        shape: Shape,
        precautions: Precautions,
        is_poisoned: Callable[[Location], bool],
        caller: Caller | None,
    ) -> None:
        self.memory, self.program, self.shape = memory, program, shape
        self.precautions, self.gpu, self.caller = precautions, program.gpu, caller
        self.block_size, self.blocks = math.prod(shape.block), math.prod(shape.grid)
        self.stride = align_up(self.block_size, self.gpu.wave_size)
        together = 1 if program.spins_far else _THREADS_SIDE_BY_SIDE // self.stride
        self.together = self.blocks if shape.cooperative else min(self.blocks, together)
        self.thread_ids = points(shape.block).astype(np.int32)
        units = -(-self.blocks // self.together)
        self.order = WaveOrder(
            self.gpu.wave_size,
            self.together * self.stride // self.gpu.wave_size,
            units if precautions.linked else 1,
        )
        self.registers = program.registers.copy()
        self.executions = [0] * len(program.runs)
        self.conflicts = [0] * len(program.entries)
        self._watches: dict[Region, RaceWatch] = {}
        self._unwatched: set[Region] = set()
        # What has been released to the whole device at each address.
        self.published: dict[Hashable, Array] = {}
        # Who has used each address in an atomic whose scope is less than the device.
        self.claims: dict[int, tuple[int, Location]] = {}
        self.undefined: dict[Location, Diagnostic] = {}
        self.digest = 0
        self._names: dict[Region, str] = {}
        self._is_poisoned = is_poisoned
        self._journal: list[tuple[Region, Array, Array]] = []
        self._warnings: dict[tuple[str, Location], Diagnostic] = {}

    def run(self, params: Sequence[bytes]) -> None:
        for (name, slot, type), raw in zip(self.program.params, params, strict=True):
            value = self.registers[slot] = uniform(np.frombuffer(raw, dtype_for(type)))
            if isinstance(type, PtrType) and (region := self.memory.near(value)):
                self._names.setdefault(region, f"the memory of '{name}'")
        with np.errstate(all="ignore"):
            for first in range(0, self.blocks, self.together):
                Unit(self, first, min(self.together, self.blocks - first)).run()

    def name(self, region: Region) -> str:
        return self._names.get(region, region.name)

    def warn(self, warning: Diagnostic) -> None:
        self._warnings.setdefault((warning.code, warning.location), warning)

    def watch(
        self, region: Region, width: int, hints: dict[str, str], writes: bool
    ) -> RaceWatch | None:
        """The watch of an allocation, unless it has only ever been read."""
        written = self.precautions.written
        if region not in written and not writes:
            self._unwatched.add(region)
            return None
        written.add(region)
        if region in self._unwatched:
            raise Restart
        if region not in self._watches:
            name = self.name(region)
            self._watches[region] = RaceWatch(
                *(self.order, region, lambda at: f"byte {at} of {name}"),
                *(self.warn, hints, width),
            )
        return self._watches[region]

    def link(self) -> None:
        """A wave is about to see what some block has released."""
        if self.together < self.blocks and not self.precautions.linked:
            self.precautions.linked = True
            raise Restart

    def garbage(self, location: Location, message: Callable[[], str], hint: str) -> int:
        """The byte that fills an undefined value, which has come about here."""
        if location not in self.undefined:
            found = Diagnostic("uninitialised", message(), location, hint)
            self.undefined[location] = found
        return 0xFF if self._is_poisoned(location) else 0

    def record(self, region: Region, offsets: Array, rows: Array) -> None:
        """Note a write to global memory, before it is made."""
        self._journal.append((region, offsets, region.get(offsets, rows.shape[1])))
        self.digest = zlib.crc32(offsets.tobytes() + rows.tobytes(), self.digest)

    def undo(self) -> None:
        """Put global memory back as it was."""
        while self._journal:
            region, offsets, rows = self._journal.pop()
            region.put(offsets, rows)

    def statistics(self) -> Statistics:
        counts = zip(self.program.entries, self.conflicts, strict=True)
        lines = (
            Line(location, text, self.executions[pc], conflicts, kind, depth)
            for (location, text, kind, depth, pc), conflicts in counts
        )
        warnings = tuple(self._warnings.values())
        return Statistics(self.program.name, summed(lines), warnings)
