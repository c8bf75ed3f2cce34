"""The code that calls the HIP runtime, against a mock of it."""

import shutil

import numpy as np
import pytest
from support.commands import run_script
from support.drivers import check_against_header, compiled, refusal
from support.gpu_arrays import (
    CUDA,
    GpuArray,
    install_cupy,
    install_torch,
    torch_exchanging,
)
from support.paths import ROOT
from support.tensors import random

import cotile
from cotile.backends.amd.host import api
from cotile.ir import F32, IRBuilder, PtrType
from cotile.runtime import Kernel, open_backend

STREAM, OTHER = 0x5000, 0x6000
LAUNCH = "hipModuleLaunchKernel"


def test_constants_layouts_and_prototypes_are_those_of_the_header(hip_flags):
    flags = [*hip_flags, "-D__HIP_DISABLE_CPP_FUNCTIONS__"]
    check_against_header(api, "hip/hip_runtime_api.h", flags)


def test_without_a_runtime_the_message_says_what_to_do(monkeypatch, tmp_path, load):
    monkeypatch.setenv("COTILE_HIP_DRIVER", str(tmp_path / "absent.so"))
    found = refusal(load("add"), *[random(2, 2)] * 3)
    assert found.code == "no-driver"
    assert "absent.so" in found.message and "emulate" in found.hint


@pytest.mark.parametrize(
    ("options", "said"),
    [({"version": 50731921}, "it is HIP 5.7"), ({"chips": ()}, "hipGetDeviceCount")],
)
def test_an_unusable_runtime_is_named(make_driver, load, options, said):
    found = refusal(load("add", make_driver(**options)), *[random(2, 2)] * 3)
    assert found.code == "no-driver" and said in found.message


def test_a_runtime_that_is_loaded_comes_before_rocm_path(
    mock_library, monkeypatch, tmp_path
):
    (tmp_path / "lib").mkdir()
    installed = shutil.copy(mock_library, tmp_path / "lib" / "libamdhip64.so.7")
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    monkeypatch.delenv("COTILE_HIP_DRIVER", raising=False)
    script = f"""
import sys
sys.path.insert(0, {str(ROOT / "tests")!r})
from support.hip_mock import AMD_GPUS, MockHip
from cotile.runtime.hip.driver import hip_driver
torchs = MockHip(sys.argv[1])
hip_driver(AMD_GPUS["gfx942"])
print(*torchs.calls, sys.argv[2] in open("/proc/self/maps").read())"""
    said = run_script(script, mock_library, installed)
    assert said == "hipRuntimeGetVersion hipGetDeviceCount False\n"


@pytest.mark.parametrize("knows_host", [False, True])
@pytest.mark.parametrize("chip", ["gfx942:sramecc+:xnack-", "gfx1100"])
def test_host_arrays_are_staged(make_driver, load, chip, knows_host):
    driver = make_driver([chip], knows_host=knows_host)
    kernel = load("add", driver, chip.partition(":")[0])
    a, c = random(2, 5), random(2, 5, seed=1)
    kernel(a, a, c)
    kernel(a, c, c)
    assert np.array_equal(c, a + (a + a))
    assert driver.loaded == [0] and not driver.error


@pytest.mark.parametrize("chip", ["gfx950", "gfx94", "gfx9420", "gfx" + "9" * 200])
def test_another_chip_is_refused_by_name(make_driver, load, chip):
    driver = make_driver(["gfx942", f"{chip}:xnack-"])
    driver.current = 1
    found = refusal(load("add", driver), *[random(2, 2)] * 3)
    assert found.code == "wrong-gpu" and not driver.loaded
    said = f"this kernel is gfx942 code, which GPU 1 cannot run: it is a {chip[:31]}"
    assert found.message == said


def test_every_result_is_checked_and_nothing_is_kept_after_a_failure(make_driver, load):
    def attempt(failing):
        driver = make_driver()
        kernel, x = load("on_stream", driver), GpuArray(driver, random(64))
        driver.failing = failing
        try:
            kernel(x.of(lambda array: array[::2]), OTHER)
            load("doubled", driver)(random(2, 3))
        finally:
            assert not driver.error
        return driver.calls

    calls = attempt(None)
    assert {"hipEventRecord", "hipMemcpyHtoDAsync", "hipFree"} <= set(calls)
    for name in dict.fromkeys(calls).keys() - {"hipFree"}:
        with pytest.raises(cotile.LaunchError, match=f"{name} failed: injected"):
            attempt(calls.index(name))


def test_the_arguments_choose_the_device_and_the_threads_is_restored(make_driver, load):
    driver = make_driver(["gfx942"] * 3)
    kernel, a, driver.current = load("add", driver), random(2, 5), 2
    x, y = (GpuArray(driver, a.copy(), gpu=1) for _ in range(2))
    kernel(x, a, y)
    kernel(a, a, a.copy())
    kernel(x, x, y)
    assert [gpu for _, gpu, _ in driver.launches] == [1, 2, 1]
    assert driver.current == 2 and driver.loaded == [1, 2]
    found = refusal(kernel, x, GpuArray(driver, a.copy()), y)
    assert found.message == "argument 'b' is on GPU 0, but 'a' is on GPU 1"


