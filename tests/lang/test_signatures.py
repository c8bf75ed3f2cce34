"""Parameters, sizes, results, element types and built-in functions."""

import math

import ml_dtypes
import numpy as np
import pytest
from support.programs import kernel_of

import cotile

DTYPES = {
    **{f"s{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "s4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
    "s6": "int8",
    "half": "float16",
    "bf16": ml_dtypes.bfloat16,
    "tf32": "float32",
    "double": "float64",
    "f8_e4m3": ml_dtypes.float8_e4m3fn,
    "f8_e5m2": ml_dtypes.float8_e5m2,
    "f6_e2m3": ml_dtypes.float6_e2m3fn,
    "f6_e3m2": ml_dtypes.float6_e3m2fn,
    "f4_e2m1": ml_dtypes.float4_e2m1fn,
}
FUNCTIONS = {
    **{name: getattr(math, name) for name in ("exp", "expm1", "log", "log1p", "sqrt")},
    **{
        name: getattr(math, name)
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    **{name: getattr(math, name) for name in ("asin", "acos", "atan", "erf", "log2")},
    "rsqrt": lambda x: x**-0.5,
    "sigmoid": lambda x: 1 / (1 + math.exp(-x)),
    "softplus": lambda x: math.log1p(math.exp(x)),
    "gelu": lambda x: x * (1 + math.erf(x / math.sqrt(2))) / 2,
}


@pytest.mark.parametrize("name", DTYPES)
def test_element_types(name):
    kernel = kernel_of(f"""
        __co__ auto k({name} [N] a) {{
          {name} [N] o;
          parallel i by N o.at(i) = a.at(i) + a.at(i);
          return o;
        }}""")
    result = kernel(np.array([0, 1, 2, 3]).astype(DTYPES[name]))
    assert result.dtype == np.dtype(DTYPES[name])
    assert result.astype(np.float64).tolist() == [0, 2, 4, 6]


def test_math_functions():
    calls = [f"__{name}(x)" for name in FUNCTIONS] + ["__pow(x, 3)", "__atan2(x, -2)"]
    body = "".join(f"o.at({i}) = {call};" for i, call in enumerate(calls))
    kernel = kernel_of(
        f"__co__ auto k(f32 x) {{ f32 [{len(calls)}] o; {body} return o; }}"
    )
    expected = [f(0.625) for f in FUNCTIONS.values()] + [
        0.625**3,
        math.atan2(0.625, -2),
    ]
    np.testing.assert_allclose(kernel(0.625), expected, rtol=1e-5)


def test_sizes_are_shared_and_expressions_are_checked():
    kernel = kernel_of("""
        __co__ s64 k(f32 [M, K / 2] a, f32 [K, ?] b, f32 [n] c, int n,
                     f32 mdspan<1> d) {
          return ((M * 10 + K) * 10 + b.span(1)) * 10 + n + d.span(0);
        }""")

    def call(half=2, n=5):
        shapes = (3, half), (4, 7), (5,)
        return kernel(
            *(np.zeros(s, np.float32) for s in shapes), n, np.zeros(1, np.float32)
        )

    assert call() == 3476
    with pytest.raises(
        cotile.LaunchError, match="axis 1 of 'a' has extent 3, but K/2 is 2"
    ):
        call(half=3)
    with pytest.raises(cotile.LaunchError, match="'c' has extent 5, but n is 6"):
        call(n=6)


def test_every_written_parameter_is_seen_by_the_caller():
    kernel = kernel_of("""
        __co__ void k(s32 [2] plain, s32 [2]& marked, s32 step) {
          step += 1;
          parallel i by 2 { plain.at(i) = step; marked.at(i) = i; }
        }""")
    plain, marked = np.zeros((2, 2), np.int32)
    kernel(plain, marked, 4)
    assert (plain.tolist(), marked.tolist()) == ([5, 5], [0, 1])


def test_a_returned_parameter_is_a_copy():
    a = np.arange(3, dtype=np.float32)
    result = kernel_of("__co__ f32 [N] k(f32 [N] a) { return a; }")(a)
    assert result.tolist() == [0, 1, 2]
    assert not np.shares_memory(a, result)


def test_a_global_buffer_that_is_read_starts_as_zeros():
    kernel = kernel_of("""
        __co__ auto k(int n) {
          s32 [1000] o;
          foreach i in 1000 o.at(i) += n;
          return o;
        }""")
    assert [set(kernel(n).tolist()) for n in (3, 4, 5)] == [{3}, {4}, {5}]


def test_each_branch_may_return():
    kernel = kernel_of("__co__ f32 k(int n) { if (n > 0) return n; else return -0.5; }")
    assert [kernel(2), kernel(0)] == [2, -0.5]


def test_an_assert_fails_the_launch_at_its_line():
    kernel = kernel_of(
        '__co__ void k(f32 [N] a) {\n assert(N % 2 == 0, "N is odd");\n}'
    )
    kernel(np.zeros(2, np.float32))
    with pytest.raises(cotile.LaunchError, match="N is odd") as caught:
        kernel(np.zeros(3, np.float32))
    assert caught.value.diagnostics[0].location.line == 2


def test_a_level_of_negative_size_is_empty():
    kernel = kernel_of("""
        __co__ int k(int blocks, int threads) {
          s32 [1] count {0};
          parallel {x, y} by [blocks, blocks] : block,
                   {s, t} by [threads, threads] : thread
            __atomic_add(count.at(0), 1);
          return count.at(0);
        }""")
    assert [kernel(2, 3), kernel(-2, 3), kernel(2, -3)] == [36, 0, 0]
