"""What a call accepts, what it gives back, and how it refuses the rest."""

import gc
import math
import pickle
from functools import cache

import ml_dtypes
import numpy as np
import pytest
from support.kernels import ADD, DUPLICATE, kernel_of
from support.tensors import poisoned, random

import cotile
from cotile import ir
from cotile.ir import IRBuilder
from cotile.runtime.cpu.launcher import CpuLauncher


def refusal(kernel, *args, **kwargs):
    with pytest.raises(cotile.LaunchError) as caught:
        kernel(*args, **kwargs)
    (diagnostic,) = caught.value.diagnostics
    assert diagnostic.hint
    assert diagnostic.location.line
    return diagnostic


@cache
def identity(type):
    b = IRBuilder("identity")
    b.ret(b.param("x", type))
    return cotile.compile(b.kernel).identity


GOOD = random(3, 4)


@pytest.mark.parametrize(
    ("b", "code", "words"),
    [
        (
            GOOD.astype(np.float64),
            "dtype",
            "holds float64, but the kernel takes float32",
        ),
        (GOOD.astype(ml_dtypes.bfloat16), "dtype", "holds bfloat16"),
        (GOOD.astype(np.complex64), "dtype", "holds complex64"),
        (GOOD.astype(">f4"), "dtype", "holds >f4"),
        (GOOD.astype(object), "dtype", "holds object"),
        (GOOD[0], "rank", "has rank 1, but the kernel takes rank 2"),
        (np.zeros([1] * 20, np.float32), "rank", "has rank 20"),
        (GOOD[:, :3], "shape", "has extent 3, but axis 1 of 'a' makes N = 4"),
        (GOOD.tolist(), "type", "is of type list"),
        (None, "type", "is of type NoneType"),
        (np.ma.masked_less(GOOD, 0), "type", "is a masked array"),
    ],
)
def test_a_bad_tensor_is_named_before_anything_is_written(b, code, words):
    c = poisoned(3, 4)
    found = refusal(kernel_of(ADD), GOOD, b, c)
    assert found.code == f"argument-{code}"
    assert f"'b' {words}" in found.message
    assert np.isnan(c).all()


def test_static_extents():
    kernel = kernel_of(ADD, N=5)
    found = refusal(kernel, random(3, 5), GOOD, poisoned(3, 5))
    assert "'b' has extent 4 on axis 1, but the kernel takes 5" in found.message


def test_only_outputs_must_be_writable():
    frozen, c = GOOD.copy(), poisoned(3, 4)
    frozen.flags.writeable = False
    kernel_of(ADD)(frozen, frozen, c)
    np.testing.assert_array_equal(c, 2 * GOOD)
    assert "'c' is read-only" in refusal(kernel_of(ADD), c, c, frozen).message
    np.testing.assert_array_equal(frozen, GOOD)


def test_subclasses_and_unpickled_arrays(tmp_path):
    c = np.memmap(tmp_path / "c", np.float32, "w+", shape=(3, 4))
    kernel_of(ADD)(pickle.loads(pickle.dumps(GOOD)), GOOD.view(np.recarray), c)
    np.testing.assert_array_equal(c, 2 * GOOD)


def test_keywords():
    c = poisoned(3, 4)
    kernel_of(ADD)(GOOD, c=c, b=GOOD)
    np.testing.assert_array_equal(c, 2 * GOOD)


@pytest.mark.parametrize(
    ("count", "names", "words"),
    [
        (4, "", "takes 3 arguments, but got 4"),
        (1, "", "got no value for 'b', 'c'"),
        (3, "a", "got two values for 'a'"),
        (2, "d", "has no parameter called 'd'"),
    ],
)
def test_wrong_argument_lists(count, names, words):
    found = refusal(kernel_of(ADD), *[GOOD] * count, **dict.fromkeys(names, GOOD))
    assert words in found.message
    assert "add(f32 [M, N] a, f32 [M, N] b, f32 [M, N] c)" in found.hint


@pytest.mark.parametrize(
    ("type", "value", "expected"),
    [
        (ir.I1, True, True),
        (ir.I1, np.False_, False),
        (ir.I4, -8, -8),
        (ir.I8, -128, -128),
        (ir.I32, np.int64(-7), -7),
        (ir.I64, -(2**63), -(2**63)),
        (ir.U64, 2**64 - 1, 2**64 - 1),
        (ir.F32, 0.1, float(np.float32(0.1))),
        (ir.F32, 3, 3.0),
        (ir.F32, np.float16(1.5), 1.5),
        (ir.F32, 1e300, math.inf),
        (ir.F64, 0.1, 0.1),
        (ir.F64, 2**70, 2.0**70),
        (ir.F16, 0.1, float(np.float16(0.1))),
        (ir.BF16, 1 + 2**-8 + 2**-40, 1 + 2**-7),
    ],
)
def test_scalars(type, value, expected):
    result = identity(type)(value)
    assert (result, result.__class__) == (expected, expected.__class__)


@pytest.mark.parametrize(
    ("type", "value", "code"),
    [
        (ir.I8, 128, "range"),
        (ir.U64, -1, "range"),
        (ir.I64, 2**63, "range"),
        pytest.param(ir.I64, 10**5000, "range", id="huge"),
        (ir.I1, 2, "range"),
        (ir.I32, 1.0, "type"),
        (ir.F32, "1", "type"),
        (ir.F32, 1j, "type"),
        (ir.F32, np.ones(1), "type"),
        (ir.F32, None, "type"),
    ],
)
def test_bad_scalars(type, value, code):
    assert refusal(identity(type), value).code == f"argument-{code}"


def test_more_parameters_than_the_native_path_takes():
    b = IRBuilder("total")
    b.ret(sum(b.param(f"x{n}", ir.I32) for n in range(70)))
    assert cotile.compile(b.kernel).total(*range(70)) == sum(range(70))


def test_a_stream_may_be_left_out():
    b = IRBuilder("first")
    x = b.param("x", ir.I32)
    b.param("stream", ir.STREAM)
    b.ret(x)
    first = cotile.compile(b.kernel).first
    assert first(3) == first(3, object()) == 3


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("f32", np.float32),
        ("bf16", ml_dtypes.bfloat16),
        ("f8_e4m3", ml_dtypes.float8_e4m3fn),
        ("u64", np.uint64),
    ],
)
@pytest.mark.parametrize("shape", [(5, 9), (0, 3)])
def test_a_returned_buffer_belongs_to_the_caller(name, dtype, shape):
    kernel = cotile.compile(DUPLICATE, defines={"T": name}).duplicate
    x = random(*shape, dtype=dtype)
    y = kernel(x)
    kernel(np.zeros_like(x))
    del kernel
    gc.collect()
    assert (type(y), y.dtype, y.shape) == (np.ndarray, dtype, shape)
    assert y.flags.writeable
    assert y.tobytes() == x.tobytes()


def test_an_unpickled_array_takes_the_native_path(monkeypatch):
    kernel = cotile.compile("__co__ void one(f32 [1] x) { x.at(0) = 1.0f; }").one
    x = pickle.loads(pickle.dumps(np.zeros(1, np.float32)))
    with pytest.raises(cotile.LaunchError, match="argument-dtype"):
        kernel(x.view(np.int32))
    monkeypatch.delattr(CpuLauncher, "_call_slowly")
    kernel(x)
    assert x[0] == 1
