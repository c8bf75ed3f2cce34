import itertools

import numpy as np
import pytest
from support.cpus import num_threads
from support.library import DTYPES, assert_close, everywhere, normal, on, poisoned

import cotile
from cotile import LaunchError, ops
from cotile.kernels import MatmulSpec, build_matmul, is_valid_spec


def product(a, b):
    with np.errstate(invalid="ignore"):
        return np.matmul(a.astype(float), b.astype(float))


@everywhere
def test_a_layer_with_infinity_nan_and_poisoned_padding(place):
    x, weight, bias = (normal(*s, dtype="f16") for s in ((19, 72), (21, 72), (21,)))
    x[3, 71], weight[20, 0] = np.inf, np.nan
    with on(place):
        y = ops.linear(poisoned(x), poisoned(weight), poisoned(bias), "relu")
    assert_close(y, np.maximum(product(x, weight.T) + bias, 0))


@everywhere
def test_a_broadcast_batch_of_few_rows(place):
    a, b = normal(2, 1, 3, 24, dtype="bf16"), normal(2, 24, 40, dtype="bf16")
    with on(place):
        assert_close(ops.matmul(poisoned(a), poisoned(b)), product(a, b))


@everywhere
def test_f32_with_a_transposed_left_operand(place):
    a, b = poisoned(normal(20, 9)).T, poisoned(normal(20, 12))
    with on(place):
        assert_close(ops.matmul(a, b), product(a, b))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5,), (5,)),
        ((5,), (5, 3)),
        ((40, 5), (5,)),
        ((2, 3, 5), (5,)),
        ((2, 3, 5), (5, 4)),
        ((5,), (2, 5, 4)),
        ((3, 5), (2, 5, 4)),
        ((1, 3, 5), (2, 5, 1)),
        ((2, 1, 3, 5), (4, 5, 2)),
        ((2, 1, 3, 3, 5), (4, 1, 5, 2)),
        ((0, 5), (5, 3)),
        ((3, 5), (5, 0)),
        ((3, 0), (0, 4)),
        ((0,), (0,)),
        ((0, 3, 5), (1, 5, 2)),
        ((400, 530), (530, 300)),
        ((3, 70), (70, 2100)),
        ((2, 70000), (70000, 9)),
    ],
    ids=str,
)
def test_ranks_and_sizes(left, right):
    a, b = normal(*left), normal(*right, seed=1)
    assert_close(ops.matmul(a, b), product(a, b))


def test_any_strides():
    a, b = normal(30, 80), normal(80, 90)
    for left, right in (
        (a[::-1, ::2], b[::2, ::-1]),
        (np.asfortranarray(a), np.asfortranarray(b)),
        (np.broadcast_to(a[0], (3, 80)), np.broadcast_to(b[:, :1], (80, 70))),
    ):
        assert_close(ops.matmul(left, right), product(left, right))


def test_bias_and_activation_for_either_order_of_weights():
    x, weight, bias = normal(2, 3, 40), normal(70, 40), normal(70)
    sums = product(x, weight.T) + bias
    expected = sums / (1 + np.exp(-sums))
    assert_close(ops.linear(x, weight, bias, "silu"), expected)
    assert_close(ops.matmul(x, weight.T.copy(), bias=bias, activation="silu"), expected)
    assert_close(ops.linear(x, weight[0], bias[:1], "silu"), expected[..., 0])
    nothing = ops.linear(x[0, :, :0], weight[:, :0], bias, "silu")
    assert_close(nothing, np.tile(bias / (1 + np.exp(-bias)), (3, 1)))


@pytest.mark.parametrize("threads", [1, 2, 3, 7])
def test_the_bias_follows_its_columns_through_every_block_and_part(threads):
    shapes = [(2, 512, 1000), (9, 70, 4200), (400, 90, 600), (383, 200, 60)]
    shapes += [(1, 512, 1000), (6, 75, 2100)]
    with num_threads(threads):
        for (m, k, n), dtype in itertools.product(shapes, ("f32", "bf16")):
            x, weight, bias = (normal(*s, dtype=dtype) for s in ((m, k), (n, k), (n,)))
            expected = product(x, weight.T) + bias.astype(float)
            assert_close(ops.linear(x, weight, bias), expected)
            assert_close(ops.matmul(x, weight.T.copy(), bias=bias), expected)


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
def test_narrow_floats_are_summed_in_f32(dtype):
    ones = np.ones((20, 4096), DTYPES[dtype])
    np.testing.assert_array_equal(ops.linear(ones, ones).astype(float), 4096)


def test_out_may_be_an_operand_or_have_any_strides():
    a, b = normal(9, 9), normal(9, 9, seed=1)
    expected, out = product(a, b), np.empty((9, 9), np.float32).T
    assert ops.matmul(a, b, out=out) is out
    assert ops.matmul(a, b, out=a) is a
    assert_close(out, expected)
    assert_close(a, expected)


def test_torch_tensors():
    torch = pytest.importorskip("torch")
    a, b, vector = torch.randn(2, 3, 5), torch.randn(2, 4, 5).mT, torch.randn(5)
    for left, right in ((a, b), (a, b[0]), (vector, b), (a, vector), (vector, vector)):
        torch.testing.assert_close(ops.matmul(left, right), left @ right)


@pytest.mark.parametrize(
    ("operator", "shapes", "options", "message"),
    [
        ("matmul", [(2, 3), (4, 2)], {}, r"'a' is \[2, 3\] and 'b' is \[4, 2\]"),
        ("matmul", [(), (1,)], {}, r"'a' is \[\]"),
        ("matmul", [(2, 1, 3), (3, 3, 1)], {}, r"\[2\] and \[3\] do not broadcast"),
        ("matmul", [(2, 3), (3, 2)], {"activation": "swirl"}, "no activation 'swirl'"),
        ("linear", [(2, 3), (3, 2)], {}, r"'weight' is \[3, 2\]"),
        ("linear", [(2, 3), (1, 2, 3)], {}, "'weight' has the shape"),
        ("linear", [(2, 3), (4, 3), (3,)], {}, r"'bias' has the shape \[3\]"),
    ],
)
def test_bad_arguments(operator, shapes, options, message):
    with pytest.raises(LaunchError, match=message):
        getattr(ops, operator)(*(normal(*shape) for shape in shapes), **options)


def test_missing_operands_and_other_types():
    a = normal(2, 2)
    with pytest.raises(LaunchError, match="'b' is None"):
        ops.matmul(a, None)
    with pytest.raises(LaunchError, match="'b' holds f16"):
        ops.matmul(a, a.astype(np.float16))
    with pytest.raises(LaunchError, match="'a' holds i8"):
        ops.matmul(*[a.astype(np.int8)] * 2)


def test_specs():
    assert is_valid_spec(MatmulSpec("f16", 2, True, "gelu"), "gfx1100") == (True, "ok")
    for spec, reason in (
        (MatmulSpec("f64"), "dtype is 'f64'"),
        (MatmulSpec(batch_axes=3), "batch_axes is 3"),
        (MatmulSpec(activation="swirl"), "activation is 'swirl'"),
    ):
        assert reason in is_valid_spec(spec)[1]


@pytest.mark.parametrize(
    ("target", "instruction"),
    [("sm_90a", "wgmma.mma_async"), ("sm_80", "mma.sync"), ("gfx942", "v_mfma")],
)
def test_gpus_use_their_tensor_cores(target, instruction):
    kernel = build_matmul(MatmulSpec("f16", 1, bias=True), target)
    assert instruction in cotile.compile(kernel, target=target).matmul.asm
