"""Asking Linux for AMX's registers, without which their first use kills the process.

A grant is for the whole process, and raises the least size of its signal stacks. So
only a kernel that has such a product asks.
"""

from __future__ import annotations

from ....arch.cpu import AMX_STATE, ARCH_PRCTL, REQUEST_STATE, CpuTarget
from ....ir import I64, IRBuilder, KernelDef
from ...accumulators import compute_type
from .terms import choose_packed_terms

_SYSCALL = "={rax},0,{rdi},{rsi},~{rcx},~{r11}"


def _uses_amx(kernel: KernelDef, cpu: CpuTarget) -> bool:
    for op in kernel.body.walk():
        if op.name == "cpu.mma" and not op.args("meta"):
            acc, left, right = (op.arg(name).elem for name in ("acc", "a", "b"))
            if choose_packed_terms(cpu, compute_type(acc), left, right).matrix:
                return True
    return False


def emit_permission(b: IRBuilder, kernel: KernelDef, cpu: CpuTarget) -> None:
    """At the start of `kernel`, so that a refusal leaves its tensors untouched."""
    if not (cpu.has_amx and _uses_amx(kernel, cpu)):
        return
    granted = b.symbol("amx.granted", I64.size)
    with b.scf_if(b.cmp_eq(b.ptr_load(granted, I64, atomic=True), 0)):
        args = b.indices((ARCH_PRCTL, REQUEST_STATE, AMX_STATE))
        call = b.emit("asm", args, type=I64, text="syscall", constraints=_SYSCALL)
        b.require(
            b.cmp_eq(call.value, 0),
            "Linux refuses this process the registers of AMX",
            code="unsupported-cpu",
            hint="give each signal stack at least 16 KB, or set COTILE_CPU=avx512",
        )
        b.ptr_store(granted, b.index(1), atomic=True)
