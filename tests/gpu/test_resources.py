"""The report of registers, memory, occupancy and instructions."""

import dataclasses
import re
import subprocess

import pytest
from support.amd_code import device, finished
from support.manual import blocks
from support.paths import ROOT

import cotile
from cotile.arch import AMD_GPUS
from cotile.arch.nvidia import NVIDIA_GPUS
from cotile.arch.residency import nvidia_occupancy
from cotile.backends.resources import Block, read_amd_assembly
from cotile.cli import main
from cotile.ir import F32, I32, VectorType
from cotile.kernels import MfmaGemmSpec, build_mfma_gemm

# Two loops in a third, a block that lies outside its loop, and a far branch.
ASSEMBLY = """
	.amdgcn_target "amdgpu9.42-amd-amdhsa-unknown-gfx942"
gemm:                                   ; @gemm
	.loc	1 13 0
	s_load_dword s2, s[0:1], 0x18
.Louter:                                ; =>This Loop Header: Depth=1
	s_barrier
.Lspin:
	ds_read_b32 v1, v0
	s_cbranch_vccz .Lspin
.Lmain:
	v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[0:3]
	s_cbranch_execz .Laside
.Lback:
	v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[2:3], a[0:3]
	s_cbranch_scc1 .Lmain
	s_cbranch_scc0 .Lend
	s_getpc_b64 s[4:5]
.Lpost_getpc0:
	s_add_u32 s4, s4, (.Louter-.Lpost_getpc0)&4294967295
	s_setpc_b64 s[4:5]
.Lend:
	global_store_dword v0, v1, s[0:1]
	s_endpgm
.Laside:
	scratch_load_dword v1, off, off ; 4-byte Folded Reload
	s_branch .Lback
	.amdhsa_kernel gemm
	.end_amdhsa_kernel
amdhsa.kernels:
  - .agpr_count:     4
    .args:
      - .name:           a
        .size:           8
    .group_segment_fixed_size: 1024
    .max_flat_workgroup_size: 256
    .name:           gemm
    .private_segment_fixed_size: 8
    .sgpr_count:     12
    .sgpr_spill_count: 0
    .symbol:         gemm.kd
    .vgpr_count:     12
    .vgpr_spill_count: 1
"""


def test_loops_are_found_by_their_branches():
    (f,) = read_amd_assembly(ASSEMBLY, {"gemm": Block(shared_bytes=30 << 10)})
    loops = [(loop.label, loop.depth, loop.mix.total) for loop in f.loops]
    assert loops == [(".Louter", 1, 13), (".Lspin", 2, 2), (".Lmain", 2, 6)]
    mix = f.main_loop.mix
    assert (mix["matrix"], mix["scratch"], mix.per_matrix) == (2, 1, 3)
    assert (f.mix.total, f.mix.count("s_cbranch"), f.mix["global"]) == (16, 4, 1)
    assert (f.vgprs, f.agprs, f.sgprs, f.spill_bytes) == (8, 4, 12, 4)
    assert (f.shared_bytes, f.occupancy) == (31 << 10, (2, 2, "lds"))
    with pytest.raises(KeyError, match="matrix, vector"):
        mix["mfma"]
    with pytest.raises(ValueError, match="not AMDGPU assembly"):
        read_amd_assembly("ret")


