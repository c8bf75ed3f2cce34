"""Masked loads and stores on a machine that lacks them.

LLVM would write a branch for each lane, which for a wide vector takes it milliseconds
to compile. A loop over the lanes that are set is a fraction of that code.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ...ir import I1, U8, U16, U32, U64, Const, PtrType, Value, VectorType
from ...ir.types import Type
from .emitter import Emitter, Machine

_MASK_WORDS = {word.bits: word for word in (U8, U16, U32, U64)}


def needs_loop(machine: Machine, data: Type, mask: Value | None) -> bool:
    if mask is None or isinstance(mask, Const) or not isinstance(data, VectorType):
        return False
    return data.count in _MASK_WORDS and data.elem.size not in machine.masked_sizes


@contextmanager
def _each_lane(e: Emitter, mask: Value, count: int) -> Iterator[Value]:
    b = e.b
    left = b.var(b.cast(b.bitcast(mask, _MASK_WORDS[count]), U64))
    with b.loop():
        lanes = b.get(left)
        with b.scf_if(b.cmp_eq(lanes, 0)):
            b.break_loop()
        yield b.intrinsic("cttz", [lanes, b.const(True, I1)], U64)
        b.set(left, lanes & lanes - 1)


def _load_words(
    e: Emitter, ptr: Value, type: VectorType, mask: Value
) -> tuple[Value, Value]:
    """The 32-bit words whose lanes are all wanted, and the lanes that are left."""
    b, size = e.b, type.elem.size
    if U32.size not in e.machine.masked_sizes:
        return b.const(0, type), mask
    lanes = VectorType(_MASK_WORDS[8 * size], type.count)
    words = VectorType(U32, type.count * size // U32.size)
    wanted = b.select(mask, b.const((1 << 8 * size) - 1, lanes), 0)
    whole = b.cmp_eq(b.bitcast(wanted, words), 0xFFFFFFFF)
    taken = b.bitcast(b.select(whole, b.const(0xFFFFFFFF, words), 0), lanes)
    return b.bitcast(b.ptr_load(ptr, words, whole), type), b.cmp_ne(wanted, taken)


def emit_load(e: Emitter, ptr: Value, type: Type, mask: Value) -> Value:
    """Lanes are blended in: a vector load would wait for stores of single ones."""
    b = e.b
    if not isinstance(type, VectorType) or not needs_loop(e.machine, type, mask):
        return b.ptr_load(ptr, type, mask)
    words, left = _load_words(e, ptr, type, mask)
    loaded, source = b.var(words), b.bitcast(ptr, PtrType(type.elem))
    numbers = b.iota(type.count, _MASK_WORDS[8 * type.elem.size])
    with _each_lane(e, left, type.count) as lane:
        element = b.spread(b.ptr_load(b.ptr_add(source, lane), type.elem), type.count)
        here = b.cmp_eq(numbers, b.cast(lane, numbers.elem))
        b.set(loaded, b.select(here, element, b.get(loaded)))
    return b.get(loaded)


def emit_store(e: Emitter, ptr: Value, value: Value, mask: Value) -> None:
    b, type = e.b, value.type
    if not isinstance(type, VectorType) or not needs_loop(e.machine, type, mask):
        b.ptr_store(ptr, value, mask)
        return
    staged = b.stack(type.count * type.elem.size)
    b.ptr_store(staged, value)
    source, target = (b.bitcast(p, PtrType(type.elem)) for p in (staged, ptr))
    with _each_lane(e, mask, type.count) as lane:
        element = b.ptr_load(b.ptr_add(source, lane), type.elem)
        b.ptr_store(b.ptr_add(target, lane), element)
