"""Arithmetic, cells, printing and assertions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...diagnostics import Diagnostic, LaunchError, SimulationError
from ...ir import I1, Op, TensorType, Value, as_int
from ...ir.ops import VIEWS
from ..assembler import Assembler, handles
from ..pure import PURE_OPS, function_of
from ..strands import Strand
from ..values import Register, pick, spell, zero
from ..views import extents_of


def first_lane(strand: Strand, wrong: Register) -> int | None:
    """The first lane of which `wrong`, as `pick` gives it, holds."""
    if not isinstance(wrong, np.ndarray):
        return int(strand.lanes[0]) if wrong else None
    return int(strand.lanes[wrong.argmax()]) if wrong.any() else None


def who(strand: Strand, lane: int, span: int) -> str:
    """The words for the threads that act for `lane`."""
    team = np.array([lane]) if strand.team is None else strand.team
    return strand.unit.name(team, span)


@handles(*VIEWS, "registers", "prefetch")
def _op_nothing(asm: Assembler, op: Op) -> None:
    """Views are read where they are used, and hints change no result."""


@handles(*PURE_OPS)
def _op_compute(asm: Assembler, op: Op) -> None:
    if isinstance(op.value.type, TensorType):
        return
    if op.name in ("div", "mod") and op.value.elem.is_integer:
        _check_divisor(asm, op)
    function = function_of(op)
    assert function is not None
    sources = [asm.slot(operand) for operand in op.operands]
    a, b, result = sources[0], sources[-1], asm.define(op.value)

    def binary(strand: Strand) -> None:
        regs = strand.regs
        regs[result] = function(regs[a], regs[b])

    def general(strand: Strand) -> None:
        regs = strand.regs
        regs[result] = function(*[regs[source] for source in sources])

    asm.emit(binary if len(sources) == 2 else general)


def _check_divisor(asm: Assembler, op: Op) -> None:
    divisor, span = op.arg("b"), asm.site(op).span
    if as_int(divisor):
        return
    axes = (1,) if divisor.type is not divisor.elem else ()

    def step(strand: Strand) -> None:
        value = strand.read(divisor)
        wrong = value == 0 if isinstance(value, int) else (value == 0).any(axes)
        if (lane := first_lane(strand, wrong)) is not None:
            message = f"{who(strand, lane, span)} divides an integer by zero"
            hint = "guard the division with an `if`"
            raise LaunchError(Diagnostic("divide-by-zero", message, op.loc, hint))

    asm.emit(step)


@handles("dim")
def _op_dim(asm: Assembler, op: Op) -> None:
    view, axis, result = op.arg("src"), op.number("axis"), asm.define(op.value)

    def step(strand: Strand) -> None:
        extent = extents_of(view, strand.read)[axis]
        varies = isinstance(extent, np.ndarray)
        strand.regs[result] = strand.spread(extent) if varies else extent

    asm.emit(step)


def emit_constant(asm: Assembler, slot: int, value: Register) -> None:
    def step(strand: Strand) -> None:
        strand.regs[slot] = value

    asm.emit(step)


@handles("no_future")
def _op_no_future(asm: Assembler, op: Op) -> None:
    emit_constant(asm, asm.define(op.value), 0)


@handles("var")
def _op_var(asm: Assembler, op: Op) -> None:
    """A cell that is not set at once has a second one, which tells whether it is."""
    cell, following = op.value, asm.following
    emit_constant(asm, asm.define(cell), zero(cell.type))
    if not (following and following.name == "set" and following.arg("var") is cell):
        asm.unset[cell] = asm.temporary(I1)
        emit_constant(asm, asm.unset[cell], True)


@handles("set")
def _op_set(asm: Assembler, op: Op) -> None:
    cell, value = asm.slot(op.arg("var")), asm.slot(op.arg("value"))

    def step(strand: Strand) -> None:
        strand.regs[cell] = strand.regs[value]

    asm.emit(step)
    if op.arg("var") in asm.unset:
        emit_constant(asm, asm.unset[op.arg("var")], False)


@handles("get")
def _op_get(asm: Assembler, op: Op) -> None:
    if op.arg("var") in asm.unset:
        _check_set(asm, op)
    cell, result = asm.slot(op.arg("var")), asm.define(op.value)

    def step(strand: Strand) -> None:
        value = strand.regs[cell]
        if (
            strand.firsts is not None
            and isinstance(value, np.ndarray)
            and len(value) > 1
        ):
            value = strand.spread(value[strand.lanes])
        strand.regs[result] = value

    asm.emit(step)


def _check_set(asm: Assembler, op: Op) -> None:
    cell, span = op.arg("var"), asm.site(op).span
    unset, name = asm.unset[cell], f"'{cell.name}'" if cell.name else "a variable"

    def step(strand: Strand) -> None:
        if (
            lane := first_lane(strand, pick(strand.regs[unset], strand.lanes))
        ) is not None:
            message = f"{who(strand, lane, span)} reads {name} before it is set"
            hint = "give it a value where it is declared"
            raise SimulationError(Diagnostic("uninitialised", message, op.loc, hint))

    asm.emit(step)


def _message(op: Op, read: Callable[[Value], Register]) -> str:
    words = [*(spell(read(value)) for value in op.args("values")), ""]
    return "".join(map(str.__add__, op.texts("parts"), words))


@handles("print")
def _op_print(asm: Assembler, op: Op) -> None:
    def step(strand: Strand) -> None:
        run = strand.unit.run
        run.changes += 1
        if run.findings.unwritten is None:
            run.write("".join(_message(op, strand.reader(n)) for n in strand.lanes))

    asm.emit(step)


@handles("assert")
def _op_assert(asm: Assembler, op: Op) -> None:
    cond = op.arg("cond")

    def step(strand: Strand) -> None:
        holds = strand.read(cond)
        if holds is True or (lane := first_lane(strand, np.logical_not(holds))) is None:
            return
        message = _message(op, strand.reader(lane))
        found = Diagnostic(op.text("code"), message, op.loc, op.text("hint"))
        if not op.attrs["warning"]:
            raise LaunchError(found)
        strand.unit.findings.warn(replace(found, severity="warning"))

    asm.emit(step)
