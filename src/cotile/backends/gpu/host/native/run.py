"""One call from start to end: find the device, run the host code, copy results back."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from .....ir import I1, I32, PTR, IRBuilder, Value
from ....cpu.abi import ARG, Refusal
from ....cpu.native import libc
from ....cpu.native.function import continue_if, is_set, is_zero, native, return_if
from ....cpu.native.memory import cotile_alloc
from ....cpu.native.messages import emit_failure
from ....cpu.native.overlap import cotile_may_overlap
from ..abi import LINK, REQUEST
from ..tables import BUFFER_FACTS, PROGRAM, Demand, follow
from .buffers import (
    BUFFER,
    DEVICE,
    GIVEN,
    HOST,
    buffer_at,
    copy_of,
    fact,
    is_empty,
    is_in,
    make_host_copy,
    refresh,
    reset,
    stage,
)
from .layouts import is_dense
from .session import (
    SESSION,
    ask,
    call_of,
    has_failed,
    insist,
    invoke_driver,
    move_to,
    release,
)
from .transfers import data_of


@contextmanager
def _buffers(b: IRBuilder, session: Value) -> Iterator[Value]:
    count = PROGRAM.load(b, SESSION.load(b, session, "program"), "buffers")
    with b.scf_for(0, count) as number:
        yield buffer_at(b, session, number)


@contextmanager
def _arguments(b: IRBuilder, session: Value) -> Iterator[Value]:
    """A loop over the buffers that are parameters, and are not empty."""
    with _buffers(b, session) as buffer:
        continue_if(b, fact(b, buffer, "position") < 0)
        continue_if(b, is_empty(b, buffer))
        yield buffer


def _name(b: IRBuilder, session: Value, buffer: Value) -> Value:
    return b.ptr_add(SESSION.load(b, session, "program"), fact(b, buffer, "name_at"))


@native(PTR, PTR)
def adopt_arguments(b: IRBuilder, session: Value, args: Value) -> None:
    program = SESSION.load(b, session, "program")
    with b.scf_for(0, PROGRAM.load(b, program, "buffers")) as number:
        buffer = buffer_at(b, session, number)
        facts = follow(b, program, PROGRAM, program, "buffers_at")
        BUFFER.store(b, buffer, "facts", BUFFER_FACTS.at(b, facts, number))
        continue_if(b, fact(b, buffer, "position") < 0)
        arg = ARG.at(b, args, fact(b, buffer, "position"))
        reset.run(b, buffer, arg)
        ARG.store(b, copy_of(b, buffer, GIVEN), "data", data_of(b, arg))
        for name in ("current", "usable"):
            BUFFER.store(b, buffer, name, 1 << GIVEN)


@native(PTR)
def find_device(b: IRBuilder, session: Value) -> None:
    """That of the arguments, if any is on one."""
    answer, first = b.stack(4), b.var(b.const(0, PTR))
    with _arguments(b, session) as buffer:
        ask(b, session, "locate", data_of(b, copy_of(b, buffer, GIVEN)), answer)
        return_if(b, has_failed(b, session))
        device, chosen = b.ptr_load(answer, I32), LINK.load(b, session, "device")
        continue_if(b, device < 0)
        with b.scf_if((chosen >= 0) & b.cmp_ne(device, chosen)):
            emit_failure(
                *(b, call_of(b, session), Refusal.ARGUMENT_DEVICE),
                *("argument '", _name(b, session, buffer), "' is on GPU ", device),
                *(", but '", b.get(first), "' is on GPU ", chosen),
                argument=fact(b, buffer, "position"),
            )
        b.set(first, _name(b, session, buffer))
        LINK.store(b, session, "device", device)
        BUFFER.store(b, buffer, "on_device", 1 << GIVEN | 1 << DEVICE)


@native(PTR, PTR, result=I1)
def is_overwritten(b: IRBuilder, session: Value, buffer: Value) -> None:
    """Whether an argument is an input that may share memory with an output."""
    return_if(b, is_set(b, fact(b, buffer, "written")), b.const(False, I1))
    mine = copy_of(b, buffer, GIVEN), fact(b, buffer, "size")
    with _arguments(b, session) as output:
        continue_if(b, is_zero(b, fact(b, output, "written")))
        theirs = copy_of(b, output, GIVEN), fact(b, output, "size")
        return_if(b, cotile_may_overlap(b, *mine, *theirs), b.const(True, I1))
    b.ret(b.const(False, I1))


@native(PTR, PTR)
def prepare_arguments(b: IRBuilder, session: Value, args: Value) -> None:
    """Copy inputs that outputs overlap, and point `args` at what host code may see."""
    with _arguments(b, session) as buffer:
        far = is_in(b, buffer, "on_device", GIVEN)
        with b.scf_if(is_overwritten(b, session, buffer)):
            on_device, on_host = b.scf_if_else(far)
            with on_device:
                stage.run(b, session, buffer, int(Demand.ALIGNED))
            with on_host:
                make_host_copy.run(b, session, buffer)
            refresh.run(b, session, buffer, b.select(far, DEVICE, HOST), True)
            BUFFER.store(b, buffer, "usable", 0)
        continue_if(b, is_zero(b, fact(b, buffer, "on_host")))
        dense = is_dense(b, copy_of(b, buffer, GIVEN), fact(b, buffer, "size"))
        direct, copied = b.scf_if_else(dense & ~far & is_in(b, buffer, "usable", GIVEN))
        with direct:
            BUFFER.store(b, buffer, "host", GIVEN)
        with copied:
            make_host_copy.run(b, session, buffer)
            arg = ARG.at(b, args, fact(b, buffer, "position"))
            libc.memcpy.run(b, arg, copy_of(b, buffer, HOST), ARG.size)


@native(PTR)
def finish(b: IRBuilder, session: Value) -> None:
    request = SESSION.load(b, session, "request")
    with _arguments(b, session) as buffer:
        continue_if(b, is_zero(b, fact(b, buffer, "written")))
        refresh.run(b, session, buffer, GIVEN, False)
    with _buffers(b, session) as buffer:
        release.run(b, session, data_of(b, copy_of(b, buffer, DEVICE)))
    with b.scf_if(is_set(b, SESSION.load(b, session, "owed"))):
        move_to.run(b, session, REQUEST.load(b, request, "stream"), False)
    waits = b.index(LINK.load(b, session, "waits")) | REQUEST.load(b, request, "waits")
    with b.scf_if(is_set(b, waits)):
        insist(b, session, "wait")
    insist(b, session, "close")


@native(PTR, PTR, PTR, PTR, PTR)
def cotile_gpu_run(
    b: IRBuilder, call: Value, args: Value, program: Value, state: Value, body: Value
) -> None:
    """Run `body` on the arguments, which have been checked, and on a new session."""
    params = PROGRAM.load(b, program, "params")
    request, args_bytes = ARG.at(b, args, params), (params + 1) * ARG.size
    size = SESSION.size + args_bytes + PROGRAM.load(b, program, "buffers") * BUFFER.size
    session = cotile_alloc(b, call, size)
    return_if(b, is_zero(b, session))
    libc.memset.run(b, session, 0, size)
    passed = libc.memcpy(b, b.ptr_add(session, SESSION.size), args, params * ARG.size)
    ARG.store(b, ARG.at(b, passed, params), "data", session)
    known = {"call": call, "request": request, "program": program, "state": state}
    for name, value in {**known, "buffers": b.ptr_add(passed, args_bytes)}.items():
        SESSION.store(b, session, name, value)
    for name in ("driver", "stream"):
        LINK.store(b, session, name, REQUEST.load(b, request, name))
    LINK.store(b, session, "device", -1)
    adopt_arguments.run(b, session, args)
    find_device.run(b, session)
    with b.scf_if(LINK.load(b, session, "device") < 0):
        usual = REQUEST.load(b, request, "device") - 1
        LINK.store(b, session, "device", b.cast(usual, I32))
    return_if(b, has_failed(b, session))
    reason = invoke_driver(b, session, "open", REQUEST.load(b, request, "image"))
    with b.scf_if(is_set(b, reason)):
        emit_failure(b, call, Refusal.WRONG_GPU, reason)
        b.ret()
    prepare_arguments.run(b, session, passed)
    with b.scf_if(~has_failed(b, session)):
        b.invoke_void(body, call, passed)
    finish.run(b, session)
