"""Cells, branches, loops and calls."""

from __future__ import annotations

import numpy as np

from ....ir import Op, PtrType, VarType, VectorType
from ...assembler import Label, Loop
from ...detect import Waiter
from ...values import Register, blend, dtype_for, settle
from ..assembler import Assembler, handles, name_of, unknown
from ..gangs import Gang
from .calls import emit_call

_ATOMIC_READS = ("atomic ptr_load", "ptr_atomic")
# A loop that polls lets other waves go first at least once in so many changes.
_FAIR_SHARE = 64


def _emit_unset(asm: Assembler, slot: int, type: object) -> None:
    """Give a cell the garbage that it starts with."""
    assert isinstance(type, VarType)
    dtype, content = dtype_for(type), type.content
    shape = (1, content.count) if isinstance(content, VectorType) else ()
    ones = np.frombuffer(b"\x01" if dtype == np.bool_ else b"\xff" * 8, dtype, 1)
    garbage = settle(np.full(shape, ones[0]))

    def step(gang: Gang) -> None:
        gang.regs[slot] = garbage

    asm.emit(step)


@handles("var", kind="")
def _op_var(asm: Assembler, op: Op) -> None:
    _emit_unset(asm, asm.define(op.value), op.value.type)


@handles("get", kind="")
def _op_get(asm: Assembler, op: Op) -> None:
    cell, result = asm.slot(op.groups[0][0]), asm.define(op.value)

    def step(gang: Gang) -> None:
        gang.regs[result] = gang.regs[cell]

    asm.emit(step)


def _emit_assignment(asm: Assembler, cell: int, op: Op) -> None:
    value = op.arg("value")
    source, dtype = asm.slot(value), dtype_for(value.type)

    def step(gang: Gang) -> None:
        regs = gang.regs
        if gang.parked:
            regs[cell] = blend(gang.lanes.mask, regs[source], regs[cell], dtype)
        else:
            regs[cell] = regs[source]

    asm.emit(step)


@handles("set", kind="")
def _op_set(asm: Assembler, op: Op) -> None:
    _emit_assignment(asm, asm.slot(op.groups[0][0]), op)


@handles("if", kind="branch")
def _op_if(asm: Assembler, op: Op) -> None:
    cond, (then, otherwise) = asm.slot(op.arg("cond")), op.regions
    second, end = Label(), Label()
    asm.leave(lambda gang: gang.branch(gang.regs[cond], gang.pc + 1, second.pc))
    asm.region(then)
    if otherwise.ops:
        asm.jump(end)
    asm.mark(second)
    asm.region(otherwise)
    asm.mark(end)


def _emit_body(asm: Assembler, op: Op, loop: Loop) -> None:
    asm.loops.append(loop)
    asm.region(op.body)
    asm.mark(loop.next)
    asm.count(op, op.name, "branch")
    asm.loops.pop()


@handles("for", kind="")
def _op_for(asm: Assembler, op: Op) -> None:
    start, stop, stride = map(asm.slot, op.operands)
    loop, head = Loop(Label(), Label()), Label()

    def enter(gang: Gang) -> int:
        regs = gang.regs
        regs[counter] = regs[start]
        return gang.branch(regs[counter] < regs[stop], head.pc, loop.end.pc)

    def repeat(gang: Gang) -> int:
        regs = gang.regs
        regs[counter] = regs[counter] + regs[stride]
        return gang.branch(regs[counter] < regs[stop], head.pc, loop.end.pc)

    with asm.scope():
        counter = asm.define(op.body.args[0])
        asm.leave(enter)
        asm.mark(head)
        _emit_body(asm, op, loop)
        asm.leave(repeat)
    asm.mark(loop.end)


@handles("loop", kind="")
def _op_loop(asm: Assembler, op: Op) -> None:
    """Waves that have changed nothing in a round wait until something changes."""
    loop, head, inner = Loop(Label(), Label()), Label(), list(op.walk())
    own = {o.result for o in inner if o.name == "var"}
    changed = dict.fromkeys(o.arg("var") for o in inner if o.name == "set")
    cells = [asm.slot(cell) for cell in changed if cell not in own]
    polled = [o.arg("ptr").type for o in inner if name_of(o) in _ATOMIC_READS]
    asm.program.spins_far |= any(
        isinstance(type, PtrType) and type.space != "shared" for type in polled
    )
    location = op.loc

    def remember(gang: Gang) -> None:
        values = [gang.regs[cell] for cell in cells]
        gang.rounds[head.pc] = gang.unit.changes, gang.lanes, values

    def repeat(gang: Gang) -> int | None:
        unit, noted = gang.unit, gang.rounds.get(head.pc)
        if noted is None:
            return head.pc
        changes, lanes, values = noted
        idle = changes == unit.changes
        stuck = idle and lanes is gang.lanes
        stuck = stuck and all(map(_same, values, (gang.regs[c] for c in cells)))
        greedy = changes // _FAIR_SHARE != unit.changes // _FAIR_SHARE
        if not stuck and not (polled and (idle or greedy)):
            return head.pc
        gang.pc = head.pc
        unit.scheduler.hold(gang, gang.lanes.waves, excuse, stuck=stuck)
        return None

    def excuse(gang: Gang) -> Waiter:
        reason = "going round this loop with nothing left that could end it"
        hint = (
            "make sure that what it waits for is written; a block may wait for a "
            "later one only in a cooperative grid"
        )
        if gang.parked:
            reason += ", while the other lanes of the same wave are masked off"
            hint = "a wave runs in lockstep: let a lane wait only for other waves"
        return Waiter(gang.unit.name(gang.lanes.threads), reason, location, hint)

    asm.mark(head)
    asm.emit(remember)
    _emit_body(asm, op, loop)
    asm.leave(repeat)
    asm.mark(loop.end)


def _same(a: Register, b: Register) -> bool:
    return a is b or np.asarray(a).tobytes() == np.asarray(b).tobytes()


@handles("break", "continue", kind="")
def _op_leave(asm: Assembler, op: Op) -> None:
    loop = asm.loops[-1 - op.number("depth")]
    asm.jump(loop.end if op.name == "break" else loop.next)


@handles("return", kind="")
def _op_return(asm: Assembler, op: Op) -> None:
    call = asm.calls[-1]
    if call.result is not None and op.args("value"):
        _emit_assignment(asm, call.result, op)
    asm.jump(call.end)


@handles("invoke", kind="")
def _op_invoke(asm: Assembler, op: Op) -> None:
    name = op.text("name")
    if name in asm.thunks:
        emit_call(asm, op, asm.thunks[name])
        return
    if (callee := asm.functions.get(name)) is None:
        raise unknown(op, f"the function {name}" if name else "calls through pointers")
    if any(call.function is callee for call in asm.calls):
        raise unknown(op, f"recursive calls, such as this one of {name}")
    for param, argument in zip(callee.params, op.args("args"), strict=True):
        asm.alias(param.value, asm.slot(argument))
    result = None
    if op.result is not None:
        result = asm.define(op.result)
        _emit_unset(asm, result, VarType(op.result.type))
    asm.inline(callee, result)
