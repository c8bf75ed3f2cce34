"""The LLVM text of each op that holds no region and names no symbol.

An op's key is its name followed by a word for each of its `SELECTORS`, which is one of
`FACTS` or else an attribute. In a template `$a` to `$d` are the operands in order and
`$r` is the result; in capitals they are the types. `$r.x` is a temporary. Any other
field is one of `FIELDS`, one of `WORDS`, or an attribute.

The C++ engine reads these tables, through tools/update_engine_tables.py. Only `FACTS`
and `FIELDS` are code that it has a twin of.

Ops mean here what they mean to LLVM: dividing by zero, shifting by the width or more
and converting a float that is out of range are undefined, and offsets are signed.
`numerics.legalise` bridges the difference.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from ...ir.core import Op
from ...ir.ops.low import accessed_type
from ...ir.ops.scalar import COMPARISONS
from ...ir.types import PtrType, ScalarType, Type, VectorType, element_of
from .spelling import Dialect, spell_type

# LLVM reads no larger promise.
MAX_ALIGNMENT = 1 << 32


def kind_of(type: Type) -> str:
    """bool, int, uint, float or ptr: the kind of a scalar, or of a vector's lanes."""
    if isinstance(type, ScalarType):
        return type.kind
    return type.elem.kind if isinstance(type, VectorType) else "ptr"


def _kind(op: Op) -> str:
    return kind_of(op.groups[0][0].type)


def _conversion(op: Op) -> str:
    source, target = op.groups[0][0].elem, op.value.elem
    if source is target:
        return "same"
    if source.is_float != target.is_float or target.kind == "bool":
        return f"{source.kind} {target.kind}"
    if source.bits == target.bits:
        return f"{source} {target}" if source.is_float else "same"
    return f"{source.kind} {'wider' if target.bits > source.bits else 'narrower'}"


def _reinterpretation(op: Op) -> str:
    types = op.groups[0][0].type, op.value.type
    return " ".join("ptr" if isinstance(t, PtrType) else "bits" for t in types)


def _access(op: Op) -> str:
    return "masked" if op.groups[-1] else "atomic" if op.attrs["atomic"] else "plain"


def _value_kind(op: Op) -> str:
    return kind_of(op.value.type)


FACTS: Mapping[str, Callable[[Op], str]] = {
    "operand_kind": _kind,
    "result_kind": _value_kind,
    "conversion": _conversion,
    "reinterpretation": _reinterpretation,
    "access": _access,
}

_BY_KIND = (
    *("add", "sub", "mul", "div", "mod", "min", "max", "and", "or", "xor", "shl"),
    *("shr", "neg", "abs", *COMPARISONS),
)

SELECTORS: Mapping[str, tuple[str, ...]] = {
    **dict.fromkeys(_BY_KIND, ("operand_kind",)),
    "cast": ("conversion",),
    "bitcast": ("reinterpretation",),
    "math": ("fn",),
    "fold": ("kind", "result_kind"),
    "ptr_load": ("access",),
    "ptr_store": ("access",),
    "ptr_atomic": ("kind", "result_kind"),
}


def _alignment(op: Op, dialect: Dialect) -> str:
    type = accessed_type(op)
    natural = 8 if isinstance(type, PtrType) else element_of(type).size
    return str(
        min(op.number("align"), MAX_ALIGNMENT) if op.attrs.get("align") else natural
    )


def _pointer(op: Op) -> PtrType:
    pointer = op.arg("ptr").type
    assert isinstance(pointer, PtrType)
    return pointer


def _count(op: Op, dialect: Dialect) -> str:
    vector = accessed_type(op)
    assert isinstance(vector, VectorType)
    return str(vector.count)


def _ones(op: Op, dialect: Dialect) -> str:
    ones = "true" if op.value.elem.kind == "bool" else "-1"
    if isinstance(op.value.type, VectorType):
        return f"splat ({spell_type(op.value.elem, dialect)} {ones})"
    return ones


def _pointer_cast(op: Op, dialect: Dialect) -> str:
    source, target = (spell_type(v.type, dialect) for v in (op.arg("a"), op.value))
    return "bitcast" if source == target else "addrspacecast"


FIELDS: Mapping[str, Callable[[Op, Dialect], str]] = {
    "align": _alignment,
    "stride": lambda op, _: str(_pointer(op).pointee.size),
    "marks": lambda op, dialect: dialect.marks.get(_pointer(op).space, ""),
    "syncscope": lambda op, dialect: dialect.scopes.get(op.text("scope"), ""),
    "count": _count,
    "ones": _ones,
    "pointer_cast": _pointer_cast,
}

# A field that is an attribute, with other words in place of some of its values.
WORDS: Mapping[str, tuple[str, Mapping[str, str]]] = {
    # A swap that fails stores nothing, and so releases nothing.
    "failure": ("ordering", {"release": "monotonic", "acq_rel": "acquire"}),
    "locality": ("level", {"1": "3", "3": "1"}),
}

_ADDRESSES = "$r.p = getelementptr [$stride x i8], $A $a, $B $b\n"

TEMPLATES = {
    "get": "$r = load $R, $A $a",
    "set": "store $B $b, $A $a",
    "not": "$r = xor $A $a, $ones",
    "fma": "$r = call $R @llvm.fma($A $a, $B $b, $C $c)",
    "select": "$r = select $A $a, $B $b, $C $c",
    "splat": "$r.v = insertelement $R poison, $A $a, i64 0\n"
    "$r = shufflevector $R $r.v, $R poison, <$count x i32> zeroinitializer",
    "extract": "$r = extractelement $A $a, $B $b",
    "insert": "$r = insertelement $A $a, $B $b, $C $c",
    "shuffle": "$r = shufflevector $A $a, $B $b, <$count x i32> <$lanes>",
    "ptr_add": "$r = getelementptr [$stride x i8], $A $a, $B $b",
    "gather": _ADDRESSES + "$r = call $R @llvm.masked.gather("
    "<$count x $A> align $align $r.p, $C $c, $R zeroinitializer)",
    "scatter": _ADDRESSES + "call void @llvm.masked.scatter("
    "$C $c, <$count x $A> align $align $r.p, $D $d)",
    "prefetch": "call void @llvm.prefetch($A $a, i32 $write, i32 $locality, i32 1)",
    "llvm.fence": 'fence syncscope("$scope") $order',
}


