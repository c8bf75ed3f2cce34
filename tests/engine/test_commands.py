"""`cotile-engine`, and the commands of `cotile` that go with it."""

import ctypes
from pathlib import Path

import pytest
from support.commands import run_cotile
from support.engine import SHIFT, needs_engine, run, shift_file, succeed

import cotile

pytestmark = needs_engine
VALUES = {"N": 5, "step": -3}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.ir").write_text(shift_file("gfx942"))


@pytest.fixture(params=["python", "c++"])
def command(request, capfd, engine):
    if request.param == "python":
        return lambda *words: run_cotile(capfd, "engine", *words)
    return lambda *words: run(engine.command, *words)


def test_a_module_is_written(command):
    device = cotile.emit_llvm(shift_file("gfx942"), VALUES)
    assert command("k.ir", "--bind", "N=5,step=-3") == (0, device, "")
    words = "--bind=N=5", "--bind", "step=-3", "--module", "host", "-o", "k.ll"
    assert command("k.ir", *words) == (0, "", "")
    assert "@cotile_entry" in Path("k.ll").read_text()


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("k.ir", 1, "[unbound-constant]"),
        ("k.ir --bind N=99999999999999999999,step=1", 1, "[constant-range]"),
        ("missing.ir", 1, "[cannot-read]"),
        (".", 1, "[cannot-read]"),
        ("binary", 1, "this is not IR text"),
        ("k.ir --bind N=5,step=1 -o k.ir", 1, "[cannot-write]"),
        ("k.ir --bind N=5,step=1 -o no/k.ll", 1, "[cannot-write]"),
        ("k.ir --bind N=5,step=1,N=6", 2, "twice"),
        *(
            (f"k.ir --bind {bad}", 2, "NAME=INTEGER")
            for bad in ("N", "N=", "=1", "N=1.5")
        ),
        ("k.ir --frobnicate", 2, "--frobnicate"),
        ("k.ir --bind", 2, "--bind"),
    ],
)
def test_mistakes_are_named(command, words, status, message):
    Path("binary").write_bytes(bytes(range(256)))
    outcome = command(*words.split())
    assert (outcome.status, outcome.out) == (status, "") and message in outcome.err
    assert Path("k.ir").read_text() == shift_file("gfx942")


def test_a_file_is_described(engine):
    lines = succeed(engine.command, "k.ir", "--list").splitlines()
    assert lines[0] == "module device: amdgcn-amd-amdhsa gfx942"
    assert lines[2:] == [
        "open N: i64, 0 to 9223372036854775807",
        "open step: i8, -128 to 127",
    ]
    flags = succeed(engine.command, "k.ir", "--flags").split()
    assert {"-mcpu=gfx942", "--disable-promote-alloca-to-lds"} < set(flags)
    assert "avx" not in succeed(engine.command, "k.ir", "--flags", "--module=host")
    assert run(engine.command, "k.ir", "--flags", "--bind", "N=1").status == 2


def test_null_arguments_are_refused(engine):
    c, none, one = engine.c, ctypes.c_size_t(0), ctypes.c_size_t(1)
    file, text = ctypes.c_void_p(1), ctypes.c_void_p(1)
    for status in (
        c.cotile_engine_read(None, one, None, ctypes.byref(file)),
        c.cotile_engine_read(b"x", one, None, None),
        c.cotile_engine_emit(None, None, None, None, none, ctypes.byref(text), None),
    ):
        assert c.cotile_engine_status_name(status) == b"bad-option"
    assert file.value is None and text.value is None


def test_compile_leaves_constants_open(capfd):
    Path("shift.co").write_text(SHIFT)
    expected = cotile.load("shift.co").shift.open_low_ir(["N", "step"])
    words = "compile", "shift.co", "--open", "N", "--open", "step"
    assert run_cotile(capfd, *words, "--emit", "low-ir") == (0, expected, "")
    assert run_cotile(capfd, *words, "--emit", "llvm").status == 2
    outcome = run_cotile(capfd, *words, "--emit", "low-ir", "--open", "M")
    assert outcome.status == 1 and "it has: step, N" in outcome.err


@pytest.mark.parametrize("target", ["cpu", "gfx942"])
def test_a_file_with_nothing_open_gives_the_jits_text(engine, target):
    shift = cotile.compile(SHIFT, target).shift
    assert engine.emit(shift.low_ir) == shift.llvm
