"""C++ calls, which run on the host and are opaque to the emulator."""

from __future__ import annotations

import numpy as np

from ....diagnostics import Diagnostic, LaunchError
from ....ir import Op, PtrType
from ...ops.calls import Call
from ...values import dtype_for
from ..assembler import Assembler
from ..gangs import Gang


def emit_call(asm: Assembler, op: Op, source: Op) -> None:
    """`op` invokes the thunk of the kernel's `call` op `source`."""
    operands = [(asm.slot(value), value.type) for value in op.operands]
    result = None if op.result is None else asm.define(op.result)
    asm.program.calls_out, callee = True, source.text("callee")
    asm.count(op, f"call {callee}", "branch")

    def step(gang: Gang) -> None:
        unit, lanes, launch = gang.unit, gang.lanes, gang.unit.launch
        if launch.caller is None:
            message = f"the C++ function '{callee}' is not loaded"
            hint = "run the file with `cotile run`, or write the function in the kernel"
            raise LaunchError(Diagnostic("missing-function", message, op.loc, hint))
        arguments = [lanes.pick(gang.regs[s], dtype_for(type)) for s, type in operands]
        for position, (_, type) in enumerate(operands):
            if isinstance(type, PtrType):
                arguments[position] = unit.spaces.expose(
                    lanes.threads, arguments[position]
                )
        blocks, numbers = np.divmod(lanes.threads, launch.stride)
        results = []
        unit.changes += 1
        for block in np.unique(blocks):
            chosen = blocks == block
            if source.attrs["converges"]:
                unit.ordering.synchronise(lanes.threads[chosen] // unit.wave_size)
            where = tuple(unit.block_ids[block].tolist()), launch.shape.grid
            given = [argument[chosen] for argument in arguments]
            call = Call(source, numbers[chosen], launch.block_size, *where, given)
            results.append(launch.caller(call))
        if result is not None:
            values = np.concatenate([np.asarray(each) for each in results])
            gang.regs[result] = lanes.spread(values.view(dtype_for(op.value.type)))

    asm.emit(step)
