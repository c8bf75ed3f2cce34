import subprocess
from pathlib import Path

import pytest
from support.cuda_mock import MockDriver
from support.drivers import compiled, mock_maker

from cotile.backends.nvidia.toolchain import find_tool
from cotile.runtime import open_backend
from cotile.runtime.module import Kernel

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def cuda_headers():
    """The folder of cuda.h, beside the nvcc of the `test` extra or of a toolkit."""
    return find_tool("nvcc").resolve().parents[1] / "include"


@pytest.fixture(scope="session")
def mock_library(tmp_path_factory, cuda_headers):
    library = tmp_path_factory.mktemp("driver") / "libmock.so"
    flags = ["-shared", "-fPIC", "-Werror", f"-I{cuda_headers}"]
    subprocess.run(["cc", *flags, HERE / "mock_cuda.c", "-o", library], check=True)
    return library


@pytest.fixture
def make_driver(mock_library, tmp_path, monkeypatch):
    setting = monkeypatch, "COTILE_CUDA_DRIVER"
    with mock_maker(MockDriver, mock_library, tmp_path, *setting) as make:
        yield make


@pytest.fixture
def driver(make_driver):
    return make_driver()


@pytest.fixture
def load():
    """A kernel of kernels.co, not yet loaded, whose cubin `driver` can run."""

    def load(name, driver=None, target="sm_90a"):
        known = compiled(name, target)
        if driver is not None:
            driver.cubins[known.binary] = known.asm
        backend = open_backend(target, emulate=driver is None)
        return Kernel(known.definition, known.code, backend)

    return load
