"""The words that the language reserves."""

from __future__ import annotations

from ...ir import types as ir

# A scalar declared with one of these names may be assigned without `mutable`.
ELEMENT_TYPES = {
    "s2": ir.I2,
    "s4": ir.I4,
    "s6": ir.I6,
    "s8": ir.I8,
    "s16": ir.I16,
    "s32": ir.I32,
    "s64": ir.I64,
    "bin1": ir.U1,
    "u1": ir.U1,
    "u2": ir.U2,
    "u4": ir.U4,
    "u6": ir.U6,
    "u8": ir.U8,
    "u16": ir.U16,
    "u32": ir.U32,
    "u64": ir.U64,
    "bf16": ir.BF16,
    "f16": ir.F16,
    "tf32": ir.TF32,
    "f32": ir.F32,
    "f64": ir.F64,
    "f8_e4m3": ir.FP8E4M3,
    "f8_e5m2": ir.BF8E5M2,
    "f8_e4m3fnuz": ir.FP8E4M3FNUZ,
    "f8_e5m2fnuz": ir.BF8E5M2FNUZ,
    "f8_ue8m0": ir.E8M0,
    "f6_e2m3": ir.FP6E2M3,
    "f6_e3m2": ir.FP6E3M2,
    "f4_e2m1": ir.FP4E2M1,
}
_C_TYPES = {
    "bool": ir.I1,
    "int": ir.I32,
    "half": ir.F16,
    "bfp16": ir.BF16,
    "float": ir.F32,
    "double": ir.F64,
    "f8": ir.FP8E4M3,
}
TYPES = _C_TYPES | ELEMENT_TYPES
TYPE_NAMES = {type: name for name, type in TYPES.items()}

STORAGES = ("global", "shared", "local")
LEVELS = ("device", "cluster", "block", "group-4", "group", "thread")

RESERVED = frozenset(
    (
        *TYPES,
        *STORAGES,
        *("after", "apply", "asm", "auto", "break", "by", "call", "continue", "dma"),
        *("else", "event", "false", "foreach", "frag", "if", "in", "inf", "inthreads"),
        *("ituple", "mdspan", "mma", "mutable", "nullptr", "parallel", "return"),
        *("stream", "sync", "tma", "trigger", "true", "void", "wait", "where", "while"),
        *("with", "yield"),
    )
)
