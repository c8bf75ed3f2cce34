"""What a helper thread must, and must not, share with the thread that it serves."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from ....arch import CpuTarget
from ....ir import PTR, IRBuilder, KernelDef
from . import libc
from .function import Function

# A thread's rounding mode and its treatment of subnormals, to and from an `I64`.
save_float_mode = Function("save_float_mode", (PTR,))
load_float_mode = Function("load_float_mode", (PTR,))

_X86_64 = "stmxcsr ($0)", "ldmxcsr ($0)"
_AARCH64 = "mrs x9, fpcr\nstr x9, [$0]", "ldr x9, [$0]\nmsr fpcr, x9"

# A thread's own faults, and a profiler's samples, are of no use on another thread.
_OWN_SIGNALS = ("BUS", "FPE", "ILL", "PROF", "SEGV", "SYS", "TRAP")


def build_float_modes(cpu: CpuTarget) -> list[KernelDef]:
    texts, lost = (_X86_64, "") if cpu.machine == "x86_64" else (_AARCH64, ",~{x9}")
    functions = []
    for function, text in zip((save_float_mode, load_float_mode), texts, strict=True):
        b = IRBuilder(function.name, capture_loc=False)
        constraints = f"r{lost},~{{memory}}"
        b.emit("asm", [b.param("mode", PTR)], text=text, constraints=constraints)
        functions.append(b.kernel)
    return functions


@contextmanager
def blocking_signals(b: IRBuilder) -> Iterator[None]:
    """A thread that starts inside leaves the process's signals to its own threads."""
    blocked, before = (b.stack(libc.SIGSET_BYTES) for _ in range(2))
    libc.sigfillset.run(b, blocked)
    for name in _OWN_SIGNALS:
        libc.sigdelset.run(b, blocked, int(getattr(signal, f"SIG{name}")))
    libc.sigmask.run(b, int(signal.SIG_SETMASK), blocked, before)
    yield
    libc.sigmask.run(b, int(signal.SIG_SETMASK), before, 0)
