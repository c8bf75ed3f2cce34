"""`cotile tune` and `cotile bench`, and their manual."""

import json
import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
from support.commands import run_cotile
from support.manual import blocks
from support.paths import EXAMPLES
from support.tuning import favouring, vectors

from cotile import tune
from cotile.runtime import winners


def test_tuning_a_file_against_a_reference(scale, capfd, tmp_path):
    x, y = vectors()
    np.save(tmp_path / "x.npy", x)
    np.savez(tmp_path / "y.npz", y=y)
    given = "--input", f"x={tmp_path}/x.npy", "--reference", tmp_path / "y.npz"
    words = "-D", "FAULT=0,2", "-D", "TILE=8", "--json", "-q", "-j1"
    status, out, err = run_cotile(capfd, "tune", scale, *given, *words)
    result = json.loads(out)
    assert (status, err, result["kernel"]) == (0, "", "scale.co:scale -D TILE=8")
    assert [trial["status"] for trial in result["trials"]] == ["ok", "ok", "wrong"]


def test_listing_and_forgetting(scale, capfd):
    tune.file(scale, vectors(), {"TILE": [4]}, executor=favouring(TILE=4), fresh=True)
    (winner,) = tune.winners()
    winners.write(replace(winner, kernel="MatmulSpec()"))
    listing = run_cotile(capfd, "tune", "--list").out
    assert "scale.co:scale up to 32 32" in listing
    assert listing.endswith("TILE=4: 1.00 s, 2.00x\n2 winners stored\n")
    assert run_cotile(capfd, "bench", scale, "--tuned", "--size", "N=20").status == 0
    assert "1 winner forgotten" in run_cotile(capfd, "tune", "--forget", "Matmul").out
    listed = json.loads(run_cotile(capfd, "tune", "--list", "--json").out)
    assert listed == json.loads(winner.path.read_text())


def test_benching_an_operator(capfd):
    words = "ops.matmul", "--input", "a=40x8", "--input", "b=f32:8x24", "--json"
    found = json.loads(run_cotile(capfd, "bench", *words).out)
    assert found["flops"] == 2 * 40 * 8 * 24
    assert found["bytes"] == 4 * (40 * 8 + 8 * 24 + 40 * 24)
    assert found["of_roofline"] > 0


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("tune", 2, "give a file or an operator"),
        ("tune FILE", 2, "several values"),
        ("tune FILE -D TILE=2,,4", 2, "an empty value"),
        ("tune FILE -D TILE=2,4 -D TILE=8", 2, "given twice"),
        ("tune --forget all -t sm_80", 2, "no option but --json"),
        ("tune FILE -D TIEL=2,4", 1, "did you mean TILE?"),
        ("tune FILE -D TILE=2,4 --size M=3", 1, "--size names 'M'"),
        ("tune FILE -D TILE=2,4 --reference FILE", 1, "as a .npz file"),
        ("tune FILE -D TILE=2,4 --dask nowhere", 1, "install cotile[dask]"),
        ("tune missing.co -D TILE=2,4", 1, "unreadable-source"),
        ("tune ops.matmull", 1, "no operator called"),
        ("tune ops.matmul --size M=3", 2, "is for a .co file"),
        ("bench ops.matmul --input a=4x4", 1, "missing a required argument"),
        ("bench ops.matmul --input a=q8:4x4", 1, "no element type 'q8'"),
        ("bench ops.matmul --input a=4x4 --input b=5x4", 1, "argument-shape"),
        ("bench FILE -t sim", 1, "says nothing of any hardware"),
        ("bench FILE -t sm_80", 1, "no-gpu"),
        ("bench FILE --flops nan", 1, "flops is nan"),
    ],
)
def test_refusals(scale, capfd, monkeypatch, line, status, message):
    for absent in ("torch", "distributed"):
        monkeypatch.setitem(sys.modules, absent, None)
    words = [scale if word == "FILE" else word for word in line.split()]
    outcome = run_cotile(capfd, *words)
    assert outcome.status == status
    assert message in outcome.err


def test_the_manual(capfd, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks("tuning.md", "sh")).splitlines():
        outcome = run_cotile(capfd, *line.split()[1:])
        assert outcome.status == 0, outcome.err
    exec("\n".join(blocks("tuning.md", "python")), {})
