"""The passes from tile IR to low IR for an NVIDIA GPU, in order."""

from __future__ import annotations

from functools import partial

from ...arch.nvidia import NvidiaTarget
from ...ir import KernelDef, remove_dead
from ...passes.hoist import hoist_checks
from ..gpu.chunks import specialise_chunks
from ..gpu.split import Lowered, split_kernel
from .device import lower_device

__all__ = ["Lowered", "lower_kernel"]


def lower_kernel(kernel: KernelDef, gpu: NvidiaTarget) -> Lowered:
    # A check that stays on the device makes the host wait for the launch.
    kernel = specialise_chunks(hoist_checks(remove_dead(kernel)))
    return split_kernel(kernel, partial(lower_device, gpu=gpu), gpu.shared_bytes)
