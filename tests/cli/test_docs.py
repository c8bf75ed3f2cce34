"""The examples in the manual's pages on the API and the command run."""

import shutil

import pytest
from support.commands import run_cotile
from support.manual import blocks
from support.paths import EXAMPLES


def test_the_api_example():
    (example,) = blocks("api.md", "python")
    exec(example, {})


@pytest.mark.parametrize("line", "".join(blocks("cli.md", "sh")).splitlines())
def test_the_command_examples(capfd, tmp_path, monkeypatch, line):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    outcome = run_cotile(capfd, *line.split()[1:])
    assert outcome.status == 0, outcome.err
