"""How types and texts are written in C++."""

from __future__ import annotations

from ...ir import STREAM, PtrType, ScalarType, TensorType, Type

_IRREGULAR = {
    "i1": "bool",
    "f8e4m3": "::choreo::f8_e4m3",
    "f8e5m2": "::choreo::f8_e5m2",
    "f8e4m3fnuz": "::choreo::f8_e4m3fnuz",
    "f8e5m2fnuz": "::choreo::f8_e5m2fnuz",
    "f8e8m0": "::choreo::f8_ue8m0",
    "f6e2m3": "::choreo::f6_e2m3",
    "f6e3m2": "::choreo::f6_e3m2",
    "f4e2m1": "::choreo::f4_e2m1",
}
_ESCAPES = {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t"}


def spell_scalar(type: ScalarType) -> str:
    name = f"s{type.bits}" if type.kind == "int" else type.name
    return _IRREGULAR.get(type.name, f"::choreo::{name}")


def spell_array(type: TensorType) -> str:
    """The template arguments of a view or an array."""
    return f"<{spell_scalar(type.elem)}, {type.rank}>"


def spell_parameter(type: Type) -> str:
    if isinstance(type, TensorType):
        return f"const ::choreo::spanned_view{spell_array(type)}&"
    if isinstance(type, PtrType):
        return f"{spell_scalar(type.pointee)}*"
    if type == STREAM:
        return "::cudaStream_t"
    assert isinstance(type, ScalarType)
    return spell_scalar(type)


def quote(text: str) -> str:
    """A string literal that holds the UTF-8 of `text`."""
    characters = map(chr, text.encode(errors="surrogateescape"))
    escaped = (
        _ESCAPES.get(char) or (char if " " <= char <= "~" else f"\\{ord(char):03o}")
        for char in characters
    )
    return f'"{"".join(escaped)}"'
