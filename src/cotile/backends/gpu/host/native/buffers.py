"""The copies of each buffer, and which of them hold its current contents."""

from __future__ import annotations

from .....ir import I1, I32, I64, PTR, U8, IRBuilder, Value
from .....ir.builder import Index
from ....cpu.abi import ARG, CALL, Refusal
from ....cpu.native import libc
from ....cpu.native.function import is_set, is_zero, native, return_if
from ....cpu.native.launch import cotile_is_empty
from ....cpu.native.memory import cotile_alloc
from ....cpu.native.messages import emit_failure
from ....cpu.structs import Array, Struct
from ..abi import REQUEST
from ..tables import BUFFER_FACTS, WORD
from .layouts import lay_out, lay_out_densely, meets
from .session import SESSION, allocate, call_of, release, return_status
from .transfers import data_of, duplicate, transfer, write_zeros

# The caller's memory, which is on either side, and the library's own on each side.
GIVEN, HOST, DEVICE = range(3)

# The three sets have a bit for each copy.
BUFFER = Struct(
    facts=PTR,
    copies=Array(ARG, 3),
    current=I64,
    on_device=I64,
    usable=I64,  # Of `GIVEN` alone: there is one, and no output overlaps it.
    host=I64,  # The copy that host code sees.
    zeroed=I64,  # Whether a copy that is not current is made so by zeroing it.
)


def buffer_at(b: IRBuilder, session: Value, number: Index) -> Value:
    return BUFFER.at(b, SESSION.load(b, session, "buffers"), number)


def fact(b: IRBuilder, buffer: Value, name: str) -> Value:
    return BUFFER_FACTS.load(b, BUFFER.load(b, buffer, "facts"), name)


def copy_of(b: IRBuilder, buffer: Value, which: Index) -> Value:
    return BUFFER.address(b, buffer, "copies", which)


def is_in(b: IRBuilder, buffer: Value, field: str, which: Index) -> Value:
    return is_set(b, BUFFER.load(b, buffer, field) >> b.index(which) & 1)


def is_empty(b: IRBuilder, buffer: Value) -> Value:
    return cotile_is_empty(b, copy_of(b, buffer, GIVEN))


@native(PTR, PTR)
def reset(b: IRBuilder, buffer: Value, shape: Value) -> None:
    """Give a buffer the shape of an `ARG`, no memory and no contents."""
    with b.scf_for(0, DEVICE + 1) as which:
        copy = libc.memcpy(b, copy_of(b, buffer, which), shape, ARG.size)
        ARG.store(b, copy, "data", 0)
    for name in ("current", "usable", "zeroed"):
        BUFFER.store(b, buffer, name, 0)
    BUFFER.store(b, buffer, "on_device", 1 << DEVICE)
    BUFFER.store(b, buffer, "host", HOST)


@native(PTR, PTR)
def make_host_copy(b: IRBuilder, session: Value, buffer: Value) -> None:
    copy = copy_of(b, buffer, HOST)
    with b.scf_if(is_zero(b, data_of(b, copy))):
        total = lay_out_densely(b, copy, fact(b, buffer, "size"))
        ARG.store(b, copy, "data", cotile_alloc(b, call_of(b, session), total))


@native(PTR, PTR, I64, I1)
def refresh(
    b: IRBuilder, session: Value, buffer: Value, which: Value, written: Value
) -> None:
    """Make one copy current and, if it is to be `written`, no other."""
    size, current = fact(b, buffer, "size"), BUFFER.load(b, buffer, "current")
    to, to_device = copy_of(b, buffer, which), is_in(b, buffer, "on_device", which)
    with b.scf_if(~is_in(b, buffer, "current", which) & ~is_empty(b, buffer)):
        zeroed, copied = b.scf_if_else(is_set(b, BUFFER.load(b, buffer, "zeroed")))
        with zeroed:
            write_zeros.run(b, session, to, to_device, size)
        with copied, b.scf_if(is_set(b, current)):
            far = BUFFER.load(b, buffer, "on_device")
            beside = current & b.select(to_device, far, ~far)
            choices = b.select(is_set(b, beside), beside, current)
            best = b.select(choices >= 1 << DEVICE, DEVICE, choices >> HOST)
            source = copy_of(b, buffer, best), is_in(b, buffer, "on_device", best)
            transfer.run(b, session, to, to_device, *source, size)
    BUFFER.store(
        b, buffer, "current", b.select(written, 0, current) | b.index(1) << which
    )
    with b.scf_if(written):
        BUFFER.store(b, buffer, "zeroed", 0)


