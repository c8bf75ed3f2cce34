"""Configs and trees for the tests of `cotile opgen`, and a build of the stand-in."""

import os
import re
import shutil
import subprocess

from .commands import run_cotile
from .paths import EXAMPLES, ROOT

STAND_IN = ROOT / "tests/opgen/stand_in"
CONFIGS = ROOT / "tests/opgen/configs"
EVERY_TYPE = CONFIGS / "every_type.yaml"
SOFTCAP = EXAMPLES / "opgen/softcap.yaml"
EMBEDDING_BAG = EXAMPLES / "opgen/embedding_bag.yaml"
FRONTEND = "frontend/include/hipdnn_frontend"
PROGRAMS = ("backend_tests", "frontend_tests", "integration_tests", "plugin_tests")


def opgen(capfd, *words):
    return run_cotile(capfd, "opgen", *words)


def new_tree(folder):
    return shutil.copytree(STAND_IN, folder / "hipdnn")


def contents(folder):
    """Every file's bytes, and None for every folder, by relative path."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        if path.is_file()
        else None
        for path in folder.rglob("*")
    }


def replace_in(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text, f"{path} lacks {old!r}"
    path.write_text(text.replace(old, new), encoding="utf-8")


def variant(folder, source, *replacements):
    """A copy of the config `source` with each (old, new) pair replaced."""
    path = folder / source.name
    path.write_bytes(source.read_bytes())
    for old, new in replacements:
        replace_in(path, old, new)
    return path


def build(tree, *, unity):
    """Compile with one job, under ASan and UBSan, with warnings as errors.

    A `unity` build joins each program's sources: fast, but a missing include can hide.
    """
    options = [f"-DCMAKE_UNITY_BUILD={unity}", "-DCMAKE_UNITY_BUILD_BATCH_SIZE=0"]
    for command in (
        ["cmake", "-S", tree, "-B", tree / "build", "-G", "Ninja", *options],
        ["ninja", "-C", tree / "build", "-j", "1"],
    ):
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout[-8000:] + done.stderr


def run_tests(tree, program, **variables):
    """The names of the tests that passed, those that failed, and all the output."""
    done = subprocess.run(
        [tree / "build/bin" / program],
        env=os.environ | {"ASAN_OPTIONS": "handle_sigill=1"} | variables,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=300,
        check=False,
    )
    passed = set(re.findall(r"(?m)^\[       OK \] (\S+)", done.stdout))
    failed = set(re.findall(r"(?m)^\[  FAILED  \] (\S+\.\w+)", done.stdout))
    # A sanitizer's report ends the program without a failed test.
    assert bool(done.returncode) == bool(failed), done.stdout + done.stderr
    return passed, failed, done.stdout


def passing_tests(tree, **variables):
    """Run every program, and give the names of their tests, which must all pass."""
    names = set()
    for program in PROGRAMS:
        passed, failed, output = run_tests(tree, program, **variables)
        assert passed and not failed, output
        names |= passed
    return names
