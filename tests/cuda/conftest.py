import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest
from support.cuda_mock import MockDriver

import cotile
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
    """Each driver is a library of its own, so that nothing is known of it yet."""
    made = []

    def make(*args, **options):
        library = shutil.copy(mock_library, tmp_path / f"libmock{len(made)}.so")
        monkeypatch.setenv("COTILE_CUDA_DRIVER", str(library))
        made.append(MockDriver(library, *args, **options))
        return made[-1]

    yield make
    for driver in made:
        driver.finish()
        assert not driver.faults
        assert not driver.temporary, "device memory was not given back"


@pytest.fixture
def driver(make_driver):
    return make_driver()


@cache
def _compiled(name, target):
    """One kernel of kernels.co."""
    head, *bodies = (HERE / "kernels.co").read_text().split("__co__")
    (body,) = (body for body in bodies if f" {name}(" in body.partition("{")[0])
    return cotile.compile(f"{head}__co__{body}", target)[name]


@pytest.fixture
def load():
    """A kernel of kernels.co, not yet loaded, whose cubin `driver` can run."""

    def load(name, driver=None, target="sm_90a"):
        known = _compiled(name, target)
        if driver is not None:
            driver.cubins[known.binary] = known.asm
        backend = open_backend(target, emulate=driver is None)
        return Kernel(known.definition, known.code, backend)

    return load
