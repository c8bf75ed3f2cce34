"""The code that calls NVIDIA's driver, against a mock of it."""

import re

import numpy as np
import pytest
from support.drivers import check_against_header, refusal
from support.gpu_arrays import GpuArray, install_cupy, install_torch, torch_exchanging
from support.tensors import random

import cotile
from cotile.backends.nvidia.host import api
from cotile.runtime import Kernel, open_backend

STREAM, OTHER = 0x5000, 0x6000


def test_constants_layouts_and_prototypes_are_those_of_the_header(cuda_headers):
    check_against_header(api, "cuda.h", [f"-I{cuda_headers}"])


def test_without_a_driver_the_message_says_what_to_do(monkeypatch, tmp_path, load):
    monkeypatch.setenv("COTILE_CUDA_DRIVER", str(tmp_path / "absent.so"))
    known = load("add")
    kernel = Kernel(known.definition, known.code, open_backend("sm_90a"))
    found = refusal(kernel, *[random(2, 2)] * 3)
    assert found.code == "no-driver"
    assert "absent.so" in found.message and "emulate" in found.hint


def test_an_old_driver_is_named(make_driver, load):
    kernel = load("add", make_driver(version=11080))
    assert "it is for CUDA 11.8" in refusal(kernel, *[random(2, 2)] * 3).message


@pytest.mark.parametrize(
    ("target", "chip", "loaded"),
    [("sm_80", 86, ["cubin"]), ("sm_80", 90, ["ptx"]), ("sm_90a", 89, [])],
)
def test_each_chip_gets_code_that_it_can_run(make_driver, load, target, chip, loaded):
    driver, a, c = make_driver([chip]), random(2, 5), random(2, 5, seed=1)
    kernel = load("add", driver, target)
    if loaded:
        kernel(a, a, c)
        kernel(a, a, c)
        assert np.array_equal(c, a + a)
    else:
        found = refusal(kernel, a, a, c)
        assert found.code == "wrong-gpu"
        assert "sm_90a" in found.message and "8.9" in found.message
    assert driver.loaded == loaded and not driver.contexts


def test_a_cubin_that_the_driver_cannot_read_gives_way_to_the_ptx(driver, load):
    kernel, a, c = load("add", driver), random(2, 5), random(2, 5, seed=1)
    driver.cubins.clear()
    kernel(a, a, c)
    assert driver.loaded == ["cubin", "ptx"] and np.array_equal(c, a + a)


def test_a_kernel_opts_in_to_shared_memory_where_there_is_enough(make_driver, load):
    x = np.arange(32, dtype=np.float32)
    load("roomy", make_driver([80]), "sm_80")(x)
    assert list(x) == list(range(32))[::-1]
    found = refusal(load("roomy", make_driver([86]), "sm_80"), x)
    assert re.search(r"needs 131\d+ bytes .* has 101376", found.message)


def test_a_device_without_memory_pools_works(make_driver, load):
    driver, a, c = make_driver(pools=False), random(2, 5), random(2, 5, seed=1)
    load("add", driver)(a, a, c)
    assert np.array_equal(c, a + a) and "cuMemAlloc" in driver.calls


def test_every_result_is_checked_and_nothing_is_kept_after_a_failure(make_driver, load):
    def attempt(failing):
        driver = make_driver()
        kernel, a = load("move", driver), random(3, 5, dtype=np.float16)
        driver.failing = failing
        kernel(a, np.zeros_like(a))
        return driver.calls

    calls = attempt(None)
    # The kernel's cubin is loaded after the copier, and the PTX can replace it.
    recovered = ("cuLibraryLoadData", "cuLibraryGetKernel", "cuKernelGetFunction")
    for name in dict.fromkeys(calls):
        if name in recovered:
            assert (
                attempt(calls.index(name, calls.index("cuLaunchKernelEx"))).count(
                    "cuLibraryLoadData"
                )
                == 3
            )
        if name != "cuMemFreeAsync":
            with pytest.raises(cotile.LaunchError, match=f"{name} failed: injected"):
                attempt(calls.index(name))


def test_the_arguments_choose_the_device_and_the_context_is_restored(make_driver, load):
    driver = make_driver([90, 90])
    kernel, a = load("add", driver), random(2, 5)
    driver.enter_context(0)
    before = list(driver.contexts)
    x, y = (GpuArray(driver, a.copy(), gpu=1) for _ in range(2))
    kernel(x, a, y)
    kernel(a, a, a.copy())
    kernel(*[x.of(lambda array: array[:, :0])] * 3)
    assert [gpu for _, gpu, _ in driver.launches] == [1, 0, 1]
    assert driver.contexts == before and driver.calls.count("cuCtxPushCurrent") == 2
    found = refusal(kernel, x, GpuArray(driver, a.copy()), y)
    assert found.code == "argument-device"
    assert found.message == "argument 'b' is on GPU 0, but 'a' is on GPU 1"


