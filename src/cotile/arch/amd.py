"""The AMD GPUs, as far as their limits go."""

from __future__ import annotations

from dataclasses import dataclass

MAX_THREADS = 1024


@dataclass(frozen=True)
class AmdTarget:
    """`wave` counts lanes, and `shared_bytes` is the most LDS for one work-group.

    `registers` is the most vector registers for one lane, accumulation registers
    included, and `register_file` the most for one work-group.
    """

    name: str
    wave: int
    shared_bytes: int
    registers: int
    register_file: int

    @property
    def scratch_bytes(self) -> int:
        """The most private memory for one lane: a wave has just under 8 MiB."""
        return (8 << 20) // self.wave


AMD_GPUS = {
    gpu.name: gpu
    for gpu in (
        AmdTarget("gfx90a", 64, 64 << 10, 512, 128 << 10),
        AmdTarget("gfx942", 64, 64 << 10, 512, 128 << 10),
        AmdTarget("gfx950", 64, 160 << 10, 512, 128 << 10),
        AmdTarget("gfx1030", 32, 64 << 10, 256, 128 << 10),
        AmdTarget("gfx1100", 32, 64 << 10, 256, 192 << 10),
        AmdTarget("gfx1151", 32, 64 << 10, 256, 192 << 10),
        AmdTarget("gfx1201", 32, 64 << 10, 256, 192 << 10),
    )
}
