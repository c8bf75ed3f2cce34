"""`cotile check`, `compile`, `targets` and `cache`."""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from support.commands import run_cotile, run_script
from support.kernels import ADD, SCALE

import cotile
from cotile.arch import host_cpu
from cotile.runtime import TARGETS

BROKEN = SCALE.replace("x.at(i)", "z.at(i)")
UNEVEN = """
__co__ void uneven(global f32 [10] x) {
  parallel i by 4 : block dma.copy x.chunkat(i) => shared;
}"""


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("deep/er").mkdir(parents=True)
    Path("add.co").write_text(ADD)
    Path("deep/er/broken.co").write_text(BROKEN)
    Path("deep/uneven.co").write_text(UNEVEN)
    Path("deep/notes.txt").write_text("not a kernel")
    return partial(run_cotile, capfd)


def test_check_goes_through_folders_and_past_errors(command):
    outcome = command("check", "missing.co", ".", "add.co")
    assert (outcome.status, outcome.out) == (
        1,
        "checked 4 files: 2 errors, 1 warning\n",
    )
    assert "deep/er/broken.co:5:" in outcome.err
    assert "^" in outcome.err


def test_check_as_json(command):
    outcome = command("check", "deep", "--json")
    found = [json.loads(line) for line in outcome.out.splitlines()]
    assert (outcome.status, outcome.err) == (1, "")
    assert [(each["file"], each["line"], each["severity"]) for each in found] == [
        ("deep/uneven.co", 3, "warning"),
        ("deep/er/broken.co", 5, "error"),
    ]
    assert set(found[0]) == {
        *("file", "line", "column", "severity", "code", "message", "hint")
    }


def test_only_strict_fails_on_a_warning(command):
    assert command("check", "deep/uneven.co").status == 0
    assert command("check", "deep/uneven.co", "--strict").status == 1
    assert command("check", "add.co", "--strict").status == 0


@pytest.mark.parametrize("target", TARGETS)
def test_check_takes_every_target(command, target):
    outcome = command("check", "add.co", "-t", target)
    assert outcome == (0, "checked 1 file: 0 errors, 0 warnings\n", "")


def test_defines_and_includes(command):
    Path("deep/name.h").write_text("#ifdef FIXED\n#define z x\n#endif\n")
    Path("fixable.co").write_text(f'#include "name.h"\n{BROKEN}')
    assert command("check", "fixable.co", "-I", "deep").status == 1
    assert command("check", "fixable.co", "-Ideep", "-DFIXED").status == 0


def test_a_folder_without_sources_is_an_error(command):
    Path("empty").mkdir()
    outcome = command("check", "empty")
    assert outcome.status == 1
    assert "has no .co files" in outcome.err


def test_check_does_not_load_llvm(command):
    script = """
        import sys
        from cotile.cli import main
        print(main(["check", "add.co", "--json"]), "llvmlite" in sys.modules)
    """
    assert run_script(script) == "0 False\n"


@pytest.mark.parametrize("stage", ["ir", "low-ir", "llvm", "asm"])
def test_compile_writes_what_the_api_gives(command, stage):
    expected = getattr(cotile.load("add.co").add, stage.replace("-", "_"))
    assert command("compile", "add.co", "--emit", stage) == (0, expected, "")


def test_compile_a_binary_for_another_machine(command):
    outcome = command("compile", "add.co", "--emit=binary", "--cpu=neon", "-o", "add.o")
    assert outcome == (0, "", "")
    assert Path("add.o").read_bytes() == cotile.load("add.co", cpu="neon").add.binary


def test_compile_one_of_several_kernels(command):
    Path("two.co").write_text(ADD + SCALE)
    assert "scale" in command("compile", "two.co", "--emit=ir", "-t", "sm_90a").out
    assert "scale" not in command("compile", "two.co", "--emit=ir", "--kernel=add").out
    assert "--kernel: add, scale" in command("compile", "two.co").err


def test_compile_destroys_nothing(command):
    Path("out.s").write_text("earlier")
    assert command("compile", "deep/er/broken.co", "-o", "out.s").status == 1
    assert command("compile", "add.co", "-o", "./add.co").status == 1
    assert (Path("out.s").read_text(), Path("add.co").read_text()) == ("earlier", ADD)


@pytest.mark.parametrize(
    "words",
    ["", "frobnicate", "check", "compile add.co --json", "compile add.co --emit=ptx"],
)
def test_bad_usage(command, words):
    outcome = command(*words.split())
    assert (outcome.status, outcome.out) == (2, "")


def test_our_own_bug_has_its_own_status(command, monkeypatch):
    monkeypatch.setattr("cotile.runtime.Source.read", lambda source: 1 / 0)
    outcome = command("check", "add.co")
    assert outcome.status == 70
    assert "internal error" in outcome.err


def test_a_full_disk_is_not_our_bug():
    with Path("/dev/full").open("w") as full:
        words = [sys.executable, "-m", "cotile", "targets"]
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert done.stderr == "cotile: cannot write: No space left on device\n"


def test_targets(command):
    rows = [json.loads(line) for line in command("targets", "--json").out.splitlines()]
    status = {row["name"]: row["status"] for row in rows}
    assert set(TARGETS) < set(status)
    assert (status["cpu"], status[host_cpu().name]) == ("ready", "default")
    assert len(command("targets").out.splitlines()) == len(rows)


def test_cache_clear_removes_only_entries(command, empty_cache):
    assert "entries: 0" in command("cache").out
    cotile.load("add.co")
    held = json.loads(command("cache", "--json").out)
    assert (held["folder"], held["entries"]) == (str(empty_cache), 1)
    (entry,) = empty_cache.glob("*/*")
    entry.with_name("mine.txt").write_text("keep")
    assert "entries: 0" in command("cache", "clear").out
    assert [path.name for path in empty_cache.glob("*/*")] == ["mine.txt"]
