import math

import numpy as np
import pytest
from support.library import DTYPES, assert_close, everywhere, normal, on, poisoned

import cotile
from cotile import kernels, ops
from cotile.kernels.activations import ACTIVATIONS
from cotile.ops.dispatch import compiled

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SPECIAL = np.array([np.nan, np.inf, -np.inf, 0, -0.0, 1, -2.5, 0.3, 7, -30, 30], "f")
A, B = (grid.copy() for grid in np.meshgrid(SPECIAL, SPECIAL))
erf = np.vectorize(math.erf)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu_tanh(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


# An operator's name, its options, and what it computes.
ACTIVATED = [
    ("relu", {}, lambda x: np.maximum(x, 0)),
    ("relu6", {}, lambda x: np.clip(x, 0, 6)),
    ("leaky_relu", {"negative_slope": 0.2}, lambda x: np.maximum(x, 0.2 * x)),
    ("clipped_relu", {}, lambda x: np.maximum(x, 0)),
    (
        "clipped_relu",
        {"lower": -1, "upper": 2, "slope": 0.5},
        lambda x: np.minimum(np.maximum(x, (x - 1) / 2), 2),
    ),
    ("elu", {"alpha": 2}, lambda x: np.where(x > 0, x, 2 * np.expm1(x))),
    ("gelu", {}, lambda x: x / 2 * (1 + erf(x / math.sqrt(2)))),
    ("gelu", {"approximate": "tanh"}, gelu_tanh),
    ("silu", {}, lambda x: x * sigmoid(x)),
    ("swish", {"beta": 0.5}, lambda x: x * sigmoid(x / 2)),
    ("sigmoid", {}, sigmoid),
    ("tanh", {}, np.tanh),
    ("hardsigmoid", {}, lambda x: np.clip(x / 6 + 0.5, 0, 1)),
    ("hardswish", {}, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    (
        "softplus",
        {"beta": 2, "threshold": 1.5},
        lambda x: np.where(x > 0.75, x, np.logaddexp(2 * x, 0) / 2),
    ),
]
ALIKE = [
    "abs",
    "floor",
    "ceil",
    "sqrt",
    "reciprocal",
    "exp",
    "log",
    "sin",
    "cos",
    "tan",
    "logical_not",
]
UNARY = [
    *ACTIVATED,
    *((name, {}, getattr(np, name)) for name in ALIKE),
    ("clone", {}, np.copy),
    ("neg", {}, np.negative),
    ("erf", {}, erf),
    ("rsqrt", {}, lambda x: 1 / np.sqrt(x)),
    ("clamp", {"min": -1, "max": 2}, lambda x: np.clip(x, -1, 2)),
    ("clamp", {"min": -1}, lambda x: np.maximum(x, -1)),
    ("clamp", {"max": 2}, lambda x: np.minimum(x, 2)),
]
BINARY = [
    ("add", {}, np.add),
    ("add", {"alpha": 0.5}, lambda a, b: a + b / 2),
    ("sub", {}, np.subtract),
    ("sub", {"alpha": 3}, lambda a, b: a - 3 * b),
    ("add_square", {}, lambda a, b: a + b * b),
    ("mul", {}, np.multiply),
    ("div", {}, np.divide),
    ("maximum", {}, np.maximum),
    ("minimum", {}, np.minimum),
    ("eq", {}, np.equal),
    ("ne", {}, np.not_equal),
    ("lt", {}, np.less),
    ("le", {}, np.less_equal),
    ("gt", {}, np.greater),
    ("ge", {}, np.greater_equal),
    ("logical_and", {}, np.logical_and),
    ("logical_or", {}, np.logical_or),
]


def each(cases):
    ids = [case[0] for case in cases]
    return pytest.mark.parametrize(("name", "options", "reference"), cases, ids=ids)


def assert_elements(result, reference):
    assert result.dtype == (bool if reference.dtype == bool else np.float32)
    np.testing.assert_allclose(result, reference.astype(float), 2e-6, 3e-7)


@each(UNARY)
def test_unary_modes(name, options, reference):
    with on("sim"):
        result = getattr(ops, name)(SPECIAL, **options)
    assert_elements(result, reference(SPECIAL.astype(float)))


@each(BINARY)
def test_binary_modes(name, options, reference):
    with on("sim"):
        result = getattr(ops, name)(A, B, **options)
    assert_elements(result, reference(A.astype(float), B.astype(float)))


GRADIENTS = {"clipped_relu": "relu_gradient", "silu": "swish_gradient"}
WITH_GRADIENT = [
    (gradient, options, reference)
    for name, options, reference in ACTIVATED
    if hasattr(ops, gradient := GRADIENTS.get(name, f"{name}_gradient"))
]


@each(WITH_GRADIENT)
def test_a_gradient_is_the_slope_of_its_activation(name, options, reference):
    x, dy = np.append(3 * normal(37), [-40, 40]).astype("f"), normal(39)
    slope = (
        reference(x.astype(float) + 1e-6) - reference(x.astype(float) - 1e-6)
    ) / 2e-6
    with on("sim"):
        assert_close(getattr(ops, name)(dy, x, **options), dy * slope)


def test_relu_blocks_even_an_infinite_gradient():
    assert_elements(ops.relu_gradient(A, B), np.where(B <= 0, 0, A))


def test_a_smooth_gradient_keeps_nan():
    with on("sim"):
        for name, options, _ in WITH_GRADIENT:
            result = getattr(ops, name)(np.ones_like(SPECIAL), SPECIAL, **options)
            assert np.isnan(result[0]) == (name != "relu_gradient")


def test_every_fused_activation_is_tested():
    assert {*ACTIVATIONS} - {name for name, *_ in ACTIVATED} == {"gelu_tanh"}


@everywhere
@pytest.mark.parametrize("dtype", ["f32", "bf16"])
def test_targets_agree(place, dtype):
    x = normal(2, 3, 67, dtype=dtype)
    x[1, 2, :11] = SPECIAL
    scale, wide = normal(3, 1, dtype=dtype), x.astype(float)
    with on(place):
        if dtype == "f32":
            assert_close(ops.gelu(poisoned(x), "tanh"), gelu_tanh(wide))
        else:
            y = ops.where(wide[0, 0] > 0, poisoned(x), scale)
            np.testing.assert_array_equal(
                y.astype(float), np.where(wide[0, 0] > 0, wide, scale.astype(float))
            )


@pytest.mark.parametrize(
    "shapes",
    [
        [(), ()],
        [(20000,), (20000,)],
        [(900, 19), (19,)],
        [(2, 3, 5, 7), (3, 1, 1)],
        [(2, 3, 5, 7), (2, 1, 5, 1)],
        [(4, 1), (6,)],
        [(2, 3, 2, 3, 2, 3), (3, 1, 3, 1, 3)],
        [(3, 0, 5), (5,)],
    ],
)
def test_broadcasting(shapes):
    a, b = (normal(*shape, seed=seed) for seed, shape in enumerate(shapes))
    np.testing.assert_array_equal(ops.sub(a, b), a - b, strict=True)


def test_any_strides():
    a = normal(6, 8)
    packed = np.zeros((6, 8), [("tag", "u1"), ("value", "f4")])["value"]
    packed[...] = a
    others = a[::-1], a[:, ::-1], normal(8, 6).T, normal(6, 16)[:, ::2], packed
    for b in (*others, np.broadcast_to(a[:, :1], a.shape)):
        np.testing.assert_array_equal(ops.sub(a, b), a - b)
        np.testing.assert_array_equal(ops.sub(b, a), b - a)
    for out in others[2:]:
        assert ops.sub(a, a[0], out=out) is out
        np.testing.assert_array_equal(out, a - a[0])


def test_results_keep_the_memory_format():
    x, bias = normal(2, 5, 4, 3).transpose(0, 3, 1, 2), normal(3, 1, 1)
    for y, expected in (ops.sub(x, bias), x - bias), (ops.sub(bias, x), bias - x):
        assert y.strides == x.strides
        np.testing.assert_array_equal(y, expected)


def test_in_place_and_overlapping():
    x, b = normal(5, 40), normal(5, 40, seed=1)
    expected = x - b
    assert ops.sub(x, b, out=x) is x
    np.testing.assert_array_equal(x, expected)
    ops.sub(x[:-1], x[1], out=x[1:])
    np.testing.assert_array_equal(x[1:], expected[:-1] - expected[1])


def test_a_number_never_recompiles_or_loses_digits():
    x = normal(50, dtype="f16")
    ops.mul(x, 2)
    before = compiled.cache_info().misses
    for factor in 0.1, np.float64(3), True, 1e-7:
        expected = (x.astype("f") * np.float32(factor)).astype(x.dtype)
        np.testing.assert_array_equal(ops.mul(x, factor), expected, strict=True)
    assert compiled.cache_info().misses == before


def test_a_comparison_rounds_its_number():
    assert ops.eq(np.array([0.1, 0.2], "e"), 0.1).tolist() == [True, False]


def vector(dtype, *values):
    return np.array(values, DTYPES.get(dtype, dtype))


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("add", [vector("i1", 127), 1], vector("i1", -128)),
        ("add", [vector("u1", 200), vector("i1", 100)], vector("i2", 300)),
        ("add", [vector("i8", 2**60), np.array(1, "i4")], vector("i8", 2**60 + 1)),
        ("add", [vector("i4", 1), 0.5], vector("f32", 1.5)),
        ("add", [vector("f16", 1), vector("bf16", 2)], vector("f32", 3)),
        ("add", [vector("f16", 1), np.array(2, "f")], vector("f16", 3)),
        ("mul", [vector("f16", 0.5), np.array(2**16, "f")], vector("f16", 2**15)),
        ("div", [vector("f16", 8, 4), np.array(2**16)], vector("f16", 2**-13, 2**-14)),
        ("add", [vector("?", 0, 1, 1), vector("?", 0, 0, 1)], vector("?", 0, 1, 1)),
        ("div", [vector("i4", 7, 1), vector("i4", 2, 0)], vector("f32", 3.5, np.inf)),
        ("abs", [vector("i1", -128, -5)], vector("i1", -128, 5)),
        ("floor", [vector("i8", 2**60 + 1)], vector("i8", 2**60 + 1)),
        ("logical_and", [vector("?", 1, 1), vector("i4", 0, 2)], vector("?", 0, 1)),
        ("where", [vector("?", 1, 0), 1.5, 2], vector("f32", 1.5, 2)),
    ],
)
def test_types_promote_as_in_pytorch(name, operands, expected):
    with on("sim"):
        result = getattr(ops, name)(*operands)
    np.testing.assert_array_equal(result, expected, strict=True)


