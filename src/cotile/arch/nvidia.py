"""The NVIDIA GPUs that code is generated for."""

from __future__ import annotations

from dataclasses import dataclass

WARP = 32
MAX_THREADS = 1024
REGISTER_FILE = 65536
MAX_THREAD_REGISTERS = 255


@dataclass(frozen=True)
class NvidiaTarget:
    """`shared_bytes` is the most for one block. `ptx` is the ISA version, times 10."""

    name: str
    capability: int
    shared_bytes: int
    ptx: int

    @property
    def triple(self) -> str:
        return "nvptx64-nvidia-cuda"

    @property
    def is_hopper(self) -> bool:
        """Whether it has TMA, `wgmma`, `stmatrix`, `setmaxnreg` and clusters."""
        return self.capability == 90

    @property
    def has_fp8(self) -> bool:
        return self.capability >= 89


NVIDIA_GPUS = {
    gpu.name: gpu
    for gpu in (
        NvidiaTarget("sm_80", 80, 163 << 10, 80),
        NvidiaTarget("sm_86", 86, 99 << 10, 80),
        NvidiaTarget("sm_89", 89, 99 << 10, 84),
        NvidiaTarget("sm_90a", 90, 227 << 10, 84),
    )
}
