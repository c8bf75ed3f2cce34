"""The AMD GPUs. docs/amd-atoms.md gives the source of each fact."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from ..ir import BF8E5M2, BF8E5M2FNUZ, FP8E4M3, FP8E4M3FNUZ, ScalarType
from .banks import LdsBanks
from .instructions import mfma_ops, wmma_ops
from .mma import MmaCatalog

MAX_THREADS = 1024
NARROWEST_WAVE = 32
DEFAULT_ARCH = "gfx950"


class MemoryFeatures(NamedTuple):
    """`direct_to_lds_bytes` lists the widths that a lane can load straight into LDS."""

    direct_to_lds_bytes: tuple[int, ...] = ()
    has_ds_read_tr: bool = False

    @property
    def has_async_lds(self) -> bool:
        return bool(self.direct_to_lds_bytes)


class ResourceLimits(NamedTuple):
    """What one wave may have, and what the waves of a SIMD share.

    `vgprs` and `agprs` are the most for a lane. Both come out of `vgpr_file`, in
    multiples of `vgpr_granule`. An `sgpr_file` of 0 never limits occupancy. The four
    SIMDs of a compute unit (on RDNA, of a work-group processor) share `lds_pool` bytes.
    """

    vgprs: int
    agprs: int
    sgprs: int
    vgpr_file: int
    vgpr_granule: int
    sgpr_file: int
    waves_per_simd: int
    lds_pool: int
    lds_granule: int = 512
    wave_scratch: int = (8 << 20) - 1024
    simds: int = 4
    max_threads_per_block: int = MAX_THREADS


@dataclass(frozen=True, repr=False)
class ArchTarget:
    """One AMD GPU. `fp8_types` is its E4M3 and its E5M2, if it computes with them."""

    name: str
    family: Literal["cdna", "rdna"]
    generation: int
    lds_capacity_bytes: int
    lds: LdsBanks
    limits: ResourceLimits
    memory: MemoryFeatures = MemoryFeatures()  # noqa: RUF009
    fp8_types: tuple[ScalarType, ...] = ()

    def __repr__(self) -> str:
        return self.name

    @staticmethod
    def from_gfx(name: str | ArchTarget) -> ArchTarget:
        """The GPU of that name. Raises `ValueError`, listing the known ones."""
        if isinstance(name, ArchTarget):
            return name
        if not isinstance(name, str) or name not in AMD_GPUS:
            raise ValueError(f"unknown AMD GPU {name!r}: use {', '.join(AMD_GPUS)}")
        return AMD_GPUS[name]

    @property
    def wave_size(self) -> int:
        return self.lds.wave_size

    @property
    def registers(self) -> int:
        """The most vector registers for one lane, accumulation registers included."""
        return self.limits.vgprs + self.limits.agprs

    @property
    def register_file(self) -> int:
        """The most vector registers for all the lanes of one work-group."""
        return self.limits.vgpr_file * self.limits.simds * self.wave_size

    @property
    def chiplets(self) -> int:
        """The dies of the largest part. Each has an L2, and takes blocks in turn."""
        return 8 if self.family == "cdna" and self.generation >= 3 else 1

    @property
    def scratch_bytes(self) -> int:
        """The most private memory for one lane."""
        return self.limits.wave_scratch // self.wave_size

    @cached_property
    def mma(self) -> MmaCatalog:
        ops = mfma_ops if self.family == "cdna" else wmma_ops
        return MmaCatalog(self.name, tuple(ops(self.generation, self.fp8_types)))

    def fits_lds(self, size: int) -> bool:
        """Whether one work-group may have `size` bytes of LDS."""
        return size <= self.lds_capacity_bytes


_KIB64, _KIB160 = 64 << 10, 160 << 10
_OCP, _FNUZ = (FP8E4M3, BF8E5M2), (FP8E4M3FNUZ, BF8E5M2FNUZ)
_CDNA = ResourceLimits(256, 256, 102, 512, 8, 800, 8, _KIB64)
_CDNA4 = _CDNA._replace(lds_pool=_KIB160, lds_granule=1280)
_RDNA2 = ResourceLimits(256, 0, 106, 1024, 16, 0, 16, 2 * _KIB64, 1024)
_RDNA3 = _RDNA2._replace(vgpr_file=1536, vgpr_granule=24, wave_scratch=(8 << 20) - 256)
_RDNA4 = _RDNA3._replace(wave_scratch=(64 << 20) - 256)
_DWORD_TO_LDS = MemoryFeatures((1, 2, 4))
_CDNA4_MEMORY = MemoryFeatures((1, 2, 4, 12, 16), has_ds_read_tr=True)
_RDNA4_BANKS = LdsBanks(32, interleaves_wide_reads=False)

AMD_GPUS = {
    gpu.name: gpu
    for gpu in (
        ArchTarget("gfx90a", "cdna", 2, _KIB64, LdsBanks(64), _CDNA, _DWORD_TO_LDS),
        ArchTarget(
            "gfx942", "cdna", 3, _KIB64, LdsBanks(64), _CDNA, _DWORD_TO_LDS, _FNUZ
        ),
        ArchTarget(
            "gfx950", "cdna", 4, _KIB160, LdsBanks(64, 64), _CDNA4, _CDNA4_MEMORY, _OCP
        ),
        ArchTarget("gfx1030", "rdna", 2, _KIB64, LdsBanks(32), _RDNA2, _DWORD_TO_LDS),
        ArchTarget("gfx1100", "rdna", 3, _KIB64, LdsBanks(32), _RDNA3),
        ArchTarget("gfx1151", "rdna", 3, _KIB64, LdsBanks(32), _RDNA3),
        ArchTarget("gfx1201", "rdna", 4, _KIB64, _RDNA4_BANKS, _RDNA4, fp8_types=_OCP),
    )
}