def test_torch_tensors_take_the_current_stream_and_never_wait(
    monkeypatch, driver, load
):
    claim, kernel = install_torch(monkeypatch, driver, STREAM), load("add", driver)
    a, c = GpuArray(driver, random(3, 40)), GpuArray(driver, random(3, 40, seed=1))
    kernel(claim(a), claim(a), claim(c))
    del driver.calls[:]
    kernel(claim(a), claim(a), claim(c))
    assert driver.calls == [*["hipPointerGetAttributes"] * 3, "hipGetDevice", LAUNCH]
    assert np.array_equal(c.get(STREAM), 2 * a.shadow)
    result = load("doubled", driver)(claim(a))
    claim.known[-1].get(STREAM)
    assert np.array_equal(result.numpy(), 2 * a.shadow)


def test_plain_torch_tensors_are_read_without_python(make_driver, load):
    import torch

    driver, memory = make_driver(["gfx942"] * 2), random(3, 2, 40)
    far = GpuArray(driver, memory, gpu=1)
    with torch_exchanging(far, STREAM):
        load("add", driver)(*torch.from_numpy(memory))
    assert driver.launches == [("cotile_add", 1, STREAM)]
    result = far.get(STREAM)
    assert np.array_equal(result[2], result[0] + result[1])


def test_a_call_waits_for_an_unknown_library_and_for_managed_memory(
    monkeypatch, driver, load
):
    kernel, a = load("add", driver), random(3, 40)
    x, unknown = GpuArray(driver, a), GpuArray(driver, a * 0)
    kernel(x, x, unknown)
    # DLPack calls ROCm's default stream 0, and forbids 1.
    assert np.array_equal(unknown.get(), 2 * a) and unknown.streams == [0]
    managed = install_cupy(monkeypatch, driver, STREAM).asarray(a)
    driver.managed.add(managed.start)
    kernel(managed.view(np.float32), managed.view(np.float32), managed)
    assert np.array_equal(managed.get(), 2 * a)


def test_a_tensor_of_the_other_vendor_is_refused(monkeypatch, driver, load):
    x, cuda = GpuArray(driver, random(2, 2)), GpuArray(driver, random(2, 2))
    cuda.kind = CUDA
    found = refusal(load("add", driver), x, cuda, x)
    assert found.code == "argument-device" and not driver.launches
    assert "'b' is a CUDA tensor on an NVIDIA GPU" in found.message
    known = compiled("add", "sm_80")
    nvidia = Kernel(known.definition, known.code, open_backend("sm_80", emulate=True))
    for rocm in (x, install_torch(monkeypatch, driver, STREAM)(x)):
        found = refusal(nvidia, rocm, x, x)
        assert "'a' is a ROCm tensor on an AMD GPU" in found.message


def test_a_launch_on_a_named_stream_keeps_its_place(monkeypatch, driver, load):
    x = install_cupy(monkeypatch, driver, STREAM).asarray(np.zeros(32, np.float32))
    kernel = load("on_stream", driver)
    driver.queue(STREAM, lambda: driver.device.write(x.start, np.float32([5] * 32)))
    for stream in (OTHER, 0, None):
        kernel(x, stream)
    assert (x.get(STREAM) == 8).all()
    assert [stream for *_, stream in driver.launches] == [OTHER, 0, STREAM]


def test_a_barrier_of_the_grid_makes_a_cooperative_launch(driver):
    source = """__co__ void swap(s32 [2] a, s32 [2] b) {
      parallel p by 2 : block<cooperative> {
        a.at(p) = p + 1;
        sync.barrier : block;
        b.at(p) = a.at(1 - p);
      }
    }"""
    a, b = np.zeros((2, 2), np.int32)
    driver.learn(cotile.compile(source, "gfx942").swap)(a, b)
    assert list(b) == [2, 1] and LAUNCH not in driver.calls


def test_a_lane_kernel_has_three_axes_of_fewer_than_2_to_the_32_threads(driver):
    b = IRBuilder("count")
    b.global_atomic_add(
        b.param("total", PtrType(F32)), b.thread_id_y(), b.const_f32(1.0)
    )
    kernel = driver.learn(cotile.compile(b.kernel, "gfx942").count)
    total = np.zeros(1, np.float32)
    kernel(total, grid=(2, 3, 1), block=(4, 1, 5))
    assert total[0] == 120
    with pytest.raises(cotile.LaunchError, match=r"2\^32|grid-size"):
        kernel(total, grid=1 << 24, block=256)
    assert len(driver.launches) == 1


def test_a_lane_kernel_takes_tensors_where_they_lie(monkeypatch, driver):
    b = IRBuilder("double")
    x, y = b.param("x", PtrType(F32)), b.param("y", PtrType(F32))
    i = b.thread_id_x() * 4
    b.global_store_vN(y, i, b.global_load_vN(x, i, F32, 4) * 2.0, 4)
    kernel = driver.learn(cotile.compile(b.kernel, "gfx942").double)
    given = GpuArray(driver, random(5, 8))
    claim = install_torch(monkeypatch, driver, STREAM)
    for wrap in (lambda far: far), claim:
        for part in (lambda a: a[1:]), (lambda a: a.T), (lambda a: a.ravel()[1:]):
            out = GpuArray(driver, np.zeros(32, np.float32))
            kernel(wrap(given.of(part)), wrap(out), grid=1, block=8)
            wanted = 2 * part(given.shadow).ravel("K")[:32]
            assert np.array_equal(out.get(STREAM), wanted)
        with pytest.raises(cotile.LaunchError, match="contiguous"):
            kernel(wrap(given.of(lambda a: a[:, ::2])), wrap(out), grid=1, block=1)
