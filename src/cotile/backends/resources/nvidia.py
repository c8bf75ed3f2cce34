"""The report of a cubin, from `nvdisasm`'s listing and the figures of `ptxas`."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ...arch.nvidia import MAX_THREADS, NvidiaTarget
from ...arch.residency import nvidia_occupancy
from ..nvidia.toolchain import Usage
from .flow import Flow
from .model import Block, FunctionReport, Report

_CLASSES = {
    "matrix": r"[BDHIQ]G?MMA",
    "scratch": r"(LDL|STL)\b",
    "wait": r"(LDG)?DEPBAR|WARPGROUP|MEMBAR|FENCE|ERRBAR|NANOSLEEP|UTMACMDFLUSH",
    "barrier": r"BAR\b|SYNCS|UCGABAR|WARPSYNC|ARRIVES",
    "shared": r"LDS|STS|ATOMS|SHFL",
    "global": r"LDG|STG|(LD|ST|ATOM|RED)\b|ATOMG|REDG|UTMA|UBLK|CCTL",
    "branch": r"BR[AX]|BREAK|BSSY|BSYNC|CALL|RET|EXIT|JM[PX]",
    "nop": r"NOP|YIELD",
    "scalar": r"U|[RS]2UR|VOTEU",
}
_LINE = re.compile(
    r"^([\w.$]+):|/\*[0-9a-f]+\*/\s+(@!?\w+\s+)?([A-Z][\w.]*)([^;]*);", re.MULTILINE
)
# The code ends in a branch to itself, and is padded.
_PADDING = re.compile(r"^([\w.]+):\n.*\*/\s+BRA `\(\1\);\n(?:.*NOP;\n)*", re.MULTILINE)


def _read_code(code: str) -> Flow:
    flow = Flow(_CLASSES)
    for label, guard, mnemonic, operands in _LINE.findall(_PADDING.sub("", code)):
        if label:
            flow.label(label)
            continue
        operation = mnemonic.partition(".")[0]
        target = re.search(r"`\((.*)\)", operands) if operation == "BRA" else None
        is_optional = guard or (target and ("," in operands or mnemonic != "BRA"))
        goes_on = bool(is_optional) or operation not in ("BRA", "EXIT", "RET")
        flow.add(mnemonic, target and target[1], goes_on=goes_on)
    return flow


def _read_function(
    name: str, code: str, usage: Usage, gpu: NvidiaTarget, block: Block
) -> FunctionReport:
    flow, threads = _read_code(code), block.threads or MAX_THREADS
    shared = usage.static_shared + (block.shared_bytes or 0)
    uniform = [int(number) for number in re.findall(r"\bUR(\d+)", code)]
    return FunctionReport(
        name,
        threads,
        usage.registers,
        0,
        max(uniform, default=-1) + 1,
        shared,
        block.shared_bytes is None,
        usage.spill_stores,
        0,
        usage.stack,
        nvidia_occupancy(gpu, threads, usage.registers, shared),
        flow.mix(),
        flow.loops(),
    )


def read_sass(
    text: str,
    gpu: NvidiaTarget,
    usage: Mapping[str, Usage],
    blocks: Mapping[str, Block],
) -> Report:
    """The report of each function in `blocks`."""
    _, *parts = re.split(r"^\s*\.section\s+\.text\.([^,]+),", text, flags=re.MULTILINE)
    code = dict(zip(parts[::2], parts[1::2], strict=True))
    functions = (
        _read_function(name, code[name], usage[name], gpu, block)
        for name, block in blocks.items()
    )
    return Report(gpu.name, tuple(functions))
