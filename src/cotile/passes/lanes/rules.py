"""What a lane kernel may hold, on any target."""

from __future__ import annotations

import math
from typing import cast

from ...diagnostics import CompileError, Diagnostic, Location
from ...ir import KernelDef, Op, PtrType, ScalarType, TensorType, as_int
from ...ir.lanes import stated_launch
from ...ir.ops.lanes import MAX_THREADS
from ...ir.types import EVENT, FUTURE

WAVE_SIZES = (32, 64)
_ATTRIBUTES = ("max_workgroup_size", "wave_size", "waves_per_eu")
_NEED_LEVELS = frozenset(
    ("apply", "converge", "registers", "call", "verbatim", "shared_base")
)


def refusal(message: str, loc: Location, hint: str) -> CompileError:
    return CompileError(Diagnostic("lanes-unsupported", message, loc, hint))


def wave_size_of(kernel: KernelDef) -> int:
    """The lanes of a wave on a target that has none of its own."""
    return cast(int, kernel.attrs.get("wave_size", WAVE_SIZES[0]))


def follows_wave_size(kernel: KernelDef) -> bool:
    """Whether the author has stated the wave size, or reads the target's."""
    ops = kernel.body.walk()
    return "wave_size" in kernel.attrs or any(op.name == "wave_size" for op in ops)


def check_shuffles(kernel: KernelDef, lanes: int) -> None:
    """A constant lane beyond the wave betrays a kernel that expects a wider one."""
    for op in kernel.body.walk():
        lane = as_int(op.arg("lane")) if op.name == "wave_shuffle" else None
        if lane is not None and lane >= lanes and not follows_wave_size(kernel):
            raise refusal(
                f"this shuffle names lane {lane}, and a wave here has {lanes}",
                op.loc,
                'state the wave size, as in `b.kernel.attrs["wave_size"] = 64`',
            )


def check_wave_size(kernel: KernelDef, gpu: str, lanes: int) -> None:
    check_shuffles(kernel, lanes)
    if (wanted := kernel.attrs.get("wave_size", lanes)) != lanes:
        raise refusal(
            f"'{kernel.name}' is written for waves of {wanted} lanes, and those of "
            f"{gpu} have {lanes}",
            kernel.loc,
            "build it for this GPU, or read `wave_size()` and leave the attribute out",
        )


def check_lane_kernel(kernel: KernelDef) -> None:
    """Raise `CompileError` for what no target can run as the code of one thread."""
    _check_attributes(kernel)
    for param in kernel.params:
        is_global = isinstance(param.type, PtrType) and param.type.space == "global"
        if not is_global and not isinstance(param.type, ScalarType):
            raise refusal(
                f"the parameter '{param.name}' of a lane kernel is {param.type}",
                param.loc,
                "take a scalar or a global `PtrType`, or put the code in `parallel`",
            )
    if kernel.result_type is not None:
        hint = "store the value through a pointer"
        raise refusal("a lane kernel cannot return a value", kernel.loc, hint)
    for op in kernel.body.walk():
        if _needs_levels(op):
            raise refusal(
                f"'{op.name}' has no meaning in the code of one lane",
                op.loc,
                "use `smem_alloc`, pointers and `sync`, or build with `parallel`",
            )


def _needs_levels(op: Op) -> bool:
    if op.result is not None:
        type = op.result.type
        if isinstance(type, TensorType) or type is EVENT or type is FUTURE:
            return True
    if op.name == "barrier":
        return op.text("scope") not in ("block", "group")
    return op.name in _NEED_LEVELS


def _check_attributes(kernel: KernelDef) -> None:
    for name in sorted(kernel.attrs.keys() - set(_ATTRIBUTES)):
        hint = f"the attributes are {', '.join(_ATTRIBUTES)}"
        raise refusal(f"a lane kernel has no attribute `{name}`", kernel.loc, hint)
    if type(waves := kernel.attrs.get("waves_per_eu", 1)) is not int or waves < 1:
        raise refusal(f"`waves_per_eu` is {waves!r}", kernel.loc, "use a count from 1")
    most, lanes = kernel.max_workgroup_size, wave_size_of(kernel)
    if type(most) is not int or not 1 <= most <= MAX_THREADS:
        hint = f"use 1 to {MAX_THREADS}"
        raise refusal(f"`max_workgroup_size` is {most!r}", kernel.loc, hint)
    if lanes not in WAVE_SIZES:
        raise refusal(f"`wave_size` is {lanes!r}", kernel.loc, "use 32 or 64")
    launch = stated_launch(kernel)
    if launch and (threads := math.prod(launch.numbers("block"))) > most:
        raise refusal(
            f"a block of {threads} threads exceeds the `max_workgroup_size` of {most}",
            launch.loc,
            "raise that attribute, or use a smaller block",
        )
