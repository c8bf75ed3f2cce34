"""The dense matrix instructions of each generation, and what LLVM calls them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from ..ir import (
    BF16,
    F16,
    F32,
    F64,
    I1,
    I8,
    I16,
    I32,
    I64,
    TF32,
    U8,
    Const,
    ScalarType,
)
from .lane_maps import LaneMap
from .mma import Fragment, MmaOp, amd_name, fragment_type

_ZERO = Const(I32, 0)
# The three zeros ask for no broadcast between blocks or lanes.
_MFMA_ARGUMENTS = ("a", "b", "c", _ZERO, _ZERO, _ZERO)
# How the f8f6f4 instructions number their operands' formats.
_FORMATS = {"fp8": Const(I32, 0), "bf8": Const(I32, 1)}
_LONGEST_MFMA_RUN = 16
_RDNA4_RUN_BYTES = 8


def _accumulator(a: ScalarType) -> ScalarType:
    return I32 if a.is_integer else F64 if a is F64 else F32


def _types_name(a: ScalarType, b: ScalarType) -> str:
    is_pair = a is not b or (a.is_float and a.size == 1)
    return f"{amd_name(a)}_{amd_name(b)}" if is_pair else amd_name(a)


def _lane_maps(b: LaneMap, c: LaneMap) -> tuple[LaneMap, LaneMap, LaneMap]:
    """A mirrors B."""
    return replace(b, lanes_are_rows=True), b, c


def _mfma_packing(a: ScalarType, slots: int) -> Fragment:
    if a.size == 1:
        return I64 if slots == 8 else fragment_type(I32, slots // 4)
    if a is BF16 and slots == 4:
        return fragment_type(I16, slots)
    return fragment_type(F32 if a is TF32 else a, slots)


def _mfma(a: ScalarType, b: ScalarType, side: int, k: int, suffix: str) -> MmaOp:
    """`suffix` is what follows the shape in LLVM's name."""
    c, groups = _accumulator(a), 64 // side
    slots, shape = k // groups, f"{side}x{side}x{k}"
    maps = _lane_maps(
        LaneMap(side, groups, min(slots, _LONGEST_MFMA_RUN), slots),
        LaneMap(side, groups, 1 if c is F64 else 4, side // groups),
    )
    op_id = f"mfma_{c}_{shape}_{_types_name(a, b)}"
    name, arguments = f"llvm.amdgcn.mfma.{c}.{shape}{suffix}", _MFMA_ARGUMENTS
    packed = _mfma_packing(a, slots)
    op = MmaOp(op_id, "mfma", 64, a, b, c, maps, name, packed, arguments)
    return _without_scales(op) if "f8f6f4" in suffix else op


def _without_scales(op: MmaOp) -> MmaOp:
    """LLVM selects the unscaled instruction where both scales are the constant 0."""
    formats = _FORMATS[amd_name(op.a_dtype)], _FORMATS[amd_name(op.b_dtype)]
    return replace(
        op,
        intrinsic=op.intrinsic.replace("mfma.", "mfma.scale."),
        arguments=("a", "b", "c", *formats, *[_ZERO] * 4),
    )


def mfma_ops(generation: int, fp8: tuple[ScalarType, ...]) -> Iterator[MmaOp]:
    """Those of CDNA 2, 3 or 4. A 16x16 form has a 32x32 one of half the depth."""
    forms = [(F16, F16, 16, "f16"), (BF16, BF16, 16, "bf16.1k"), (F32, F32, 4, "f32")]
    forms.append((I8, I8, 16, "i8") if generation == 2 else (I8, I8, 32, ".i8"))
    pairs = list(product(fp8, repeat=2))
    forms += [(a, b, 32, f".{amd_name(a)}.{amd_name(b)}") for a, b in pairs]
    if generation == 3:
        forms.append((TF32, TF32, 8, ".xf32"))
    if generation == 4:
        forms += [(F16, F16, 32, ".f16"), (BF16, BF16, 32, ".bf16")]
        forms.append((I8, I8, 64, ".i8"))
        forms += [(a, b, 128, ".f8f6f4.v8i32.v8i32") for a, b in pairs]
    for a, b, k, suffix in forms:
        yield _mfma(a, b, 16, k, suffix)
        yield _mfma(a, b, 32, k // 2, suffix)
    yield _mfma(F64, F64, 16, 4, "f64")


def _wmma(a: ScalarType, b: ScalarType, generation: int) -> MmaOp:
    """RDNA 3 wants all of A and B in each half of the wave. RDNA 4 shares them out."""
    if generation == 3:
        maps = _lane_maps(LaneMap(16, 1, 16, 16), LaneMap(16, 2, 1, 8))
    else:
        run = _RDNA4_RUN_BYTES // a.size
        maps = _lane_maps(LaneMap(16, 2, run, 8), LaneMap(16, 2, 8, 8))
    c, types = _accumulator(a), _types_name(a, b)
    word = I32 if a.size == 1 else I16 if a is BF16 else a
    count = maps[0].slots * a.size // word.size
    arguments: tuple[str | Const, ...] = ("a", "b", "c")
    suffix = types.replace("_", ".")
    if a.is_integer:
        signs = Const(I1, a is I8), Const(I1, b is I8)
        arguments = (signs[0], "a", signs[1], "b", "c", Const(I1, False))
        suffix, types = "iu8", "iu8" if types == "i8" else types
    name = f"llvm.amdgcn.wmma.{c}.16x16x16.{suffix}.v8{c}.v{count}{word}"
    op_id, packed = f"wmma_{c}_16x16x16_{types}", fragment_type(word, count)
    return MmaOp(op_id, "wmma", 32, a, b, c, maps, name, packed, arguments)


def wmma_ops(generation: int, fp8: tuple[ScalarType, ...]) -> Iterator[MmaOp]:
    """Those of RDNA 3 or 4, in waves of 32. RDNA 2 has none."""
    if generation >= 3:
        for types in (F16,), (BF16,), (I8, U8), fp8:
            for a, b in product(types, repeat=2):
                yield _wmma(a, b, generation)
