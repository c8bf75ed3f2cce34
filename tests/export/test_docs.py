"""The examples of docs/deploying.md run."""

import shutil

from support.commands import run_cotile
from support.exports import run
from support.manual import blocks
from support.paths import EXAMPLES


def test_the_first_program(tmp_path, monkeypatch, capfd):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    (source,), (commands,) = blocks("deploying.md", "c"), blocks("deploying.md", "sh")
    (tmp_path / "first.c").write_text(source)
    export, build, start = map(str.split, commands.splitlines())
    assert run_cotile(capfd, *export[1:]).status == 0
    run(*build)
    assert run(*start) == "17 39\n"


def test_the_python_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(*blocks("deploying.md", "python"), {})
