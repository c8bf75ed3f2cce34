"""Calls of the fiber scheduler from a kernel. See native/fibers.py."""

from __future__ import annotations

from ....ir import I32, PTR, IRBuilder, Value
from ....ir.builder import Index
from .. import ops as _ops  # noqa: F401  (registers the declarations)
from ..abi import DEADLOCKED


def emit_blocking(b: IRBuilder, native: str, what: str, *args: Index) -> Value:
    """Call a native that may switch fibers, and give its status.

    `what` says what the current line does, for the report of a deadlock.
    """
    worker, site = b.compute("cpu.worker"), b.data(f"line {b.loc.line} {what}")
    status = b.invoke(native, [worker, site, *args], I32)
    with b.scf_if(b.cmp_eq(status, DEADLOCKED)):
        b.require(
            b.cmp_ne(status, DEADLOCKED),
            "deadlock: no thread can go on, as ",
            b.invoke("cotile_blocked", [worker, site], PTR),
            code="deadlock",
            hint="give every wait a trigger that does not itself depend on that wait, "
            "and declare an event that starts out complete with `= ready`",
        )
    return status
