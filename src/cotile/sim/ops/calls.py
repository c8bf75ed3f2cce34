"""C++ calls, which run outside the simulator and are opaque to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...diagnostics import Diagnostic, LaunchError, Note
from ...ir import Op, PtrType, TensorType, Value
from ...ir.arithmetic import Array
from ..assembler import Assembler, handles
from ..storage import tags_of
from ..strands import Strand
from ..values import dtype_for, per_lane
from ..views import locate
from .elements import pointers_to


@dataclass(frozen=True)
class Call:
    """The threads of one block that reach a `call` together.

    `threads` are their numbers, out of `block_size`. `arguments` has an array for each
    operand, with an entry for each thread: a scalar, or the real address of dense
    memory as i64. Host code has one thread, and an empty `block` and `grid`.
    """

    op: Op
    threads: Array
    block_size: int
    block: tuple[int, ...]
    grid: tuple[int, ...]
    arguments: Sequence[Array]


# Makes the call for each thread, and gives an array of results if the op has one.
Caller = Callable[[Call], Array | None]


@handles("call")
def _op_call(asm: Assembler, op: Op) -> None:
    result = None if op.result is None else asm.define(op.result)

    def step(strand: Strand) -> None:
        unit, run = strand.unit, strand.unit.run
        if run.caller is None:
            message = f"the C++ function '{op.text('callee')}' is not loaded"
            hint = "run the file with `cotile run`, or write the function in the kernel"
            raise LaunchError(Diagnostic("missing-function", message, op.loc, hint))
        threads = per_lane(strand.actors, len(strand.lanes))
        arguments = [_argument(strand, op, value, threads) for value in op.args("args")]
        blocks, numbers = np.divmod(threads, unit.threads)
        results = []
        run.changes += 1
        for block in np.unique(blocks):
            chosen = blocks == block
            if op.attrs["converges"]:
                unit.order.synchronise(threads[chosen])
                _note_opaque(strand, op, "")
            index = unit.names.blocks[block] if unit.launch else ()
            given = [argument[chosen] for argument in arguments]
            call = Call(op, numbers[chosen], unit.threads, index, unit.grid, given)
            results.append(run.caller(call))
        if result is not None:
            values = [np.asarray(r, dtype_for(op.value.type)) for r in results]
            strand.regs[result] = strand.spread(np.concatenate(values))

    asm.emit(step)


def _argument(strand: Strand, op: Op, value: Value, threads: Array) -> Array:
    if isinstance(value.type, TensorType):
        pieces = locate(value, [0] * value.type.rank, strand.read)
        return _real_addresses(strand, op, pointers_to(strand, pieces), threads)
    values = per_lane(strand.read(value), len(threads), dtype_for(value.type))
    is_pointer = isinstance(value.type, PtrType)
    return _real_addresses(strand, op, values, threads) if is_pointer else values


def _real_addresses(strand: Strand, op: Op, pointers: Array, threads: Array) -> Array:
    """The callee may write anywhere in these buffers, so they now count as written."""
    unit, real, tags = strand.unit, pointers.copy(), tags_of(pointers)
    for tag in np.unique(tags):
        chosen = tags == tag
        if (root := unit.run.storage.target(int(pointers[chosen][0]))) is not None:
            buffer = unit.buffer(root)
            rows = per_lane(buffer.row_of(threads[chosen]), int(chosen.sum()))
            start = buffer.data.ctypes.data + rows * buffer.length * buffer.layout.grain
            real[chosen] += start - unit.run.storage.pointer(root)
            buffer.trust(rows)
            shared = unit.launch and buffer.layout.space in ("global", "shared")
            _note_opaque(strand, op, buffer.layout.name if shared else "")
    return real


def _note_opaque(strand: Strand, op: Op, shared: str) -> None:
    findings, callee = strand.unit.findings, op.text("callee")
    message = f"the C++ call to '{callee}' is opaque to the simulator"
    findings.opaque.setdefault(op.loc, Note(message, op.loc))
    if shared:
        message += f": its accesses to {shared} are not checked for races"
        hint = "write the function in the kernel to have them checked"
        findings.warn(Diagnostic("opaque-call", message, op.loc, hint, "warning"))
