"""Launches, and the levels within a block."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from ...diagnostics import Diagnostic, LaunchError
from ...ir import Op, Region, Type
from ...ir.arithmetic import Array
from ..assembler import Assembler, Label, handles
from ..detect import Waiter
from ..detect.order import MOST_THREADS
from ..geometry import Geometry, instances
from ..launches import Launch
from ..strands import STOP, Strand
from ..unit import Unit, forecast
from ..values import Register, blend, dtype_for, pick

# What a block is given where its own code decides how many threads it has.
_THREADS_IF_UNKNOWN = 1024
# Blocks that may spin on each other run side by side up to here, as on a large GPU.
_RESIDENT_THREADS = 1 << 18
_BATCH_THREADS = 2048
_BATCH_ELEMENTS = 1 << 16


@handles("parallel")
def _op_parallel(asm: Assembler, op: Op) -> None:
    if asm.launch is None:
        _emit_launch(asm, op)
    else:
        _Level(asm, asm.launch, op).emit(asm)


def emit_instance(asm: Assembler, body: Region) -> None:
    """The body of a level or kernel, and the place after it where `exit` goes."""
    end = Label()
    asm.exits.append(end)
    asm.region(body)
    asm.exits.pop()
    asm.mark(end)


def _emit_launch(asm: Assembler, op: Op) -> None:
    launch = Launch(op, wide_waves=asm.kernel.attrs.get("wave_size") == 64)
    body, after = Label(), Label()

    def start(host: Strand) -> int:
        _run_grid(host, launch, body.pc)
        return after.pc

    def end(strand: Strand) -> int:
        strand.unit.barriers.end(strand.lanes)
        return STOP

    asm.emit(start)
    asm.launch = launch
    with asm.scope():
        for index in op.body.args:
            asm.define(index)
        asm.mark(body)
        emit_instance(asm, op.body)
        asm.emit(end)
    asm.launch = None
    asm.mark(after)


def _run_grid(host: Strand, launch: Launch, pc: int) -> None:
    run, op = host.unit.run, launch.op
    grid = tuple(max(host.read(extent), 0) for extent in op.args("extents"))
    if grid[0] % launch.cluster:
        message = (
            f"the grid has {grid[0]} blocks along its first axis, which clusters of "
            f"{launch.cluster} do not divide"
        )
        hint = f"round the number of blocks up to a multiple of {launch.cluster}"
        raise LaunchError(Diagnostic("cluster-size", message, op.loc, hint))
    threads, order = _block_size(host, launch), run.findings.order
    together = _side_by_side(launch, instances(grid), threads)
    if together * threads > MOST_THREADS:
        raise _too_many(op, together * threads, MOST_THREADS, "the simulator")
    order.begin_launch(linked=launch.linked)
    run.published.clear()
    run.memo.clear()
    geometry, blocks = cache(Geometry.of_blocks), _blocks(grid, launch.cluster)
    while indices := list(itertools.islice(blocks, together)):
        regs = host.regs.copy()
        for index, values in zip(op.body.args, zip(*indices, strict=True), strict=True):
            column = values[0] if len(set(values)) == 1 else np.repeat(values, threads)
            regs[run.program.slots[index]] = column
        unit = Unit(run, geometry(len(indices), threads), launch, indices, grid)
        unit.start(pc, regs)
        _warn_of_unobserved(unit)
    run.findings.settle()
    order.begin_launch()
    order.begin_unit(1, host.unit.names)
    run.changes += 1


def _side_by_side(launch: Launch, blocks: int, threads: int) -> int:
    """How many blocks make a unit. Small ones are batched to share NumPy's costs."""
    if launch.needs_grid or (launch.may_spin and blocks * threads <= _RESIDENT_THREADS):
        return blocks
    if launch.footprint is None or any(op.name == "print" for op in launch.ops):
        return launch.cluster
    fitting = min(
        _BATCH_THREADS // threads, _BATCH_ELEMENTS // max(launch.footprint, 1)
    )
    return max(fitting // launch.cluster, 1) * launch.cluster


def _blocks(grid: Sequence[int], cluster: int) -> Iterator[tuple[int, ...]]:
    """The blocks in row-major order of their clusters."""
    for number in range(instances(grid) // cluster):
        rest: list[int] = []
        for extent in grid[:0:-1]:
            number, index = divmod(number, extent)
            rest.insert(0, index)
        yield from ((number * cluster + rank, *rest) for rank in range(cluster))


def _block_size(host: Strand, launch: Launch) -> int:
    most = 1
    for level in launch.nesting.children[launch.op]:
        extents = [forecast(launch, n, host, {}) for n in level.args("extents")]
        known = all(extent is not None for extent in extents)
        size = (
            instances(extents) * launch.width(level) if known else _THREADS_IF_UNKNOWN
        )
        most = max(most, size)
    return -(-most // launch.alignment) * launch.alignment


def _too_many(op: Op, needed: int, limit: int, holder: str) -> LaunchError:
    message = f"this level takes {needed} threads, but {holder} has room for {limit}"
    hint = "give the level fewer instances, and loop over the rest"
    return LaunchError(Diagnostic("level-size", message, op.loc, hint))


def _warn_of_unobserved(unit: Unit) -> None:
    for party in unit.order.unobserved():
        message = f"{party} may still be in flight when its block ends"
        hint = "`wait` for its future, or for the event that it is bound to"
        found = Diagnostic("unobserved", message, party.site.location, hint, "warning")
        unit.findings.warn(found)


class _Level:
    """A level within a block. Its parent lanes wait at `_join` while it runs.

    Each thread keeps its own value of the outer `_cells`, also between two entries.
    """

    def __init__(self, asm: Assembler, launch: Launch, op: Op) -> None:
        self._op, self._parent, self._width = op, launch.level(op), launch.width(op)
        self._cells: list[tuple[int, Type]] = asm.cells_set(op)
        self._body, self._after = Label(), Label()

    def emit(self, asm: Assembler) -> None:
        asm.emit(self._fork)
        with asm.scope():
            self._indices = [(index, asm.define(index)) for index in self._op.body.args]
            asm.mark(self._body)
            emit_instance(asm, self._op.body)
            asm.emit(self._end)
        asm.mark(self._after)
        asm.emit(self._join)

    def _fork(self, strand: Strand) -> int:
        unit, op = strand.unit, self._op
        geometry = unit.geometry[op] = self._divide(strand)
        self._keep_cells(strand)
        lanes = np.flatnonzero(geometry.leads & strand.mask)
        if lanes.size:
            self._alive(unit)[lanes] = True
            self._synchronise(strand)
            unit.barriers.start(lanes)
            regs = strand.regs.copy()
            for index, slot in self._indices:
                regs[slot] = geometry.indices[index]
            mask = geometry.exists & strand.mask
            firsts = geometry.firsts if self._width > 1 else None
            pool, pc = strand.pool, self._body.pc
            pool.add(Strand(unit, pool, pc, regs, mask, lanes, firsts))
        return self._after.pc

    def _divide(self, strand: Strand) -> Geometry:
        parent, slots = strand.unit.geometry[self._parent], strand.pool.program.slots
        extents: list[Register] = []
        for extent in self._op.args("extents"):
            seen = np.unique(strand.read(extent))
            extents.append(
                int(seen[0]) if len(seen) == 1 else strand.regs[slots[extent]]
            )
        needed = int(np.max(pick(instances(extents), strand.lanes))) * self._width
        if needed > parent.width:
            holder = f"a {self._parent.text('level')}".replace("4", "-4")
            raise _too_many(self._op, needed, parent.width, holder)
        return parent.divide(self._op, self._width, extents)

    def _end(self, strand: Strand) -> int:
        unit = strand.unit
        self._keep_cells(strand)
        self._alive(unit)[strand.lanes] = False
        unit.barriers.end(strand.lanes)
        # A parent that is about to go on must keep barriers shut.
        parents = unit.geometry[self._parent].firsts[strand.lanes]
        unit.barriers.start(parents[self._done(unit, parents)])
        return STOP

    def _join(self, strand: Strand) -> int | None:
        unit = strand.unit
        if not strand.hold(self._done(unit, strand.lanes), _no_excuse):
            return STOP
        self._synchronise(strand)
        for slot, _ in self._cells:
            strand.regs[slot] = unit.state[self, slot]
        return None

    def _alive(self, unit: Unit) -> Array:
        if self not in unit.state:
            unit.state[self] = np.zeros(unit.size, bool)
        return np.asarray(unit.state[self])

    def _done(self, unit: Unit, parents: Array) -> Array:
        done = np.ones(unit.size, bool)
        done[unit.geometry[self._parent].firsts[self._alive(unit)]] = False
        return np.asarray(done[parents])

    def _keep_cells(self, strand: Strand) -> None:
        state = strand.unit.state
        for slot, type in self._cells:
            value = strand.regs[slot]
            held = state.get((self, slot), value)
            state[self, slot] = blend(strand.mask, value, held, dtype_for(type))

    def _synchronise(self, parents: Strand) -> None:
        width = parents.unit.geometry[self._parent].width
        for lane in parents.lanes:
            parents.unit.order.synchronise(np.arange(lane, lane + width))


def _no_excuse(strand: Strand) -> list[Waiter]:
    """The instances that a level waits for give their own reasons."""
    return []
