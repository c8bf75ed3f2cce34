"""What a chip can run. LLVM ends the process on anything else, so this comes first."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ...arch import AMD_GPUS, ArchTarget, why_no_op
from ...diagnostics import CompileError, Diagnostic
from ...ir import KernelDef, Op, PtrType
from ...ir.ops.low import accessed_type
from ...ir.types import element_of
from ..gpu.refusal import refusal
from ..llvm.printer import PRINTED_OPS
from .legalise.rewriter import DIRECT_LOADS, HANDLERS

# Room on the stack for spilled registers, and for aligning each array.
_SPILL_BYTES, _STACK_ALIGNMENT = 8 << 10, 64
_LOWERED_LATER = ("assert", "print", "gpu.counter")
_KNOWN = frozenset((*PRINTED_OPS, *HANDLERS, *_LOWERED_LATER))


def _lacking(op: Op, message: str, hint: str) -> CompileError:
    return CompileError(Diagnostic("amd-instruction", message, op.loc, hint))


def _chips(has: Callable[[ArchTarget], bool]) -> str:
    return " or ".join(name for name, gpu in AMD_GPUS.items() if has(gpu))


def _check_mma(op: Op, gpu: ArchTarget) -> None:
    name = op.text("op")
    if (mma := gpu.mma.by_op_id(name)) is None:
        problem, _, hint = str(why_no_op(gpu, name)).partition(": ")
        raise _lacking(op, problem, hint)
    given = [value.type for value in op.operands]
    wanted = [mma.a_type, mma.b_type, mma.c_type]
    if given == wanted:
        return
    fitting = [o.op_id for o in gpu.mma if given == [o.a_type, o.b_type, o.c_type]]
    raise _lacking(
        op,
        f"on {gpu.name}, {name} takes {', '.join(map(str, wanted))}, but was given "
        + ", ".join(map(str, given)),
        "make the fragments with the types of the chip's `MmaOp`"
        + (f", or use {' or '.join(fitting)}" if fitting else ""),
    )


def _check_direct_load(op: Op, gpu: ArchTarget) -> None:
    size, sizes = op.number("bytes"), gpu.memory.direct_to_lds_bytes
    if size not in sizes:
        others = _chips(lambda chip: size in chip.memory.direct_to_lds_bytes)
        raise _lacking(
            op,
            f"{gpu.name} cannot load {size} bytes a lane straight into LDS",
            "load 1 dword at a time, " * (4 in sizes)
            + f"load into registers and store to LDS, or compile for {others}",
        )


def _check_transposing_read(op: Op, gpu: ArchTarget) -> None:
    if not gpu.memory.has_ds_read_tr:
        others = _chips(lambda chip: chip.memory.has_ds_read_tr)
        raise _lacking(
            op,
            f"{gpu.name} has no transposing read of LDS",
            f"transpose as you store to LDS, or compile for {others}",
        )


def _check_barrier(op: Op, gpu: ArchTarget) -> None:
    if op.text("scope") not in ("group", "block"):
        message = f"{gpu.name} has no barrier for a {op.text('scope')}"
        raise refusal(op, message, "synchronise a wave or a whole block")


def _check_access(op: Op, gpu: ArchTarget) -> None:
    if not (align := op.number("align")):
        return
    data = accessed_type(op)
    least = 8 if isinstance(data, PtrType) else element_of(data).size
    if align < 0 or align & align - 1 or (op.attrs["atomic"] and align < least):
        message = f"{gpu.name} cannot access {data} at an alignment of {align} bytes"
        hint = "use a power of two, and for an atomic access at least the value's size"
        raise refusal(op, message, hint)


_CHECKS: Mapping[str, Callable[[Op, ArchTarget], None]] = {
    "amd.mma": _check_mma,
    **dict.fromkeys(DIRECT_LOADS, _check_direct_load),
    "amd.ds_read_tr": _check_transposing_read,
    "barrier": _check_barrier,
    **dict.fromkeys(("ptr_load", "ptr_store"), _check_access),
}


def _check_attributes(function: KernelDef, gpu: ArchTarget) -> None:
    limits = {
        "threads": range(1, gpu.limits.max_threads_per_block + 1),
        "max_workgroup_size": range(1, gpu.limits.max_threads_per_block + 1),
        "waves_per_eu": range(1, gpu.limits.waves_per_simd + 1),
        "lds_bytes": range(gpu.lds_capacity_bytes + 1),
    }
    for name, allowed in limits.items():
        value = function.attrs.get(name, allowed[0])
        if type(value) is not int or value not in allowed:
            message = f"`{name}` is {value!r}, which {gpu.name} does not allow"
            hint = f"use {allowed[0]} to {allowed[-1]}"
            found = Diagnostic("gpu-unsupported", message, function.loc, hint)
            raise CompileError(found)


def check_function(function: KernelDef, gpu: ArchTarget) -> None:
    """Raise `CompileError` at the first thing that `gpu` cannot do."""
    _check_attributes(function, gpu)
    stack, room = 0, gpu.scratch_bytes - _SPILL_BYTES
    for op in function.body.walk():
        if (check := _CHECKS.get(op.name)) is not None:
            check(op, gpu)
        elif op.name not in _KNOWN:
            message = f"{gpu.name} cannot run '{op.name}' in device code"
            raise refusal(op, message, "write it with the builder's lane ops")
        elif op.name == "stack":
            stack += op.number("bytes") + _STACK_ALIGNMENT
            if stack > room:
                message = f"a thread's arrays exceed the {room} bytes of {gpu.name}"
                raise refusal(op, message, "use shared or global memory")


def check_linkable(op: Op, gpu: ArchTarget) -> None:
    """Refuse a reference to other code, which only the emulator can follow."""
    if op.name in ("invoke", "symbol") and not op.text("name").startswith("llvm."):
        name = repr(op.text("name")) if op.text("name") else "a function pointer"
        message = f"code for {gpu.name} is linked alone, and cannot refer to {name}"
        raise refusal(op, message, "write it in the kernel, or pass memory to it")
