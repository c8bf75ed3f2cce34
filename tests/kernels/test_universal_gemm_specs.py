"""The reasons for which a spec of the production GEMM is refused."""

import pytest

from cotile.arch import AMD_GPUS
from cotile.kernels import (
    DataSpec,
    TileSpec,
    TraitSpec,
    UniversalGemmSpec,
    build_universal_gemm,
    is_valid_spec,
)


def tile(*fields, **traits):
    return {"tile": TileSpec(*fields), "trait": TraitSpec(**traits)}


@pytest.mark.parametrize(
    ("arch", "fields", "words"),
    [
        ("sm_80", {}, "unknown AMD GPU 'sm_80': use gfx90a"),
        ("gfx950", {"name": "a b"}, "name is 'a b'"),
        ("gfx950", {"tile": (1, 2, 3)}, "use a TileSpec"),
        ("gfx950", tile(64, 64.0, 32), "tile_n is 64.0: use an integer from 1"),
        ("gfx950", tile(64, 64, 32, 0), "warp_m is 0"),
        ("gfx950", tile(64, 64, 32, split_k=None), "split_k is None"),
        ("gfx950", tile(64, 64, 32, lds_buffers=True), "is True: use 1 or 2"),
        ("gfx950", {"data": DataSpec("f64")}, "dtype_a is 'f64': use 'f16' or"),
        ("gfx950", {"data": DataSpec(layout="CCR")}, "use 'RCR' or 'RRR'"),
        ("gfx950", {"data": DataSpec(dtype_c="i32")}, "the sums are f32"),
        ("gfx950", {"data": DataSpec("f16", "bf16")}, "gfx950 has no"),
        ("gfx950", tile(48, 64, 32), "tile_m is 48, but one atom for each wave"),
        ("gfx950", tile(64, 64, 24), "tile_k is 24, but the atom is 16 deep"),
        ("gfx950", tile(128, 128, 32, 4, 8), "2048 threads"),
        ("gfx950", tile(256, 256, 32, 1, 1), "1024 sums"),
        ("gfx942", tile(64, 64, 32, 2, 2, 16, 16, 32), "use mfma_f32_16x16x16_f16"),
        ("gfx1100", tile(64, 64, 32, 2, 2, 32), "use wmma_f32_16x16x16_f16"),
        ("gfx90a", {"data": DataSpec("fp8")}, "compile for gfx942"),
        ("gfx942", tile(256, 256, 64, 2, 4, lds_buffers=2), "65536: use lds_buffers=1"),
        ("gfx942", tile(256, 256, 128, 2, 4), "131072 bytes of LDS"),
        ("gfx1100", tile(64, 64, 32, direct_to_lds=True), "has no direct loads"),
        ("gfx950", tile(64, 64, 48, direct_to_lds=True), "in whole rows"),
        ("gfx950", tile(64, 64, 64, direct_to_lds=True, lds_buffers=1), "2 buffers"),
        (
            "gfx950",
            tile(64, 64, 64, direct_to_lds=True, lds_layout="padded"),
            "cannot skip padding",
        ),
        (
            "gfx942",
            {**tile(64, 64, 32, direct_to_lds=True), "data": DataSpec(layout="RRR")},
            "cannot transpose",
        ),
        (
            "gfx950",
            {"trait": TraitSpec(split_k=4), "data": DataSpec(dtype_c="f16")},
            "use dtype_c='f32'",
        ),
    ],
)
def test_a_reason_names_the_values_and_a_fix(arch, fields, words):
    spec = UniversalGemmSpec(**fields)
    ok, reason = is_valid_spec(spec, arch)
    assert not ok and words in reason
    with pytest.raises(ValueError) as caught:
        build_universal_gemm(spec, arch)
    assert str(caught.value) == reason


@pytest.mark.parametrize("arch", AMD_GPUS)
def test_every_type_has_a_default(arch):
    narrow = ["fp8", "bf8"] if AMD_GPUS[arch].fp8_types else []
    for dtype in "f16", "bf16", "f32", "i8", *narrow:
        for layout in "RCR", "RRR":
            spec = UniversalGemmSpec(data=DataSpec(dtype, layout=layout))
            assert is_valid_spec(spec, arch) == (True, "ok")


def test_a_split_sum_cannot_be_fused():
    spec = UniversalGemmSpec(trait=TraitSpec(split_k=2))
    with pytest.raises(ValueError, match="use split_k=1"):
        build_universal_gemm(spec, fuse=lambda b: lambda total, row, column: total)
