"""`mma` on AMD GPUs, and the layouts that suit it."""

from .multiply import multiply
from .tiling import AmdTiling

__all__ = ["AmdTiling", "multiply"]