def test_torch_tensors_take_the_current_stream_and_never_wait(
    monkeypatch, driver, load
):
    claim, kernel = install_torch(monkeypatch, driver, STREAM), load("add", driver)
    a, c = GpuArray(driver, random(3, 40)), GpuArray(driver, random(3, 40, seed=1))
    driver.enter_context(0)
    kernel(claim(a), claim(a), output := claim(c))
    del driver.calls[:]
    kernel(claim(a), claim(a), output)
    queries = ["cuPointerGetAttributes"] * 3 + ["cuCtxGetCurrent", "cuCtxGetDevice"]
    assert driver.calls == [*queries, "cuLaunchKernelEx"]
    assert output._version == 2
    assert np.array_equal(c.get(STREAM), 2 * a.shadow)


def test_plain_torch_tensors_are_read_without_python(make_driver, load):
    import torch

    driver = make_driver([90, 90])
    kernel, memory = load("add", driver), random(3, 2, 40)
    far, (a, b, c) = GpuArray(driver, memory, gpu=1), torch.from_numpy(memory)
    with torch_exchanging(far, STREAM):
        kernel(a, b, c)
        assert refusal(kernel, a, b[:1], c).code == "argument-shape"
    assert driver.launches == [("cotile_add", 1, STREAM)]
    assert "cuStreamSynchronize" not in driver.calls
    result = far.get(STREAM)
    assert np.array_equal(result[2], result[0] + result[1])
    # As tensors of the CPU again, they are declined, and copied.
    kernel(a, a, c)
    assert torch.equal(c, 2 * a)


def test_a_result_is_made_by_the_callers_library(monkeypatch, driver, load):
    kernel, a = load("doubled", driver), random(3, 40)
    claim = install_torch(monkeypatch, driver, STREAM)
    result = kernel(claim(GpuArray(driver, a)))
    claim.known[-1].get(STREAM)
    assert np.array_equal(result.numpy(), 2 * a)
    cupy = install_cupy(monkeypatch, driver, OTHER)
    given = cupy.asarray(a)
    assert np.array_equal(kernel(given).get(OTHER), 2 * a)
    assert given.streams == [OTHER] and "cuStreamSynchronize" not in driver.calls
    assert kernel(cupy.asarray(a[:0])).get().shape == (0, 40)


def test_a_call_waits_for_an_unknown_library_and_for_managed_memory(
    monkeypatch, driver, load
):
    kernel, a = load("add", driver), random(3, 40)
    unknown, managed = (
        GpuArray(driver, a * 0),
        install_cupy(monkeypatch, driver, STREAM).asarray(a),
    )
    x = GpuArray(driver, a)
    kernel(x, x, unknown)
    assert np.array_equal(unknown.get(), 2 * a) and unknown.streams == [1]
    driver.managed.add(managed.start)
    kernel(managed.view(np.float32), managed.view(np.float32), managed)
    assert np.array_equal(managed.get(), 2 * a)


def test_a_launch_on_a_named_stream_keeps_its_place_unless_async(
    monkeypatch, driver, load
):
    x = install_cupy(monkeypatch, driver, STREAM).asarray(np.zeros(32, np.float32))
    plain, beside = load("on_stream", driver), load("beside", driver)
    driver.queue(STREAM, lambda: driver.device.write(x.start, np.float32([5] * 32)))
    plain(x, OTHER)
    assert (x.get(STREAM) == 6).all()
    plain(x)
    beside(x, s=type("Stream", (), {"cuda_stream": OTHER}))
    assert (x.get(STREAM) == 7).all() and (x.get(OTHER) == 8).all()
    load("awaited", driver)(x, OTHER)
    assert (x.get(STREAM) == 9).all()
    assert [stream for *_, stream in driver.launches] == [OTHER, STREAM, OTHER, OTHER]
    assert refusal(plain, x, "main").code == "argument-type"


def test_a_host_array_follows_a_launch_to_its_stream(driver, load):
    x = np.zeros(32, np.float32)
    load("beside", driver)(x, OTHER)
    assert (x == 1).all()


def test_clusters_and_tensor_maps_reach_the_driver(driver):
    from ml_dtypes import bfloat16
    from support.paths import EXAMPLES

    path, defines = EXAMPLES / "gpu" / "gemm_hopper.co", {"CLUSTERS": 1}
    gemm = cotile.load(path, "sm_90a", defines=defines).gemm
    a, b = (random(rows, 70, dtype=bfloat16) for rows in (9, 11))
    c = np.zeros((9, 11), bfloat16)
    gemm(a, b, c)
    expected = a.astype(float) @ b.astype(float).T
    np.testing.assert_allclose(c.astype(float), expected, rtol=0.01, atol=0.01)
    assert "cuTensorMapEncodeTiled" in driver.calls
