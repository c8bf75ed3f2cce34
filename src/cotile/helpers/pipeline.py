"""The main loop of a tiled kernel: the next tile is loaded while this one is used."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import TypeVar

from ..ir import IRBuilder, Value
from .loaders import CoalescedTileLoader

_Read = TypeVar("_Read")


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

    @property
    def lds_bytes(self) -> int:
        return self.buffers * sum(loader.layout.size for loader in self.loaders)

    def run_ping_pong(
        self,
        b: IRBuilder,
        lds: Value,
        steps: Value,
        initial: Sequence[Value],
        read: Callable[[list[Value]], _Read],
        compute: Callable[[_Read, list[Value]], Sequence[Value]],
    ) -> list[Value]:
        """Carry `initial` through `steps` steps, in the `lds_bytes` at `lds`.

        `read` gets the address of each loader's tile and makes all reads of LDS.
        `compute` gets its result and the carried values, and gives their next. The
        steps that a loader cannot do fast run last, without overlap. LDS must be free
        before, and is free again after a barrier.
        """
        counts = [loader.fast_tiles() for loader in self.loaders]
        fast = reduce(b.min, counts, steps)
        first = self._tiles(b, lds, 0)
        self._finish(self._start(0, fast > 0, first), first)
        loop = b.scf_for_iter(0, fast, 1, [("carried", v) for v in initial], "step")
        with loop as (step, carried):
            b.scf_yield(*self._step(b, lds, step, fast, carried, read, compute))
        self._wait_for_direct_loads(b)
        rest = b.scf_for_iter(fast, steps, 1, [("carried", v) for v in loop.results])
        with rest as (step, carried):
            b.sync_lds_only()
            for loader, tile in zip(self.loaders, first, strict=True):
                loader.load(step, tile)
            b.sync_lds_only()
            b.scf_yield(*compute(read(first), carried))
        return rest.results

    def _step(
        self,
        b: IRBuilder,
        lds: Value,
        step: Value,
        fast: Value,
        carried: list[Value],
        read: Callable[[list[Value]], _Read],
        compute: Callable[[_Read, list[Value]], Sequence[Value]],
    ) -> Sequence[Value]:
        current = self._tiles(b, lds, step & self.buffers - 1)
        coming = self._tiles(b, lds, step + 1 & self.buffers - 1)
        self._wait_for_direct_loads(b)
        b.sync_lds_only()
        if any(loader.is_direct for loader in self.loaders):
            # LLVM makes a read of LDS wait for all direct loads, so those come second.
            operands = read(current)
            if self.buffers == 1:
                b.sync_lds_only()
            started = self._start(step + 1, step + 1 < fast, coming)
            with self.schedule.arithmetic(b):
                results = compute(operands, carried)
        else:
            started = self._start(step + 1, step + 1 < fast, coming)
            with self.schedule.arithmetic(b):
                results = compute(read(current), carried)
            if self.buffers == 1:
                b.sync_lds_only()
        self._finish(started, coming)
        return results

    def _tiles(self, b: IRBuilder, lds: Value, buffer: Value | int) -> list[Value]:
        start = b.smem_ptr_add(lds, buffer * (self.lds_bytes // self.buffers))
        sizes = [loader.layout.size for loader in self.loaders[:-1]]
        return [b.smem_ptr_add(start, at) for at in accumulate(sizes, initial=0)]

    def _start(
        self, step: Value | int, wanted: Value, tiles: Sequence[Value]
    ) -> list[list[Value]]:
        pairs = zip(self.loaders, tiles, strict=True)
        return [loader.start(step, wanted, tile) for loader, tile in pairs]

    def _finish(self, started: Sequence[list[Value]], tiles: Sequence[Value]) -> None:
        for loader, values, tile in zip(self.loaders, started, tiles, strict=True):
            loader.finish(values, tile)

    def _wait_for_direct_loads(self, b: IRBuilder) -> None:
        if any(loader.is_direct for loader in self.loaders):
            b.s_waitcnt(vmcnt=0)
