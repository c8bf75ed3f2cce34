"""Branches, calls and the ends of threads."""

from __future__ import annotations

from ...gpu.faults import Fault
from ..decoder import Decoder, instruction
from ..faults import malformed
from ..formats import U32
from ..lanes import Action, Lanes
from ..syntax import Variable, split
from .runtime import SUPPLIED


def _label(d: Decoder, name: str) -> int:
    return d.linker.starts[d.routine] + d.statement.scope.label(name)


@instruction("bra")
def _op_bra(d: Decoder) -> Action:
    d.take("uni")
    pc, target = d.pc, _label(d, d.operands(1)[0])
    d.steers, d.targets = True, (target,)
    if target > pc:
        return lambda lanes: lanes.unit.resume(target, lanes)
    return lambda lanes: lanes.unit.stalls.loop(pc, target, lanes)


@instruction("brx.idx")
def _op_brx(d: Decoder) -> Action:
    d.take("uni")
    operand, table = d.operands(2)
    index, pc = d.source(operand, U32), d.pc
    targets = tuple(_label(d, name) for name in d.statement.scope.table(table))
    d.steers, d.targets = True, targets

    def branch(lanes: Lanes) -> None:
        for choice, part in lanes.by(index(lanes)):
            if choice >= len(targets):
                problem = f"takes branch {choice} of a table of {len(targets)}"
                raise Fault("index-outside", problem, part.first)
            lanes.unit.stalls.loop(pc, targets[choice], part)

    return branch


def _place(d: Decoder, variable: Variable | None) -> slice:
    """The bytes of a call's parameter in a thread's local memory."""
    if variable is None or variable.space != "param":
        raise malformed("a call passes and returns only .param variables")
    start = d.layout.local_offset(variable)
    return slice(start, start + variable.size)


def _places(d: Decoder, operand: str, count: int) -> list[slice]:
    if len(names := split(operand)) != count:
        raise malformed(f"the callee has {count} parameters for {operand}")
    return [_place(d, d.variable(name)) for name in names]


def _copies(
    d: Decoder, operand: str, params: list[Variable]
) -> list[tuple[slice, slice]]:
    """Where the caller has each parameter, and where the callee has it."""
    pairs = []
    for ours, param in zip(_places(d, operand, len(params)), params, strict=True):
        if ours.stop - ours.start != param.size:
            raise malformed(f"{param.name} has {param.size} bytes, unlike its argument")
        pairs.append((ours, _place(d, param)))
    return pairs


def _call_supplied(d: Decoder, name: str, results: str, arguments: str) -> Action:
    count, function = SUPPLIED[name]
    inputs, outputs = _places(d, arguments, count), _places(d, results, results != "()")

    def call(lanes: Lanes) -> None:
        for number, thread in lanes.by(lanes.threads):
            frame = lanes.unit.spaces.frames[number].data
            result = function(
                thread, *[int.from_bytes(frame[at], "little") for at in inputs]
            )
            for at in outputs:
                frame[at] = result.to_bytes(at.stop - at.start, "little")

    return call


@instruction("call")
def _op_call(d: Decoder) -> Action:
    d.take("uni")
    operands = d.operands(1, 4)
    if operands[0][0] != "(":
        operands = ["()", *operands]
    results, name, arguments, *_ = *operands, "()"
    if name in SUPPLIED:
        return _call_supplied(d, name, results, arguments)
    callee = d.linker.callee(d.routine, name)
    inwards = _copies(d, arguments, callee.params)
    d.linker.results[d.pc] = _copies(d, results, callee.results)
    pc, start, link = d.pc, d.linker.starts[callee], d.layout.register(callee, "u4").row
    d.steers, d.targets = True, (start,)

    def call(lanes: Lanes) -> None:
        frames = lanes.unit.spaces.frames
        for ours, theirs in inwards:
            frames[lanes.at, theirs] = frames[lanes.at, ours]
        lanes.files["u4"][link, lanes.at] = pc
        lanes.unit.resume(start, lanes)

    return call


@instruction("ret", "exit")
def _op_ret(d: Decoder) -> Action:
    d.take("uni")
    d.steers = True
    if d.name == "exit" or d.routine.is_kernel:
        return lambda lanes: lanes.unit.exit(lanes)
    link, results = d.layout.register(d.routine, "u4").row, d.linker.results

    def return_(lanes: Lanes) -> None:
        frames = lanes.unit.spaces.frames
        for pc, part in lanes.by(lanes.files["u4"][link, lanes.at]):
            for ours, theirs in results[pc]:
                frames[part.at, ours] = frames[part.at, theirs]
            lanes.unit.resume(pc + 1, part)

    return return_


@instruction("trap")
def _op_trap(d: Decoder) -> Action:
    def trap(lanes: Lanes) -> None:
        raise Fault("trap", "executes `trap`", lanes.first)

    return trap


@instruction("nanosleep", "griddepcontrol")
def _op_pause(d: Decoder) -> Action:
    """There is no time, and a launch starts only when the one before has ended."""
    d.need("u32", "wait", "launch_dependents")
    return lambda lanes: None
