"""Keeping `torch.compile` out of our code."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any


def is_being_traced() -> bool:
    """Whether `torch.compile` is reading the caller, which must then use `untraced`."""
    compiler = sys.modules.get("torch.compiler")
    return compiler is not None and compiler.is_dynamo_compiling()


def untraced(function: Callable[..., Any]) -> Any:
    """Else `torch.compile` would rewrite our own code, the compiler's included."""
    return sys.modules["torch.compiler"].disable(function)
