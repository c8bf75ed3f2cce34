"""The production GEMM under emulation, and the machine code that it becomes."""

import struct
from functools import cache

import numpy as np
import pytest
from support.authoring import compiled
from support.paths import ROOT
from support.tensors import guards_intact, poisoned, random

import cotile
from cotile.arch import AMD_GPUS
from cotile.backends.amd.codegen import finish_devices
from cotile.backends.amd.pipeline import lower_kernel
from cotile.ir import F32, PtrType
from cotile.ir.arithmetic import dtype_of
from cotile.kernels import (
    DataSpec,
    TileSpec,
    TraitSpec,
    UniversalGemmSpec,
    build_universal_gemm,
)
from cotile.kernels.universal_gemm.plan import make_plan
from cotile.sim.amd import Device

LAYOUTS = ("RCR", "RRR")
SMALL = TileSpec(32, 32, 32, 1, 2)


def spec_of(layout="RCR", dtype="f16", tile=None, dtype_b=None, dtype_c=None, **traits):
    data = DataSpec(dtype, dtype_b, dtype_c, layout)
    return UniversalGemmSpec(tile=tile, trait=TraitSpec(**traits), data=data)


@cache
def kernel_of(spec, arch):
    return compiled(build_universal_gemm(spec, arch), arch)


def multiply(spec, arch, a, b):
    """`a @ b` by the kernel, into a C that is poisoned unless K is split."""
    plan, (m, k), n = make_plan(spec, arch), a.shape, b.shape[1]
    c = poisoned(m, n, dtype=dtype_of(plan.dtype_c))
    if spec.trait.split_k > 1:
        c[:] = 0
    b = b.T if spec.data.layout == "RCR" else b
    kernel_of(spec, arch)(
        np.ascontiguousarray(a, dtype_of(plan.a.layout.dtype)),
        np.ascontiguousarray(b, dtype_of(plan.b.layout.dtype)),
        *(c, m, n, k),
    )
    assert guards_intact(c)
    return c


def operands(m, n, k):
    """Small integers, which every type holds and sums exactly."""
    return random(m, k, dtype=int) - 4, random(k, n, dtype=int, seed=1) - 3


def check(spec, arch, *sizes):
    for size in sizes:
        a, b = operands(*size)
        c = multiply(spec, arch, a, b)
        np.testing.assert_array_equal(c, (a @ b).astype(np.float32).astype(c.dtype))


def conflicts_of(spec, arch, steps):
    plan = make_plan(spec, arch)
    with cotile.record_statistics() as launches:
        check(spec, arch, (plan.grid.tile_m, plan.grid.tile_n, steps * plan.tile_k))
    return launches[0].bank_conflicts


def check_main_loop(spec, arch):
    """More steps add no conflicts, and nothing spills."""
    assert conflicts_of(spec, arch, 1) == conflicts_of(spec, arch, 3)
    (report,) = kernel_of(spec, arch).report
    assert report.spill_bytes == report.scratch_bytes == report.spilled_sgprs == 0
    return report


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("arch", AMD_GPUS)
class TestTheDefaults:
    def test_steps_and_ragged_edges(self, arch, layout):
        spec = spec_of(layout)
        plan = make_plan(spec, arch)
        m, n, k = plan.grid.tile_m, plan.grid.tile_n, plan.tile_k
        assert plan.buffers == 2
        check(spec, arch, (3, 5, 0), (9, 8, 2 * k), (m + 1, 10, 2 * k + 6))
        check(spec, arch, (2, n + 1, k + 3))

    def test_the_main_loop_has_no_spills_and_no_conflicts(self, arch, layout):
        mix = check_main_loop(spec_of(layout), arch).main_loop.mix
        # No load takes its lanes in turn, and two buffers need only one barrier.
        assert mix.count("v_readfirstlane") == 0
        assert mix.count("s_barrier") - mix.count("s_barrier_wait") == 1


