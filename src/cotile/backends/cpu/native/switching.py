"""Moving a thread from one stack to another."""

from __future__ import annotations

from ....arch import CpuTarget
from ....ir import PTR, IRBuilder, KernelDef
from ..structs import Struct
from .function import Function

CONTEXT = Struct(stack=PTR, frame=PTR, resume=PTR)

# `switch(own, other)` saves this context and goes on in the other. A fresh one's
# `resume` is a function that never returns, and gets the context as its argument.
switch = Function("switch_context", (PTR, PTR))

# `prepare(context, top, entry)` makes a fresh one, on a stack aligned to 16 bytes.
prepare = Function("prepare_context", (PTR, PTR, PTR))

_X86_64 = """
    leaq 1f(%rip), %rax
    movq %rsp, 0(%rdi)
    movq %rbp, 8(%rdi)
    movq %rax, 16(%rdi)
    movq %rsi, %rdi
    movq 0(%rdi), %rsp
    movq 8(%rdi), %rbp
    jmpq *16(%rdi)
1:"""
_AARCH64 = """
    adr x9, 1f
    mov x10, sp
    stp x10, x29, [x0]
    str x9, [x0, #16]
    mov x0, x1
    ldp x10, x29, [x0]
    ldr x9, [x0, #16]
    mov sp, x10
    mov x30, xzr
    br x9
1:"""


def _numbered(prefix: str, start: int, stop: int) -> list[str]:
    return [f"{prefix}{number}" for number in range(start, stop)]


def build_switch(cpu: CpuTarget) -> KernelDef:
    """It declares the registers lost, so the compiler saves those that it must."""
    if cpu.machine == "x86_64":
        text, inputs = _X86_64, ["{rdi}", "{rsi}"]
        lost = ["rax", "rbx", "rcx", "rdx", "rdi", "rsi", *_numbered("r", 8, 16)]
    else:
        text, inputs = _AARCH64, ["{x0}", "{x1}"]
        lost = [*_numbered("x", 0, 18), *_numbered("x", 19, 29), "lr"]
        lost += _numbered("d", 8, 16)
    constraints = ",".join([*inputs, *(f"~{{{name}}}" for name in [*lost, "memory"])])
    b = IRBuilder(switch.name, capture_loc=False)
    contexts = [b.param("own", PTR), b.param("other", PTR)]
    b.emit("asm", contexts, text=text, constraints=constraints)
    b.kernel.attrs = {"noinline": True}
    return b.kernel


def build_prepare(cpu: CpuTarget) -> KernelDef:
    """A function starts as if it were called: on x86-64, below a return address."""
    b = IRBuilder(prepare.name, capture_loc=False)
    context, top, entry = (b.param(name, PTR) for name in ("context", "top", "entry"))
    if cpu.machine == "x86_64":
        top = b.ptr_add(top, -8)
        b.ptr_store(top, b.const(0, PTR))
    CONTEXT.store(b, context, "stack", top)
    CONTEXT.store(b, context, "frame", 0)
    CONTEXT.store(b, context, "resume", entry)
    return b.kernel
