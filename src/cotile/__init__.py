"""cotile: a tile-kernel compiler."""

from .diagnostics import (
    CompileError,
    Error,
    KernelWarning,
    LaunchError,
    SimulationError,
)

__all__ = ["CompileError", "Error", "KernelWarning", "LaunchError", "SimulationError"]
