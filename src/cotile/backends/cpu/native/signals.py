"""A word that one thread waits on: first spinning, and then asleep."""

from __future__ import annotations

from ....arch import CpuTarget
from ....ir import I64, PTR, IRBuilder, KernelDef, Value
from ..structs import Struct
from . import libc
from .function import Function, break_if, is_set, native, return_if

SIGNAL = Struct(value=I64, asleep=I64, mutex=libc.OPAQUE, wake=libc.OPAQUE)

# Waking a sleeper takes tens of microseconds, so a waiter stays up for a few hundred.
# After the first part it offers its CPU to any thread that has work to do.
_SPINS = 2000
_YIELDS = 400

_relax = Function("relax")


def build_relax(cpu: CpuTarget) -> KernelDef:
    """The instruction that tells a core that it is only waiting."""
    b = IRBuilder(_relax.name, capture_loc=False)
    b.emit("asm", text="pause" if cpu.machine == "x86_64" else "isb")
    return b.kernel


@native(PTR)
def init_signal(b: IRBuilder, signal: Value) -> None:
    libc.memset.run(b, signal, 0, SIGNAL.size)
    libc.mutex_init.run(b, SIGNAL.address(b, signal, "mutex"), 0)
    libc.cond_init.run(b, SIGNAL.address(b, signal, "wake"), 0)


@native(PTR, I64)
def post(b: IRBuilder, signal: Value, value: Value) -> None:
    """Set the value. It makes no system call unless the waiter is asleep."""
    SIGNAL.store(b, signal, "value", value, atomic=True)
    with b.scf_if(is_set(b, SIGNAL.load(b, signal, "asleep", atomic=True))):
        # The waiter holds the mutex from its last look at the value until it sleeps.
        mutex = SIGNAL.address(b, signal, "mutex")
        libc.mutex_lock.run(b, mutex)
        libc.mutex_unlock.run(b, mutex)
        libc.cond_signal.run(b, SIGNAL.address(b, signal, "wake"))


@native(PTR, I64, result=I64)
def await_change(b: IRBuilder, signal: Value, seen: Value) -> None:
    """Wait for the value to differ from `seen`, and give it."""
    with b.scf_for(0, _SPINS + _YIELDS) as attempt:
        value = SIGNAL.load(b, signal, "value", atomic=True)
        return_if(b, b.cmp_ne(value, seen), value)
        _relax.run(b)
        with b.scf_if(attempt >= _SPINS):
            libc.sched_yield.run(b)
    mutex = SIGNAL.address(b, signal, "mutex")
    libc.mutex_lock.run(b, mutex)
    SIGNAL.store(b, signal, "asleep", 1, atomic=True)
    with b.loop():
        break_if(b, b.cmp_ne(SIGNAL.load(b, signal, "value", atomic=True), seen))
        libc.cond_wait.run(b, SIGNAL.address(b, signal, "wake"), mutex)
    SIGNAL.store(b, signal, "asleep", 0, atomic=True)
    libc.mutex_unlock.run(b, mutex)
    b.ret(SIGNAL.load(b, signal, "value", atomic=True))
