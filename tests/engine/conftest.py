import pytest
from support.engine import Engine, emit_in_python, succeed, tool
from support.paths import ROOT


@pytest.fixture(scope="session")
def engine(tmp_path_factory):
    """The engine, built as the gate builds it and installed."""
    folder = tmp_path_factory.mktemp("engine")
    build = tool("check_byte_identity").build_engine
    build(ROOT / "cpp", folder / "build", "-DBUILD_SHARED_LIBS=ON")
    succeed("cmake", "--install", folder / "build", "--prefix", folder / "prefix")
    return Engine(folder / "prefix")


@pytest.fixture(params=["python", "c++"])
def emit(request):
    if request.param == "python":
        return emit_in_python
    return request.getfixturevalue("engine").emit
