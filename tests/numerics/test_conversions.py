import numpy as np
import pytest
from support.lanes import Maps
from support.numbers import SHAPES, assert_same, samples, shape_id

from cotile import ir
from cotile.ir.arithmetic import convert, dtype_of
from cotile.ir.types import SCALAR_TYPES

NARROW = [type for type in SCALAR_TYPES if type.is_float and type.bits < 32]


def casts(pairs):
    return {
        f"{source}_{target}": (lambda b, x, target=target: b.cast(x, target), [source])
        for source, target in pairs
    }


@pytest.fixture(scope="module", params=SHAPES, ids=shape_id)
def shape(request):
    return request.param


def test_casts_match_the_reference(shape):
    # Any other pair of types takes the same steps as two of these.
    hubs = (ir.F32, ir.F64, ir.F16, ir.I64, ir.U64, ir.I32, ir.I4, ir.I1)
    pairs = [(s, t) for s in SCALAR_TYPES for t in SCALAR_TYPES if {s, t} & set(hubs)]
    run = Maps(casts(pairs), *shape)
    for source, target in pairs:
        x, name = samples(source), f"{source}_{target}"
        assert_same(run(name, x), convert(x, source, target), x, what=name)


def test_every_16_bit_float_converts_as_in_ml_dtypes(shape):
    pairs = [(s, t) for s in (ir.F16, ir.BF16) for t in (*NARROW, ir.F32)]
    run = Maps(casts(pairs), *shape)
    for source, target in pairs:
        x, name = samples(source), f"{source}_{target}"
        with np.errstate(all="ignore"):
            expected = x.astype(np.float32).astype(dtype_of(target))
            if target is ir.E8M0:
                # Versions of ml_dtypes differ here, and we take the nearer power.
                wide = x.astype(np.float64)
                expected[(wide > 0) & (wide < 1.5 * 2.0**-127)] = 2.0**-127
        assert_same(run(name, x), expected, x, what=name)


@pytest.mark.parametrize(
    ("source", "number", "target", "expected"),
    [
        # Each is just over a tie, which a first rounding to f32 or f64 would hide.
        (ir.F64, 1 + 2**-11 + 2**-40, ir.F16, 1 + 2**-10),
        (ir.F64, 1 + 2**-4 + 2**-50, ir.FP8E4M3, 1.125),
        (ir.F32, 1 + 2**-4 + 2**-20, ir.FP8E4M3, 1.125),
        (ir.I64, 2**60 + 2**52 + 1, ir.BF16, 2**60 + 2**53),
        (ir.I64, -(2**60 + 2**52 + 1), ir.BF16, -(2**60 + 2**53)),
        (ir.U64, 2**63 + 2**39 + 1, ir.F32, 2**63 + 2**40),
        (ir.F32, 3e9, ir.I32, 2**31 - 1),
        (ir.F32, -1.5, ir.U8, 0),
        (ir.F32, np.nan, ir.I32, 0),
        (ir.F32, -100, ir.I4, -8),
        (ir.F32, 100, ir.FP4E2M1, 6),
        (ir.F32, 1e6, ir.BF8E5M2, np.inf),
    ],
)
def test_known_values(source, number, target, expected):
    x = np.array([number], dtype_of(source))
    run = Maps(casts([(source, target)]), *SHAPES[1])
    assert float(run(f"{source}_{target}", x)[0]) == expected
    assert float(convert(x, source, target)[0]) == expected