@pytest.mark.parametrize("chip", ["gfx90a", "gfx950", "gfx1030", "gfx1201"])
@pytest.mark.parametrize("spills", [False, True])
def test_figures_agree_with_llvms_comments(chip, spills):
    gpu, vectors = AMD_GPUS[chip], 26
    waves = gpu.limits.waves_per_simd if spills else 1
    b, p = device(threads=4 * gpu.wave_size, waves_per_eu=waves)
    address = b.ptr_add(p, b.thread_id_x() * 16)
    cells = [b.var(b.zero_vec_f32(4)) for _ in range(vectors)]
    with b.scf_for(0, b.param("n", I32)):
        x = b.ptr_load(address, VectorType(F32, 4))
        for n, cell in enumerate(cells):
            b.set(cell, b.fma(b.get(cell), x, float(n)))
        b.ptr_store(address, x + 1.0)
    for n, cell in enumerate(cells):
        b.ptr_store(b.ptr_add(address, n << 12), b.get(cell))
    command = ["llc-22", f"-mcpu={chip}"]
    text = optimised(finished(b, chip).llvm())
    asm = subprocess.run(command, input=text, capture_output=True, check=True).stdout
    (f,) = read_amd_assembly(asm.decode())
    said = dict(re.findall(r"; (\w+): (\d+)", asm.decode()))
    assert f.occupancy.waves_per_simd == int(said["Occupancy"])
    assert (f.agprs, f.sgprs) == (
        int(said.get("NumAgprs", 0)),
        int(said["TotalNumSgprs"]),
    )
    assert f.scratch_bytes == int(said["ScratchSize"])
    assert f.mix["scratch"] == len(re.findall(rb"\t(?:buffer|scratch)_", asm))
    assert bool(f.main_loop.mix["scratch"]) == bool(f.spill_bytes) == spills


def optimised(text):
    command = ["opt-22", "-passes=sroa"]
    return subprocess.run(command, input=text.encode(), capture_output=True).stdout


def test_an_amd_kernel_has_a_frozen_and_readable_report():
    kernel = build_mfma_gemm(MfmaGemmSpec(64, 64, 256), "gfx942")
    report = cotile.compile_kernel(kernel, arch="gfx942").report
    (compiled,) = cotile.compile(kernel, "gfx942")
    assert compiled.report == report
    f = report[kernel.name]
    assert (f.threads, f.spill_bytes, f.main_loop.mix["matrix"]) == (64, 0, 1)
    assert re.search(rf"\(main\) +{f.main_loop.mix.total} +1 ", str(report))
    with pytest.raises(dataclasses.FrozenInstanceError):
        f.vgprs = 0


def test_an_nvidia_kernel_has_one_too():
    (kernel,) = cotile.load(ROOT / "examples/gpu/gemm_hopper.co", "sm_90a")
    (f,), (usage,) = kernel.report, kernel.code.usage.values()
    assert (f.threads, f.vgprs, f.spill_bytes) == (384, usage.registers, 0)
    assert f.shared_bytes > 200_000
    assert f.occupancy[:2] == (3, 1)
    assert f.main_loop.mix["matrix"] == f.mix.count("HGMMA") == 4
    assert f.main_loop.depth == 2


@pytest.mark.parametrize(
    ("chip", "threads", "registers", "shared", "expected"),
    [
        ("sm_80", 256, 32, 0, (16, 8, "waves")),
        ("sm_80", 256, 33, 0, (12, 6, "vgprs")),
        ("sm_80", 128, 32, 48 << 10, (3, 3, "lds")),
        ("sm_86", 32, 32, 0, (4, 16, "blocks")),
    ],
)
def test_nvidia_occupancy(chip, threads, registers, shared, expected):
    assert nvidia_occupancy(NVIDIA_GPUS[chip], threads, registers, shared) == expected


def test_a_cpu_has_no_report():
    (kernel,) = cotile.load(ROOT / "examples/saxpy.co")
    with pytest.raises(cotile.CompileError, match="only a GPU target has a report"):
        _ = kernel.report


def test_the_manuals_example_prints_what_it_shows(capsys):
    exec(blocks("report.md", "python")[0], {})
    printed, (shown,) = capsys.readouterr().out, blocks("report.md", "text")
    assert re.sub(r"[\d. ]+", "", printed) == re.sub(r"[\d. ]+", "", shown)


def test_the_command_writes_the_report(tmp_path):
    source, target = ROOT / "examples/saxpy.co", tmp_path / "report"
    main(
        ["compile", str(source), "-t", "gfx1100", "--emit", "report", "-o", str(target)]
    )
    (kernel,) = cotile.load(source, "gfx1100")
    assert target.read_text() == f"{kernel.report}\n"
