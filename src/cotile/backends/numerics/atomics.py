"""Atomic updates of any element type."""

from __future__ import annotations

from ...ir.core import Value
from ...ir.types import I1, U8, U16, U32, U64, ScalarType
from .convert import CARRIERS, from_memory, stored_as, to_memory
from .emitter import Emitter
from .operators import emit_operator

WORDS = {word.size: word for word in (U8, U16, U32, U64)}
_ON_TRUTH = {"add": "or", "sub": "xor", "min": "and", "max": "or"}


def _is_native(kind: str, type: ScalarType) -> bool:
    if CARRIERS[type] is not type or type is I1:
        return False
    return type.is_integer or kind in ("add", "sub", "exch")


def updated(
    e: Emitter,
    kind: str,
    type: ScalarType,
    old: Value,
    value: Value,
    compare: Value | None,
) -> Value:
    """What an atomic update makes of the carried value `old`."""
    if compare is not None:
        word = I1 if type is I1 else WORDS[type.size]
        equal = e.b.cmp_eq(e.view(old, word), e.view(compare, word))
        return e.b.select(equal, value, old)
    if kind == "exch":
        return value
    name = _ON_TRUTH.get(kind, kind) if type is I1 else kind
    return emit_operator(e, name, type, old, value)


def emit_atomic(
    e: Emitter,
    kind: str,
    type: ScalarType,
    ptr: Value,
    value: Value,
    compare: Value | None = None,
    *,
    ordering: str,
    scope: str,
) -> Value:
    """The `ptr_atomic` op on carried operands. `cas` compares bits."""
    order = {"ordering": ordering, "scope": scope}
    b, word = e.b, WORDS[type.size]
    if _is_native(kind, type):
        return b.ptr_atomic(kind, ptr, value, compare, **order)

    def carried(bits: Value) -> Value:
        return from_memory(e, e.view(bits, stored_as(type)), type)

    guess = b.ptr_load(ptr, word, atomic=True, ordering="monotonic", scope=scope)
    latest = b.var(guess)
    with b.loop():
        expected = b.get(latest)
        new = updated(e, kind, type, carried(expected), value, compare)
        found = b.ptr_atomic(
            "cas", ptr, e.view(to_memory(e, new, type), word), expected, **order
        )
        b.set(latest, found)
        with b.scf_if(b.cmp_eq(found, expected)):
            b.break_loop()
    return carried(b.get(latest))