@pytest.mark.parametrize("arch", AMD_GPUS)
def test_it_links_to_a_hsaco(arch):
    binary = kernel_of(spec_of(), arch).binary
    assert binary.startswith(b"\x7fELF") and b"gemm.kd" in binary


def test_it_agrees_with_the_simulator_on_fractions():
    a, b = (random(*shape).astype(np.float16) for shape in ((20, 150), (150, 24)))
    expected = np.empty((20, 24), np.float32)
    reference = cotile.load(ROOT / "examples" / "matmul.co", "sim").matmul
    reference(a.astype(np.float32), b.astype(np.float32), expected)
    for arch in AMD_GPUS:
        c = multiply(spec_of("RRR"), arch, a, b)
        np.testing.assert_allclose(c, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("arch", "dtype", "layout"),
    [
        ("gfx90a", "bf16", "RCR"),
        ("gfx942", "f32", "RRR"),
        ("gfx942", "fp8", "RCR"),
        ("gfx950", "bf16", "RRR"),
        ("gfx950", "f32", "RCR"),
        ("gfx950", "i8", "RCR"),
        ("gfx950", "fp8", "RRR"),
        ("gfx1030", "i8", "RRR"),
        ("gfx1100", "f32", "RCR"),
        ("gfx1151", "i8", "RRR"),
        ("gfx1201", "bf8", "RCR"),
    ],
)
def test_types(arch, dtype, layout):
    spec = spec_of(layout, dtype)
    check_main_loop(spec, arch)
    check(spec, arch, (7, 21, 2 * make_plan(spec, arch).tile_k + 7))


@pytest.mark.parametrize(
    ("arch", "layout", "instructions"),
    [
        ("gfx942", "RRR", {"buffer_load_dwordx4": 8, "v_perm": 16, "ds_read_b128": 24}),
        (
            "gfx950",
            "RRR",
            {"buffer_load_dwordx4": 8, "ds_write": 0, "ds_read_b64_tr": 16},
        ),
    ],
)
def test_the_largest_tile(arch, layout, instructions):
    spec = spec_of(layout, tile=TileSpec(256, 256, 64, 2, 4))
    mix = check_main_loop(spec, arch).main_loop.mix
    assert {name: mix.count(name) for name in instructions} == instructions


@pytest.mark.parametrize(
    ("arch", "spec"),
    [
        (
            "gfx942",
            spec_of(tile=TileSpec(64, 64, 32, warp_tile_m=32), epilogue="direct"),
        ),
        ("gfx950", spec_of("RRR", tile=TileSpec(64, 64, 32, warp_tile_m=32))),
        ("gfx942", spec_of(tile=SMALL, direct_to_lds=True, dtype_c="f32")),
        ("gfx942", spec_of(dtype="fp8", dtype_b="bf8", tile=SMALL, dtype_c="bf16")),
        (
            "gfx950",
            spec_of("RRR", tile=TileSpec(80, 96, 48, 1, 3), lds_layout="padded"),
        ),
        ("gfx1100", spec_of("RRR", tile=TileSpec(48, 176, 16, 3, 1), lds_buffers=1)),
        ("gfx1201", spec_of(tile=SMALL, epilogue="direct", split_k=2)),
    ],
)
def test_other_tiles_and_traits(arch, spec):
    check(spec, arch, (50, 100, 136), (3, 3, 67))


@pytest.mark.parametrize(
    "trait",
    [
        {"lds_buffers": 1},
        {"lds_layout": "padded"},
        {"direct_to_lds": False},
        {"scheduler": "priority"},
        {"scheduler": "free"},
        {"epilogue": "direct"},
        {"group_m": 2},
        {"chiplets": 1},
    ],
)
def test_no_trait_is_ignored(trait):
    specs = spec_of(tile=SMALL), spec_of(tile=SMALL, **trait)
    assert len({kernel_of(spec, "gfx950").llvm for spec in specs}) == 2
    check(specs[1], "gfx950", (70, 40, 100))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("arch", ["gfx942", "gfx950"])
