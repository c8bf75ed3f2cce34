"""cotile: a tile-kernel compiler."""

from .api import compile, get_num_threads, load, set_num_threads
from .diagnostics import (
    CompileError,
    Error,
    KernelWarning,
    LaunchError,
    SimulationError,
)
from .runtime import Kernel, Module
from .version import VERSION

__version__ = VERSION

__all__ = [
    "CompileError",
    "Error",
    "Kernel",
    "KernelWarning",
    "LaunchError",
    "Module",
    "SimulationError",
    "compile",
    "get_num_threads",
    "load",
    "set_num_threads",
]
