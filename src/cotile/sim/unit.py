"""The state of a run, and of the threads that are in it at one time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ..diagnostics import Diagnostic, LaunchError
from ..ir import Op, Value
from ..ir.arithmetic import Array
from .detect import Barriers, Clock, Completion, deadlock
from .findings import Findings
from .geometry import Geometry, Names
from .launches import Launch
from .memory import Buffer
from .storage import Storage
from .strands import Pool, Program, Strand
from .values import Register
from .views import extents_of

if TYPE_CHECKING:
    from .ops.calls import Caller
    from .ops.events import Event


@dataclass(eq=False)
class Run:
    """One call of a kernel.

    `changes` counts what could end another thread's loop. `published` holds what
    atomics have released at each address, and `memo` what a launch has worked out.
    """

    program: Program
    storage: Storage
    caller: Caller | None
    write: Callable[[str], object]
    findings: Findings = field(default_factory=Findings)
    buffers: dict[Value, Buffer] = field(default_factory=dict)
    events: dict[Value, Event] = field(default_factory=dict)
    published: dict[object, Clock] = field(default_factory=dict)
    memo: dict[object, Any] = field(default_factory=dict)
    result: object = None
    changes: int = 0
    futures: int = 0


class Unit:
    """The host, or blocks that run side by side: one, a cluster or a whole grid.

    `grid` are the extents of the launch, and `geometry` that of each level entered.
    """

    def __init__(
        self,
        run: Run,
        blocks: Geometry,
        launch: Launch | None = None,
        indices: Sequence[tuple[int, ...]] = (),
        grid: tuple[int, ...] = (),
    ) -> None:
        self.run, self.launch, self.grid = run, launch, grid
        self.findings, self.order = run.findings, run.findings.order
        self.blocks, self.threads, self.size = blocks, blocks.width, len(blocks.firsts)
        self.names = Names(indices, self.threads, bool(launch and launch.wide_waves))
        self.geometry: dict[Op, Geometry] = {launch.op: blocks} if launch else {}
        self.buffers = {} if launch else run.buffers
        self.events = {} if launch else run.events
        self.barriers = Barriers(self.order, self.size)
        self.futures: dict[int, Completion] = {}
        self.state: dict[object, Any] = {}

    def start(self, pc: int, regs: list[Register]) -> None:
        """Run from `pc` until every thread has ended."""
        self.order.begin_unit(self.size, self.names)
        lanes = np.flatnonzero(self.blocks.leads)
        firsts = self.blocks.firsts if self.threads > 1 else None
        pool = Pool(self.run.program)
        pool.add(Strand(self, pool, pc, regs, self.blocks.exists, lanes, firsts))
        self.barriers.start(lanes)
        if waiters := pool.run():
            raise deadlock(waiters)

    def buffer(self, root: Value) -> Buffer:
        return self.buffers.get(root) or self.run.buffers[root]

    def allocate(self, op: Op, shape: tuple[int, ...]) -> Buffer:
        """New memory for the result of `op`, with a row for each of its owners."""
        root, rows, span = op.value, 1, 1
        if self.launch is not None:
            span = math.gcd(self.threads, self.launch.shares.get(root, 0))
            rows = self.size // span
        layout = self.run.storage.layout(root)
        try:
            buffer = Buffer(layout, shape, self.findings, rows, span)
        except (MemoryError, OSError, OverflowError, ValueError):
            size = rows * math.prod(shape) * layout.stored.size
            message = f"there is no memory for the {size} bytes of {layout.name}"
            hint = "use smaller tensors or buffers"
            raise LaunchError(
                Diagnostic("out-of-memory", message, op.loc, hint)
            ) from None
        self.buffers[root] = buffer
        return buffer

    def rows_written(self, op: Op, buffer: Buffer, threads: Array) -> Array:
        """For each of `threads`, the rows that its write to `buffer` goes to."""
        if self.launch is None or buffer.rows == 1:
            return np.zeros((len(threads), 1), np.int64)
        if buffer.shift is not None:
            return np.asarray(buffer.row_of(threads)[:, None])
        level = self.launch.op
        if buffer.layout.space in ("local", "frag"):
            level = self.launch.reach(op, buffer.layout.root)
        geometry = self.geometry[level]
        first = geometry.firsts[threads] // buffer.span
        return np.asarray(first[:, None] + np.arange(geometry.width // buffer.span))

    def add_future(self, end: Completion) -> int:
        """A future is a number. One that its unit does not hold is complete."""
        self.run.futures += 1
        self.futures[self.run.futures] = end
        return self.run.futures

    def name(self, threads: Array, span: int) -> str:
        return self.names(threads, span)[0]


def forecast(
    launch: Launch, value: Value, strand: Strand, indices: dict[Value, Register]
) -> Register | None:
    """`value` before its turn, if `indices` and the host's values decide it.

    `strand` is the host's at the launch, or any within the launch.
    """
    formula, regs = launch.forecast(value), strand.regs
    slots = strand.pool.program.slots
    if formula is None or any(
        leaf in launch.indices and leaf not in indices for leaf in formula.leaves
    ):
        return None

    def read(leaf: Value) -> Register:
        op = leaf.op
        if op in launch.ops and op is not None and op.name == "dim":
            return extents_of(op.arg("src"), read)[op.number("axis")]
        if op in launch.ops and op is not None:
            leaf = op.arg("var")
        return indices[leaf] if leaf in indices else regs[slots[leaf]]

    return formula.evaluate(read)
