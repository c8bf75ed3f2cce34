"""Files with C++, on the emulator and on a mock of the runtime."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support.commands import run_cotile, run_script
from support.hosts import run_file, run_program
from support.paths import ROOT

import cotile

HOST, LINKED = (Path(__file__).with_name(name) for name in ("host.co", "linked.co"))


@pytest.fixture(autouse=True)
def unoptimised(monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-O0")


@pytest.fixture
def no_rocm(monkeypatch):
    monkeypatch.delenv("ROCM_PATH", raising=False)
    monkeypatch.setattr("cotile.runtime.host.rocm._USUAL_HOMES", ())


@pytest.mark.parametrize(("target", "wave"), [("gfx942", 64), ("gfx1100", 32)])
def test_an_emulated_call_has_the_wave_of_its_chip(target, wave):
    waves, mix = cotile.load(LINKED, target, emulate=True)
    given = np.arange(64, dtype=np.float32) - 10
    x, positive = given.copy(), np.zeros(64, np.int32)
    waves(x, positive)
    assert (given.reshape(-1, wave).sum(1) == x.reshape(-1, wave).T).all()
    assert ((given > 0).reshape(-1, wave).sum(1) == positive.reshape(-1, wave).T).all()
    x, seen, y = np.arange(32), np.zeros(32, np.float32), np.zeros(32, np.int16)
    mix(x.astype(np.float16), -100, -3 << 40, 7.5, seen, y)
    assert (y == x - 96).all() and (seen == x).all()


def test_without_rocm_a_call_is_refused_with_the_reason(no_rocm):
    with pytest.raises(cotile.CompileError, match="needs ROCm and clang") as caught:
        cotile.load(LINKED, "gfx942")
    assert "emulate" in caught.value.diagnostics[0].hint


def test_a_callee_is_linked_from_its_bitcode(monkeypatch, tmp_path):
    """A script stands in for clang, and gives bitcode that is made here."""
    import llvmlite.binding as llvm

    source = """__device__ int mangle(int* x);
        __co__ void f(s32 [1] x) {
          parallel p by 1 { s32 y = call mangle(x); x.at(0) = y; }
        }"""
    (call,) = cotile.compile(source, "gfx942", emulate=True).f.code.stages.calls
    callees = f"""target triple = "amdgcn-amd-amdhsa"
        target datalayout = "e-p3:32:32-p5:32:32-i64:64-n32:64-S32-A5-G1"
        define amdgpu_kernel void @unrelated() {{ ret void }}
        define hidden i32 @{call.text("symbol")}(ptr %p) {{
          %x = load i32, ptr %p
          %y = xor i32 %x, 305419896
          ret i32 %y
        }}"""
    (tmp_path / "callees.bc").write_bytes(llvm.parse_assembly(callees).as_bitcode())
    (tmp_path / "include/hip").mkdir(parents=True)
    (tmp_path / "include/hip/hip_runtime.h").touch()
    clang = tmp_path / "clang"
    clang.write_text(
        '#!/bin/sh\nfor last; do :; done\necho "device: host.cpp" >"${last%.out}.d"\n'
        f'{shutil.which("cp")} "$ROCM_PATH/callees.bc" "$last"\n'
    )
    clang.chmod(0o755)
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    monkeypatch.setenv("HIPCXX", str(clang))
    kernel = cotile.compile(source, "gfx942").f
    assert (0x12345678).to_bytes(4, "little") in kernel.binary
    assert "s_swappc" not in kernel.asm, "the call is inlined, so its types match"
    assert b"unrelated" not in kernel.binary and not kernel.thunks()


def test_main_runs_on_the_emulator():
    outcome = run_file(HOST, options=["-t", "gfx950", "--emulate"])
    assert outcome == (0, "gfx950 has waves of 64: 6\n", "")


def test_choreo_builds_a_program_that_needs_no_python(
    no_rocm, mock_library, monkeypatch, capfd, tmp_path
):
    script, program = tmp_path / "scale.sh", tmp_path / "scale.so"
    flags = "-gs", "-t", "hip", "-arch=gfx942", "--target-options=-shared"
    status, _, err = run_cotile(capfd, "choreo", *flags, HOST, "-o", script)
    assert status == 0 and "[no-rocm]" in err
    built = run_program("bash", script, "--compile-link", program)
    assert built.status == 0, built.err
    monkeypatch.setenv("COTILE_HIP_DRIVER", str(mock_library))
    enter = f"""
import ctypes, sys
sys.path.insert(0, {str(ROOT / "tests")!r})
import cotile
from support.hip_mock import MockHip
driver = MockHip(sys.argv[1])
driver.learn(cotile.load({str(HOST)!r}, "gfx942", tf32=True).scale)
assert ctypes.CDLL(sys.argv[2]).main() == 0 and not driver.faults
assert driver.launches == [("cotile_scale", 0, 0)]"""
    assert run_script(enter, mock_library, program) == "gfx942 has waves of 64: 6\n"
