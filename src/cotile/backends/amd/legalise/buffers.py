"""Buffer resources, loads straight into LDS, and transposing reads of it."""

from __future__ import annotations

from ....ir import Op, Value, VectorType
from ....ir.types import I16, I32, I64, PTR, Type, integer_type, size_of
from ...numerics.convert import to_memory, wrap
from ...numerics.legalise import carried
from .emitter import AmdEmitter

RESOURCE = VectorType(I32, 4)

# The last word of a resource. Any valid data format will do for untyped accesses. On
# RDNA, 3 in bits 29:28 has offsets checked against a size in bytes, as on CDNA.
_CDNA_FLAGS = 0x0002_0000
_RDNA2_FLAGS = 0x3101_4000
_RDNA3_FLAGS = 0x3100_4000
# RDNA 4 says "coherent" with a scope, and "streaming" with a temporal hint.
_RDNA4_POLICIES = (0, 16, 1, 17)


def _policy(e: AmdEmitter, op: Op) -> int:
    bits = op.number("cache")
    is_rdna4 = (e.gpu.family, e.gpu.generation) == ("rdna", 4)
    return _RDNA4_POLICIES[bits] if is_rdna4 else bits


def _words(data: Type) -> Type:
    size = size_of(data)
    return integer_type(8 * size) if size <= 4 else VectorType(I32, size // 4)


def buffer(e: AmdEmitter, op: Op, ptr: Value, size: Value) -> Value:
    b, address = e.b, e.b.bitcast(ptr, I64)
    flags = _RDNA2_FLAGS if e.gpu.generation == 2 else _RDNA3_FLAGS
    last = b.const(_CDNA_FLAGS if e.gpu.family == "cdna" else flags, I32)
    low, high = b.cast(address, I32), b.cast(address >> 32, I32) & 0xFFFF
    return b.vec_pack([low, high, size, last], I32)


def buffer_load(e: AmdEmitter, op: Op, *place: Value) -> Value:
    data = op.value.type
    words = e.call("raw.buffer.load", _words(data), *place, _policy(e, op))
    return wrap(e.b.bitcast(words, carried(data)), op.value.elem)


def buffer_store(e: AmdEmitter, op: Op, *operands: Value) -> None:
    *place, value = operands
    stored = to_memory(e, value, op.arg("value").elem)
    words = e.b.bitcast(stored, _words(stored.type))
    e.do("raw.buffer.store", words, *place, _policy(e, op))


def buffer_load_lds(
    e: AmdEmitter, op: Op, resource: Value, lds: Value, *offsets: Value
) -> None:
    size = op.number("bytes")
    e.do("raw.buffer.load.lds", resource, lds, size, *offsets, 0, _policy(e, op))


def global_load_lds(e: AmdEmitter, op: Op, source: Value, lds: Value) -> None:
    address = e.b.bitcast(source, PTR)
    e.do("global.load.lds", address, lds, op.number("bytes"), 0, _policy(e, op))


def ds_read_tr(e: AmdEmitter, op: Op, ptr: Value) -> Value:
    halves = e.call("ds.read.tr16.b64", VectorType(I16, 4), ptr)
    return e.b.bitcast(halves, carried(op.value.type))
