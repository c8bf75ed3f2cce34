"""The most arithmetic, and the most traffic, that this machine was seen to sustain."""

from __future__ import annotations

import time
from functools import partial

import numpy as np

from ..api import compile, get_num_threads
from ..arch import cpu_target, host_cpu
from ..ir import F32, IRBuilder, ScalarType, VectorType
from ..ir.arithmetic import dtype_of
from .devices import Gpu
from .timing import Timer, time_call

PROBE_SECONDS = 0.15

_STREAMS = """
__co__ void copy(global f32 [B, N] x, global f32 [B, N] y) {
  parallel b by B : block
    foreach i in N
      y.at(b, i) = x.at(b, i);
}

__co__ void read(global f32 [B, N] x, global f32 [B] y) {
  parallel b by B : block {
    frag f32 [1] total;
    reduce_sum(total, x.subspan(1, N).at(b, 0), 1);
    y.at(b) = total.at(0);
  }
}
"""
_GPU_PRODUCT = 4096
# Beyond this, no cache helps.
_LARGEST_FOOTPRINT = 1 << 30


def _fastest(timer: Timer, seconds: float | None = None) -> float:
    times = [timer(), timer()]
    end = time.perf_counter() + (seconds or PROBE_SECONDS)
    while time.perf_counter() < end:
        times.append(timer())
    return min(times)


def fma_peak(
    elem: ScalarType, cpu: str | None = None, seconds: float | None = None
) -> float:
    """FLOP/s of nothing but independent FMAs on whole registers, on all threads."""
    lanes = (cpu_target(cpu) if cpu else host_cpu()).lanes(elem.size)
    sums, steps, threads = 12, 1 << 19, get_num_threads()
    b = IRBuilder("peak")
    data = b.tensor("data", elem, ["THREADS", sums])
    with b.parallel("block", b.size("THREADS")) as (block,):
        factor = b.spread(b.load(data, [block, 0]), lanes)
        cells = [b.var(b.const(n, VectorType(elem, lanes))) for n in range(sums)]
        with b.scf_for(0, steps):
            for cell in cells:
                b.set(cell, b.fma(factor, factor, b.get(cell)))
        for n, cell in enumerate(cells):
            b.store(data, [block, n], b.fold_lanes("add", b.get(cell)))
    kernel = compile(b.kernel, cpu=cpu).peak
    run = partial(kernel, np.zeros((threads, sums), dtype_of(elem)))
    flops = 2 * threads * sums * steps * lanes
    return flops / _fastest(partial(time_call, run), seconds)


def bandwidth(footprint: int, cpu: str | None = None) -> float:
    """Bytes a second of the faster of a copy and a sum over `footprint` bytes.

    They therefore fit in the same level of the cache as the kernel's tensors do.
    """
    streams, threads = compile(_STREAMS, cpu=cpu), get_num_threads()
    length = (
        -(-min(footprint, _LARGEST_FOOTPRINT) // (2 * threads * F32.size * 16)) * 16
    )
    both = np.ones((2, threads, max(length, 16)), np.float32)
    sums = np.empty(threads, np.float32)
    runs = (
        partial(streams.copy, *both),
        partial(streams.read, both.reshape(threads, -1), sums),
    )
    return both.nbytes / min(_fastest(partial(time_call, run)) for run in runs)


def gpu_roofline(gpu: Gpu, elem: ScalarType, footprint: int) -> tuple[float, float]:
    """The rates of the vendor's matrix product and copy, through PyTorch."""
    torch = gpu.torch
    dtype = getattr(torch, elem.numpy_name)
    a, b, c = torch.randn(3, _GPU_PRODUCT, _GPU_PRODUCT, device="cuda", dtype=dtype)
    product = _fastest(partial(gpu.time, partial(torch.matmul, a, b, out=c)))
    half = max(min(footprint, _LARGEST_FOOTPRINT) // 2, 1)
    source, to = torch.ones(2, half, device="cuda", dtype=torch.uint8)
    copy = _fastest(partial(gpu.time, partial(to.copy_, source)))
    return 2 * _GPU_PRODUCT**3 / product, 2 * half / copy
