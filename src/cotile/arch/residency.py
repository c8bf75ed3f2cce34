"""How many waves of a kernel a GPU keeps resident."""

from __future__ import annotations

from typing import NamedTuple

from .amd import ArchTarget
from .nvidia import REGISTER_FILE, WARP, NvidiaTarget

# An NVIDIA multiprocessor has four schedulers, and keeps some shared memory a block.
_PARTITIONS, _RESERVED_SHARED = 4, 1024


class Occupancy(NamedTuple):
    """`workgroups` counts those of a compute unit, or of RDNA's work-group processor.

    `limiter` is "waves" (the hardware's slots), "vgprs", "sgprs" or "lds".
    """

    waves_per_simd: int
    workgroups: int
    limiter: str


def _rounded(amount: int, granule: int) -> int:
    return max(-(-amount // granule), 1) * granule


def occupancy(
    gpu: ArchTarget, *, threads: int, vgprs: int, sgprs: int = 0, lds_bytes: int = 0
) -> Occupancy:
    """For work-groups of `threads`. `vgprs` includes the accumulation registers.

    Only whole work-groups are resident. All zeros mean that not even one fits.
    """
    limits, waves = gpu.limits, _rounded(threads, gpu.wave_size) // gpu.wave_size
    per_simd = {
        "waves": limits.waves_per_simd,
        "vgprs": limits.vgpr_file // _rounded(vgprs, limits.vgpr_granule),
    }
    if limits.sgpr_file and sgprs:
        per_simd["sgprs"] = limits.sgpr_file // sgprs
    groups = {name: most * limits.simds // waves for name, most in per_simd.items()}
    if lds_bytes:
        fitting = limits.lds_pool // _rounded(lds_bytes, limits.lds_granule)
        groups["lds"] = fitting if gpu.fits_lds(lds_bytes) else 0
    limiter = min(groups, key=groups.__getitem__)
    busiest = -(-groups[limiter] * waves // limits.simds)
    return Occupancy(busiest, groups[limiter], limiter)


def nvidia_occupancy(
    gpu: NvidiaTarget, threads: int, registers: int, shared_bytes: int
) -> Occupancy:
    """In AMD's terms: a SIMD is a scheduler. The `limiter` may also be "blocks"."""
    warps = _rounded(threads, WARP) // WARP
    per_partition = REGISTER_FILE // _PARTITIONS // (_rounded(registers, 8) * WARP)
    taken = _rounded(shared_bytes + _RESERVED_SHARED, 128)
    blocks = {
        "waves": gpu.warps // warps,
        "blocks": gpu.blocks,
        "vgprs": per_partition * _PARTITIONS // warps,
        "lds": (gpu.shared_bytes + _RESERVED_SHARED) // taken,
    }
    limiter = min(blocks, key=blocks.__getitem__)
    return Occupancy(
        -(-blocks[limiter] * warps // _PARTITIONS), blocks[limiter], limiter
    )
