"""The NVIDIA GPUs that code is generated for."""

from __future__ import annotations

from dataclasses import dataclass

WARP = 32
MAX_THREADS = 1024
REGISTER_FILE = 65536
MAX_THREAD_REGISTERS = 255


@dataclass(frozen=True)
class NvidiaTarget:
    """`shared_bytes` is the most for one block. `ptx` is the ISA version, times 10.

    A multiprocessor holds at most `warps` warps and `blocks` blocks.
    """

    name: str
    capability: int
    shared_bytes: int
    ptx: int
    warps: int = 64
    blocks: int = 32

    @property
    def triple(self) -> str:
        return "nvptx64-nvidia-cuda"

    @property
    def is_hopper(self) -> bool:
        """Whether it has TMA, `wgmma`, `stmatrix`, `setmaxnreg` and clusters."""
        return self.capability == 90

    @property
    def is_exact(self) -> bool:
        """Whether its code uses instructions that later chips lack."""
        return self.name.endswith("a")

    @property
    def has_fp8(self) -> bool:
        return self.capability >= 89


NVIDIA_GPUS = {
    gpu.name: gpu
    for gpu in (
        NvidiaTarget("sm_80", 80, 163 << 10, 80),
        NvidiaTarget("sm_86", 86, 99 << 10, 80, warps=48, blocks=16),
        NvidiaTarget("sm_89", 89, 99 << 10, 84, warps=48, blocks=24),
        NvidiaTarget("sm_90a", 90, 227 << 10, 84),
    )
}


def target_for(capability: int) -> str | None:
    """The newest target whose code runs on a chip, given its capability times 10."""
    able = [
        gpu.name
        for gpu in NVIDIA_GPUS.values()
        if gpu.capability == capability
        or (gpu.capability < capability and not gpu.is_exact)
    ]
    return able[-1] if able else None
