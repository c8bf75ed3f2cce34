import ml_dtypes
import numpy as np
import pytest
from support.library import assert_close, everywhere, normal, on, poisoned

from cotile import LaunchError, ops
from cotile.kernels import ScaledMatmulSpec, is_valid_spec

E4M3, E5M2 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2
E4M3_FNUZ = ml_dtypes.float8_e4m3fnuz


def integers(*shape):
    return np.random.default_rng(shape).integers(-128, 128, shape, dtype=np.int8)


def scales(*shape):
    return np.exp(normal(*shape, seed=1))


def dequantised(q, scale, block):
    scale = np.atleast_2d(scale).astype(float)
    for axis, (extent, count) in enumerate(zip(q.shape, scale.shape, strict=True)):
        if count not in (1, extent):
            scale = scale.repeat(block, axis).take(range(extent), axis)
    return q.astype(float) * scale


def check_scaled(a, b, scale_a, scale_b, bias=None, block=128):
    result = ops.scaled_matmul(
        a, b, scale_a, scale_b, bias, block=block, out_dtype=np.float32
    )
    expected = dequantised(a, scale_a, block) @ dequantised(b, scale_b, block)
    # Hopper sums a block of fp8 products in fewer bits than f32.
    assert_close(result, expected + (0 if bias is None else bias), 2e-4)


@everywhere
def test_int8_sums_are_exact(place):
    a, b = integers(19, 1100), integers(21, 1100)
    # An odd sum above 2^24, which f32 cannot hold, and pairs that overflow 16 bits.
    a[0], b[0], a[1], b[1], a[0, 0] = 127, 127, -128, -128, 126
    with on(place):
        result = ops.int8_matmul(poisoned(a), poisoned(b).T)
        empty = ops.int8_matmul(a[:, :0], b[:, :0].T)
    assert result.dtype == np.int32
    np.testing.assert_array_equal(result, a.astype(int) @ b.astype(int).T)
    np.testing.assert_array_equal(empty, np.zeros((19, 21)))


@everywhere
def test_fp8_blocks_have_their_own_scales(place):
    a, b = normal(20, 150).astype(E4M3), normal(140, 150).astype(E5M2)
    a[1, 149], b[130, 0] = np.nan, np.inf
    with on(place):
        check_scaled(
            poisoned(a),
            poisoned(b).T,
            poisoned(scales(20, 2)),
            poisoned(scales(2, 2)),
            poisoned(normal(140)),
        )


@pytest.mark.parametrize("place", ["cpu", "sm_80", "gfx942"])
def test_int8_takes_scales_by_row_and_column(place):
    with on(place):
        check_scaled(integers(3, 300), integers(300, 70), scales(3, 1), scales(1, 70))


@pytest.mark.parametrize("place", ["cpu", "gfx942"])
def test_fnuz_with_blocks_of_another_size(place):
    a, b = normal(50, 100).astype(E4M3_FNUZ), normal(70, 100).astype(E4M3_FNUZ)
    with on(place):
        check_scaled(a, b.T, scales(2, 3), scales(3, 2), block=48)
        check_scaled(a, b.T, scales(2, 1), scales(3, 2), block=48)


def test_one_scale_serves_a_whole_tensor():
    a, b = normal(300, 200).astype(E4M3), normal(200, 260).astype(E4M3)
    one = np.array(0.5, np.float32)
    for rows, depth in (300, 200), (300, 0), (0, 200):
        check_scaled(a[:rows, :depth], b[:depth], one, one.reshape(1))


