"""Lane ops, `amd.*` ops and the numerical contract, as LLVM's AMDGPU intrinsics."""

from .rewriter import legalise

__all__ = ["legalise"]
