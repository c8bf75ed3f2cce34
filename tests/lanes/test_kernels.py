"""Lane kernels against NumPy, on every target."""

import os

import pytest
from support.lane_kernels import CASES

import cotile
from cotile.arch import AMD_GPUS

# One chip of each kind runs every case, unless this variable asks for all.
USUAL = ("cpu", "sim", "sm_80", "gfx942", "gfx1201")
OTHERS = [name for name in cotile.runtime.TARGETS if name not in USUAL]
PAIRS = [(target, name) for target in USUAL for name in CASES] + [
    (target, name)
    for target in OTHERS
    for name in (CASES if os.environ.get("COTILE_ALL_TARGETS") else ["shuffled_sum"])
]
WAVE_CASES = ("three_axes", "shuffled_sum", "votes_of_active_lanes")


@pytest.mark.parametrize(("target", "name"), PAIRS)
def test_result(target, name):
    def run(b):
        on_gpu = target not in ("cpu", "sim")
        (kernel,) = cotile.compile(b.kernel, target, emulate=on_gpu)
        assert not on_gpu or kernel.binary.startswith(b"\x7fELF")
        return kernel

    CASES[name](run, AMD_GPUS[target].wave_size if target in AMD_GPUS else 32)


@pytest.mark.parametrize("target", ["cpu", "sim"])
@pytest.mark.parametrize("name", WAVE_CASES)
def test_waves_of_64_without_a_gpu(target, name):
    def run(b):
        b.kernel.attrs["wave_size"] = 64
        return cotile.compile(b.kernel, target)[b.kernel.name]

    CASES[name](run, 64)
