"""A finished call's failure and warnings, as diagnostics."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from dataclasses import replace

from ...backends.cpu.abi import CALL, REPORT, Refusal
from ...diagnostics import Diagnostic
from ...ir import KernelDef
from ...ir.core import STRIDES_HINT

_HINTS = {
    Refusal.OUT_OF_MEMORY: "use smaller tensors or buffers",
    Refusal.ARGUMENT_DTYPE: "convert it: a kernel never converts a tensor itself",
    Refusal.ARGUMENT_RANK: "reshape it, or check the order of the arguments",
    Refusal.ARGUMENT_SHAPE: "pass a tensor of the declared shape",
    Refusal.ARGUMENT_READ_ONLY: "pass a writable tensor, such as a copy",
    Refusal.ARGUMENT_OVERLAP: "give each element that is written memory of its own",
    Refusal.ARGUMENT_STRIDES: STRIDES_HINT,
    Refusal.DEADLOCK: "let every thread of the warp or block reach the same call",
    Refusal.DRIVER_ERROR: "run it with emulate=True or --emulate, which finds faults",
    Refusal.ARGUMENT_DEVICE: "move the tensors to one GPU",
    Refusal.WRONG_GPU: "compile for the target that matches this GPU, or emulate",
}

_free = ctypes.CDLL(None).free
_free.argtypes, _free.restype = [ctypes.c_void_p], None


def describe_report(
    report: bytes, kernel: KernelDef, sites: Sequence[Diagnostic]
) -> Diagnostic:
    """The diagnostic for the bytes of one `REPORT`."""
    (site,), (argument,) = (REPORT.unpack(report, n) for n in ("site", "argument"))
    text = report[REPORT.offset("message") :].partition(b"\0")[0]
    message = text.decode(errors="replace")
    if site >= 0:
        return replace(sites[site], message=message)
    refusal = Refusal(site)
    location = kernel.loc if argument < 0 else kernel.params[argument].loc
    code = refusal.name.lower().replace("_", "-")
    return Diagnostic(code, message, location, _HINTS[refusal])


def take_reports(
    call: bytes, kernel: KernelDef, sites: Sequence[Diagnostic]
) -> list[Diagnostic]:
    """The warnings of a `CALL` in order, and then its failure if it has one.

    This frees the warnings, so it may see each call only once.
    """
    found = []
    (address,) = CALL.unpack(call, "warnings")
    while address:
        report = ctypes.string_at(address, REPORT.size)
        _free(address)
        found.append(describe_report(report, kernel, sites))
        (address,) = REPORT.unpack(report, "next")
    found.reverse()
    if CALL.unpack(call, "failed") != (0,):
        found.append(describe_report(call[CALL.offset("failure") :], kernel, sites))
    return found
