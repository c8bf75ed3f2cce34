"""A `call` becomes a frame on the stack, and a call of the site's C++ thunk.

A thunk is `const char* symbol(Frame*)`. It gives null, or the reason why it failed. The
frame is a `FRAME` and then slots: the result's, and one for each argument.
"""

from __future__ import annotations

from collections.abc import Sequence

from ....ir import I1, I64, PTR, U8, IRBuilder, Op, Value
from ..structs import Array, Struct

SLOT_BYTES = 8
# `sequentialise` puts these before a call's arguments: the thread's number, the threads
# of a block, the block's three indices and the grid's three extents.
CALLER_WORDS = 8

FRAME = Struct(
    call=PTR,
    worker=PTR,
    caller=Array(I64, CALLER_WORDS),
    barrier=PTR,  # This and `shuffle` are null unless the call converges.
    shuffle=PTR,
)


def emit_call(b: IRBuilder, op: Op, operands: Sequence[Value]) -> Value | None:
    """The result of `op`, given `operands` that are scalars and pointers."""
    caller, args = operands[:CALLER_WORDS], operands[CALLER_WORDS:]
    frame = b.stack(FRAME.size + SLOT_BYTES * (1 + len(args)))
    for position, word in enumerate(caller):
        FRAME.store(b, frame, "caller", word, position)
    _store_meeting(b, frame, converges=bool(op.attrs["converges"]))
    result = b.ptr_add(frame, FRAME.size)
    for position, arg in enumerate(args, 1):
        stored = b.cast(arg, U8) if arg.type is I1 else arg
        b.ptr_store(b.ptr_add(result, position * SLOT_BYTES), stored)
    reason = b.invoke(op.text("symbol"), [frame], PTR)
    b.require(
        b.cmp_eq(reason, b.const(0, PTR)),
        *(f"the call of '{op.text('callee')}' failed: ", reason),
        code="call-failed",
    )
    if op.result is None:
        return None
    if op.result.type is I1:
        return b.cmp_ne(b.ptr_load(result, U8), 0)
    return b.ptr_load(result, op.result.type)


def _store_meeting(b: IRBuilder, frame: Value, *, converges: bool) -> None:
    if not converges:
        FRAME.store(b, frame, "barrier", 0)
        FRAME.store(b, frame, "shuffle", 0)
        return
    FRAME.store(b, frame, "call", b.compute("cpu.context"))
    FRAME.store(b, frame, "worker", b.compute("cpu.worker"))
    FRAME.store(b, frame, "barrier", b.symbol("cotile_call_barrier"))
    FRAME.store(b, frame, "shuffle", b.symbol("cotile_call_shuffle"))
