import pytest

from cotile.cli import main
from cotile.version import VERSION


def test_version(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["--version"])
    assert stop.value.code == 0
    assert capsys.readouterr().out == f"cotile {VERSION}\n"
