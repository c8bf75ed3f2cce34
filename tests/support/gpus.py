"""Where GPU code can run: on the emulator, and on this machine's GPU if it has one."""

import ctypes
import os
import re
from pathlib import Path

import pytest

from cotile.arch import AMD_GPUS
from cotile.arch.nvidia import target_for
from cotile.backends.nvidia.host.api import CONSTANTS


def _first_gpu():
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    major, minor = ctypes.c_int(), ctypes.c_int()
    if not cuda.cuInit(0):
        for part, number in (("MAJOR", major), ("MINOR", minor)):
            attribute = CONSTANTS[f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}"]
            cuda.cuDeviceGetAttribute(ctypes.byref(number), attribute, 0)
    return target_for(10 * major.value + minor.value)


def _first_amd_gpu():
    """From the kernel's driver, which numbers gfx90a as 90010."""
    if not os.access("/dev/kfd", os.R_OK | os.W_OK):
        return None
    for node in sorted(Path("/sys/class/kfd/kfd/topology/nodes").glob("*/properties")):
        if found := re.search(r"gfx_target_version ([1-9]\d*)", node.read_text()):
            number = int(found[1])
            name = f"gfx{number // 10000}{number // 100 % 100:x}{number % 100:x}"
            return name if name in AMD_GPUS else None
    return None


TARGET, AMD_TARGET = _first_gpu(), _first_amd_gpu()

needs_gpu = [
    pytest.mark.gpu,
    pytest.mark.skipif(TARGET is None, reason="there is no NVIDIA GPU"),
]

needs_amd_gpu = [
    pytest.mark.gpu,
    pytest.mark.skipif(AMD_TARGET is None, reason="there is no AMD GPU"),
]

# Options for `cotile.compile`.
PLACES = [
    *(pytest.param({"target": t, "emulate": True}, id=t) for t in ("sm_80", "sm_90a")),
    pytest.param({"target": TARGET}, id="gpu", marks=needs_gpu),
]
