"""An emulator that executes PTX text, and finds races and deadlocks as it runs."""

from ..gpu.statistics import Line, Statistics
from .device import Device, Module
from .program import Function

__all__ = ["Device", "Function", "Line", "Module", "Statistics"]
