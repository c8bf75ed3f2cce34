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
from .reader import preprocess_file, read_file, read_text

__all__ = [
    "CallArgument",
    "CallSite",
    "CppText",
    "Host",
    "KernelSlot",
    "Options",
    "Program",
    "preprocess_file",
    "read_file",
    "read_text",
]
