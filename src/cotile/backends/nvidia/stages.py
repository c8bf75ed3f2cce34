"""Starting the copies of a loop of products some rounds before they are needed.

A tile that each round copies from global memory gets several buffers, its *stages*.
While one is multiplied, asynchronous copies fill the others.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from ...analysis.captures import leading_to
from ...analysis.roots import roots_of, roots_written
from ...ir import KernelDef, Op, Region, Value, as_int, remove_dead
from ...ir.rewrite import Rewriter
from ..gpu.extract import recompute
from ..gpu.memory import CONTROL_RESERVE, RAW_ACCESSES
from ..gpu.plan import Plan

# With one of these, the author orders memory by hand, or other code may write it.
_BY_HAND = (*RAW_ACCESSES, "event", "await", "barrier", "fence", "atomic")


def in_stages(plan: Plan, shared_bytes: int, engine: str) -> Plan | None:
    """Three stages if two blocks then fit a core, or else two if one block does.

    The copies that start early are the only asynchronous ones, and have `engine`.
    """
    loops = {} if plan.memory.dynamic else _staged_copies(plan.launch)
    tiles = [copy.arg("dst") for copies in loops.values() for copy in copies]
    stage = sum(plan.memory.buffers[tile].bytes for tile in tiles)
    for stages, room in ((3, shared_bytes // 2), (2, shared_bytes)) if loops else ():
        if plan.memory.static_bytes + (stages - 1) * stage + CONTROL_RESERVE <= room:
            kernel = _Stager(plan.kernel, loops, stages, engine).run()
            staged = Plan(remove_dead(kernel), plan.tiling)
            # Buffers that shared their bytes may no longer do so.
            if staged.memory.static_bytes + CONTROL_RESERVE <= room:
                return staged
    return None


def _block_loops(region: Region) -> Iterator[Op]:
    """The innermost loops of products that all threads of the block run as one."""
    for op in region.ops:
        if op.name in ("for", "loop", "if"):
            inner = [loop for nested in op.regions for loop in _block_loops(nested)]
            yield from inner
            if not inner and op.name == "for" and _is_plain(op):
                yield op


def _is_plain(loop: Op) -> bool:
    ops = list(loop.body.walk())
    leaves = any(op.definition.terminator for op in ops)
    is_rising = (as_int(loop.operands[2]) or 0) > 0
    return is_rising and not leaves and any(op.name == "mma" for op in ops)


def _staged_copies(launch: Op) -> dict[Op, list[Op]]:
    ops = list(launch.walk())
    if any(op.name in _BY_HAND or op.attrs.get("asynchronous") for op in ops):
        return {}
    users: dict[Value, list[Op]] = defaultdict(list)
    for op in ops:
        for operand in op.operands:
            users[operand].append(op)
    written, found = roots_written(launch), {}
    for loop in _block_loops(launch.body):
        copies = [
            op
            for position, op in enumerate(loop.body.ops)
            if _is_load(op)
            and written.isdisjoint(roots_of(op.arg("src")))
            and _follows_from_counter(op.arg("src"), loop.body.ops[:position])
            and _is_read_only_in(op, users, loop.body.ops[position + 1 :])
        ]
        if copies:
            found[loop] = copies
    return found


def _is_load(op: Op) -> bool:
    """Whether `op` fills a whole buffer with what `cp.async` can fetch."""
    if op.name != "copy" or op.text("engine") != "dma" or op.attrs["multicast"]:
        return False
    src, dst = op.arg("src"), op.arg("dst")
    if (src.tensor.space, dst.tensor.space) != ("global", "shared"):
        return False
    is_buffer = dst.op is not None and dst.op.name == "alloc"
    return is_buffer and src.elem is dst.elem and None not in dst.tensor.shape


def _follows_from_counter(view: Value, earlier: Sequence[Op]) -> bool:
    return all(op.is_pure for op in leading_to([view], earlier))


def _is_read_only_in(
    copy: Op, users: Mapping[Value, list[Op]], rest: Sequence[Op]
) -> bool:
    """Whether only the `rest` of the round uses the tile, and leaves it as it is."""
    tile, inside = copy.arg("dst"), {inner for op in rest for inner in op.walk()}
    return all(user is copy or user in inside for user in users[tile]) and not any(
        tile in roots_written(op) for op in rest
    )


class _Stager(Rewriter):
    def __init__(
        self, kernel: KernelDef, loops: Mapping[Op, list[Op]], stages: int, engine: str
    ) -> None:
        super().__init__(kernel)
        self._loops, self._stages = loops, stages
        self._attrs: dict[str, Any] = {"asynchronous": True, "engine": engine}
        self._copies = {copy for copies in loops.values() for copy in copies}
        self._buffers: dict[Value, list[Value]] = {
            copy.arg("dst"): [] for copy in self._copies
        }

    def rewrite(self, op: Op) -> None:
        if op in self._loops:
            self._rewrite_loop(op)
        elif op.result in self._buffers:
            for _ in range(self._stages):
                self.clone(op)
                self._buffers[op.value].append(self.values[op.value])
        elif op not in self._copies:
            self.clone(op)

    def _rewrite_loop(self, loop: Op) -> None:
        b, copies, ahead = self.b, self._loops[loop], self._stages - 1
        (counter,), outer = loop.body.args, dict(self.values)
        start, stop, step = self.mapped(loop.operands)
        nothing = b.compute("no_future")
        # The futures of the rounds to come, the next one first.
        queue = [[b.var(nothing) for _ in copies] for _ in range(ahead)]

        def fetch(trip: Value, slot: Value | int, cells: list[Value]) -> None:
            with b.scf_if(trip < stop):
                known = {**outer, counter: trip}
                for copy, cell in zip(copies, cells, strict=True):
                    src = recompute(b, copy.arg("src"), known)
                    assert src is not None
                    dst = b.choose(slot, self._buffers[copy.arg("dst")])
                    future = b.copy(src, dst, **{**copy.attrs, **self._attrs})
                    assert future is not None
                    b.set(cell, future)

        for slot, cells in enumerate(queue):
            fetch(start + step * slot, slot, cells)
        current, free = b.var(b.index(0)), b.var(b.index(ahead))
        with b.scf_for(start, stop, step) as self.values[counter]:
            for cell in queue[0]:
                b.await_future(b.get(cell))
            for sooner, later in pairwise(queue):
                for to, cell in zip(sooner, later, strict=True):
                    b.set(to, b.get(cell))
            fetch(self.values[counter] + step * ahead, b.get(free), queue[-1])
            now = b.get(current)
            for copy in copies:
                tile = copy.arg("dst")
                self.values[tile] = b.choose(now, self._buffers[tile])
            self.rewrite_ops(loop.body.ops)
            b.set(free, now)
            b.set(current, b.select(now < ahead, now + 1, 0))
