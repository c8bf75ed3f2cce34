"""Single instructions, against values worked out from the PTX ISA."""

from fractions import Fraction
from itertools import product

import ml_dtypes
import numpy as np
import pytest
from support.ptx import evaluate

INF, NAN = float("inf"), float("nan")
TINY = 2.0**-140
ODD = TINY + 2.0**-149

# The opcode, the types of the result and the operands, and then their values.
CASES = [
    ("add.sat.s32", "i4 i4 i4", 2**31 - 1, 2**31 - 2, 5),
    ("sub.u16", "u2 u2 u2", 65535, 1, 2),
    ("add.s16x2", "u4 u4 u4", 0x0003_0000, 0x0001_FFFF, 0x0002_0001),
    ("max.relu.s32", "i4 i4 i4", 0, -5, -3),
    ("mul.hi.u32", "u4 u4 u4", 2**32 - 2, 2**32 - 1, 2**32 - 1),
    ("mul.hi.s32", "i4 i4 i4", -1, -7, 3),
    ("mul.hi.u64", "u8 u8 u8", 2**64 - 2, 2**64 - 1, 2**64 - 1),
    ("mul.hi.s64", "i8 i8 i8", -2, -(2**62), 8),
    ("mul.wide.s16", "i4 i2 i2", -90000, -300, 300),
    ("mad.wide.u32", "u8 u4 u4 u8", 2**33 + 1, 2**31, 4, 1),
    ("mad24.lo.s32", "i4 i4 i4 i4", -2, 0x7FFFFFFF, 3, 1),
    ("mul24.hi.u32", "u4 u4 u4", 0xFFFFFE00, 0xFFFFFF, 0xFFFFFF),
    ("div.s32", "i4 i4 i4", -2, -7, 3),
    ("div.s32", "i4 i4 i4", -(2**31), -(2**31), -1),
    ("rem.s64", "i8 i8 i8", -1, -7, 3),
    ("div.u64", "u8 u8 u8", (2**64 - 1) // 3, 2**64 - 1, 3),
    ("sad.u32", "u4 u4 u4 u4", 14, 3, 7, 10),
    ("dp4a.s32.u32", "i4 u4 u4 i4", -255 + 6 + 1, 0xFF000002, 0xFF000003, 1),
    ("dp2a.hi.s32.s32", "i4 u4 u4 i4", -3 + 8, 0xFFFF0002, 0x03040000, 0),
    ("shl.b32", "u4 u4 u4", 0, 1, 32),
    ("shr.s16", "i2 i2 u4", -1, -5, 65536),
    ("shr.u64", "u8 u8 u4", 1, 2**63, 63),
    ("shf.l.wrap.b32", "u4 u4 u4 u4", 0x23456789, 0x9ABCDEF0, 0x12345678, 36),
    ("shf.r.clamp.b32", "u4 u4 u4 u4", 2, 1, 2, 40),
    ("popc.b64", "u4 u8", 33, 0x8000_0000_FFFF_FFFF),
    ("clz.b32", "u4 u4", 32, 0),
    ("clz.b64", "u4 u8", 3, 2**61 - 1),
    ("bfind.s32", "u4 i4", 1, -4),
    ("bfind.shiftamt.u32", "u4 u4", 2**32 - 1, 0),
    ("brev.b32", "u4 u4", 0x8000_0006, 0x6000_0001),
    ("bfe.u32", "u4 u4 u4 u4", 0xBC, 0xABCD, 4, 8),
    ("bfe.s32", "i4 u4 u4 u4", -0x44, 0xABCD, 4, 8),
    ("bfe.s32", "i4 u4 u4 u4", -8, 0x8000_0000, 28, 8),
    ("bfe.s64", "i8 i8 u4 u4", 0, -1, 3, 0),
    ("bfi.b32", "u4 u4 u4 u4 u4", 0xA12D, 0xF12, 0xABCD, 4, 8),
    ("bmsk.clamp.b32", "u4 u4 u4", 0xFFFF_FFF0, 4, 40),
    ("szext.clamp.s32", "i4 i4 u4", -1, 0xF, 4),
    ("prmt.b32", "u4 u4 u4 u4", 0xFF88_5511, 0x4433_2211, 0x8877_6655, 0xF740),
    ("prmt.b32.b4e", "u4 u4 u4 u4", 0x7788_1122, 0x4433_2211, 0x8877_6655, 1),
    ("cnot.b32", "u4 u4", 1, 0),
    ("setp.lo.u32", "? u4 u4", True, 1, 2**32 - 1),
    ("setp.ne.f32", "? f4 f4", False, NAN, 1),
    ("setp.geu.f16", "? f2 f2", True, NAN, 1),
    ("setp.eq.ftz.f32", "? f4 f4", True, TINY, 0),
    ("setp.lt.xor.s32", "? i4 i4 ?", False, -1, 0, True),
    ("set.lt.u32.f32", "u4 f4 f4", 2**32 - 1, 1, 2),
    ("set.gt.f16x2.f16x2", "u4 u4 u4", 0x3C00_0000, 0x4000_0000, 0x3C00_3C00),
    ("testp.subnormal.f32", "? f4", True, TINY),
    ("slct.s32.f32", "i4 i4 i4 f4", 1, 1, 2, -0.0),
    ("min.f32", "f4 f4 f4", 1, NAN, 1),
    ("min.NaN.f32", "f4 f4 f4", NAN, NAN, 1),
    ("min.f32", "f4 f4 f4", -0.0, 0.0, -0.0),
    ("max.f64", "f8 f8 f8", 0.0, -0.0, 0.0),
    ("max.xorsign.abs.f32", "f4 f4 f4", -3, 3, -2),
    ("rcp.rp.f64", "f8 f8", np.nextafter(1 / 3, 1), 3),
    ("div.rz.f64", "f8 f8 f8", np.nextafter(-0.1, 0), -1, 10),
    ("sqrt.rm.f64", "f8 f8", np.nextafter(2**0.5, 0), 2),
    ("copysign.f32", "f4 f4 f4", -2, -1, 2),
    ("add.ftz.f32", "f4 f4 f4", 0, TINY, TINY),
    ("add.sat.f32", "f4 f4 f4", 0, NAN, 1),
    ("add.rp.f32", "f4 f4 f4", 1 + 2.0**-23, 1, 2.0**-100),
    ("sub.rm.f32", "f4 f4 f4", -0.0, 1, 1),
    ("mul.rz.f32", "f4 f4 f4", np.finfo("f4").max, 2.0**100, 2.0**100),
    ("add.rz.f64", "f8 f8 f8", 1 - 2.0**-53, 1, -(2.0**-99)),
    ("fma.rn.f64", "f8 f8 f8 f8", -(2.0**-60), 1 + 2.0**-30, 1 - 2.0**-30, -1),
    # Rounded to f64 first, this sum would be a tie and go up.
    ("fma.rn.f32", "f4 f4 f4 f4", 2**24 + 2, 1 + 2.0**-23, 1 - 2.0**-23, 2**24 + 2),
    ("fma.rn.f32", "f4 f4 f4 f4", ODD, 2.0**-75 + 2.0**-98, 2.0**-75 - 2.0**-98, ODD),
    ("fma.rn.relu.f16", "f2 f2 f2 f2", 0, 2, -3, 1),
    ("mul.bf16x2", "u4 u4 u4", 0x40C0_C000, 0x4000_3F80, 0x4040_C000),
    ("neg.f16x2", "u4 u4", 0xBC00_4000, 0x3C00_C000),
    ("ex2.approx.ftz.f32", "f4 f4", 0, -130),
    ("rsqrt.approx.f32", "f4 f4", 0.25, 16),
    ("div.full.f32", "f4 f4 f4", -INF, -1, 0),
    ("cvt.s32.s8", "i4 u4", -1, 0x1FF),
    ("cvt.s8.s32", "i4 i4", -128, 0x180),
    ("cvt.u64.s32", "u8 i4", 2**64 - 1, -1),
    ("cvt.sat.u8.s32", "u2 i4", 0, -1),
    ("cvt.sat.s32.u64", "i4 u8", 2**31 - 1, 2**63),
    ("cvt.rzi.s32.f32", "i4 f4", 2**31 - 1, 1e20),
    ("cvt.rzi.s32.f32", "i4 f4", 0, NAN),
    ("cvt.rzi.s64.f32", "i8 f4", -(2**63), NAN),
    ("cvt.rzi.u64.f64", "u8 f8", 2**64 - 1, INF),
    ("cvt.rni.u16.f16", "u2 f2", 2, 2.5),
    ("cvt.rmi.f32.f32", "f4 f4", -3, -2.5),
    ("cvt.rn.f32.s64", "f4 i8", 2**60 + 2**37, 2**60 + 2**36 + 1),
    ("cvt.rz.f32.u32", "f4 u4", 2**32 - 256, 2**32 - 1),
    ("cvt.rn.f16.f64", "f2 f8", 1 + 2.0**-10, 1 + 2.0**-11 + 2.0**-40),
    ("cvt.rz.f16.f32", "f2 f4", 65504, 1e9),
    ("cvt.rna.tf32.f32", "f4 f4", 1 + 2.0**-10, 1 + 2.0**-11),
    ("cvt.rn.tf32.f32", "f4 f4", 1, 1 + 2.0**-11),
    ("cvt.rn.f16x2.f32", "u4 f4 f4", 0x3C00_4000, 1, 2),
    ("cvt.rn.satfinite.e4m3x2.f32", "u2 f4 f4", 0xFE7F, -INF, NAN),
    ("cvt.rn.satfinite.relu.e5m2x2.f32", "u2 f4 f4", 0x007B, -1, 1e9),
    ("cvt.rn.f16x2.e4m3x2", "u4 u2", 0x3C00_4000, 0x3840),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_instruction(case):
    opcode, types, *values = case
    expected, *operands = map(np.array, values, types.split())
    (found,) = evaluate(opcode, expected.dtype, *operands)
    assert repr(found) == repr(expected[()])


@pytest.mark.parametrize(
    ("dtype", "mode"), [("f2", "rn"), *product(["f4", "f8"], ["rn", "rz", "rm", "rp"])]
)
def test_fma_rounds_the_exact_value_once(dtype, mode):
    random = np.random.default_rng(0)
    a, b, c = (
        random.normal(size=(3, 200)) * 4.0 ** random.integers(-6, 3, (3, 200))
    ).astype(dtype)
    found = evaluate(f"fma.{mode}.f{8 * a.itemsize}", dtype, a, b, c)
    for x, y, z, result in zip(a, b, c, found, strict=True):
        exact = Fraction(float(x)) * Fraction(float(y)) + Fraction(float(z))
        sides = np.nextafter(result, np.array([-INF, INF], dtype))
        below, above, result = (Fraction(float(v)) for v in (*sides, result))
        if mode == "rn":
            assert below + result <= 2 * exact <= result + above
        elif mode == "rm" or (mode == "rz" and exact > 0):
            assert result <= exact < above
        else:
            assert below < exact <= result


@pytest.mark.parametrize("name", ["e4m3", "e5m2"])
def test_every_f16_converts_to_fp8(name):
    dtype = {"e4m3": ml_dtypes.float8_e4m3fn, "e5m2": ml_dtypes.float8_e5m2}[name]
    halves = np.arange(1 << 16, dtype="u2").view("f2")
    found = evaluate(f"cvt.rn.satfinite.{name}x2.f16x2", "u2", halves.view("u4"))
    most = float(ml_dtypes.finfo(dtype).max)
    with np.errstate(invalid="ignore"):
        expected = np.clip(halves.astype("f4"), -most, most).astype(dtype)
    np.testing.assert_array_equal(found.view(dtype).astype("f4"), expected.astype("f4"))
