"""How the two makers' GPUs differ, to a caller."""

from __future__ import annotations

from dataclasses import dataclass

from ..tensors.dlpack import CUDA_DEVICE, MANAGED_DEVICE, ROCM_DEVICE


@dataclass(frozen=True)
class Vendor:
    """`platform` names its software, and `api` the prefix of its functions.

    `devices` are DLPack's numbers for its memory, the usual one first, and
    `default_stream` is DLPack's number for its default stream. `variable` may name
    its driver library.
    """

    name: str
    platform: str
    api: str
    devices: tuple[int, ...]
    default_stream: int
    variable: str
    requirement: str


NVIDIA = Vendor(
    name="NVIDIA",
    platform="CUDA",
    api="cuda",
    devices=(CUDA_DEVICE, MANAGED_DEVICE),
    default_stream=1,
    variable="COTILE_CUDA_DRIVER",
    requirement="a driver for CUDA 12 or later",
)
AMD = Vendor(
    name="AMD",
    platform="ROCm",
    api="hip",
    devices=(ROCM_DEVICE,),
    default_stream=0,
    variable="COTILE_HIP_DRIVER",
    requirement="ROCm 6 or later",
)
