"""An export for GPUs of both makers, on the mock of HIP."""

import ctypes
import shutil

import numpy as np
import pytest
from support.drivers import compiled
from support.exports import Matrix, failure, load_afresh
from support.gpu_arrays import GpuArray
from support.paths import ROOT

import cotile
from cotile.runtime.exported.library import Options

A = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    targets = ["gfx1100", "sm_80", "gfx942"]
    cotile.export(ROOT / "tests/cuda/kernels.co", folder, targets, kernels="add")
    return folder


@pytest.fixture(autouse=True)
def no_cuda(monkeypatch, tmp_path):
    monkeypatch.setenv("COTILE_CUDA_DRIVER", str(tmp_path / "absent.so"))


@pytest.mark.parametrize("chip", ["gfx942", "gfx1100"])
def test_the_code_for_the_chip_runs(folder, make_driver, chip):
    driver = make_driver((chip,))
    driver.learn(compiled("add", chip))
    add, c = load_afresh(folder).add, np.zeros_like(A)
    add(A, A, c)
    assert (c == 2 * A).all()
    # Strides like these need the copier, of which each chip has its own.
    a, c = GpuArray(driver, A.T.copy()).of(np.transpose), GpuArray(driver, c)
    add(a, 2 * A, c)
    assert (c.get() == 3 * A).all()


@pytest.mark.parametrize(
    ("options", "waits"), [({}, 1), ({"stream": 80}, 0), ({"stream": 80, "wait": 1}, 1)]
)
def test_a_typed_call_waits_unless_it_has_a_stream(
    folder, driver, tmp_path, options, waits
):
    driver.learn(compiled("add", "gfx942"))
    library = ctypes.CDLL(shutil.copy(folder / "lib/libkernels.so", tmp_path))
    a, c = GpuArray(driver, A.copy()), GpuArray(driver, 0 * A)
    tensors = (Matrix(each.address, A.shape) for each in (a, a, c))
    assert library.kernels_add(*tensors, ctypes.byref(Options(**options))) == 0
    assert (c.get() == 2 * A * waits).all()
    assert (c.get(80) == 2 * A).all()


def test_another_chip_gets_an_error(folder, make_driver):
    make_driver(("gfx90a",))
    found = failure(load_afresh(folder).add, A, A, A.copy())
    assert found.code == "wrong-gpu" and "it is a gfx90a" in found.message
    assert "holds sm_80, gfx942, gfx1100" in found.hint


def test_without_drivers_both_are_named(folder, monkeypatch):
    monkeypatch.setenv("COTILE_HIP_DRIVER", str(folder / "absent.so"))
    found = failure(load_afresh(folder).add, A, A, A.copy())
    assert found.code == "no-driver"
    assert "NVIDIA's driver" in found.message and "AMD's driver" in found.message
