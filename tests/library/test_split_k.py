import numpy as np
import pytest
from support.library import assert_close, everywhere, normal, on, poisoned

import cotile
from cotile import ops
from cotile.kernels import SplitKSpec, is_valid_spec
from cotile.ops.call import Call
from cotile.ops.split_k import run_split, split_count


def split(splits, a, b, bias):
    c = np.empty((len(a), b.shape[1]), a.dtype)
    run_split(Call("matmul", a=a), splits, a, b, c, bias, "relu")
    return c


@everywhere
def test_any_count_of_parts_gives_the_product(place):
    a, b = normal(5, 300, dtype="f16"), normal(70, 300, dtype="f16")
    bias = normal(70, dtype="f16")
    a[1, 299], b[3, 0] = np.nan, np.inf
    expected = np.maximum(a.astype(float) @ b.astype(float).T + bias, 0)
    with on(place):
        # With 4 parts, the last is empty.
        for splits in (1, 2, 4):
            result = split(splits, poisoned(a), poisoned(b).T, poisoned(bias))
            assert_close(result, expected)
        empty = split(2, a[:, :0], b[:, :0].T, bias)
    assert_close(empty, np.tile(np.maximum(bias, 0), (5, 1)))


def test_linear_splits_a_deep_product_alike_on_any_count_of_threads():
    x, weight = normal(8, 9000, dtype="f16"), normal(40, 9000, dtype="f16")
    bias, before = normal(40, dtype="f16"), cotile.get_num_threads()
    splits = split_count("cpu", 8, 40, 9000)
    assert splits == 4
    expected = split(splits, x, weight.T, bias)
    assert_close(
        expected, np.maximum(x.astype(float) @ weight.astype(float).T + bias, 0)
    )
    try:
        for threads in (1, 3):
            cotile.set_num_threads(threads)
            np.testing.assert_array_equal(ops.linear(x, weight, bias, "relu"), expected)
    finally:
        cotile.set_num_threads(before)


def test_only_small_and_deep_products_are_split():
    for target in ("cpu", "sm_80", "gfx942"):
        assert split_count(target, 8, 64, 65536) > 1
        assert split_count(target, 40, 64, 65536) > 1
        for sizes in (4096, 4096, 65536), (8, 64, 256), (0, 64, 0):
            assert split_count(target, *sizes) == 1


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (SplitKSpec("i8"), "dtype is 'i8'"),
        (SplitKSpec(activation="step"), "activation is 'step'"),
        (SplitKSpec(transposed_b="yes"), "transposed_b is 'yes'"),
        (SplitKSpec(tile_k=4096), "shared"),
    ],
)
def test_a_bad_spec_says_why(spec, reason):
    ok, why = is_valid_spec(spec, "sm_80")
    assert not ok and reason in why


@pytest.mark.parametrize("arch", ["cpu", "sm_80"])
def test_few_rows_choose_the_tile(arch):
    assert SplitKSpec(few_rows=True).resolved(arch).tile_m == 16
    with pytest.raises(ValueError, match="few_rows is 1: give True or False"):
        SplitKSpec(few_rows=1).resolved(arch)
