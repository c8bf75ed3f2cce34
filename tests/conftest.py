"""What every test gets: a private cache, and the fixtures of `support`."""

import os

import pytest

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


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """A cache folder for one test."""
    monkeypatch.setenv("COTILE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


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
