"""The teaching GEMM, with every atom of every chip."""

import subprocess
import sys
from dataclasses import dataclass, replace

import numpy as np
import pytest
from support.authoring import compiled

import cotile
from cotile.arch import AMD_GPUS
from cotile.ir.arithmetic import dtype_of
from cotile.kernels import MfmaGemmSpec, build_mfma_gemm, is_valid_spec, mfma_gemm_grid


def specs():
    for arch, gpu in AMD_GPUS.items():
        for op in gpu.mma:
            if op.a_dtype is op.b_dtype:
                spec = MfmaGemmSpec(
                    2 * op.m, 3 * op.n, 3 * op.k, op.a_dtype.name, op.m, op.n
                )
                spec = replace(spec, kpack=spec.atom_on(arch).op is op)
                assert spec.atom_on(arch).op is op
                yield pytest.param(arch, spec, id=f"{arch}-{op.op_id}")


def multiplied(spec, arch, *sizes):
    """The kernel's C and the exact one."""
    dtype, random = spec.atom_on(arch).dtype_in, np.random.default_rng(spec.K)
    low, high = {"int": (-128, 128), "uint": (0, 256), "float": (-4, 5)}[dtype.kind]
    a, b = (
        random.integers(low, high, shape)
        for shape in ((spec.M, spec.K), (spec.K, spec.N))
    )
    c = np.ones((spec.M, spec.N), dtype_of(spec.out_dtype(arch)))
    gemm = compiled(build_mfma_gemm(spec, arch), arch)
    gemm(
        *(x.astype(dtype_of(dtype)) for x in (a, b)),
        c,
        *(sizes or (spec.M, spec.N, spec.K)),
    )
    return c, (a @ b).astype(c.dtype)


@pytest.mark.parametrize(("arch", "spec"), [*specs()])
def test_it_agrees_with_numpy(arch, spec):
    np.testing.assert_array_equal(*multiplied(spec, arch))


@pytest.mark.parametrize("sizes", [(16, 16, 0), (0, 16, 32)])
def test_empty_problems(sizes):
    np.testing.assert_array_equal(*multiplied(MfmaGemmSpec(*sizes), "gfx950"))


def test_other_sizes_than_the_spec_s_fail_the_launch():
    with pytest.raises(cotile.LaunchError, match="K is 64, not the spec's 32"):
        multiplied(MfmaGemmSpec(16, 16, 32), "gfx950", 16, 16, 64)


def test_a_small_tensor_is_refused():
    gemm = compiled(build_mfma_gemm(MfmaGemmSpec(16, 16, 32)), "gfx950")
    a, c = np.ones((16, 32), "f2"), np.zeros((16, 15), "f2")
    with pytest.raises(cotile.LaunchError, match="C has 240 elements, not 16 by 16"):
        gemm(a, a, c, 16, 16, 32)


@pytest.mark.parametrize("arch", [name for name, gpu in AMD_GPUS.items() if gpu.mma])
def test_it_links(arch):
    spec = MfmaGemmSpec(64, 32, 128, "bf16")
    artifact = cotile.compile_kernel(build_mfma_gemm(spec, arch), arch=arch)
    assert artifact.hsaco.startswith(b"\x7fELF")
    assert spec.atom_on(arch).op.intrinsic in artifact.llvm_text
    assert artifact.report[0].spill_bytes == artifact.report[0].shared_bytes == 0
    assert mfma_gemm_grid(spec) == (2, 4, 1)


@pytest.mark.parametrize(
    ("dtype", "built_for", "arch", "words"),
    [
        ("fp8", "gfx950", "gfx942", "f8e4m3fnuz"),
        ("f16", "gfx1100", "gfx1201", "vec<f16, 8>"),
        ("f16", "gfx942", "gfx1100", "wmma_f32_16x16x16_f16"),
    ],
)
def test_another_chip_s_atom_is_refused(dtype, built_for, arch, words):
    kernel = build_mfma_gemm(MfmaGemmSpec(16, 16, 32, dtype, kpack=False), built_for)
    with pytest.raises(cotile.CompileError, match=words):
        cotile.compile_kernel(kernel, arch=arch)


@pytest.mark.parametrize(
    ("spec", "arch", "words"),
    [
        (MfmaGemmSpec(16, 16, 48), "gfx950", "pad it to 64"),
        (MfmaGemmSpec(16, 16, 32, "fp8"), "gfx90a", "compile for gfx942"),
        (MfmaGemmSpec(32, 32, 32, tile_m=32, tile_n=32), "gfx1201", "use wmma_f32"),
        (MfmaGemmSpec(16, 16, 32), "gfx1030", "use fma"),
        (MfmaGemmSpec(16, 16, 32), "sm_80", "unknown AMD GPU"),
        (MfmaGemmSpec(16, 16, 32, None), "gfx950", "for None"),
        (MfmaGemmSpec(16.0, 16, 32), "gfx950", "use an integer"),
        (MfmaGemmSpec(16, 16, 32, name="a b"), "gfx950", "no identifier"),
    ],
)
def test_a_bad_spec_has_a_reason(spec, arch, words):
    ok, reason = is_valid_spec(spec, arch)
    assert not ok and words in reason
    with pytest.raises(ValueError, match=words):
        build_mfma_gemm(spec, arch)


def test_the_generic_check_serves_subclasses_and_refuses_strangers():
    @dataclass(frozen=True)
    class Tagged(MfmaGemmSpec):
        tag: str = ""

    assert is_valid_spec(Tagged(16, 16, 32)) == (True, "ok")
    assert is_valid_spec("gemm") == (
        False,
        "str is not the spec of a kernel, such as MfmaGemmSpec",
    )


def test_a_family_is_imported_only_when_used():
    code = "import sys, cotile.kernels; sys.exit('cotile.helpers' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
