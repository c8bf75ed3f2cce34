"""An export for several NVIDIA chips and the CPU, on the mock driver."""

import ctypes
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.drivers import compiled
from support.exports import Matrix, export_one, failure, load_afresh, run
from support.gpu_arrays import CuPyArray, GpuArray, install_cupy
from support.paths import EXAMPLES

import cotile
from cotile.runtime.exported.library import Options

CHIPS = ("sm_80", "sm_90a", "sm_86")
A = np.arange(6, dtype=np.float32).reshape(2, 3)
STREAM = 0x500


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    options = {"targets": [*CHIPS, "cpu"], "kernels": ["doubled", "gather"]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CFLAGS", "-Wall -Wextra -Werror")
        export_one(Path(__file__).with_name("kernels.co"), folder, **options)
    return folder


def teach(driver, name, chip):
    """The mock runs only the cubins that it knows."""
    kernel = compiled(name, chip)
    driver.cubins[kernel.binary] = kernel.asm


def test_no_driver_is_needed_until_a_call_asks_for_one(
    folder, monkeypatch, make_driver
):
    assert "cuda" not in run("ldd", folder / "lib/libkernels.so")
    driver = make_driver()
    assert (load_afresh(folder).doubled(A) == 2 * A).all() and not driver.calls
    monkeypatch.setenv("COTILE_CUDA_DRIVER", str(folder / "absent.so"))
    doubled = load_afresh(folder, "cuda").doubled
    found = failure(doubled, A)
    assert found.code == "no-driver" and "absent.so" in found.message
    make_driver()
    assert (doubled(A) == 2 * A).all()


def test_each_gpu_gets_the_best_code_that_it_can_run(folder, make_driver):
    driver = make_driver((90, 80, 89))
    doubled = load_afresh(folder).doubled
    for gpu, chip in enumerate(("sm_90a", "sm_80", "sm_86")):
        teach(driver, "doubled", chip)
        assert (doubled(GpuArray(driver, A.copy(), gpu)) == 2 * A).all()
        assert driver.loaded == ["cubin"] * (gpu + 1)
        assert driver.launches[-1][1] == gpu


def test_a_gpu_that_can_run_none_gets_an_error(folder, make_driver):
    driver = make_driver((80,))
    found = failure(load_afresh(folder, "sm_90a").doubled, A)
    assert found.code == "wrong-gpu" and "compute capability is 8.0" in found.message
    assert not driver.launches


def test_a_failed_check_on_the_gpu_is_reported(folder, driver):
    places = np.full(32, 9, np.int32)
    gather = load_afresh(folder, "cuda").gather
    found = failure(gather, A.ravel(), places, np.zeros(32, np.float32))
    assert found.code == "index-outside" and "index 9" in found.message


def test_a_result_stays_in_its_framework_and_stream(folder, driver, monkeypatch):
    install_cupy(monkeypatch, driver, STREAM)
    result = load_afresh(folder).doubled(CuPyArray(driver, A.copy()))
    assert (
        driver.launches[-1][2] == STREAM and "cuStreamSynchronize" not in driver.calls
    )
    assert (result.get(STREAM) == 2 * A).all()


def test_a_stream_chooses_the_gpu_in_a_typed_call(folder, driver, tmp_path):
    library = ctypes.CDLL(shutil.copy(folder / "lib/libkernels.so", tmp_path))
    given, result = Matrix(GpuArray(driver, A.copy()).address, A.shape), Matrix()
    pointers = map(ctypes.byref, (result, Options(stream=STREAM)))
    assert library.kernels_doubled(given, *pointers) == 0
    assert driver.launches[-1][2] == STREAM and tuple(result.shape) == A.shape
    assert ctypes.string_at(result.data, A.nbytes) == (2 * A).tobytes()
    library.kernels_free(ctypes.c_void_p(result.data))


def test_the_cpp_that_a_kernel_calls_is_compiled_in(driver, tmp_path):
    cotile.export(EXAMPLES / "hybrid.co", tmp_path / "out", "sm_90a")
    sums = np.zeros(2, np.float32)
    load_afresh(tmp_path / "out").row_sums(A.astype(np.float16), sums)
    assert sums.tolist() == [3, 12]
