"""Hardware facts, as data. Those of AMD's GPUs are imported when first used."""

from importlib import import_module
from typing import TYPE_CHECKING

from .cpu import CACHE_LINE, CPUS, CpuTarget, cpu_target, host_cpu, runnable_cpus

if TYPE_CHECKING:
    from .amd import AMD_GPUS, ArchTarget
    from .atoms import MfmaAtom, MmaAtom, WmmaAtom, mfma_atom, mma_atom, wmma_atom
    from .banks import lds_conflicts
    from .lane_maps import LaneMap, transposed_read_source
    from .mma import MmaOp
    from .reasons import why_no_atom, why_no_op
    from .residency import Occupancy, occupancy
else:
    _HOMES = (
        ".amd",
        ".atoms",
        ".banks",
        ".lane_maps",
        ".mma",
        ".reasons",
        ".residency",
    )

    def __getattr__(name: str) -> object:
        for home in _HOMES if name in __all__ else ():
            if hasattr(module := import_module(home, __name__), name):
                return getattr(module, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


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
