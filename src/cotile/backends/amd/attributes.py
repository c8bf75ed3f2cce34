"""What LLVM is told about a kernel and its parameters."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import cast

from ...arch import ArchTarget
from ...ir import KernelDef, Param, PtrType
from ..llvm.table import MAX_ALIGNMENT

# What a wave is given in registers or hidden arguments unless the kernel declines it,
# by the intrinsic that reads it.
_INPUTS = {
    **{f"amdgcn.workitem.id.{axis}": f"workitem-id-{axis}" for axis in "yz"},
    **{f"amdgcn.workgroup.id.{axis}": f"workgroup-id-{axis}" for axis in "yz"},
    "amdgcn.implicitarg.ptr": "implicitarg-ptr",
}
_NEVER_USED = (
    *("dispatch-ptr", "dispatch-id", "queue-ptr", "default-queue", "hostcall-ptr"),
    *("heap-ptr", "multigrid-sync-arg", "completion-action", "lds-kernel-id"),
    *("cluster-id-y", "cluster-id-z"),
)


def _promises(param: Param) -> str:
    if not isinstance(param.type, PtrType):
        return ""
    given = param.attrs
    words = [name for name in ("noalias", "readonly", "writeonly") if given.get(name)]
    if align := cast(int, given.get("align", 0)):
        words.append(f"align {min(align, MAX_ALIGNMENT)}")
    return " ".join(words)


def with_attributes(
    function: KernelDef, gpu: ArchTarget, *, is_foreign: bool
) -> KernelDef:
    """A legalised function, with the `attributes` and `promises` for the printer.

    One that `is_foreign` has its author's intrinsics or assembly, which may use any
    input or register.
    """
    exact = cast(int, function.attrs.get("threads", 0))
    most = exact or function.max_workgroup_size
    attributes = [f"amdgpu-flat-work-group-size={exact or 1},{most}"]
    attributes.append("uniform-work-group-size=true")
    if gpu.family == "cdna":
        # LLVM would round a product to f16 as `a * b + 0.0`, and lose a negative zero.
        attributes.append("target-features=-fma-mix-insts")
    if waves := cast(int, function.attrs.get("waves_per_eu", 0)):
        attributes.append(f"amdgpu-waves-per-eu={waves}")
    if not is_foreign:
        attributes += _accumulators(most, waves or 1, gpu)
        ops = function.body.walk()
        used = {op.text("name") for op in ops if op.name == "intrinsic"}
        attributes += _declined(used)
    promises = tuple(map(_promises, function.params))
    attrs = {**function.attrs, "attributes": tuple(attributes), "promises": promises}
    return replace(function, attrs=attrs)


def _accumulators(threads: int, waves: int, gpu: ArchTarget) -> list[str]:
    """LLVM sets half of a lane's registers aside as AGPRs, unless it is told not to."""
    limits = gpu.limits
    waves = max(waves, -(-threads // (gpu.wave_size * limits.simds)))
    has_no_use = limits.agprs and limits.vgpr_file // waves <= limits.vgprs
    return ["amdgpu-agpr-alloc=0"] if has_no_use else []


def _declined(used: Collection[str]) -> list[str]:
    unused = [name for intrinsic, name in _INPUTS.items() if intrinsic not in used]
    return [f"amdgpu-no-{name}" for name in (*unused, *_NEVER_USED)]
