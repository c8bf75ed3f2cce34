"""Masked loads and stores on a machine that lacks them.

LLVM would write a branch for each lane, which for a wide vector takes it milliseconds
to compile. A loop over the lanes that are set is a fraction of that code.
"""

from __future__ import annotations

from ...ir import I1, U8, U16, U32, U64, Const, PtrType, Value, VectorType
from ...ir.types import Type
from .emitter import Emitter, Machine

_MASK_WORDS = {word.bits: word for word in (U8, U16, U32, U64)}


def needs_loop(machine: Machine, data: Type, mask: Value | None) -> bool:
    if mask is None or isinstance(mask, Const) or not isinstance(data, VectorType):
        return False
    return data.count in _MASK_WORDS and data.elem.size not in machine.masked_sizes


def _copy_lanes(
    e: Emitter, source: Value, target: Value, type: VectorType, mask: Value
) -> None:
    b, element = e.b, PtrType(type.elem)
    source, target = b.bitcast(source, element), b.bitcast(target, element)
    left = b.var(b.cast(b.bitcast(mask, _MASK_WORDS[type.count]), U64))
    with b.loop():
        lanes = b.get(left)
        with b.scf_if(b.cmp_eq(lanes, 0)):
            b.break_loop()
        lane = b.intrinsic("cttz", [lanes, b.const(True, I1)], U64)
        b.ptr_store(
            b.ptr_add(target, lane), b.ptr_load(b.ptr_add(source, lane), type.elem)
        )
        b.set(left, lanes & lanes - 1)


def emit_load(e: Emitter, ptr: Value, type: Type, mask: Value) -> Value:
    if not isinstance(type, VectorType) or not needs_loop(e.machine, type, mask):
        return e.b.ptr_load(ptr, type, mask)
    staged = e.b.stack(type.count * type.elem.size)
    e.b.ptr_store(staged, e.b.const(0, type))
    _copy_lanes(e, ptr, staged, type, mask)
    return e.b.ptr_load(staged, type)


def emit_store(e: Emitter, ptr: Value, value: Value, mask: Value) -> None:
    type = value.type
    if not isinstance(type, VectorType) or not needs_loop(e.machine, type, mask):
        e.b.ptr_store(ptr, value, mask)
        return
    staged = e.b.stack(type.count * type.elem.size)
    e.b.ptr_store(staged, value)
    _copy_lanes(e, staged, ptr, type, mask)
