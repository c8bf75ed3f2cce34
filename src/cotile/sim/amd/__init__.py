"""An emulator of AMD GPUs, which runs the low IR that is printed for LLVM."""

from ..gpu.statistics import Line, Statistics
from .device import Device, param_sizes

__all__ = ["Device", "Line", "Statistics", "param_sizes"]
