"""Failures, warnings and printing. `reports.py` describes templates and values."""

from __future__ import annotations

from ....ir import F64, I32, I64, PTR, U8, IRBuilder, Value
from ....ir.builder import Operand
from ....ir.builder.control import split_message
from ..abi import CALL, MESSAGE_BYTES, REPORT, Refusal
from ..reports import VALUE_BYTES, ValueKind, emit_message
from . import libc
from .function import break_if, is_set, is_zero, native, return_if


def _emit_piece(
    b: IRBuilder, out: Value, room: Value, text: Value, kind: Value, slot: Value
) -> Value:
    """Write a text and the value after it, and give their length, as `snprintf`."""
    word = b.ptr_load(slot, I64)
    truth = b.select(is_set(b, word), b.data("true"), b.data("false"))
    number = b.bitcast(word, F64)
    length = b.var(b.const(0, I32))
    for case, format, value in (
        (ValueKind.INT, "%s%lld", word),
        (ValueKind.UINT, "%s%llu", word),
        # The sign of a NaN depends on the machine that made it.
        (ValueKind.FLOAT, "%s%g", _without_nan_sign(b, number)),
        (ValueKind.BOOL, "%s%s", truth),
        (ValueKind.TEXT, "%s%s", b.bitcast(word, PTR)),
    ):
        with b.scf_if(b.cmp_eq(kind, int(case))):
            arguments = [out, room, b.data(format), text, value]
            b.set(length, b.invoke("snprintf", arguments, I32, fixed=3))
    return b.index(b.get(length))


def _without_nan_sign(b: IRBuilder, number: Value) -> Value:
    return b.select(b.cmp_ne(number, number), b.arith("abs", number), number)


@native(PTR, I64, PTR, PTR, result=I64)
def format_message(
    b: IRBuilder, out: Value, size: Value, template: Value, values: Value
) -> None:
    """Write as much of a message as fits in `size` bytes, and give its whole length."""
    cursor, slot, length = b.var(template), b.var(values), b.var(b.index(0))
    with b.loop():
        text, done = b.get(cursor), b.get(length)
        used = b.min(done, size - 1)
        place, room = b.ptr_add(out, used), size - used
        after = b.ptr_add(text, libc.strlen(b, text) + 1)
        kind = b.ptr_load(after, U8)
        with b.scf_if(b.cmp_eq(kind, int(ValueKind.END))):
            last = b.invoke("snprintf", [place, room, b.data("%s"), text], I32, fixed=3)
            b.set(length, done + b.index(last))
        break_if(b, b.cmp_eq(kind, int(ValueKind.END)))
        b.set(length, done + _emit_piece(b, place, room, text, kind, b.get(slot)))
        b.set(cursor, b.ptr_add(after, 1))
        b.set(slot, b.ptr_add(b.get(slot), VALUE_BYTES))
    b.ret(b.get(length))


@native(PTR, I32, I64, PTR, PTR)
def fill_report(
    b: IRBuilder,
    report: Value,
    site: Value,
    argument: Value,
    template: Value,
    values: Value,
) -> None:
    REPORT.store(b, report, "site", site)
    REPORT.store(b, report, "argument", b.cast(argument, I32))
    message = REPORT.address(b, report, "message")
    format_message.run(b, message, MESSAGE_BYTES, template, values)


@native(PTR, I32, I64, PTR, PTR)
def cotile_record_failure(
    b: IRBuilder,
    call: Value,
    site: Value,
    argument: Value,
    template: Value,
    values: Value,
) -> None:
    """The first failure of a call is the one that it reports."""
    failed = CALL.address(b, call, "failed")
    return_if(b, is_set(b, b.ptr_atomic("exch", failed, b.const(1, I32))))
    report = CALL.address(b, call, "failure")
    fill_report.run(b, report, site, argument, template, values)


def emit_failure(
    b: IRBuilder,
    call: Value,
    refusal: Refusal,
    *message: str | Value,
    argument: Operand = -1,
) -> None:
    """Fail the launch from inside the library. A pointer prints as its text."""
    parts, values = split_message(message)
    buffer = b.stack(max(len(values), 1) * VALUE_BYTES)
    template = emit_message(b, buffer, parts, values)
    cotile_record_failure.run(b, call, int(refusal), argument, template, buffer)


@native(PTR, I32, PTR, PTR)
def cotile_fail(
    b: IRBuilder, call: Value, site: Value, template: Value, values: Value
) -> None:
    cotile_record_failure.run(b, call, site, -1, template, values)


@native(PTR, I64)
def cotile_out_of_memory(b: IRBuilder, call: Value, size: Value) -> None:
    with b.scf_if(size < 0):
        reason = "a buffer's size is negative or does not fit in 64 bits"
        emit_failure(b, call, Refusal.OUT_OF_MEMORY, reason)
    emit_failure(b, call, Refusal.OUT_OF_MEMORY, "cannot allocate ", size, " bytes")


def emit_push(b: IRBuilder, head: Value, node: Value) -> None:
    """Put `node`, which starts with its link, on a list that threads only add to."""
    b.ptr_store(node, b.ptr_atomic("exch", head, b.bitcast(node, I64)))


@native(PTR, I32, PTR, PTR, PTR)
def cotile_warn(
    b: IRBuilder, call: Value, site: Value, template: Value, values: Value, given: Value
) -> None:
    """Add a warning to the call, unless the site's flag `given` is already set."""
    return_if(b, is_set(b, b.ptr_load(given, I32, atomic=True)))
    return_if(b, is_set(b, b.ptr_atomic("exch", given, b.const(1, I32))))
    report = libc.calloc(b, 1, REPORT.size)
    with b.scf_if(is_zero(b, report)):
        cotile_out_of_memory.run(b, call, REPORT.size)
        b.ret()
    fill_report.run(b, report, site, -1, template, values)
    emit_push(b, CALL.address(b, call, "warnings"), report)


@native(PTR, PTR, PTR)
def cotile_print(b: IRBuilder, call: Value, template: Value, values: Value) -> None:
    """Print through C's buffer, which keeps the order with a C++ host's own output."""
    size = format_message(b, b.stack(1), 1, template, values) + 1
    text = libc.calloc(b, 1, size)
    with b.scf_if(is_zero(b, text)):
        cotile_out_of_memory.run(b, call, size)
        b.ret()
    format_message.run(b, text, size, template, values)
    b.invoke("printf", [b.data("%s"), text], I32, fixed=1)
    libc.free.run(b, text)
    CALL.store(b, call, "printed", 1, atomic=True)
