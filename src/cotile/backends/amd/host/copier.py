"""The device function that copies between layouts, for an AMD GPU."""

from __future__ import annotations

from functools import cache

from ....arch import ArchTarget
from ....ir import IRBuilder, Value
from ...gpu.host.copier import THREADS, build_copier
from ..codegen import DeviceModule, finish_devices


def _thread_in_grid(b: IRBuilder) -> Value:
    return b.index(b.block_id_x()) * THREADS + b.index(b.thread_id_x())


@cache
def copier_module(gpu: ArchTarget) -> DeviceModule:
    return finish_devices([build_copier(_thread_in_grid)], gpu)
