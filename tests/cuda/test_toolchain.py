"""NVIDIA's programs, and what happens without them."""

import numpy as np
import pytest
from support.commands import run_cotile
from support.manual import blocks
from support.paths import EXAMPLES, ROOT

import cotile
from cotile.arch.nvidia import NVIDIA_GPUS, target_for
from cotile.backends.nvidia import toolchain
from cotile.backends.nvidia.linking import link_ptx
from cotile.diagnostics import UNKNOWN

ONES = "__co__ void ones(f32 [32] x) { parallel p by 1, t by 32 x.at(t) = 1.0f; }"


def test_a_kernel_has_each_stage_and_a_report(load):
    kernel = load("roomy")
    assert "cotile_roomy" in kernel.low_ir and "cotile_gpu_launch" in kernel.low_ir
    assert "ptx_kernel" in kernel.llvm and ".target sm_90a" in kernel.asm
    assert "STS" in toolchain.disassemble(kernel.binary)
    usage = kernel.code.usage["cotile_roomy"]
    assert 0 < usage.registers < 64 and not usage.spill_stores


def test_spills_and_warnings_are_reported():
    loads = "".join(f"ld.volatile.global.u32 %r{n}, [%a+{4 * n}];" for n in range(60))
    stores = "".join(f"st.volatile.global.u32 [%a], %r{n};" for n in range(60))
    ptx = f""".version 8.0
        .target sm_80
        .address_size 64
        .visible .entry tight(.param .u64 p) .maxnreg 8 {{
          .reg .b32 %r<60>; .reg .b64 %a; ld.param.u64 %a, [p]; {loads} {stores} ret;
        }}"""
    made = toolchain.assemble(ptx, NVIDIA_GPUS["sm_80"])
    assert made.usage["tight"].spill_stores and made.usage["tight"].stack
    assert "register" in made.warnings[0]


def test_an_error_of_ptxas_lies_at_the_authors_assembly():
    source = """__co__ void bad(s32 [32] x) {
      parallel p by 1, t by 32 {
        mutable s32 v = 0;
        __asm__("frobnicate.u32 %0, %%laneid;" : "=r"(v));
        x.at(t) = v;
      }
    }"""
    with pytest.raises(cotile.CompileError, match="frobnicate") as caught:
        cotile.compile(source, "sm_80")
    (found,) = caught.value.diagnostics
    assert (found.code, found.location.line) == ("ptxas", 4)


def test_without_ptxas_the_driver_takes_the_ptx(monkeypatch, driver):
    monkeypatch.setattr(toolchain.shutil, "which", lambda name, path: None)
    kernel, x = cotile.compile(ONES, "sm_90a").ones, np.zeros(32, np.float32)
    kernel(x)
    assert x.all() and driver.loaded == ["ptx"]
    with pytest.raises(cotile.CompileError, match=r"cotile\[cuda\]"):
        _ = kernel.binary


def test_the_users_toolkit_comes_first_and_its_crash_is_explained(
    monkeypatch, tmp_path
):
    cotile.compile(ONES, "sm_86")
    ptxas = tmp_path / "bin" / "ptxas"
    ptxas.parent.mkdir()
    ptxas.write_text("#!/bin/sh\necho out of order\nexit 9\n")
    ptxas.chmod(0o755)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    with pytest.raises(
        cotile.CompileError, match=r"<source>:1.*status 9: out of order"
    ):
        cotile.compile(ONES, "sm_86")


def test_a_cached_kernel_is_not_compiled_again(monkeypatch):
    first = cotile.compile(ONES, "sm_89").ones
    monkeypatch.setattr("cotile.runtime.cuda.stages.Stages", None)
    again, x = cotile.compile(ONES, "sm_89", emulate=True).ones, np.zeros(32, "f4")
    again(x)
    assert x.all() and again.binary == first.binary


def test_the_commands_compile_and_emulate(capfd, tmp_path):
    saxpy, cubin = EXAMPLES / "saxpy.co", tmp_path / "a.cubin"
    run_cotile(capfd, "compile", saxpy, "-t", "sm_80", "--emit=binary", "-o", cubin)
    assert "FFMA" in toolchain.disassemble(cubin.read_bytes())
    summaries = [
        run_cotile(capfd, "run", saxpy, *more).out.splitlines()
        for more in (["-t", "sm_80", "--emulate"], [])
    ]
    *results, counts, last = summaries[0]
    assert results == summaries[1][:-1]
    assert counts.endswith("; 0 bank conflicts") and last.endswith("on emulated sm_80")


def test_each_chip_has_the_newest_target_that_it_can_run():
    chips = {75: None, 80: "sm_80", 87: "sm_86", 90: "sm_90a", 100: "sm_89"}
    assert {chip: target_for(chip) for chip in chips} == chips


def test_linking_refuses_what_the_file_does_not_define():
    head = ".version 8.0\n.target sm_80\n.address_size 64\n"
    kernel = f"{head}.extern .func thunk\n()\n;\n"
    library = (
        f"{head}.extern .func absent();\n.visible .func thunk() {{ call absent; }}"
    )
    with pytest.raises(cotile.CompileError, match="does not define 'absent'"):
        link_ptx(kernel, library, UNKNOWN)


def test_the_manuals_example(monkeypatch):
    monkeypatch.chdir(ROOT)
    (example,) = blocks("nvidia.md", "python")
    exec(example, {})


def test_inline_cpp_in_host_code_is_refused():
    with pytest.raises(cotile.CompileError, match="host code cannot run inline text"):
        cotile.compile('__co__ void f() { __cpp__("puts(0);"); }', "sm_80")
