"""The report of AMDGPU assembly, as LLVM writes it for any compiler."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ...arch import ArchTarget, occupancy
from .flow import Flow
from .model import Block, FunctionReport, Report

_CLASSES = {
    "matrix": r"v_(s?mfma|s?wmma)",
    "scratch": r"scratch_",
    "shared": r"ds_",
    "global": r"global_|t?buffer_|flat_",
    "wait": r"s_wait",
    "barrier": r"s_barrier",
    "branch": r"s_(c?branch|setpc|swappc|endpgm)",
    "nop": r"[sv]_nop|s_delay_alu",
    "scalar": r"s_",
}
_ENDS = ("s_branch", "s_setpc_b64", "s_endpgm")
_TARGET = re.compile(r"\.amdgcn_target .*-(gfx\w+)")
_LINE = re.compile(r"^\s*(?:([\w.$]+):)?[ \t]*([a-z]\w*)?([^;\n]*)", re.MULTILINE)
_FIELD = re.compile(r"^(?:  - |    )\.(\w+): +(\S+)", re.MULTILINE)


def _read_code(code: str) -> Flow:
    """A branch too far for its field adds the distance to a label, and jumps there."""
    flow, far, stack = Flow(_CLASSES), None, _scratch_resource(code)
    for label, mnemonic, operands in _LINE.findall(code):
        if label:
            flow.label(label)
        if not mnemonic:
            continue
        if distance := re.search(r"\(([\w.]+)-\.Lpost_getpc", operands):
            far = distance[1]
        target = operands.strip() if "branch" in mnemonic else None
        is_scratch = stack and mnemonic.startswith("buffer_") and stack in operands
        flow.add(
            mnemonic,
            far if mnemonic == "s_setpc_b64" else target,
            goes_on=mnemonic not in _ENDS,
            kind="scratch" if is_scratch else "",
        )
    return flow


def _scratch_resource(code: str) -> str | None:
    """The registers of the buffer through which older chips reach scratch, if any.

    A wave starts by adding its own offset to that buffer's address.
    """
    if not re.search(r"private_segment_fixed_size [1-9](?s:.*)segment_buffer 1", code):
        return None
    firsts = map(int, re.findall(r"s_add_u32 s(\d+), s\1, s\d+", code))
    resources = (f"s[{first}:{first + 3}]" for first in firsts)
    return next(
        (x for x in resources if re.search(f"buffer_.*{re.escape(x)}", code)), None
    )


def _read_function(
    text: str, name: str, fields: Mapping[str, str], gpu: ArchTarget, block: Block
) -> FunctionReport:
    def number(field: str) -> int:
        return int(fields.get(field, 0))

    start = text.index(f"\n{name}:")
    flow = _read_code(text[start : text.index(".end_amdhsa_kernel", start)])
    threads = block.threads or number("max_flat_workgroup_size")
    vgprs, agprs, sgprs = (number(f"{kind}gpr_count") for kind in "vas")
    shared = number("group_segment_fixed_size") + (block.shared_bytes or 0)
    return FunctionReport(
        name,
        threads,
        vgprs - agprs,
        agprs,
        sgprs,
        shared,
        block.shared_bytes is None,
        4 * number("vgpr_spill_count"),
        number("sgpr_spill_count"),
        number("private_segment_fixed_size"),
        occupancy(gpu, threads=threads, vgprs=vgprs, sgprs=sgprs, lds_bytes=shared),
        flow.mix(),
        flow.loops(),
    )


def read_amd_assembly(text: str, blocks: Mapping[str, Block] | None = None) -> Report:
    """`blocks` says how functions are launched. Raises `ValueError` for other text."""
    target, (_, found, metadata) = (
        _TARGET.search(text),
        text.partition("amdhsa.kernels:"),
    )
    if target is None or not found:
        raise ValueError("this is not AMDGPU assembly with its target and its metadata")
    gpu = ArchTarget.from_gfx(target[1])
    entries = [dict(_FIELD.findall(x)) for x in re.split(r"\n(?=  - )", metadata)]
    return Report(
        gpu.name,
        tuple(
            _read_function(text, name, entry, gpu, (blocks or {}).get(name, Block()))
            for entry in entries
            if (name := entry.get("symbol", "").strip("'").removesuffix(".kd"))
        ),
    )
