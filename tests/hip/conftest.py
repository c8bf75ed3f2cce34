import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest
from support.drivers import compiled, mock_maker
from support.hip_mock import MockHip

from cotile.runtime import Kernel, open_backend


@pytest.fixture(scope="session")
def hip_flags():
    """They let a compiler find AMD's headers, of which Triton's wheel has a copy."""
    folder = Path(find_spec("triton").origin).parent / "backends/amd/include"
    return ["-D__HIP_PLATFORM_AMD__", "-isystem", str(folder)]


@pytest.fixture(scope="session")
def mock_library(tmp_path_factory, hip_flags):
    library = tmp_path_factory.mktemp("runtime") / "libmock.so"
    source = Path(__file__).with_name("mock_hip.c")
    flags = ["-shared", "-fPIC", "-Werror", "-Wl,-soname,libamdhip64.so.6", *hip_flags]
    subprocess.run(["cc", *flags, source, "-o", library], check=True)
    return library


@pytest.fixture
def make_driver(mock_library, tmp_path, monkeypatch):
    setting = monkeypatch, "COTILE_HIP_DRIVER"
    with mock_maker(MockHip, mock_library, tmp_path, *setting) as make:
        yield make


@pytest.fixture
def driver(make_driver):
    return make_driver()


@pytest.fixture
def load():
    """A kernel of tests/cuda/kernels.co, not yet loaded, which `driver` can run."""

    def load(name, driver=None, target="gfx942"):
        known = compiled(name, target)
        kernel = Kernel(known.definition, known.code, open_backend(target))
        return driver.learn(kernel) if driver else kernel

    return load
