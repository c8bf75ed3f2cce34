"""The runtime library as one module of low IR."""

from __future__ import annotations

import sys

from ....arch import CpuTarget
from ....ir import I64, IRBuilder, KernelDef, Value
from . import (
    barriers,
    copying,
    fibers,
    launch,
    memory,
    messages,
    overlap,
    pool,
    shares,
    signals,
    stacks,
    switching,
    thread_state,
    waiting,
)
from .function import build_natives, native


@native(I64)
def cotile_init(b: IRBuilder, threads: Value) -> None:
    """Call this once, before any other function of the library."""
    memory.emit_worker_setup(b)
    pool.cotile_set_threads.run(b, threads)


def build_library(cpu: CpuTarget) -> list[KernelDef]:
    """Every function that kernels and their callers use. It must never be unloaded."""
    parts = messages, memory, signals, shares, pool, overlap, copying, launch
    fiber_parts = stacks, waiting, barriers, fibers
    return [
        signals.build_relax(cpu),
        switching.build_switch(cpu),
        switching.build_prepare(cpu),
        *thread_state.build_float_modes(cpu),
        *build_natives(*parts, *fiber_parts, sys.modules[__name__]),
    ]