def _rows(name: str, template: str, **words: str) -> None:
    """A row for each of `words`, whose value stands for `#` in the template."""
    for word, text in words.items():
        TEMPLATES[f"{name} {word}"] = template.replace("#", text)


def _integers(text: str) -> dict[str, str]:
    return dict.fromkeys(("int", "uint"), text)


def _unsigned(text: str) -> dict[str, str]:
    return dict.fromkeys(("uint", "bool", "ptr"), text)


_BINARY = "$r = # $A $a, $b"
_CALL_1 = "$r = call $R @llvm.#($A $a)"
_CALL_2 = "$r = call $R @llvm.#($A $a, $B $b)"
_CONVERT = "$r = # $A $a to $R"

for _name in ("add", "sub", "mul"):
    _rows(_name, _BINARY, **_integers(_name), float=f"f{_name} contract")
_rows("div", _BINARY, int="sdiv", uint="udiv", float="fdiv")
_rows("mod", _BINARY, int="srem", uint="urem", float="frem")
_rows("min", _CALL_2, int="smin", uint="umin", float="minimum")
_rows("max", _CALL_2, int="smax", uint="umax", float="maximum")
for _name in ("and", "or", "xor"):
    _rows(_name, _BINARY, **_integers(_name), bool=_name)
_rows("shl", _BINARY, **_integers("shl"))
_rows("shr", _BINARY, int="ashr", uint="lshr")
_rows("neg", "$r = #", **_integers("sub $A zeroinitializer, $a"), float="fneg $A $a")
_rows(
    "abs",
    "$r = #",
    int="call $R @llvm.abs($A $a, i1 false)",
    uint="bitcast $A $a to $R",
    float="call $R @llvm.fabs($A $a)",
)
for _name in ("lt", "le", "gt", "ge"):
    _rows(_name, _BINARY, int=f"icmp s{_name}", **_unsigned(f"icmp u{_name}"))
    _rows(_name, _BINARY, float=f"fcmp o{_name}")
_rows("eq", _BINARY, int="icmp eq", **_unsigned("icmp eq"), float="fcmp oeq")
_rows("ne", _BINARY, int="icmp ne", **_unsigned("icmp ne"), float="fcmp une")

_rows("cast", _CONVERT, same="bitcast")
_rows("cast bool", _CONVERT, wider="zext", float="uitofp")
_rows("cast int", _CONVERT, wider="sext", float="sitofp")
_rows("cast uint", _CONVERT, wider="zext", float="uitofp")
for _name in ("int", "uint"):
    _rows(f"cast {_name}", _CONVERT, narrower="trunc")
    _rows(f"cast {_name}", "$r = # $A $a, zeroinitializer", bool="icmp ne")
_rows("cast float", _CONVERT, wider="fpext", narrower="fptrunc")
_rows("cast float", _CONVERT, int="fptosi", uint="fptoui")
_rows("cast float", "$r = # $A $a, zeroinitializer", bool="fcmp une")
_rows("bitcast bits", _CONVERT, bits="bitcast", ptr="inttoptr")
_rows("bitcast ptr", _CONVERT, bits="ptrtoint", ptr="$pointer_cast")

for _name in ("sqrt", "floor", "ceil", "trunc", "round", "rint"):
    _rows("math", _CALL_1, **{_name: _name})
_rows("math", _CALL_2, copysign="copysign")

_FOLD = _CALL_1.replace("#", "vector.reduce.#")
_rows("fold add", _FOLD, **_integers("add"))
_rows("fold min", _FOLD, int="smin", uint="umin")
_rows("fold max", _FOLD, int="smax", uint="umax")
for _name in ("and", "or"):
    _rows(f"fold {_name}", _FOLD, **_integers(_name), bool=_name)

_rows(
    "ptr_load",
    "$r = #",
    plain="load $R, $A $a, align $align$marks",
    atomic="load atomic $R, $A $a $syncscope$ordering, align $align",
    masked="call $R @llvm.masked.load($A align $align $a, $B $b, $R zeroinitializer)",
)
_rows(
    "ptr_store",
    "#",
    plain="store $B $b, $A $a, align $align$marks",
    atomic="store atomic $B $b, $A $a $syncscope$ordering, align $align",
    masked="call void @llvm.masked.store($B $b, $A align $align $a, $C $c)",
)

_UPDATE = "$r = atomicrmw # $A $a, $B $b $syncscope$ordering, align $align"
for _name in ("add", "sub"):
    _rows(f"ptr_atomic {_name}", _UPDATE, **_integers(_name), float=f"f{_name}")
for _name in ("min", "max"):
    _rows(f"ptr_atomic {_name}", _UPDATE, int=_name, uint=f"u{_name}")
for _name in ("and", "or", "xor"):
    _rows(f"ptr_atomic {_name}", _UPDATE, **_integers(_name))
_rows("ptr_atomic exch", _UPDATE, **_integers("xchg"), float="xchg")
_rows(
    "ptr_atomic cas",
    "$r.s = # $A $a, $C $c, $B $b $syncscope$ordering $failure, align $align\n"
    "$r = extractvalue { $R, i1 } $r.s, 0",
    **_integers("cmpxchg"),
)
