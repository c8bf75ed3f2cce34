"""The errors of PTX text."""

from __future__ import annotations

from ..gpu.faults import Fault


def malformed(message: str) -> Fault:
    return Fault("invalid-ptx", message)


def unsupported(what: str) -> Fault:
    return Fault("unknown-instruction", f"the emulator does not know {what}")
