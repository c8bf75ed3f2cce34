"""The host's side of a launch's report buffer, which `gpu/reports.py` describes."""

from __future__ import annotations

from .....ir import I32, I64, PTR, IRBuilder, Value
from ....cpu.native import libc
from ....cpu.native.function import is_set, is_zero, native, return_if
from ....cpu.native.messages import (
    cotile_fail,
    cotile_out_of_memory,
    cotile_print,
    cotile_warn,
)
from ....cpu.reports import emit_message
from ...reports import HEADER
from ..abi import MAX_DEVICES
from ..tables import LAUNCH, PROGRAM, SITE, WORD, Outcome, follow
from .session import SESSION, allocate, call_of, has_failed, queue


def _bytes_of(b: IRBuilder, launch: Value, records: Value) -> Value:
    return records * LAUNCH.load(b, launch, "record_bytes")


def _start_bytes(b: IRBuilder, launch: Value) -> Value:
    """Those of the header and the slots."""
    return _bytes_of(b, launch, LAUNCH.load(b, launch, "slots")) + HEADER.size


@native(PTR, PTR, result=PTR)
def open_reports(b: IRBuilder, session: Value, launch: Value) -> None:
    """A buffer for one launch, or null if it takes none."""
    return_if(b, is_zero(b, LAUNCH.load(b, launch, "record_bytes")), b.const(0, PTR))
    start = _start_bytes(b, launch)
    log = _bytes_of(b, launch, LAUNCH.load(b, launch, "prints"))
    buffer = allocate(b, session, start + log)
    queue(b, session, "zero", buffer, start)
    b.ret(buffer)


def _site_number(b: IRBuilder, session: Value, number: Value) -> Value:
    program = SESSION.load(b, session, "program")
    return b.cast(PROGRAM.load(b, program, "first_site") + number, I32)


def _warn(
    b: IRBuilder, session: Value, number: Value, template: Value, values: Value
) -> None:
    functions = PROGRAM.load(b, SESSION.load(b, session, "program"), "functions")
    offset = (functions * MAX_DEVICES + number) * WORD
    given = b.ptr_add(SESSION.load(b, session, "state"), offset)
    site = _site_number(b, session, number)
    cotile_warn.run(b, call_of(b, session), site, template, values, given)


@native(PTR, PTR, PTR, I64)
def tell_records(
    b: IRBuilder, session: Value, launch: Value, records: Value, count: Value
) -> None:
    call, sites = call_of(b, session), follow(b, launch, LAUNCH, launch, "sites_at")
    with b.scf_for(0, count) as index:
        record = b.ptr_add(records, _bytes_of(b, launch, index))
        word, values = b.ptr_load(record, I64), b.ptr_add(record, WORD)
        with b.scf_if(is_set(b, word)):
            site = SITE.at(b, sites, word - 1)
            template = follow(b, launch, SITE, site, "template_at")
            outcome, number = (
                SITE.load(b, site, "outcome"),
                SITE.load(b, site, "number"),
            )
            with b.scf_if(b.cmp_eq(outcome, int(Outcome.PRINT))):
                cotile_print.run(b, call, template, values)
            with b.scf_if(b.cmp_eq(outcome, int(Outcome.WARNING))):
                _warn(b, session, b.index(number), template, values)
            with b.scf_if(b.cmp_eq(outcome, int(Outcome.FAILURE))):
                own = _site_number(b, session, b.index(number))
                cotile_fail.run(b, call, own, template, values)


@native(PTR, PTR, I64, result=PTR)
def fetch_bytes(b: IRBuilder, session: Value, source: Value, size: Value) -> None:
    """A copy for the caller to free, or null once the call has failed."""
    content = libc.calloc(b, 1, size)
    with b.scf_if(is_zero(b, content)):
        cotile_out_of_memory.run(b, call_of(b, session), size)
    queue(b, session, "download", content, source, size)
    return_if(b, ~has_failed(b, session), content)
    libc.free.run(b, content)
    b.ret(b.const(0, PTR))


@native(PTR, PTR, PTR, I64)
def tell_prints(
    b: IRBuilder, session: Value, launch: Value, log: Value, printed: Value
) -> None:
    kept = b.min(printed, LAUNCH.load(b, launch, "prints"))
    return_if(b, kept < 1)
    records = fetch_bytes(b, session, log, _bytes_of(b, launch, kept))
    return_if(b, is_zero(b, records))
    tell_records.run(b, session, launch, records, kept)
    libc.free.run(b, records)
    with b.scf_if(printed > kept):
        values = b.stack(2 * WORD)
        parts = "a launch printed ", " times, and only the first ", " are shown"
        template = emit_message(b, values, parts, [printed, kept])
        _warn(b, session, LAUNCH.load(b, launch, "overflow_site"), template, values)


@native(PTR, PTR, PTR)
def read_reports(b: IRBuilder, session: Value, launch: Value, buffer: Value) -> None:
    """Wait for the launch, if it can have reported anything."""
    slots, size = LAUNCH.load(b, launch, "slots"), _start_bytes(b, launch)
    return_if(b, is_zero(b, slots))
    start = fetch_bytes(b, session, buffer, size)
    return_if(b, is_zero(b, start))
    printed = HEADER.load(b, start, "printed")
    tell_prints.run(b, session, launch, b.ptr_add(buffer, size), printed)
    tell_records.run(b, session, launch, b.ptr_add(start, HEADER.size), slots)
    libc.free.run(b, start)
