"""The examples of the tutorial and of the pages on C++ run."""

import re
import shutil
import sys

import pytest
from support.hosts import run_program
from support.manual import blocks
from support.paths import EXAMPLES

import cotile

GEMM = "\n".join(blocks("tutorial.md", "co"))


@pytest.mark.parametrize("page", ["tutorial.md", "hybrid.md", "choreo.md"])
def test_examples(page, tmp_path, monkeypatch, quick_cxx):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    (tmp_path / "gemm.co").write_text(GEMM)
    monkeypatch.chdir(tmp_path)
    (commands,) = blocks(page, "sh")
    command = 'cotile() { "$0" -m cotile "$@"; }\n'
    outcome = run_program("bash", "-ec", command + commands, sys.executable)
    assert (outcome.status, outcome.err) == (0, "")
    assert re.search("tiled ran in|All 8 sums are right", outcome.out)
    for example in blocks(page, "python"):
        exec(example, {})


def test_the_pipeline_needs_its_ready_events():
    with pytest.raises(cotile.CompileError, match="deadlock"):
        cotile.compile(GEMM.replace(" = ready", ""))
