"""What makes a kernel a *lane kernel*, and what its caller passes.

The body of a lane kernel is the code of one thread. Any other kernel's is host code.
"""

from __future__ import annotations

from .core import FLAT, KernelDef, Op, Param, Value
from .types import I64, PtrType, TensorType

IDS = frozenset(
    ("thread_id", "block_id", "block_dim", "grid_dim", "lane_id", "wave_size")
)
WAVE_OPS = frozenset(("wave_shuffle", "wave_first", "wave_ballot"))
LANE_OPS = IDS | WAVE_OPS | {"launch", "smem_alloc", "elements_of"}

# Stands for each extent of a grid or a block that the caller leaves to the kernel.
UNSTATED = -1


def is_lane_op(op: Op) -> bool:
    return op.name in LANE_OPS or op.name.startswith("amd.")


def is_lane_kernel(kernel: KernelDef) -> bool:
    """Whether it has no `parallel`, but a lane op or a `max_workgroup_size`."""
    found = "max_workgroup_size" in kernel.attrs
    for op in kernel.body.walk():
        if op.name == "parallel":
            return False
        found = found or is_lane_op(op)
    return found


def stated_launch(kernel: KernelDef) -> Op | None:
    return next((op for op in kernel.body.ops if op.name == "launch"), None)


def host_signature(kernel: KernelDef) -> KernelDef:
    """A kernel with no body that takes what the host code of a lane kernel does.

    That is a tensor for each pointer, the scalars, and the extents of grid and block.
    """
    params = []
    for param in kernel.params:
        type, flat = param.type, isinstance(param.type, PtrType)
        if isinstance(type, PtrType):
            type = TensorType(type.pointee, (None,))
        value = Value(type, name=param.name)
        params.append(Param(param.name, value, FLAT * flat, loc=param.loc))
    names = [f"{what}.{axis}" for what in ("grid", "block") for axis in "xyz"]
    params += [Param(name, Value(I64, name=name), loc=kernel.loc) for name in names]
    return KernelDef(kernel.name, params, loc=kernel.loc)
