"""The instructions. Importing a module registers its decoders."""

from . import (
    accesses,
    atomics,
    bits,
    bulk,
    comparisons,
    control,
    conversions,
    copies,
    floats,
    integers,
    matrices,
    mbarriers,
    moves,
    synchronisation,
    warps,
    wgmma,
)

__all__ = [
    "accesses",
    "atomics",
    "bits",
    "bulk",
    "comparisons",
    "control",
    "conversions",
    "copies",
    "floats",
    "integers",
    "matrices",
    "mbarriers",
    "moves",
    "synchronisation",
    "warps",
    "wgmma",
]
