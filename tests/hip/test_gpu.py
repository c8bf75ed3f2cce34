"""What only hardware can show."""

from pathlib import Path

import numpy as np
import pytest
from support.drivers import compiled
from support.gpus import AMD_TARGET, needs_amd_gpu
from support.hosts import run_file
from support.lane_kernels import CASES
from support.tensors import poisoned, random

import cotile
from cotile.arch import AMD_GPUS
from cotile.kernels import DataSpec, UniversalGemmSpec, build_universal_gemm

pytestmark = needs_amd_gpu

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", CASES)
def test_lane_kernels(name):
    def run(builder):
        (kernel,) = cotile.compile(builder.kernel, AMD_TARGET)
        return kernel

    CASES[name](run, AMD_GPUS[AMD_TARGET].wave_size)


@pytest.mark.parametrize("shape", [(130, 75, 0), (130, 75, 37), (2500, 4100, 288)])
def test_products(shape):
    m, n, k = shape
    spec = UniversalGemmSpec(data=DataSpec("f16"))
    (gemm,) = cotile.compile(build_universal_gemm(spec, AMD_TARGET), AMD_TARGET)
    a, b = random(m, k, dtype=np.float16), random(n, k, dtype=np.float16, seed=1)
    gemm(a, b, c := poisoned(m, n, dtype=np.float16), m, n, k)
    expected = a.astype(float) @ b.astype(float).T
    np.testing.assert_allclose(c.astype(float), expected, rtol=0.01, atol=0.01)


def test_torch_tensors_of_any_strides_on_a_side_stream():
    import torch

    add, doubled = (compiled(name, AMD_TARGET) for name in ("add", "doubled"))
    with torch.cuda.stream(torch.cuda.Stream()):
        # This keeps the stream busy, so that a launch on another would come too soon.
        busy = torch.randn(4096, 4096, device="cuda")
        a = (busy @ busy)[:301, :203]
        add(a, a, c := torch.empty_like(a))
        assert torch.equal(c, 2 * a) and torch.equal(doubled(a.T), c.T)


def test_a_failed_check_leaves_the_device_usable():
    gather, a, b = compiled("gather", AMD_TARGET), random(5), np.zeros(32, np.float32)
    with pytest.raises(cotile.LaunchError, match="index-outside"):
        gather(a, np.full(32, 1 << 30, np.int32), b)
    gather(a, np.full(32, 4, np.int32), b)
    assert (b == a[4]).all()


def test_a_kernel_calls_hip_functions():
    x, positive = np.ones(64, np.float32), np.zeros(64, np.int32)
    cotile.load(HERE / "linked.co", AMD_TARGET).waves(x, positive)
    assert {*x, *positive} == {AMD_GPUS[AMD_TARGET].wave_size}


def test_main_runs():
    status, out, _ = run_file(HERE / "host.co", options=["-t", AMD_TARGET])
    assert status == 0 and out.endswith(": 6\n")
