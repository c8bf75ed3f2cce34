"""What only hardware can show."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from support.gpus import TARGET, needs_gpu
from support.paths import EXAMPLES
from support.tensors import poisoned, random

import cotile
from cotile.runtime import Kernel, open_backend

pytestmark = [*needs_gpu, pytest.mark.filterwarnings("ignore::cotile.KernelWarning")]

GEMMS = ["gemm_ampere", *["gemm_hopper"] * (TARGET == "sm_90a")]


@pytest.fixture
def torch():
    import torch

    return torch


@pytest.fixture
def on_gpu(load):
    def on_gpu(name):
        known = load(name, target=TARGET)
        return Kernel(known.definition, known.code, open_backend(TARGET))

    return on_gpu


def check(example, inputs, expected, *scalars):
    (kernel,) = cotile.load(EXAMPLES / "gpu" / f"{example}.co", TARGET)
    result = poisoned(*expected.shape, dtype=bfloat16)
    kernel(*inputs, result, *scalars)
    np.testing.assert_allclose(result.astype(float), expected, rtol=0.01, atol=0.01)


@pytest.mark.parametrize("example", GEMMS)
@pytest.mark.parametrize("k", [0, 37, 64, 128, 288])
@pytest.mark.parametrize(("m", "n"), [(130, 75), (2500, 4100)])
def test_products(example, m, n, k):
    a, b = random(m, k, dtype=bfloat16), random(n, k, dtype=bfloat16)
    check(example, (a, b), a.astype(float) @ b.astype(float).T)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("length", [5, 128, 700])
def test_attention(length, causal):
    shape = 2, 3, length, 128
    qkv = [random(*shape, dtype=bfloat16, seed=seed) for seed in range(3)]
    q, k, v = (x.astype(float) for x in qkv)
    weights = np.exp(q @ k.swapaxes(2, 3) / 128**0.5)
    weights = np.tril(weights) if causal else weights
    check("attention", qkv, weights @ v / weights.sum(3, keepdims=True), causal)


def test_torch_tensors_of_any_strides_on_a_side_stream(torch, on_gpu):
    move, doubled = on_gpu("move"), on_gpu("doubled")
    with torch.cuda.stream(torch.cuda.Stream()):
        # This keeps the stream busy, so that a launch on another would come too soon.
        busy = torch.randn(4096, 4096, device="cuda")
        a = (busy @ busy)[:301, :203].half().T
        b = torch.zeros(203, 307, dtype=torch.half, device="cuda")[:, 1:302]
        move(a, b)
        result = doubled(b.float())
        assert torch.equal(a, b) and torch.equal(result, 2 * a.float())


def test_a_launch_can_be_captured_in_a_graph(torch, on_gpu):
    move, graph = on_gpu("move"), torch.cuda.CUDAGraph()
    a, b = torch.zeros(2, 64, 256, dtype=torch.half, device="cuda")
    move(a, b)
    with torch.cuda.graph(graph):
        move(a, b)
    a.normal_()
    graph.replay()
    assert torch.equal(a, b)


def test_host_code_reads_and_writes_a_device_tensor(torch, on_gpu, load):
    x = torch.arange(32, dtype=torch.int32)
    far = x.cuda()
    reference = cotile.compile(load("relay").definition).relay
    assert on_gpu("relay")(far, 3) == reference(x, 3)
    assert torch.equal(far.cpu(), x)


def test_a_failed_check_leaves_the_device_usable(on_gpu):
    gather, a, b = on_gpu("gather"), random(5), np.zeros(32, np.float32)
    with pytest.raises(cotile.LaunchError, match="index-outside"):
        gather(a, np.full(32, 1 << 30, np.int32), b)
    gather(a, np.full(32, 4, np.int32), b)
    assert (b == a[4]).all()
