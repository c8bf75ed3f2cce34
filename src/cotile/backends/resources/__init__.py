"""What a GPU kernel takes of its chip, read from the code that was made for it."""

from .amd import read_amd_assembly
from .model import CLASSES, Block, FunctionReport, Loop, Mix, Report
from .nvidia import read_sass

__all__ = [
    "CLASSES",
    "Block",
    "FunctionReport",
    "Loop",
    "Mix",
    "Report",
    "read_amd_assembly",
    "read_sass",
]