def check_quantised(x, dtype, block):
    q, scale = ops.quantise(x, dtype, block)
    largest = np.float32(127 if dtype is np.int8 else ml_dtypes.finfo(dtype).max)
    height, width = (size or n for size, n in zip(block, x.shape, strict=True))
    assert scale.shape == (-(-x.shape[0] // height), -(-x.shape[1] // width))
    assert q.dtype == dtype and q.shape == x.shape
    for i, j in np.ndindex(scale.shape):
        part = np.s_[i * height : (i + 1) * height, j * width : (j + 1) * width]
        values = x[part].astype(np.float32)
        peak = np.maximum(np.abs(values).max() / largest, np.float32(2**-126))
        np.testing.assert_equal(scale[i, j], peak)
        with np.errstate(invalid="ignore"):
            ratios = values / peak
        expected = np.rint(ratios) if dtype is np.int8 else ratios.astype(dtype)
        np.testing.assert_array_equal(q[part].astype(float), expected.astype(float))
    return q


@everywhere
def test_quantising_takes_each_block_to_the_full_range(place):
    x = normal(35, 150, dtype="bf16")
    x[0, :128], x[1, 149], x[2, 140] = 0, np.nan, -np.inf
    with on(place):
        check_quantised(poisoned(x), E4M3, (1, 128))
        assert check_quantised(poisoned(x).T, E4M3, (70, 24)).flags.f_contiguous


@pytest.mark.parametrize("block", [(1, None), (None, 1), (None, None), (5, 10**30)])
def test_quantising_to_int8_rounds_to_nearest(block):
    check_quantised(normal(21, 300), np.int8, block)


def test_an_empty_matrix_has_scales_only_on_whole_axes():
    q, scale = ops.quantise(normal(3, 0), "i8", (1, None))
    assert q.shape == (3, 0) and (scale == np.full((3, 1), 2.0**-126)).all()
    assert ops.quantise(normal(0, 4), "i8")[1].shape == (0, 1)


def test_the_conventions_are_those_of_torch():
    import torch

    a, b = (torch.from_numpy(integers(*shape)) for shape in ((24, 32), (32, 16)))
    assert torch.equal(ops.int8_matmul(a, b), torch._int_mm(a, b))
    a, b = (x.to(torch.float8_e4m3fn) for x in (a, b.T.contiguous().T))
    args = a, b, torch.tensor(0.5), torch.tensor(0.25)
    torch.testing.assert_close(
        ops.scaled_matmul(*args, out_dtype=torch.float32),
        torch._scaled_mm(*args, out_dtype=torch.float32),
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scale_a": scales(4)}, r"'scale_a' has the shape \[4\]"),
        ({"scale_b": scales(3, 1)}, r"\[1 or 2, 1 or 5\], or another block than 128"),
        ({"scale_b": np.ones((1, 1))}, "'scale_b' holds f64"),
        ({"scale_b": None}, "'scale_b' is None"),
        ({"b": normal(200, 5).astype(E4M3)}, "'b' holds f8e4m3"),
        ({"b": integers(5, 200)}, "200 columns, but 'b' has 5 rows"),
        ({"bias": normal(5)}, "'bias' holds f32"),
        ({"block": 0}, "cannot have the size 0"),
        ({"out_dtype": np.int32}, "out_dtype is"),
    ],
)
def test_a_bad_scaled_product_is_refused(change, message):
    operands = {"a": integers(4, 200), "b": integers(200, 5)}
    given = {**operands, "scale_a": scales(4, 2), "scale_b": scales(2, 1), **change}
    with pytest.raises(LaunchError, match=message):
        ops.scaled_matmul(**given)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ((normal(4),), r"'x' has the shape \[4\]"),
        ((normal(4, 4), "f16"), "dtype is 'f16'"),
        ((normal(4, 4), "i8", 128), "block is 128"),
        ((normal(4, 4), "i8", (1, 2.5)), "cannot have the size 2.5"),
    ],
)
def test_a_bad_quantisation_is_refused(args, message):
    with pytest.raises(LaunchError, match=message):
        ops.quantise(*args)


def test_a_tile_cannot_straddle_two_scales():
    ok, why = is_valid_spec(ScaledMatmulSpec(block_k=96, tile_k=64))
    assert not ok and why == "tile_k is 64: give a divisor of 96"
