"""The production GEMM for AMD GPUs. docs/amd-gemm.md is its manual."""

from .kernel import build_universal_gemm
from .plan import is_valid_spec
from .spec import DataSpec, TileSpec, TraitSpec, UniversalGemmSpec

__all__ = [
    "DataSpec",
    "TileSpec",
    "TraitSpec",
    "UniversalGemmSpec",
    "build_universal_gemm",
    "is_valid_spec",
]
