"""From a kernel's host part to functions that are ready to print for a CPU."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ....arch.cpu import CpuTarget
from ....diagnostics import Diagnostic
from ....ir import PTR, IRBuilder, KernelDef
from ...cpu.abi import ParamUse
from ...cpu.native.entry import build_entry
from ...cpu.pipeline import lower_kernel
from ..reports import Reports
from .abi import MAX_DEVICES
from .launches import Launches
from .lowering import HostLowering
from .tables import WORD

_START = "start"


@dataclass(frozen=True)
class HostModule:
    """It exports the entry. `written` has an item for each parameter.

    `sites` has one for each run-time check, of the host and of the device.
    """

    functions: tuple[KernelDef, ...]
    written: tuple[bool, ...]
    sites: tuple[Diagnostic, ...]


def _build_start(body: str, program: bytes, state_words: int) -> KernelDef:
    b = IRBuilder(_START, capture_loc=False)
    call, args = b.param("call", PTR), b.param("args", PTR)
    state = b.symbol("gpu.state", max(state_words, 1) * WORD)
    b.invoke_void("cotile_gpu_run", call, args, b.data(program), state, b.symbol(body))
    return b.kernel


def lower_host(
    host: KernelDef,
    devices: Sequence[KernelDef],
    reports: Mapping[str, Reports],
    cpu: CpuTarget,
) -> HostModule:
    """`devices` are the functions that `host` launches, after `lower_reports`."""
    launches = Launches(devices, reports)
    lowering = HostLowering(host, launches.describe)
    lowered = lower_kernel(lowering.run(), cpu)
    written = lowering.written_params
    program = lowering.program(len(devices), len(lowered.sites))
    state_words = len(devices) * MAX_DEVICES + len(launches.sites)
    functions = (
        *lowered.functions,
        _build_start(lowered.body, program, state_words),
        build_entry(host, _START, [ParamUse(each, layout="kept") for each in written]),
    )
    return HostModule(functions, written, (*lowered.sites, *launches.sites))
