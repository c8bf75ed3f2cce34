"""Where GPU code can run: on the emulator, and on this machine's GPU if it has one."""

import ctypes

import pytest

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


TARGET = _first_gpu()

needs_gpu = [
    pytest.mark.gpu,
    pytest.mark.skipif(TARGET is None, reason="there is no NVIDIA GPU"),
]

# Options for `cotile.compile`.
PLACES = [
    *(pytest.param({"target": t, "emulate": True}, id=t) for t in ("sm_80", "sm_90a")),
    pytest.param({"target": TARGET}, id="gpu", marks=needs_gpu),
]
