"""`apply`: elements that cannot affect each other run as lanes, the rest in order."""

from __future__ import annotations

import math
from contextlib import ExitStack

import numpy as np

from ...analysis.roots import chain_of, roots_of, roots_written
from ...ir import I64, Const, Op, Value
from ...ir.arithmetic import Array
from ..assembler import Assembler, Label, handles
from ..copies import Copies
from ..detect import deadlock
from ..strands import STOP, Pool, Scope, Strand
from ..teams import Teams
from ..values import at, blend, dtype_for
from .control import counted_loop

_UNORDERED = frozenset(("load", "store", "var", "get", "set", "if", "for", "assert"))
_JUMPS = ("break", "continue")


def independent_axes(op: Op) -> list[Value]:
    """The indices whose different values never lead to one written element."""
    inner = set(op.body.walk())
    for step in inner:
        if not (step.is_pure or step.name in _UNORDERED or step.name in _JUMPS):
            return []
        if step.name == "set" and step.arg("var").op not in inner:
            return []
    local = {arg for o in op.walk() for region in o.regions for arg in region.args}
    for step in op.body.walk():
        varies = not step.is_pure or local.intersection(step.operands)
        if varies and step.result is not None:
            local.add(step.result)
    accesses = [step for step in inner if step.name in ("load", "store")]
    axes = list(op.body.args)
    for root in roots_written(op):
        uses = [step for step in accesses if root in roots_of(step.operands[0])]
        views = {use.operands[0] for use in uses}
        view = views.pop()
        if views or view in local or _may_repeat(view):
            return []
        columns = zip(*(use.args("indices") for use in uses), strict=True)
        common = [column[0] for column in columns if len(set(column)) == 1]
        axes = [a for a in axes if any(_is_shifted(i, a, local) for i in common)]
    return axes


def _may_repeat(view: Value) -> bool:
    return any(v.op is not None and v.op.name == "strided" for v in chain_of(view))


def _is_shifted(index: Value, axis: Value, varying: set[Value]) -> bool:
    """Whether `index` is `axis` plus something that is the same for every element."""
    while index.op is not None and index.op.name in ("add", "sub"):
        moving = [operand for operand in index.op.operands if operand in varying]
        if len(moving) != 1:
            return False
        index = moving[0]
    return index is axis


class _Apply:
    def __init__(self, asm: Assembler, op: Op) -> None:
        self._op, self._teams = op, Teams(asm.launch, op)
        self._extents = dict(zip(op.body.args, op.args("extents"), strict=True))
        self._axes, self._cells = independent_axes(op), asm.cells_set(op)
        self._copies = Copies(op)
        self._body, self._after = Label(), Label()

    def emit(self, asm: Assembler) -> None:
        asm.emit(self._step)
        self._outer: Scope | None = asm.program.scopes[-1]
        with asm.scope():
            for axis in self._axes:
                asm.define(axis)
            asm.mark(self._body)
            with ExitStack() as loops:
                for axis, extent in self._extents.items():
                    if axis not in self._axes:
                        bounds = map(asm.slot, (Const(I64, 0), extent, Const(I64, 1)))
                        loops.enter_context(counted_loop(asm, axis, list(bounds)))
                asm.region(self._op.body)
            asm.emit(self._end)
        asm.mark(self._after)

    def _end(self, elements: Strand) -> int:
        elements.unit.state[self] = elements.regs
        return STOP

    def _step(self, strand: Strand) -> int:
        nested = strand.team is not None
        teams = [strand.lanes] if nested else self._teams.gather(strand)
        for team in teams:
            threads = team if strand.team is None else strand.team
            strand.unit.order.synchronise(threads)
            once = nested or self._cells
            for _ in [None] if once else self._copies.each(strand.unit, team):
                self._run(strand, team, threads)
            strand.unit.order.synchronise(threads)
        return self._after.pc if teams else STOP

    def _run(self, strand: Strand, lanes: Array, threads: Array) -> None:
        read, program = strand.reader(lanes[0]), strand.pool.program
        shape = [max(read(self._extents[axis]), 0) for axis in self._axes]
        if not (count := math.prod(shape)):
            return
        regs, scope = strand.regs.copy(), self._outer
        while scope is not None:
            slot, _, scope = scope
            regs[slot] = at(regs[slot], lanes[0])
        for axis, index in zip(self._axes, np.indices(shape), strict=True):
            regs[program.slots[axis]] = index.ravel() if count > 1 else 0
        pool, everything = Pool(program), (np.ones(count, bool), np.arange(count))
        pool.add(
            Strand(strand.unit, pool, self._body.pc, regs, *everything, None, threads)
        )
        if waiters := pool.run():
            raise deadlock(waiters)
        for slot, type in self._cells:
            value, held = strand.unit.state[self][slot], strand.regs[slot]
            whole = len(lanes) == len(strand.lanes)
            strand.regs[slot] = (
                value
                if whole
                else blend(strand.cover(lanes), value, held, dtype_for(type))
            )


@handles("apply")
def _op_apply(asm: Assembler, op: Op) -> None:
    _Apply(asm, op).emit(asm)
