"""Hardware facts, as data."""

from .amd import AMD_GPUS, ArchTarget
from .atoms import MfmaAtom, MmaAtom, WmmaAtom, mfma_atom, mma_atom, wmma_atom
from .banks import lds_conflicts
from .cpu import CACHE_LINE, CPUS, CpuTarget, cpu_target, host_cpu, runnable_cpus
from .lane_maps import LaneMap, transposed_read_source
from .mma import MmaOp
from .reasons import why_no_atom, why_no_op
from .residency import Occupancy, occupancy

__all__ = [
    "AMD_GPUS",
    "CACHE_LINE",
    "CPUS",
    "ArchTarget",
    "CpuTarget",
    "LaneMap",
    "MfmaAtom",
    "MmaAtom",
    "MmaOp",
    "Occupancy",
    "WmmaAtom",
    "cpu_target",
    "host_cpu",
    "lds_conflicts",
    "mfma_atom",
    "mma_atom",
    "occupancy",
    "runnable_cpus",
    "transposed_read_source",
    "why_no_atom",
    "why_no_op",
    "wmma_atom",
]