class TestTheEdges:
    def test_narrow_and_empty_matrices(self, arch, layout):
        sizes = [(1, n, 64) for n in (1, 2, 6)] + [(2, 2, k) for k in (1, 33, 34)]
        check(spec_of(layout, tile=SMALL), arch, *sizes, (0, 4, 8), (4, 0, 8))

    @pytest.mark.parametrize("k", [66, 67])
    def test_a_nan_stays_in_its_row_and_column(self, arch, layout, k):
        """Wide loads pass over the next row's first elements."""
        a, b = (x.astype(np.float32) for x in operands(5, 6, k))
        a[2, :8] = b[:, 0] = np.nan
        c = multiply(spec_of(layout, tile=SMALL), arch, a, b)
        np.testing.assert_array_equal(c, a @ b)


@pytest.mark.parametrize("dtype", ["f16", "i8"])
def test_split_k_adds_to_c(dtype):
    spec = spec_of("RRR", dtype, SMALL, split_k=3)
    check(spec, "gfx942", (5, 8, 0), (5, 8, 40), (33, 36, 230))
    c = np.full((1, 1), 10, np.int32 if dtype == "i8" else np.float32)
    ones = np.ones(100, np.int8 if dtype == "i8" else np.float16)
    kernel_of(spec, "gfx942")(ones, ones, c, 1, 1, 100)
    assert c[0, 0] == 110


@pytest.mark.parametrize("epilogue", ["cshuffle", "direct"])
def test_a_fused_function_sees_only_elements_of_c(epilogue):
    def bias_relu(b):
        bias = b.param("bias", PtrType(F32, "global"))
        return lambda total, row, column: b.max(
            total + b.global_load(bias, column, F32) + b.cast(row, F32), 0.0
        )

    spec = spec_of(tile=SMALL, epilogue=epilogue)
    kernel = compiled(build_universal_gemm(spec, "gfx950", fuse=bias_relu), "gfx950")
    a, b = (x.astype(np.float16) for x in operands(35, 37, 40))
    bias, c = np.arange(37, dtype=np.float32), poisoned(35, 37, dtype=np.float16)
    kernel(a, b.T.copy(), c, 35, 37, 40, bias)
    expected = np.maximum(a @ b + bias + np.arange(35)[:, None], 0)
    np.testing.assert_array_equal(c, expected)


@pytest.mark.parametrize(
    ("sizes", "words"),
    [
        ((8, 4, 8), "A has 32 elements, but M is 8 and K is 8"),
        ((4, 8, 8), "B has 32 elements, but N is 8 and K is 8"),
        ((-4, -4, -8), "M is -4"),
    ],
)
def test_sizes_that_the_tensors_lack_fail_the_launch(sizes, words):
    a, c = np.ones((4, 8), np.float16), np.zeros((4, 4), np.float16)
    with pytest.raises(cotile.LaunchError, match=words):
        kernel_of(spec_of(tile=SMALL), "gfx950")(a, a, c, *sizes)
    assert not c.any()


@pytest.mark.parametrize(("n", "k"), [(1 << 24, 160), (1 << 27, 32)])
def test_offsets_past_4_gib(n, k):
    """The first block alone. With the longer rows, even one tile spans over 4 GiB."""
    gpu, m = AMD_GPUS["gfx950"], 20
    kernel = build_universal_gemm(spec_of("RRR", tile=SMALL), gpu.name)
    functions = finish_devices(lower_kernel(kernel, gpu).devices, gpu).functions
    a, b = (x.astype(np.float16) for x in operands(m, 32, k))
    device = Device(gpu)
    A, B, C = (device.alloc(2 * count) for count in (m * k, k * n, m * n))
    device.write(A, a)
    for row in range(k):
        device.write(B + 2 * row * n, b[row])
    params = [struct.pack("q", x) for x in (A, B, C)]
    params += [struct.pack("i", x) for x in (m, n, k)]
    device.launch(functions, "gemm", 1, 128, 0, params)
    c = [np.frombuffer(device.read(C + 2 * row * n, 64), a.dtype) for row in range(m)]
    np.testing.assert_array_equal(c, a @ b)
