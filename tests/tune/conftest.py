import pytest
from support.tuning import SCALE

from cotile.ops.dispatch import reread_winners
from cotile.tune import benches, roofline, trials


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """An empty folder of winners, and the shortest timings."""
    monkeypatch.setenv("COTILE_TUNING_DIR", str(tmp_path / "winners"))
    monkeypatch.setattr(trials, "TURN_SECONDS", 0)
    monkeypatch.setattr(benches, "TURN_SECONDS", 0)
    monkeypatch.setattr(roofline, "PROBE_SECONDS", 0)
    reread_winners()
    yield tmp_path / "winners"
    reread_winners()


@pytest.fixture(scope="session")
def scale(tmp_path_factory):
    path = tmp_path_factory.mktemp("sources") / "scale.co"
    path.write_text(SCALE)
    return path
