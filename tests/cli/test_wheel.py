"""The package works as users install it: from a wheel, away from the checkout."""

import shutil

import numpy as np
from support.commands import run_python, run_script
from support.paths import EXAMPLES, ROOT
from support.tensors import random

LITTER = shutil.ignore_patterns("__pycache__", "*.egg-info")


def pip(command, *words):
    quiet = "--quiet", "--disable-pip-version-check", "--no-cache-dir"
    outcome = run_python(
        "-m", "pip", command, "--no-deps", "--no-index", *quiet, *words
    )
    assert outcome.status == 0, outcome.err


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def test_a_wheel_runs_without_a_c_compiler(tmp_path):
    project, site = tmp_path / "project", tmp_path / "site"
    shutil.copytree(ROOT / "src", project / "src", ignore=LITTER)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, project)
    sources = files_in(project / "src" / "cotile")
    pip("wheel", "--no-build-isolation", "--wheel-dir", tmp_path, project)
    pip("install", "--no-compile", "--target", site, *tmp_path.glob("*.whl"))
    shutil.rmtree(project)
    assert files_in(site / "cotile") == sources

    a, b = random(33, 20), random(20, 47)
    np.save(tmp_path / "a.npy", a)
    np.save(tmp_path / "b.npy", b)
    shutil.copy(EXAMPLES / "matmul.co", tmp_path)
    bare = {"PATH": str(site / "bin"), "PYTHONPATH": str(site), "HOME": str(tmp_path)}
    options = {"cwd": tmp_path, "env": bare}
    origin = run_script("import cotile; print(cotile.__file__)", **options)
    assert origin.startswith(str(site))
    words = "matmul.co", "--input=a=a.npy", "--input=b=b.npy", "--output=r.npz"
    outcome = run_python(site / "bin" / "cotile", "run", *words, **options)
    assert outcome.status == 0, outcome.err
    with np.load(tmp_path / "r.npz") as results:
        np.testing.assert_allclose(results["c"], a @ b, atol=1e-5)
    assert any((tmp_path / ".cache" / "cotile").iterdir())
