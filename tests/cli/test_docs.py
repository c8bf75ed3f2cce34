"""The examples in the README, and in the pages on the API and the command, run."""

import shutil

import numpy as np
import pytest
from support.commands import run_cotile
from support.manual import blocks
from support.paths import EXAMPLES, ROOT
from support.tensors import poisoned, random

import cotile


def test_the_api_example():
    example = "\n".join(blocks("api.md", "python"))
    exec(example, {})


def test_the_readme(monkeypatch):
    monkeypatch.chdir(ROOT)
    script = "\n".join(blocks("../README.md", "python"))
    exec(script, {})
    (kernel,) = blocks("../README.md", r"c\+\+")
    a, b, c = random(130, 40), random(40, 260), poisoned(130, 260)
    cotile.compile(kernel).matmul(a, b, c)
    np.testing.assert_allclose(c, a.astype(float) @ b, atol=1e-5)


@pytest.mark.parametrize("line", "".join(blocks("cli.md", "sh")).splitlines())
def test_the_command_examples(capfd, tmp_path, monkeypatch, line):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    outcome = run_cotile(capfd, *line.split()[1:])
    assert outcome.status == 0, outcome.err
