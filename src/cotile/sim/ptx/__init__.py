"""An emulator that executes PTX text, and finds races and deadlocks as it runs."""

from .device import Device, Module
from .program import Function
from .statistics import Line, Statistics

__all__ = ["Device", "Function", "Line", "Module", "Statistics"]
