"""The state of one call, and the driver's functions as seen from it.

Once a call has failed, `ask` does nothing, so its users need not test each step.
"""

from __future__ import annotations

from .....ir import I1, I32, I64, PTR, U8, IRBuilder, Value
from .....ir.builder import Index
from ....cpu.abi import Refusal, emit_failed
from ....cpu.native.function import is_set, is_zero, native, return_if
from ....cpu.native.messages import emit_failure
from ....cpu.structs import Struct
from ..abi import DRIVER, GRID, LINK
from ..tables import WORD

SESSION = Struct(
    link=LINK,
    call=PTR,
    request=PTR,
    program=PTR,
    # The kernel's own: its functions on each device, then a flag for each warning.
    state=PTR,
    buffers=PTR,
    queued=I32,  # Whether the call has put work on a stream.
    owed=I32,  # Whether the request's stream must wait for that work.
)


def call_of(b: IRBuilder, session: Value) -> Value:
    return SESSION.load(b, session, "call")


@native(PTR, result=I1, inline=True)
def has_failed(b: IRBuilder, session: Value) -> None:
    b.ret(emit_failed(b, call_of(b, session)))


def return_status(b: IRBuilder, session: Value) -> None:
    """End a function that a kernel calls, which gives whether the call has failed."""
    b.ret(b.cast(has_failed(b, session), U8))


def invoke_driver(b: IRBuilder, session: Value, name: str, *args: Index) -> Value:
    """Null, or the reason why the driver's function `name` failed."""
    function = DRIVER.load(b, LINK.load(b, session, "driver"), name)
    return b.invoke(function, [session, *args], PTR)


@native(PTR, PTR)
def note_reason(b: IRBuilder, session: Value, reason: Value) -> None:
    with b.scf_if(is_set(b, reason)):
        emit_failure(b, call_of(b, session), Refusal.DRIVER_ERROR, reason)


def insist(b: IRBuilder, session: Value, name: str, *args: Index) -> None:
    """Call the driver even after a failure, to give something back."""
    note_reason.run(b, session, invoke_driver(b, session, name, *args))


def ask(b: IRBuilder, session: Value, name: str, *args: Index) -> None:
    with b.scf_if(~has_failed(b, session)):
        insist(b, session, name, *args)


def queue(b: IRBuilder, session: Value, name: str, *args: Index) -> None:
    """`ask` for work on the stream."""
    SESSION.store(b, session, "queued", 1)
    ask(b, session, name, *args)


@native(PTR, I64, result=PTR)
def allocate(b: IRBuilder, session: Value, size: Value) -> None:
    """Device memory, or null once the call has failed."""
    address = b.stack(WORD)
    b.ptr_store(address, b.const(0, PTR))
    with b.scf_if(size < 0):
        reason = "a buffer's size does not fit in 64 bits"
        emit_failure(b, call_of(b, session), Refusal.OUT_OF_MEMORY, reason)
    # An atomic update of a byte touches the word around it.
    queue(b, session, "allocate", (size + WORD - 1) & -WORD, address)
    b.ret(b.ptr_load(address, PTR))


@native(PTR, PTR)
def release(b: IRBuilder, session: Value, address: Value) -> None:
    with b.scf_if(is_set(b, address)):
        insist(b, session, "release", address)


@native(PTR, PTR, I1)
def move_to(b: IRBuilder, session: Value, stream: Value, ordered: Value) -> None:
    """Go on in `stream`, after this call's work, or if `ordered` after all work."""
    return_if(b, b.cmp_eq(stream, LINK.load(b, session, "stream")))
    with b.scf_if(ordered | is_set(b, SESSION.load(b, session, "queued"))):
        insist(b, session, "precede", stream)
    LINK.store(b, session, "stream", stream)


@native(PTR, PTR, PTR, PTR, PTR)
def start(
    b: IRBuilder, session: Value, image: Value, name: Value, known: Value, grid: Value
) -> None:
    """Launch a function of `image`. `known` holds it for each device that has it."""
    place = b.ptr_add(known, b.index(LINK.load(b, session, "device")) * WORD)
    function = b.ptr_load(place, PTR, atomic=True)
    GRID.store(b, grid, "function", function)
    with b.scf_if(is_zero(b, function)):
        ask(b, session, "load", image, name, grid)
        return_if(b, has_failed(b, session))
        b.ptr_store(place, GRID.load(b, grid, "function"), atomic=True)
    queue(b, session, "launch", grid)