@native(PTR, PTR, I32)
def stage(b: IRBuilder, session: Value, buffer: Value, demands: Value) -> None:
    """Give the library's device copy memory that meets `demands`."""
    copy, size = copy_of(b, buffer, DEVICE), fact(b, buffer, "size")
    return_if(b, is_set(b, data_of(b, copy)) & meets(b, copy, size, demands))
    old, yes = duplicate(b, copy), b.const(True, I1)
    ARG.store(b, copy, "data", allocate(b, session, lay_out(b, copy, size, demands)))
    with b.scf_if(is_in(b, buffer, "current", DEVICE)):
        transfer.run(b, session, copy, yes, old, yes, size)
    release.run(b, session, data_of(b, old))


@native(PTR, PTR, I32, I1, result=PTR)
def for_device(
    b: IRBuilder, session: Value, buffer: Value, demands: Value, written: Value
) -> None:
    """The `ARG` that a launch takes. That of an empty buffer has no memory."""
    return_if(b, is_empty(b, buffer), copy_of(b, buffer, DEVICE))
    serves = is_in(b, buffer, "usable", GIVEN) & is_in(b, buffer, "on_device", GIVEN)
    serves &= meets(b, copy_of(b, buffer, GIVEN), fact(b, buffer, "size"), demands)
    with b.scf_if(~serves):
        stage.run(b, session, buffer, demands)
    which = b.select(serves, GIVEN, DEVICE)
    refresh.run(b, session, buffer, which, written)
    b.ret(copy_of(b, buffer, which))


@native(PTR, I64, I64, PTR, result=U8)
def cotile_gpu_fetch(
    b: IRBuilder, session: Value, number: Value, written: Value, data: Value
) -> None:
    """Prepare a buffer for host code, which sees it at `data`."""
    buffer = buffer_at(b, session, number)
    refresh.run(b, session, buffer, BUFFER.load(b, buffer, "host"), is_set(b, written))
    return_status(b, session)


@native(PTR, I64, result=U8)
def cotile_gpu_clear(b: IRBuilder, session: Value, number: Value) -> None:
    """Zero a buffer, on whichever side needs it next."""
    buffer = buffer_at(b, session, number)
    BUFFER.store(b, buffer, "current", 0)
    BUFFER.store(b, buffer, "zeroed", 1)
    return_status(b, session)


def _ask_for_result(b: IRBuilder, session: Value, buffer: Value) -> None:
    request, given = SESSION.load(b, session, "request"), copy_of(b, buffer, GIVEN)
    function = REQUEST.load(b, request, "allocate_result")
    wanted = is_set(b, fact(b, buffer, "returned")) & is_set(b, function)
    with b.scf_if(wanted & ~is_empty(b, buffer)):
        total = lay_out_densely(b, given, fact(b, buffer, "size"))
        data = b.invoke(function, [request, total], PTR)
        with b.scf_if(is_zero(b, data)):
            message = "cannot allocate ", total, " bytes for the result"
            emit_failure(b, call_of(b, session), Refusal.OUT_OF_MEMORY, *message)
        ARG.store(b, given, "data", data)
        BUFFER.store(b, buffer, "usable", 1 << GIVEN)
        BUFFER.store(b, buffer, "on_device", 1 << GIVEN | 1 << DEVICE)
        # The memory comes from the request's stream.
        SESSION.store(b, session, "queued", 1)


@native(PTR, I64, PTR, PTR, result=U8)
def cotile_gpu_define(
    b: IRBuilder, session: Value, number: Value, extents: Value, data: Value
) -> None:
    """Start anew a buffer that host code has allocated at `data`."""
    buffer = buffer_at(b, session, number)
    release.run(b, session, data_of(b, copy_of(b, buffer, DEVICE)))
    shape, rank = (
        libc.memset(b, b.stack(ARG.size), 0, ARG.size),
        fact(b, buffer, "rank"),
    )
    ARG.store(b, shape, "rank", rank)
    libc.memcpy.run(b, ARG.address(b, shape, "extents"), extents, b.index(rank) * WORD)
    lay_out_densely(b, shape, fact(b, buffer, "size"))
    reset.run(b, buffer, shape)
    ARG.store(b, copy_of(b, buffer, HOST), "data", data)
    _ask_for_result(b, session, buffer)
    return_status(b, session)


@native(PTR, I64, result=U8)
def cotile_gpu_return(b: IRBuilder, session: Value, number: Value) -> None:
    """Make a buffer of host code the call's result."""
    buffer = buffer_at(b, session, number)
    which = b.select(is_in(b, buffer, "usable", GIVEN), GIVEN, HOST)
    refresh.run(b, session, buffer, which, False)
    result = CALL.address(b, call_of(b, session), "result")
    libc.memcpy.run(b, result, copy_of(b, buffer, which), ARG.size)
    SESSION.store(b, session, "owed", 1)
    return_status(b, session)
