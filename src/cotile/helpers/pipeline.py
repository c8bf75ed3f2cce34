"""The main loop of a tiled kernel: the next tile is loaded while this one is used."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate

from ..ir import IRBuilder, Value
from ..ir.builder import Index
from .loaders import CoalescedTileLoader


@dataclass(frozen=True)
class SchedulePolicy:
    """Hints about the arithmetic of a step. They change no result.

    With `pin`, LLVM keeps the next tile's loads before it and their uses after it, so
    that it hides their latency. With `priority`, a wave in it issues before others.
    """

    pin: bool = True
    priority: bool = False

    @contextmanager
    def arithmetic(self, b: IRBuilder) -> Iterator[None]:
        """Emit the hints around a step's arithmetic."""
        self._mark(b, 1)
        yield
        self._mark(b, 0)

    def _mark(self, b: IRBuilder, level: int) -> None:
        if self.pin:
            b.sched_barrier()
        if self.priority:
            b.s_setprio(level)


@dataclass(frozen=True)
class SoftwarePipeline:
    """Brings a tile from each of `loaders` into LDS for each step.

    Two `buffers` take one barrier a step. One takes two, and half the LDS.
    """

    loaders: Sequence[CoalescedTileLoader]
    buffers: int = 2
    schedule: SchedulePolicy = SchedulePolicy()

    def __post_init__(self) -> None:
        if self.buffers not in (1, 2):
            raise ValueError(f"a pipeline has 1 or 2 buffers, not {self.buffers}")
        if self.buffers == 1 and any(loader.is_direct for loader in self.loaders):
            raise ValueError("direct loads would overwrite the only buffer: use 2")

    @property
    def lds_bytes(self) -> int:
        return self.buffers * sum(loader.layout.size for loader in self.loaders)

    def run_ping_pong(
        self,
        b: IRBuilder,
        lds: Value,
        steps: Value,
        initial: Sequence[Value],
        compute: Callable[[list[Value], list[Value]], Sequence[Value]],
    ) -> list[Value]:
        """Carry `initial` through `steps` steps, in the `lds_bytes` at `lds`.

        `compute` gets the address of each loader's tile and the carried values, and
        gives their next. The steps that a loader cannot do fast run last, without
        overlap. LDS must be free before, and is free again after a barrier.
        """
        fast = reduce(b.min, [loader.fast_tiles() for loader in self.loaders], steps)
        overlapped, first = b.max(fast - 1, 0), self._tiles(b, lds, 0)
        with b.scf_if(fast > 0):
            self._finish(b, self._start(0, first), first)
        cells, buffer = [b.var(value) for value in initial], b.var(b.const_i32(0))

        def advance(tiles: list[Value]) -> None:
            results = compute(tiles, [b.get(cell) for cell in cells])
            for cell, value in zip(cells, results, strict=True):
                b.set(cell, value)

        with b.scf_for(0, overlapped) as step:
            current = self._tiles(b, lds, self._offset(b, buffer))
            b.set(buffer, b.get(buffer) ^ self.lds_bytes // 2)
            coming = self._tiles(b, lds, self._offset(b, buffer))
            b.sync_lds_only()
            started = self._start(step + 1, coming)
            with self.schedule.arithmetic(b):
                advance(current)
            if self.buffers == 1:
                b.sync_lds_only()
            self._finish(b, started, coming)
        # This begins with the last fast tile, so the loop above needs no test.
        current = self._tiles(b, lds, self._offset(b, buffer))
        with b.scf_for(overlapped, steps) as step:
            with b.scf_if(step >= fast):
                b.sync_lds_only()
                for loader, tile in zip(self.loaders, current, strict=True):
                    loader.load(step, tile)
            b.sync_lds_only()
            advance(current)
        return [b.get(cell) for cell in cells]

    def _offset(self, b: IRBuilder, buffer: Value) -> Index:
        return b.get(buffer) if self.buffers == 2 else 0

    def _tiles(self, b: IRBuilder, lds: Value, offset: Index) -> list[Value]:
        start = b.smem_ptr_add(lds, offset)
        sizes = [loader.layout.size for loader in self.loaders[:-1]]
        return [b.smem_ptr_add(start, at) for at in accumulate(sizes, initial=0)]

    def _start(self, step: Index, tiles: Sequence[Value]) -> list[list[Value]]:
        pairs = zip(self.loaders, tiles, strict=True)
        return [loader.start(step, tile) for loader, tile in pairs]

    def _finish(
        self, b: IRBuilder, started: Sequence[list[Value]], tiles: Sequence[Value]
    ) -> None:
        # Direct loads need this wait. For the others it saves one wait for each.
        b.s_waitcnt(vmcnt=0)
        for loader, values, tile in zip(self.loaders, started, tiles, strict=True):
            loader.finish(values, tile)
