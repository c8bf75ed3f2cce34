"""The passes from tile IR to low IR for an NVIDIA GPU, in order."""

from __future__ import annotations

from functools import partial

from ...arch.nvidia import NvidiaTarget
from ...ir import KernelDef
from ...ir.lanes import is_lane_kernel
from ..gpu.pipeline import lower_tiles
from ..gpu.split import Lowered
from .device import lower_device
from .lanes import lower_lanes

__all__ = ["Lowered", "lower_kernel"]


def lower_kernel(kernel: KernelDef, gpu: NvidiaTarget) -> Lowered:
    if is_lane_kernel(kernel):
        return lower_lanes(kernel, gpu)
    return lower_tiles(kernel, partial(lower_device, gpu=gpu), gpu.shared_bytes)
