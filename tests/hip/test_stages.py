"""Each use of an AMD kernel does only the work that it needs."""

import pickle
import re
import shlex

import numpy as np
import pytest
from support.commands import run_cotile
from support.manual import blocks
from support.paths import EXAMPLES

import cotile
from cotile.arch import AMD_GPUS

SAXPY = EXAMPLES / "saxpy.co"


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("COTILE_CACHE_DIR", str(tmp_path / "cache"))


def check(saxpy):
    x, y = np.ones(100, np.float32), np.ones(100, np.float32)
    saxpy(2.0, x, y)
    assert (y == 3).all() and saxpy.code.written == (False, False, True)


@pytest.mark.parametrize("target", AMD_GPUS)
def test_device_code_needs_no_host_code(monkeypatch, target):
    monkeypatch.setattr("cotile.backends.gpu.host.pipeline.lower_host", None)
    saxpy = cotile.load(SAXPY, target).saxpy
    assert saxpy.binary.startswith(b"\x7fELF") and target.encode() in saxpy.binary
    assert "amdgpu_kernel" in saxpy.llvm and "s_endpgm" in saxpy.asm


def test_emulation_needs_no_machine_code_until_that_is_asked_for(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("cotile.backends.llvm.codegen.compile_amdgcn", None)
        patch.setattr("cotile.backends.amd.toolchain.link", None)
        for _ in ("compiled", "cached"):
            check(saxpy := cotile.load(SAXPY, "gfx942", emulate=True).saxpy)
        check(pickle.loads(pickle.dumps(saxpy)))
    assert saxpy.binary == cotile.load(SAXPY, "gfx942").saxpy.binary
    assert "cotile_gpu_run" in saxpy.low_ir


def test_without_a_linker_only_the_binary_is_refused(monkeypatch):
    monkeypatch.setattr("cotile.backends.amd.toolchain.find_linker", lambda: None)
    saxpy = cotile.load(SAXPY, "gfx1201").saxpy
    assert "s_endpgm" in saxpy.asm
    with pytest.raises(cotile.CompileError, match="needs the linker"):
        _ = saxpy.binary


def test_the_commands_compile_and_emulate(capfd, tmp_path):
    hsaco, words = tmp_path / "saxpy.hsaco", (SAXPY, "-t", "gfx90a")
    assert not run_cotile(capfd, "compile", *words, "--emit=binary", "-o", hsaco).status
    assert hsaco.read_bytes() == cotile.load(SAXPY, "gfx90a").saxpy.binary
    assert "on emulated gfx90a" in run_cotile(capfd, "run", *words, "--emulate").out


def with_assembly(statement):
    source = f"""__co__ void f(f32 [64] x) {{
      parallel p by 1 : block, t by 64 : thread {{
        mutable f32 r = x.at(t);
        {statement};
        x.at(t) = r;
      }}
    }}"""
    return cotile.compile(source, "gfx942").f


def test_a_kernel_may_hold_amd_assembly():
    text = '__asm__("v_ldexp_f32 %0, %0, %1" : "+v"(r) : "n"(3) : "vcc")'
    kernel = with_assembly(text)
    assert re.search(r"v_ldexp_f32 (v\d+), \1, 3", kernel.asm) and kernel.binary


@pytest.mark.parametrize(
    ("statement", "said"),
    [
        ('__asm__("v_mov_b32 %0, 0" : "=r"(r))', 'no constraint "r"'),
        ('__asm__("v_nonsense %0" : "=v"(r))', "invalid instruction"),
    ],
)
def test_faulty_assembly_is_refused_at_its_line(statement, said):
    with pytest.raises(cotile.CompileError, match=said) as caught:
        with_assembly(statement)
    assert caught.value.diagnostics[0].location.line == 4


def test_the_manual_example_runs(monkeypatch):
    monkeypatch.chdir(EXAMPLES.parent)
    (example,) = blocks("amd.md", "python")
    exec(example, {})


def test_the_manual_s_commands_run(capfd, monkeypatch, tmp_path):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    monkeypatch.chdir(tmp_path)
    printed = []
    for line in blocks("amd.md", "sh")[0].splitlines():
        outcome = run_cotile(capfd, *shlex.split(line)[1:])
        assert (outcome.status, outcome.err) == (0, ""), line
        printed.append(outcome.out)
    sums, _, *reports = printed
    assert sums == "All 8 sums are right\n"
    assert (tmp_path / "gemm.hsaco").read_bytes().startswith(b"\x7fELF")
    assert [bool(re.search("spills +none", report)) for report in reports] == [True] * 2
