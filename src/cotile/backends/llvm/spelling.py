"""How types, constants and names are written in LLVM text."""

from __future__ import annotations

import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field

from ...ir.core import Const, Number
from ...ir.declare import Attr
from ...ir.text.tokens import quote
from ...ir.types import PtrType, ScalarType, Type, VarType, VectorType


@dataclass(frozen=True)
class Dialect:
    """What differs between the machines that LLVM text is written for.

    A space that `pointers` does not list uses generic pointers. `stack` is the address
    space of an `alloca`, and `entry` the calling convention of an exported function.
    `convergent` marks code that threads run together, `tensor_map` a parameter that is
    one, and `limits` spells the attributes of a function that bound its launch.

    An atomic scope that `scopes` does not list is the whole system. `marks` has the
    metadata of a plain access, by the space of its pointer, and of a call, by its
    callee. `trailer` ends the module.
    """

    pointers: Mapping[str, str] = field(default_factory=dict)
    stack: str = ""
    entry: str = ""
    convergent: str = ""
    tensor_map: str = ""
    limits: Mapping[str, str] = field(default_factory=dict)
    scopes: Mapping[str, str] = field(default_factory=dict)
    marks: Mapping[str, str] = field(default_factory=dict)
    trailer: tuple[str, ...] = ()


_SHARED = {"shared": "ptr addrspace(3)"}

# A load straight into LDS is complete only once its author has waited for it. Unless
# told that it aliases no other LDS access, LLVM waits for all such loads before each.
_DIRECT, _NOT_DIRECT = ", !alias.scope !1", ", !alias.scope !2, !noalias !1"
_AMD_METADATA = (
    "!llvm.module.flags = !{!0}",
    '!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}',
    '!1 = !{!{!"direct", !{!"lds"}}}',
    '!2 = !{!{!"ordinary", !{!"lds"}}}',
)

# By the first word of a triple.
DIALECTS = {
    "x86_64": Dialect(),
    "aarch64": Dialect(),
    "nvptx64": Dialect(
        _SHARED,
        entry="ptx_kernel ",
        convergent=" convergent",
        tensor_map=' byval([128 x i8]) align 64 "nvvm.grid_constant"',
        limits={
            "threads": "nvvm.reqntid",
            "max_workgroup_size": "nvvm.maxntid",
            "min_blocks": "nvvm.minctasm",
            "max_registers": "nvvm.maxnreg",
            "cluster": "nvvm.cluster_dim",
        },
    ),
    "amdgcn": Dialect(
        {
            "global": "ptr addrspace(1)",
            **_SHARED,
            "constant": "ptr addrspace(4)",
            "local": "ptr addrspace(5)",
        },
        stack=" addrspace(5)",
        entry="amdgpu_kernel ",
        convergent=" convergent",
        scopes={"block": 'syncscope("workgroup") ', "device": 'syncscope("agent") '},
        marks={
            "shared": _NOT_DIRECT,
            "llvm.amdgcn.ds.read.tr8.b64": _NOT_DIRECT,
            "llvm.amdgcn.ds.read.tr16.b64": _NOT_DIRECT,
            "llvm.amdgcn.raw.buffer.load.lds": _DIRECT,
            "llvm.amdgcn.global.load.lds": _DIRECT,
        },
        trailer=_AMD_METADATA,
    ),
}

SCALARS = {
    "i1": "i1",
    **{f"{sign}{bits}": f"i{bits}" for sign in "iu" for bits in (8, 16, 32, 64)},
    "f16": "half",
    "bf16": "bfloat",
    "f32": "float",
    "f64": "double",
}

# The C convention has the caller widen these.
EXTENSIONS = {
    **dict.fromkeys(("i1", "u8", "u16"), " zeroext"),
    **dict.fromkeys(("i8", "i16"), " signext"),
}

_QUIET_NAN = "0x7FF8000000000000"
_PLAIN_NAME = re.compile(r"[A-Za-z_.][A-Za-z0-9_.]*")


def spell_type(type: Type, dialect: Dialect) -> str:
    if isinstance(type, VectorType):
        return f"<{type.count} x {spell_type(type.elem, dialect)}>"
    if isinstance(type, PtrType):
        return dialect.pointers.get(type.space, "ptr")
    if isinstance(type, VarType):
        return f"ptr{dialect.stack}"
    return _spell_scalar(type)


def _spell_scalar(type: Type) -> str:
    if str(type) not in SCALARS:
        raise NotImplementedError(f"{type} has no LLVM form: lower and legalise first")
    return SCALARS[str(type)]


def _spell_number(number: Number, type: ScalarType) -> str:
    if type.kind == "bool":
        return "true" if number else "false"
    if not type.is_float:
        return str(int(number))
    if number != number:
        return _QUIET_NAN
    return f"0x{struct.pack('>d', number).hex().upper()}"


def spell_constant(constant: Const) -> str:
    """A literal without its type. A float of any width is written as f64 bits."""
    if isinstance(constant.type, PtrType):
        return "null"
    elem = constant.elem
    if not isinstance(constant.value, tuple):
        return _spell_number(constant.value, elem)
    lanes = [_spell_number(lane, elem) for lane in constant.value]
    type = _spell_scalar(elem)
    if len(set(lanes)) == 1:
        return f"splat ({type} {lanes[0]})"
    return f"<{', '.join(f'{type} {lane}' for lane in lanes)}>"


def spell_value(attr: Attr) -> str:
    """An op's attribute. A flag is 0 or 1, and a list has the lanes of a vector."""
    if isinstance(attr, tuple):
        return ", ".join(f"i32 {lane}" for lane in attr)
    return attr if isinstance(attr, str) else str(int(attr))


def spell_attribute(text: str) -> str:
    """A function's attribute, given as `key` or `key=value`."""
    return "=".join(map(quote, text.split("=", 1)))


def spell_symbol(name: str) -> str:
    return f"@{name if _PLAIN_NAME.fullmatch(name) else quote(name)}"
