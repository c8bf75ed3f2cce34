"""The intrinsics that only compute. Approximate ones are correctly rounded here."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ....ir import F32, Op, ScalarType
from ....ir.arithmetic import Array, convert, dtype_of, evaluate
from ...values import Register, bits_of, dtype_for, settle
from ..assembler import Assembler, handles, name_of, unknown
from .scalars import emit_function
from .sync import immediate

_ONES = np.array([bin(byte).count("1") for byte in range(256)], np.uint8)
_LEAST_NORMAL = np.float32(2.0**-126)


def _emit(asm: Assembler, op: Op, function: Callable[..., Array]) -> None:
    """`function` takes and gives arrays, of rank 0 where all lanes have the same."""
    dtypes = [dtype_for(value.type) for value in op.operands]
    dtype = dtype_for(op.value.type)

    def on_registers(*registers: Register) -> Register:
        return settle(np.asarray(function(*map(np.asarray, registers, dtypes)), dtype))

    emit_function(asm, op, on_registers)


def count_ones(values: Array) -> Array:
    return np.asarray(_ONES[np.array(values)[..., None].view(np.uint8)].sum(axis=-1))


def _trailing_zeros(values: Array, *_: Array) -> Array:
    return count_ones(~values & values - values.dtype.type(1))


def _leading_zeros(values: Array, *_: Array) -> Array:
    smeared, bits = bits_of(values), values.itemsize * 8
    for power in range(bits.bit_length() - 1):
        smeared = smeared | smeared >> smeared.dtype.type(1 << power)
    return bits - count_ones(smeared)


def _median(a: Array, b: Array, c: Array) -> Array:
    """With a NaN among them, it is the least of the others."""
    middle = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    return np.where(np.isnan(middle), np.fmin(np.fmin(a, b), c), middle)


def _flush(values: Array) -> Array:
    if values.dtype != np.float32:
        return values
    return np.where(np.abs(values) < _LEAST_NORMAL, values * np.float32(0), values)


def _permute_bytes(high: Array, low: Array, selectors: Array) -> Array:
    """A selector picks a byte, or from 8 up a sign, and from 12 up a constant."""
    pair = bits_of(high).astype(np.uint64) << np.uint64(32) | bits_of(low)
    chosen = np.array(selectors)[..., None].view(np.uint8).astype(np.uint64)
    byte = pair[..., None] >> chosen % 8 * 8 & 255
    sign = (pair[..., None] >> chosen % 4 * 16 + 15 & 1) * 255
    picked = np.select(
        [chosen < 8, chosen < 12, chosen == 12], [byte, sign, byte * 0], 255
    )
    return np.asarray(picked.astype(np.uint8).view(high.dtype)[..., 0])


_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "ctpop": count_ones,
    "cttz": _trailing_zeros,
    "ctlz": _leading_zeros,
    "canonicalize": np.asarray,
    "minnum": np.fmin,
    "maxnum": np.fmax,
    "amdgcn.fmed3": _median,
    "amdgcn.perm": _permute_bytes,
}
# The instructions themselves, which unlike LLVM's own functions flush subnormals.
_INSTRUCTIONS = {"rsq": "rsqrt", "sqrt": "sqrt", "exp2": "exp2", "log": "log2"}


@handles(*_FUNCTIONS)
def _op_function(asm: Assembler, op: Op) -> None:
    _emit(asm, op, _FUNCTIONS[name_of(op)])


@handles("exp2", "exp", "log2", "log")
def _op_library(asm: Assembler, op: Op) -> None:
    name, elem = name_of(op), op.value.elem
    _emit(asm, op, lambda x: evaluate(name, elem, x))


@handles(*(f"amdgcn.{name}" for name in _INSTRUCTIONS))
def _op_transcendental(asm: Assembler, op: Op) -> None:
    name, elem = _INSTRUCTIONS[name_of(op).removeprefix("amdgcn.")], op.value.elem
    _emit(asm, op, lambda x: _flush(evaluate(name, elem, _flush(x))))


@handles("amdgcn.rcp")
def _op_reciprocal(asm: Assembler, op: Op) -> None:
    _emit(asm, op, lambda x: _flush(np.asarray(np.reciprocal(_flush(x)))))


@handles("fptosi.sat", "fptoui.sat")
def _op_saturate(asm: Assembler, op: Op) -> None:
    source, target = op.operands[0].elem, op.value.elem
    if (target.kind == "int") != (name_of(op) == "fptosi.sat"):
        raise unknown(op, f"`{name_of(op)}` to {target}")
    _emit(asm, op, lambda x: convert(x, source, target))


def _fp8_type(asm: Assembler, op: Op) -> ScalarType:
    if not asm.gpu.fp8_types:
        raise unknown(op, f"`{name_of(op)}` on {asm.gpu.name}")
    return asm.gpu.fp8_types["bf8" in name_of(op)]


@handles("amdgcn.cvt.f32.fp8", "amdgcn.cvt.f32.bf8")
def _op_from_fp8(asm: Assembler, op: Op) -> None:
    type, shift = _fp8_type(asm, op), 8 * immediate(op, 1)
    values = convert(np.arange(256, dtype=np.uint8).view(dtype_of(type)), type, F32)
    _emit(asm, op, lambda word, _: values[word >> shift & 255])


@handles("amdgcn.cvt.pk.fp8.f32", "amdgcn.cvt.pk.bf8.f32")
def _op_to_fp8(asm: Assembler, op: Op) -> None:
    """What is too large becomes NaN, or infinity where the type has one."""
    type, shift = _fp8_type(asm, op), 16 * immediate(op, 3)
    kept = np.uint32(0xFFFF0000 >> shift)

    def pack(a: Array, b: Array, old: Array, _: Array) -> Array:
        low, high = (bits_of(convert(x, F32, type)).astype(np.uint32) for x in (a, b))
        word = bits_of(old) & kept | (low | high << 8) << shift
        return np.asarray(word, np.uint32).view(old.dtype)

    _emit(asm, op, pack)
