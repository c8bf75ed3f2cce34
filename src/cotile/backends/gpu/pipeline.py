"""The passes that a tile kernel goes through on any GPU, in order."""

from __future__ import annotations

from collections.abc import Callable

from ...ir import KernelDef, remove_dead
from ...passes.hoist import hoist_checks
from .chunks import specialise_chunks
from .split import Device, Lowered, split_kernel


def lower_tiles(
    kernel: KernelDef, lower_device: Callable[[KernelDef], Device], shared_limit: int
) -> Lowered:
    # A check that stays on the device makes the host wait for the launch.
    kernel = specialise_chunks(hoist_checks(remove_dead(kernel)))
    return split_kernel(kernel, lower_device, shared_limit)
