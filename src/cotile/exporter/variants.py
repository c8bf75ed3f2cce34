"""The instruction sets and GPU targets that a library holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..arch import AMD_GPUS, CpuTarget, cpu_target
from ..arch.cpu import CPUS, host_machine
from ..arch.nvidia import NVIDIA_GPUS
from ..backends.llvm.machines import baseline
from ..runtime.gpu.vendors import AMD, NVIDIA, Vendor
from ..runtime.targets import find_target
from .subjects import bad_option


@dataclass(frozen=True)
class Variant:
    """`cpu` runs its code, or a GPU's host code."""

    name: str
    cpu: CpuTarget
    vendor: Vendor | None = None

    @property
    def target(self) -> str:
        return self.name if self.vendor else "cpu"

    @property
    def family(self) -> str:
        return self.vendor.api if self.vendor else "cpu"


def choose_variants(targets: Sequence[str], cpus: Sequence[str]) -> list[Variant]:
    """In the order in which a library tries them, whatever the order here."""
    names = {find_target(target).name for target in targets}
    if not names or "sim" in names:
        message = "the simulator needs Python" if names else "no target is given"
        raise bad_option(message, "export for cpu, or for a GPU of `cotile targets`")
    if cpus and "cpu" not in names:
        raise bad_option("a CPU is named, but not the target cpu", "add that target")
    # The runtime library has inline assembly, which llvmlite reads only for its host.
    machine = host_machine()
    for cpu in (cpu for cpu in map(cpu_target, cpus) if cpu.machine != machine):
        message = f"{cpu.name} is for {cpu.machine}, and this machine is {machine}"
        raise bad_option(message, f"make that export on an {cpu.machine} machine")
    kindred = [cpu for cpu in CPUS.values() if cpu.machine == machine]
    chosen = [cpu for cpu in kindred if not cpus or cpu.name in cpus]
    host = baseline(kindred[0])
    nvidia = sorted(NVIDIA_GPUS, key=lambda name: -NVIDIA_GPUS[name].capability)
    return [
        *(Variant(cpu.name, cpu) for cpu in chosen if "cpu" in names),
        *(Variant(name, host, NVIDIA) for name in nvidia if name in names),
        *(Variant(name, host, AMD) for name in AMD_GPUS if name in names),
    ]
