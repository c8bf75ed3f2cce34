"""From a source to a callable: targets, the cache, arguments and launching."""

from .module import Kernel, Module
from .source import Source
from .targets import TARGETS, Backend, Code, Launcher, Target, open_backend

__all__ = [
    "TARGETS",
    "Backend",
    "Code",
    "Kernel",
    "Launcher",
    "Module",
    "Source",
    "Target",
    "open_backend",
]
