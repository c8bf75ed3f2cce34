"""The CPUs that code is generated for."""

from __future__ import annotations

import ctypes
import os
import platform
import sys
from dataclasses import dataclass
from functools import cache

from ..diagnostics import CompileError, Diagnostic

CACHE_LINE = 64
# Linux's `arch_prctl`, its questions which registers there are and whether a process
# may have some, and the number of AMX's.
ARCH_PRCTL, SUPPORTED_STATE, REQUEST_STATE, AMX_STATE = 158, 0x1021, 0x1023, 18


@dataclass(frozen=True)
class CpuTarget:
    """An instruction set, and the figures that code generation depends on.

    `features` are LLVM's names, and are all that the code may use: `llvm_cpu` is a
    baseline that implies no others. A machine must also have the features `marks`,
    which only tell its make.
    """

    name: str
    machine: str
    llvm_cpu: str
    features: tuple[str, ...]
    vector_bytes: int
    vector_registers: int
    marks: tuple[str, ...] = ()

    @property
    def triple(self) -> str:
        if sys.platform == "darwin":
            return f"{self.machine}-apple-darwin"
        return f"{self.machine}-unknown-linux-gnu"

    @property
    def llvm_features(self) -> str:
        return ",".join(f"+{feature}" for feature in self.features)

    @property
    def has_masks(self) -> bool:
        """Whether a masked load or store costs no more than a plain one."""
        return "avx512f" in self.features

    @property
    def has_amx(self) -> bool:
        return "amx-tile" in self.features

    @property
    def has_fma(self) -> bool:
        return "fma" in self.features or "neon" in self.features

    def lanes(self, element_bytes: int) -> int:
        """How many elements fill one vector register."""
        return self.vector_bytes // element_bytes


_AVX2 = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl")
# Named for AMD's chips, the only ones on which `vdpbf16ps` was timed against FMAs.
_ZEN4 = (*_AVX512, "avx512vnni", "avx512bf16")
_AMX = (*_AVX512, "avx512vnni", "amx-tile", "amx-bf16", "amx-int8")

# Widest first within a machine.
CPUS = {
    cpu.name: cpu
    for cpu in (
        CpuTarget("amx", "x86_64", "x86-64-v4", _AMX, 64, 32),
        CpuTarget("zen4", "x86_64", "x86-64-v4", _ZEN4, 64, 32, ("sse4a",)),
        CpuTarget("avx512", "x86_64", "x86-64-v4", _AVX512, 64, 32),
        CpuTarget("avx2", "x86_64", "x86-64-v3", _AVX2, 32, 16),
        CpuTarget("sse4", "x86_64", "x86-64-v2", ("sse4.2", "popcnt"), 16, 16),
        CpuTarget("neon", "aarch64", "generic", ("neon", "fp-armv8"), 16, 32),
    )
}

_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}


def host_machine() -> str:
    machine = platform.machine().lower()
    return _MACHINES.get(machine, machine)


@cache
def runnable_cpus() -> tuple[CpuTarget, ...]:
    """The instruction sets that this machine executes, widest first."""
    candidates = [cpu for cpu in CPUS.values() if cpu.machine == host_machine()]
    if host_machine() != "x86_64":
        return tuple(candidates)
    from llvmlite.binding import get_host_cpu_features

    present = get_host_cpu_features()
    return tuple(
        cpu
        for cpu in candidates
        if all(map(present.get, cpu.features + cpu.marks))
        and (not cpu.has_amx or _is_amx_offered())
    )


def _is_amx_offered() -> bool:
    """It is from Linux 5.16 on. This changes nothing in the process."""
    states = ctypes.c_uint64()
    if sys.platform == "linux":
        question = map(ctypes.c_long, (ARCH_PRCTL, SUPPORTED_STATE))
        ctypes.CDLL(None).syscall(*question, ctypes.byref(states))
    return bool(states.value >> AMX_STATE & 1)


def cpu_target(name: str) -> CpuTarget:
    """The instruction set called `name`, whether or not this machine has it."""
    if name not in CPUS:
        raise CompileError(
            Diagnostic(
                "unknown-cpu",
                f"there is no CPU called '{name}'",
                hint=f"choose one of {', '.join(CPUS)}",
            )
        )
    return CPUS[name]


def host_cpu() -> CpuTarget:
    """The instruction set that `COTILE_CPU` names, or else this machine's widest."""
    runnable = runnable_cpus()
    name = os.environ.get("COTILE_CPU")
    if runnable and (not name or cpu_target(name) in runnable):
        return cpu_target(name) if name else runnable[0]
    choices = ", ".join(cpu.name for cpu in runnable)
    raise CompileError(
        Diagnostic(
            "unsupported-cpu",
            f"this {host_machine()} machine cannot run {name or 'any of our'} code",
            hint=f"set COTILE_CPU to one of {choices}, or unset it"
            if runnable
            else "use an x86-64 CPU with SSE4.2, or an AArch64 one",
        )
    )
