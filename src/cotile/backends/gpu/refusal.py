"""The error for a valid kernel that a GPU back end cannot express."""

from __future__ import annotations

from ...diagnostics import CompileError, Diagnostic
from ...ir import Op


def refusal(op: Op, message: str, hint: str) -> CompileError:
    return CompileError(Diagnostic("gpu-unsupported", message, op.loc, hint))
