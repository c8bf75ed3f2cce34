"""What a kernel may ask of each GPU, in terms that all makers share."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from . import amd, nvidia
from .mma import MmaOp

# The largest cluster that launches without opting in to a size that is not portable.
PORTABLE_CLUSTER = 8

TMA_RANK = 5
TMA_ALIGNMENT = 16
EVENT_BYTES = 8
# The counts that `setmaxnreg` takes.
REGISTER_COUNTS = range(24, 257, 8)


class MatrixUnit(NamedTuple):
    """A family of matrix instructions, for operands of the types named in `types`.

    `shape` is the least M, N and K, and larger tiles are multiples of it. K counts the
    zeros of a `sparse` A. One instruction has up to `widest` columns.
    """

    name: str
    types: tuple[str, ...]
    shape: tuple[int, int, int]
    sparse: bool = False
    widest: int = 0


@dataclass(frozen=True)
class Limits:
    """The most threads, blocks in a cluster, and bytes for a block or for a thread.

    `registers` is the most for one thread, and `register_file` for one block.
    """

    name: str
    wave: int
    threads: int
    shared_bytes: int
    local_bytes: int
    registers: int
    register_file: int
    units: tuple[MatrixUnit, ...]
    cluster: int = 1
    has_tma: bool = False
    reallocates_registers: bool = False


_HALVES, _BYTES = ("f16", "bf16"), ("i8", "u8")
_FP8 = ("f8e4m3", "f8e5m2")
_TINY_FLOATS = ("f6e2m3", "f6e3m2", "f4e2m1")


def _nvidia_units(gpu: nvidia.NvidiaTarget) -> tuple[MatrixUnit, ...]:
    """Those that the back end uses. It widens small floats to f16 where it must."""
    bytes_ = _BYTES + _FP8 * gpu.has_fp8
    halves = (*_HALVES, *_FP8 * (not gpu.has_fp8), *_TINY_FLOATS)
    units = [
        MatrixUnit("mma.sync", halves, (16, 8, 16)),
        MatrixUnit("mma.sync", ("tf32",), (16, 8, 8)),
        MatrixUnit("mma.sync", bytes_, (16, 8, 32)),
        MatrixUnit("mma.sp", halves, (16, 8, 32), True),
        MatrixUnit("mma.sp", bytes_, (16, 8, 64), True),
    ]
    if gpu.is_hopper:
        units += [
            MatrixUnit("wgmma", _HALVES, (64, 8, 16), widest=256),
            MatrixUnit("wgmma", bytes_, (64, 8, 32), widest=256),
            MatrixUnit("wgmma.sp", _HALVES, (64, 8, 32), True, 256),
            MatrixUnit("wgmma.sp", bytes_, (64, 8, 64), True, 256),
        ]
    return tuple(units)


def amd_units(ops: Iterable[MmaOp]) -> tuple[MatrixUnit, ...]:
    units = (MatrixUnit(op.family, (op.a_dtype.name,), op.shape) for op in ops)
    return tuple(dict.fromkeys(units))


def limits_of(target: str | None) -> Limits | None:
    """The limits of a GPU, or None for any other target."""
    if target in nvidia.NVIDIA_GPUS:
        gpu = nvidia.NVIDIA_GPUS[target]
        return Limits(
            gpu.name,
            nvidia.WARP,
            nvidia.MAX_THREADS,
            gpu.shared_bytes,
            local_bytes=512 << 10,
            registers=nvidia.MAX_THREAD_REGISTERS,
            register_file=nvidia.REGISTER_FILE,
            units=_nvidia_units(gpu),
            cluster=PORTABLE_CLUSTER if gpu.is_hopper else 1,
            has_tma=gpu.is_hopper,
            reallocates_registers=gpu.is_hopper,
        )
    if target in amd.AMD_GPUS:
        chip = amd.AMD_GPUS[target]
        return Limits(
            chip.name,
            chip.wave_size,
            amd.MAX_THREADS,
            chip.lds_capacity_bytes,
            chip.scratch_bytes,
            chip.registers,
            chip.register_file,
            amd_units(chip.mma),
            cluster=PORTABLE_CLUSTER,
        )
    return None
