"""The `.co` front end, from text to tile IR."""

from .program import (
    CallArgument,
    CallSite,
    CppText,
    Host,
    KernelSlot,
    Options,
    Program,
)

__all__ = [
    "CallArgument",
    "CallSite",
    "CppText",
    "Host",
    "KernelSlot",
    "Options",
    "Program",
]
