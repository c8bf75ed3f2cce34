"""What LLVM is told about each machine, in this process or on a command line."""

from __future__ import annotations

from ...arch.cpu import CPUS, CpuTarget
from ...arch.nvidia import NvidiaTarget
from ...ir.file import Machine

# Addresses in shared and local memory then take one register instead of two.
NVPTX_OPTIONS = ("--nvptx-short-ptr",)
AMDGCN_OPTIONS = (
    # Private arrays would otherwise land in the LDS that a launch adds to the kernel's.
    "--disable-promote-alloca-to-lds",
    # Sums stay in ordinary registers while those last, and need no copying in or out.
    "--amdgpu-mfma-vgpr-form",
)
_PIC = "--relocation-model=pic"


def baseline(cpu: CpuTarget) -> CpuTarget:
    """The narrowest instruction set of its kind, for host code that goes elsewhere."""
    return [other for other in CPUS.values() if other.machine == cpu.machine][-1]


def cpu_machine(cpu: CpuTarget) -> Machine:
    return Machine(cpu.triple, cpu.llvm_cpu, cpu.llvm_features, _PIC)


def nvptx_machine(gpu: NvidiaTarget) -> Machine:
    return Machine(gpu.triple, gpu.name, f"+ptx{gpu.ptx}", " ".join(NVPTX_OPTIONS))


def amdgcn_machine(triple: str, chip: str) -> Machine:
    return Machine(triple, chip, "", " ".join([_PIC, *AMDGCN_OPTIONS]))