def test_gen_index():
    x = normal(2, 3, 4)
    for axis in 0, 1, -1:
        np.testing.assert_array_equal(ops.gen_index(x, axis), np.indices(x.shape)[axis])


def test_torch_tensors():
    import torch

    x = torch.randn(2, 6, 4, 5).to(memory_format=torch.channels_last)[:, 1:]
    y = ops.sub(x, x[0, :, :1, :1])
    assert y.is_contiguous(memory_format=torch.channels_last)
    assert torch.equal(y, x - x[0, :, :1, :1])
    expected = x - y
    assert torch.equal(ops.sub(x, y, out=x), expected)


X = normal(2, 3)


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (lambda out: ops.add(X, normal(2), out=out), "argument-shape"),
        (lambda out: ops.add(X[0], 1, out=out), "argument-shape"),
        (lambda out: ops.add(1, 2, out=out), "argument-type"),
        (lambda out: ops.add(X, "1", out=out), "argument-type"),
        (lambda out: ops.add(X, 1j, out=out), "argument-type"),
        (lambda out: ops.add(X, 10**400, out=out), "argument-range"),
        (lambda out: ops.add(X.astype("d"), 1, out=out), "argument-dtype"),
        (lambda out: ops.lt(X, X, out=out), "argument-dtype"),
        (lambda out: ops.neg(X > 0, out=out), "argument-dtype"),
        (lambda out: ops.where(X, X, X, out=out), "argument-dtype"),
        (lambda out: ops.where(True, X, X, out=out), "argument-type"),
        (lambda out: ops.clamp(X, out=out), "argument-type"),
        (lambda out: ops.elu(X, X, out=out), "argument-type"),
        (lambda out: ops.gelu(X, "erf", out=out), "argument-range"),
        (lambda out: ops.eq(vector("u1", 44), 300), "argument-range"),
        (lambda out: ops.add(vector("i4", 1), 1, alpha=0.5), "argument-range"),
    ],
)
def test_bad_arguments_write_nothing(call, code):
    out = np.zeros_like(X)
    with pytest.raises(cotile.LaunchError) as caught:
        call(out)
    assert caught.value.diagnostics[0].code == code
    assert not out.any()


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"mode": "cube"}, "mode is 'cube'"),
        ({"mode": "exp", "dtype": "i32"}, "dtype is 'i32'"),
        ({"forms": ("tensor",)}, "an item for each"),
        ({"mode": "lt", "forms": ("result", "tensor")}, "and the result i1"),
    ],
)
def test_bad_specs(fields, reason):
    ok, why = kernels.is_valid_spec(kernels.PointwiseSpec(**fields))
    assert not ok
    assert reason in why
