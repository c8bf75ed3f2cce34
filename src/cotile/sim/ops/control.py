"""Branches and loops."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ...diagnostics import Diagnostic, LaunchError
from ...ir import I64, Op, TensorType, Value, as_int
from ..assembler import Assembler, Label, Loop, handles
from ..detect import Waiter
from ..launches import is_atomic
from ..strands import STOP, Strand
from ..values import Register, pick
from ..views import both, extents_of
from .scalars import first_lane


@handles("if")
def _op_if(asm: Assembler, op: Op) -> None:
    cond, (then, otherwise) = asm.slot(op.arg("cond")), op.regions
    second, end = Label(), Label()

    def step(strand: Strand) -> int | None:
        return strand.branch(strand.regs[cond] ^ True, second.pc)

    asm.emit(step)
    asm.region(then)
    if otherwise.ops:
        asm.jump(end)
    asm.mark(second)
    asm.region(otherwise)
    asm.mark(end)


@contextmanager
def counted_loop(asm: Assembler, counter: Value, bounds: list[int]) -> Iterator[None]:
    """A loop over the registers `bounds`: a start, a stop and a positive step."""
    start, stop, stride = bounds
    loop, head = Loop(Label(), Label()), Label()

    def enter(strand: Strand) -> int | None:
        regs = strand.regs
        regs[slot] = regs[start]
        return strand.branch(regs[slot] >= regs[stop], loop.end.pc)

    def repeat(strand: Strand) -> int | None:
        regs = strand.regs
        value = regs[slot] + regs[stride]
        # A counter that wraps has passed its stop.
        more = (value < regs[stop]) & (value > regs[slot])
        regs[slot] = value
        return strand.branch(more, head.pc)

    with asm.scope():
        slot = asm.define(counter)
        asm.emit(enter)
        asm.mark(head)
        with asm.inside(loop):
            yield
        asm.mark(loop.next)
        asm.emit(repeat)
    asm.mark(loop.end)


@handles("for")
def _op_for(asm: Assembler, op: Op) -> None:
    stride = op.arg("step")

    def check(strand: Strand) -> None:
        if (lane := first_lane(strand, strand.read(stride) < 1)) is not None:
            message = f"the step of this loop is {strand.reader(lane)(stride)}"
            hint = "give the loop a positive step"
            raise LaunchError(Diagnostic("loop-step", message, op.loc, hint))

    if as_int(stride) is None:
        asm.emit(check)
    bounds = [asm.slot(bound) for bound in op.operands]
    with counted_loop(asm, op.body.args[0], bounds):
        asm.region(op.body)


@handles("loop")
def _op_loop(asm: Assembler, op: Op) -> None:
    """A lane that has changed nothing in a round waits until something changes."""
    loop, head, span = Loop(Label(), Label()), Label(), asm.site(op).span
    watches = any(inner.name == "poll" or is_atomic(inner) for inner in op.walk())

    def remember(strand: Strand) -> None:
        regs = strand.regs
        regs[changes] = strand.unit.run.changes
        for cell, copy in copies:
            regs[copy] = regs[cell]

    def excuse(strand: Strand) -> list[Waiter]:
        lanes = strand.lanes if strand.team is None else strand.team
        reason = "going round this loop with nothing left that could end it"
        hint = (
            "make sure that what the loop waits for is written, and before it is needed"
        )
        return [Waiter(strand.unit.name(lanes, span), reason, op.loc, hint)]

    def repeat(strand: Strand) -> int:
        regs, lanes = strand.regs, strand.lanes
        idle = pick(regs[changes], lanes) == strand.unit.run.changes
        for cell, copy in copies if idle is not False else ():
            idle = both(idle, _same(pick(regs[cell], lanes), pick(regs[copy], lanes)))
        if not strand.hold(idle ^ True, excuse):
            return STOP
        if not watches:
            return head.pc
        strand.pc = head.pc
        strand.pool.pause(strand)
        return STOP

    with asm.scope():
        copies = [(cell, asm.temporary(type)) for cell, type in asm.cells_set(op)]
        changes = asm.temporary(I64)
        asm.mark(head)
        asm.emit(remember)
        with asm.inside(loop):
            asm.region(op.body)
        asm.mark(loop.next)
        asm.emit(repeat)
    asm.mark(loop.end)


def _same(a: Register, b: Register) -> Register:
    equal = np.asarray(a == b)
    equal = np.asarray(equal.all(axis=1)) if equal.ndim > 1 else equal
    return bool(equal.all()) if equal.size == 1 else equal


@handles("break", "continue")
def _op_leave(asm: Assembler, op: Op) -> None:
    loop = asm.loops[-1 - op.number("depth")]
    asm.jump(loop.end if op.name == "break" else loop.next)


@handles("exit", "return")
def _op_return(asm: Assembler, op: Op) -> None:
    value = op.operands[0] if op.operands and asm.launch is None else None

    def step(strand: Strand) -> None:
        assert value is not None
        run = strand.unit.run
        if isinstance(value.type, TensorType):
            shape = extents_of(value, strand.read)
            run.result = run.buffers[value].data.reshape(shape)
        else:
            run.result = np.asarray(strand.read(value)).item()

    if value is not None:
        asm.emit(step)
    asm.jump(asm.exits[-1])
