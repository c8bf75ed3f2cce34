"""What every test gets: a private cache, and the fixtures of `support`."""

import gc
import os

import pytest

# Tests make IR by the million, and the default would spend a quarter of the run on it.
gc.set_threshold(100_000, 4, 4)
# OpenBLAS's helper threads spin after each product, on the other worker's core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

pytest.register_assert_rewrite("support")

from support.cpus import PLAIN_CPUS  # noqa: E402
from support.paths import SHARED  # noqa: E402

SETTINGS = ("COTILE_CACHE_MB", "COTILE_CPU", "COTILE_CUDA_DRIVER", "COTILE_NUM_THREADS")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Tests and their subprocesses see neither the user's cache nor their settings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COTILE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("COTILE_TUNING_DIR", str(tmp_path_factory.mktemp("winners")))
        for name in SETTINGS:
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(scope="module", autouse=True)
def frozen_heap():
    """What outlives a file lasts to the end, and the collector need not walk it."""
    gc.collect()
    gc.freeze()


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """A cache folder for one test."""
    monkeypatch.setenv("COTILE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def quick_cxxflags(tmp_path_factory):
    from support.hosts import quick_flags

    return quick_flags(tmp_path_factory.mktemp("precompiled"))


@pytest.fixture
def quick_cxx(quick_cxxflags, monkeypatch):
    """A host's C++ builds in a fraction of the time. These flags are not for nvcc."""
    monkeypatch.setenv("CXXFLAGS", quick_cxxflags)


@pytest.fixture(params=PLAIN_CPUS, ids=lambda cpu: cpu.name)
def cpu(request):
    """Each instruction set of this machine. Compile with `cpu=cpu.name`."""
    return request.param


@pytest.fixture
def shared():
    """The folder of shared inputs beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("there is no ../shared folder beside this checkout")
    return SHARED


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """A file stays with one worker, so that what its tests share is made once.

    The named groups are long. They start first, and no worker waits for one at the end.
    """
    if not hasattr(config, "workerinput"):
        return
    items.sort(key=lambda item: not item.get_closest_marker("xdist_group"))
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(item.nodeid.partition("::")[0]))


def pytest_sessionfinish(session):
    """In CI a skipped test is a failure, unless it is marked as needing a GPU."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or not os.environ.get("CI"):
        return
    skipped = [r for r in reporter.stats.get("skipped", ()) if "gpu" not in r.keywords]
    for report in skipped:
        reporter.write_line(f"\nskipped in CI: {report.nodeid}", red=True)
    if skipped and session.exitstatus == pytest.ExitCode.OK:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
