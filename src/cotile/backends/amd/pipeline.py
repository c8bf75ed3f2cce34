"""The passes from tile IR to low IR for an AMD GPU, in order."""

from __future__ import annotations

from functools import partial

from ...arch import ArchTarget
from ...ir import KernelDef
from ...ir.lanes import is_lane_kernel
from ..gpu.split import Lowered
from .lanes import lower_lanes

__all__ = ["Lowered", "lower_kernel"]


def lower_kernel(kernel: KernelDef, gpu: ArchTarget) -> Lowered:
    if is_lane_kernel(kernel):
        return lower_lanes(kernel, gpu)
    # Lane kernels compile sooner without the lowering of tiles.
    from ..gpu.pipeline import lower_tiles
    from .device import lower_device

    return lower_tiles(kernel, partial(lower_device, gpu=gpu), gpu.lds_capacity_bytes)
