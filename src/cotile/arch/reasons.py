"""Why a chip cannot run a matrix instruction, and what to use instead."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .amd import AMD_GPUS, ArchTarget
from .mma import DType, MmaCatalog, MmaOp, amd_name

_Search = Callable[[MmaCatalog], Sequence[MmaOp | None]]


def why_no_op(gpu: ArchTarget, op_id: str) -> str | None:
    """Why `gpu` cannot run the instruction `op_id`, or None if it can."""
    return _reason(gpu, op_id, lambda mma: [mma.by_op_id(op_id)])


def why_no_atom(
    gpu: ArchTarget,
    dtype: DType,
    m: int | None = None,
    n: int | None = None,
    k: int | None = None,
    b_dtype: DType | None = None,
) -> str | None:
    """Why `gpu` has no instruction for these operands, or None if it has one."""
    types = f"{dtype} by {b_dtype}" if b_dtype not in (None, dtype) else str(dtype)
    shape = "x".join(str(extent) for extent in (m, n, k) if extent is not None)
    return _reason(
        gpu,
        f"{shape} matrix instruction for {types}".lstrip(),
        lambda mma: mma.select(dtype, b_dtype, m=m, n=n, k=k),
        gpu.mma.select(dtype, b_dtype),
    )


def _reason(
    gpu: ArchTarget, asked: str, search: _Search, kin: Sequence[MmaOp] = ()
) -> str | None:
    if any(search(gpu.mma)):
        return None
    found = {
        name: op for name, chip in AMD_GPUS.items() for op in search(chip.mma) if op
    }
    if found and not kin:
        wanted = next(iter(found.values()))
        kin = gpu.mma.select(amd_name(wanted.a_dtype), amd_name(wanted.b_dtype))
    elsewhere = f", or compile for {' or '.join(found)}" if found else ""
    # What no chip has here, such as fp4, may yet be in the hardware.
    lacked = asked if found else f"{asked} in cotile's catalogue"
    return f"{gpu.name} has no {lacked}: {_instead(gpu, kin)}{elsewhere}"


def _instead(gpu: ArchTarget, kin: Sequence[MmaOp]) -> str:
    if kin:
        ids = " or ".join(op.op_id for op in kin)
        is_fp8 = kin[0].a_dtype in gpu.fp8_types
        return f"use {ids}" + f" (on {kin[0].a_dtype} by {kin[0].b_dtype})" * is_fp8
    if gpu.mma:
        served = dict.fromkeys(op.a_dtype.name for op in gpu.mma)
        return f"use its {gpu.mma.ops[0].family} instructions for {', '.join(served)}"
    return "it has no matrix instructions at all, so use fma"
