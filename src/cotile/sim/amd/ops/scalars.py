"""Arithmetic, with LLVM's meaning: what that leaves undefined is garbage here."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ....ir import Const, Op, PtrType, Value
from ....ir.arithmetic import Array, integer_range
from ...gpu.faults import Fault
from ...pure import PURE_OPS, Function, function_of
from ...values import Register, dtype_for, settle
from ..assembler import Assembler, handles
from ..gangs import Gang
from ..spaces import LDS_APERTURE

_FREE = ("bitcast", "splat", "extract", "insert", "shuffle")


def emit_function(asm: Assembler, op: Op, function: Function) -> None:
    """The result of `op` is `function` of its operands' registers."""
    sources = [asm.slot(value) for group in op.groups for value in group]
    a, b, result = sources[0], sources[-1], asm.define(op.value)

    def unary(gang: Gang) -> None:
        regs = gang.regs
        regs[result] = function(regs[a])

    def binary(gang: Gang) -> None:
        regs = gang.regs
        regs[result] = function(regs[a], regs[b])

    def general(gang: Gang) -> None:
        regs = gang.regs
        regs[result] = function(*[regs[source] for source in sources])

    asm.emit(general if len(sources) > 2 else binary if len(sources) > 1 else unary)


def _function(asm: Assembler, op: Op) -> Function:
    key = op.name, op.groups[0][0].type, op.value.type, *op.attrs.values()
    if (function := asm.memo.get(key)) is None:
        function = asm.memo[key] = function_of(op)
    assert function is not None
    return function


def _op_compute(asm: Assembler, op: Op) -> None:
    emit_function(asm, op, _function(asm, op))


handles(*PURE_OPS)(_op_compute)
handles(*_FREE, kind="")(_op_compute)


def _lanes_where(gang: Gang, wrong: Register) -> Array | None:
    """The active threads in which `wrong` holds, for any element of a vector."""
    wrong = np.asarray(wrong)
    if not wrong.any():
        return None
    mask = gang.lanes.mask & (wrong.any(axis=1) if wrong.ndim > 1 else wrong)
    return np.flatnonzero(mask) if mask.any() else None


def spoil(gang: Gang, op: Op, values: Register, wrong: Register, deed: str) -> Register:
    """`values`, the result of `op`, with garbage where it is `wrong`."""
    if (threads := _lanes_where(gang, wrong)) is None:
        return values
    dtype = dtype_for(op.value.type)
    byte = gang.unit.launch.garbage(
        op.loc,
        lambda: f"{gang.unit.who(threads[0])} {deed}, whose result is undefined",
        "keep the operands in range, or select another value for those that are not",
    )
    garbage = np.frombuffer(bytes([byte]) * dtype.itemsize, dtype)[0]
    return settle(np.where(wrong, garbage, np.asarray(values, dtype)))


def _emit_poison(
    asm: Assembler, op: Op, operand: Value, test: Callable[[Any], Any], deed: str
) -> None:
    source, result = asm.slot(operand), asm.slot(op.value)

    def step(gang: Gang) -> None:
        regs = gang.regs
        if (wrong := test(regs[source])) is not False:
            regs[result] = spoil(gang, op, regs[result], wrong, deed)

    asm.emit(step)


@handles("shl", "shr")
def _op_shift(asm: Assembler, op: Op) -> None:
    amount, bits = op.arg("b"), op.value.elem.bits
    _op_compute(asm, op)

    def is_too_far(count: Any) -> Any:
        return (count < 0) | (count >= bits)

    if not isinstance(amount, Const) or np.any(is_too_far(np.asarray(amount.value))):
        _emit_poison(asm, op, amount, is_too_far, f"shifts by {bits} bits or more")


@handles("cast")
def _op_cast(asm: Assembler, op: Op) -> None:
    source, target = op.groups[0][0], op.value.elem
    _op_compute(asm, op)
    if source.elem.is_float and target.is_integer:
        low, high = integer_range(target)

        def is_outside(value: Any) -> Any:
            whole = np.trunc(np.asarray(value, np.float64))
            return ~((whole >= low) & (whole < float(high + 1)))

        _emit_poison(asm, op, source, is_outside, f"converts what {target} cannot hold")


@handles("div", "mod")
def _op_divide(asm: Assembler, op: Op) -> None:
    divisor = op.arg("b")
    slot = asm.slot(divisor)

    def check(gang: Gang) -> None:
        if (threads := _lanes_where(gang, gang.regs[slot] == 0)) is not None:
            problem, hint = "divides an integer by zero", "guard it with an `if`"
            raise Fault("divide-by-zero", problem, int(threads[0]), hint)

    is_safe = isinstance(divisor, Const) and np.all(divisor.value)
    if divisor.elem.is_integer and not is_safe:
        asm.emit(check)
    _op_compute(asm, op)


@handles("ptr_add")
def _op_ptr_add(asm: Assembler, op: Op) -> None:
    """Offsets are signed, whatever their type. Addresses in LDS have 32 bits."""
    pointer, elem = op.value.type, op.groups[1][0].elem
    assert isinstance(pointer, PtrType)
    size, signed, half = pointer.pointee.size, f"i{elem.size}", 1 << elem.bits - 1

    def add(address: Register, offset: Register) -> Register:
        if isinstance(offset, int):
            step = ((offset + half) % (2 * half) - half) * size
            return address + ((step + (1 << 63)) % (1 << 64) - (1 << 63))
        return np.multiply(offset.view(signed), size, dtype=np.int64) + address

    emit_function(asm, op, add)


def _in_lds(value: Value) -> bool:
    return isinstance(value.type, PtrType) and value.type.space == "shared"


@handles("bitcast", kind="")
def _op_bitcast(asm: Assembler, op: Op) -> None:
    """A pointer to LDS is its offset there, when it is taken as an integer."""
    source, result = op.groups[0][0], op.value
    are_pointers = [isinstance(value.type, PtrType) for value in (source, result)]
    if all(are_pointers) and (_in_lds(source) or not _in_lds(result)):
        asm.alias(result, asm.slot(source))
        return
    cast = _function(asm, op)
    if _in_lds(result):
        emit_function(asm, op, lambda x: (cast(x) & 0xFFFFFFFF) + LDS_APERTURE)
    elif _in_lds(source):
        emit_function(asm, op, lambda x: cast(x & 0xFFFFFFFF))
    else:
        emit_function(asm, op, cast)
