"""Atomic updates of any element type, in PTX.

An update is indivisible among the threads of the device. It acquires if its result is
used, and releases only what a fence before it does.
"""

from __future__ import annotations

from dataclasses import dataclass

from ....ir import BF16, F16, F32, F64, I64, PtrType, ScalarType, Value
from ....ir.types import U8, U32
from ...numerics.atomics import WORDS, updated
from ...numerics.convert import from_memory, stored_as, to_memory
from ..ptx import ptx, ptx_value
from .emitter import NvidiaEmitter

# An f32 sum in global memory flushes subnormals. That cannot change the result where
# the addend is this large: they are below half its last place.
_SAFE_ADDEND = 2.0**-100


@dataclass(frozen=True)
class Atomic:
    """One `ptr_atomic` of `kind` on `type`, with carried operands."""

    e: NvidiaEmitter
    kind: str
    type: ScalarType
    ptr: Value
    value: Value
    compare: Value | None
    used: bool

    def emit(self) -> Value:
        """The old value, which is arbitrary unless it is `used`."""
        b, suffix = self.e.b, self._suffix()
        if suffix is None:
            return self._by_swapping()
        if suffix != "add.f32" or self._is_shared:
            return self._natively(suffix)
        old = b.var(F32)
        tiny, ordinary = b.scf_if_else(self.e.abs(self.value) < _SAFE_ADDEND)
        with tiny:
            b.set(old, self._by_swapping())
        with ordinary:
            b.set(old, self._natively(suffix))
        return b.get(old)

    @property
    def _is_shared(self) -> bool:
        return isinstance(self.ptr.type, PtrType) and self.ptr.type.space == "shared"

    @property
    def _scope(self) -> str:
        return "cta.shared" if self._is_shared else "gpu"

    def _suffix(self) -> str | None:
        """The operation and the type of the instruction, if there is one."""
        type, kind = self.type, "add" if self.kind == "sub" else self.kind
        if kind == "add" and (type is F16 or (type is BF16 and self.e.gpu.is_hopper)):
            return f"add.noftz.{type}"
        if type.size < 4:
            return None
        if kind in ("exch", "cas", "and", "or", "xor"):
            return f"{kind}.b{type.bits}"
        if type.is_integer:
            signed = type.kind == "int" and kind != "add"
            return f"{kind}.{'s' if signed else 'u'}{type.bits}"
        return f"add.{type}" if kind == "add" and type in (F32, F64) else None

    def _natively(self, suffix: str) -> Value:
        value = self.value
        if self.kind == "sub":
            value = value ^ 0x8000 if self.type.size == 2 else -value
        if self.compare is not None:
            return self._instruction(suffix, self.ptr, self.compare, value)
        if self.used or self.kind == "exch":
            return self._instruction(suffix, self.ptr, value)
        ptx(self.e.b, f"red.relaxed.{self._scope}.{suffix} [$0], $1;", self.ptr, value)
        return value

    def _instruction(self, suffix: str, ptr: Value, *values: Value) -> Value:
        operands = ", ".join(f"${1 + n}" for n in range(len(values)))
        text = f"atom.{self._order}.{suffix} $r, [$0], {operands};"
        return ptx_value(self.e.b, values[0].elem, text, ptr, *values)

    @property
    def _order(self) -> str:
        return f"{'acquire' if self.used else 'relaxed'}.{self._scope}"

    def _word(self) -> tuple[Value, ScalarType, Value]:
        """The smallest word that can be swapped, and the element's first bit in it."""
        b, size = self.e.b, self.type.size
        if size > 1:
            return self.ptr, WORDS[size], b.const(0, WORDS[size])
        byte = b.bitcast(
            self.ptr, PtrType(U8, "shared" if self._is_shared else "global")
        )
        offset = b.bitcast(byte, I64) & 3
        return b.ptr_add(byte, -offset), U32, b.cast(offset * 8, U32)

    def _by_swapping(self) -> Value:
        e, b, type = self.e, self.e.b, self.type
        ptr, word, shift = self._word()

        def element(bits: Value) -> Value:
            own = b.cast(bits >> shift, WORDS[type.size])
            return from_memory(e, e.view(own, stored_as(type)), type)

        load = f"ld.{self._order}.b{word.bits} $r, [$0];"
        latest = b.var(ptx_value(b, word, load, ptr))
        with b.loop():
            expected = b.get(latest)
            old = element(expected)
            new = updated(e, self.kind, type, old, self.value, self.compare)
            bits = b.cast(e.view(to_memory(e, new, type), WORDS[type.size]), word)
            others = expected & ~(b.const((1 << 8 * type.size) - 1, word) << shift)
            wanted = others | bits << shift
            with b.scf_if(b.cmp_eq(wanted, expected)):
                b.break_loop()
            found = self._instruction(f"cas.b{word.bits}", ptr, expected, wanted)
            b.set(latest, found)
            with b.scf_if(b.cmp_eq(found, expected)):
                b.break_loop()
        return element(b.get(latest))
