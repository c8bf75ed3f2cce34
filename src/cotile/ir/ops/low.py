"""Low ops: vectors, raw memory and native calls. No access here is checked."""

from __future__ import annotations

from ..core import Op, as_int
from ..declare import CONSTRAINTS, AttrDef, Effect, OpDef, choice, declare, flag
from ..types import I1, MAX_LANES, PTR, U8, PtrType, Type, VectorType, with_element
from .tile import ATOMICS, update_rule

ORDERINGS = ("monotonic", "acquire", "release", "acq_rel", "seq_cst")
RELEASING = ("release", "acq_rel", "seq_cst")
ACQUIRING = ("acquire", "acq_rel", "seq_cst")


def _vector(op: Op, group: str = "vector") -> VectorType:
    vector = op.arg(group).type
    assert isinstance(vector, VectorType)
    return vector


def _lane_rule(op: Op) -> str | None:
    lane = as_int(op.arg("lane"))
    if lane is not None and lane not in range(_vector(op).count):
        return f"{_vector(op)} has no lane {lane}"
    return None


def _insert_rule(op: Op) -> str | None:
    if op.arg("value").type != _vector(op).elem:
        return f"it puts {op.arg('value').type} in {_vector(op)}"
    return _lane_rule(op)


def _count_fault(count: int) -> str | None:
    return None if 1 <= count <= MAX_LANES else f"a vector cannot have {count} lanes"


def _shuffle_rule(op: Op) -> str | None:
    vector, lanes = _vector(op, "a"), op.numbers("lanes")
    if op.arg("b").type != vector:
        return f"{vector} and {op.arg('b').type} differ"
    if not lanes or any(lane not in range(2 * vector.count) for lane in lanes):
        return f"{lanes} are not lanes of two vectors of {vector.count}"
    return _count_fault(len(lanes))


def _fold_rule(op: Op) -> str | None:
    kind, elem = op.text("kind"), _vector(op).elem
    if elem.is_float if kind in ("and", "or") else elem is I1:
        return f"`{kind}` is not defined on {elem}"
    return None


def _register_rule(op: Op) -> str | None:
    if op.result is not None and not CONSTRAINTS["register"](op.result.type):
        return f"{op.result.type} is not a scalar, a vector or a pointer"
    return None


def accessed_type(op: Op) -> Type:
    """What a load gives, or what a store takes."""
    return op.arg("value").type if op.result is None else op.result.type


def _access_rule(op: Op) -> str | None:
    data = accessed_type(op)
    if op.args("mask") and op.arg("mask").type != with_element(data, I1):
        return f"{op.arg('mask').type} cannot mask {data}"
    if op.attrs.get("atomic") and isinstance(data, VectorType):
        return "a vector cannot be accessed atomically"
    one_way = "release" if op.result is None else "acquire"
    if op.attrs.get("ordering", one_way) not in ("monotonic", one_way, "seq_cst"):
        return f"it cannot be {op.text('ordering')}"
    return _register_rule(op)


def _indexed_rule(op: Op) -> str | None:
    offsets, mask = _vector(op, "offsets"), _vector(op, "mask")
    if not offsets.elem.is_integer or offsets.count != mask.count:
        return f"{offsets} is not an integer offset for each lane of {mask}"
    return _access_rule(op)


def _size_rule(op: Op) -> str | None:
    return "its size is negative" if op.number("bytes") < 0 else None


def _data_rule(op: Op) -> str | None:
    digits = op.text("hex")
    if len(digits) % 2 or digits.strip("0123456789abcdef"):
        return "`hex` must be pairs of lower-case hexadecimal digits"
    return None


def _invoke_rule(op: Op) -> str | None:
    if bool(op.text("name")) == bool(op.args("target")):
        return "it needs either a name or a target"
    if not 0 <= op.number("fixed") <= len(op.args("args")):
        return f"it has no {op.number('fixed')} fixed arguments"
    return _register_rule(op)


_ORDER = {
    "ordering": choice(*ORDERINGS, default="seq_cst"),
    "scope": choice("block", "device", "system", default="system"),
}
_ACCESS = {"atomic": flag(), "align": AttrDef("int", 0), **_ORDER}

declare(
    OpDef(
        "splat",
        "A vector of `count` equal lanes.",
        "value:scalar",
        lambda op: VectorType(op.arg("value").elem, op.number("count")),
        {"count": AttrDef("int")},
        effect=Effect.PURE,
        rule=lambda op: _count_fault(op.number("count")),
    ),
    OpDef(
        "extract",
        "One lane.",
        "vector:vector lane:int",
        lambda op: op.arg("vector").elem,
        effect=Effect.PURE,
        rule=_lane_rule,
    ),
    OpDef(
        "insert",
        "The vector with one lane replaced.",
        "vector:vector value:scalar lane:int",
        _vector,
        effect=Effect.PURE,
        rule=_insert_rule,
    ),
    OpDef(
        "shuffle",
        "The chosen `lanes` of `a` followed by `b`.",
        "a:vector b:vector",
        lambda op: VectorType(op.arg("a").elem, len(op.numbers("lanes"))),
        {"lanes": AttrDef("ints")},
        effect=Effect.PURE,
        rule=_shuffle_rule,
    ),
    OpDef(
        "fold",
        "Combine all lanes, in any order.",
        "vector:vector",
        lambda op: op.arg("vector").elem,
        {"kind": choice("add", "min", "max", "and", "or")},
        effect=Effect.PURE,
        rule=_fold_rule,
    ),
    OpDef(
        "ptr_add",
        "The address `offset` elements on.",
        "ptr:ptr offset:int",
        lambda op: op.arg("ptr").type,
        effect=Effect.PURE,
    ),
    OpDef(
        "ptr_load",
        "Read a value, aligned to `align` bytes or else as its elements are. Lanes "
        "outside `mask` are zero and touch no memory. An `atomic` access is "
        "ordered as a `ptr_atomic` is.",
        "ptr:ptr mask:vector?",
        "given",
        _ACCESS,
        effect=Effect.READ,
        rule=_access_rule,
    ),
    OpDef(
        "ptr_store",
        "Write a value, under the rules of `ptr_load`.",
        "ptr:ptr value:register mask:vector?",
        attrs=_ACCESS,
        rule=_access_rule,
    ),
    OpDef(
        "gather",
        "Read a lane at `ptr_add` of each of the `offsets`; zero outside `mask`.",
        "ptr:ptr offsets:vector mask:vector",
        "given",
        effect=Effect.READ,
        rule=_indexed_rule,
    ),
    OpDef(
        "scatter",
        "Write a lane at `ptr_add` of each of the `offsets`, the lowest lane first.",
        "ptr:ptr offsets:vector value:vector mask:vector",
        rule=_indexed_rule,
    ),
    OpDef(
        "ptr_atomic",
        "An indivisible update that gives the old value. Among the threads of `scope` "
        "it orders memory at least as LLVM's `ordering` does.",
        "ptr:ptr value:scalar compare:scalar?",
        lambda op: op.arg("value").type,
        {"kind": choice(*ATOMICS), **_ORDER},
        rule=update_rule,
    ),
    OpDef(
        "prefetch",
        "Hint that a cache line will be needed. Any address is allowed.",
        "ptr:ptr",
        attrs={"level": AttrDef("int", 1, (1, 2, 3)), "write": flag()},
    ),
    OpDef(
        "stack",
        "Memory of this call of the function, aligned to 64 bytes. If `local`, the "
        "pointer's type says so.",
        "",
        lambda op: PtrType(U8, "local") if op.attrs["local"] else PTR,
        {"bytes": AttrDef("int"), "local": flag()},
        rule=_size_rule,
        effect=Effect.READ,
    ),
    OpDef(
        "shared_base",
        "The address of a GPU block's shared memory, aligned to 1024 bytes.",
        "",
        lambda op: PtrType(U8, "shared"),
        effect=Effect.PURE,
    ),
    OpDef(
        "data",
        "The address of constant bytes, given in hexadecimal, aligned to 16.",
        "",
        lambda op: PTR,
        {"hex": AttrDef("str")},
        rule=_data_rule,
        effect=Effect.PURE,
    ),
    OpDef(
        "symbol",
        "The address of a function or, given `bytes`, of a zeroed variable that "
        "belongs to the module.",
        "",
        lambda op: PTR,
        {"name": AttrDef("str"), "bytes": AttrDef("int", 0)},
        rule=_size_rule,
        effect=Effect.PURE,
    ),
    OpDef(
        "invoke",
        "Call the function `name`, or else `target`, by the C convention. A variadic "
        "function has `fixed` declared parameters.",
        "target:ptr? args:register*",
        "optional",
        {"name": AttrDef("str", ""), "fixed": AttrDef("int", 0)},
        rule=_invoke_rule,
    ),
    OpDef(
        "intrinsic",
        "The LLVM intrinsic `llvm.<name>`, which must be one without effects. Its name "
        "needs no type suffix.",
        "args:register*",
        "given",
        {"name": AttrDef("str")},
        rule=_register_rule,
        effect=Effect.PURE,
    ),
    OpDef(
        "asm",
        "Machine code in the syntax of LLVM's inline assembly. Its outputs are the "
        "result, the cells `updates` and the cells `outputs`; its inputs are `args` "
        "and the values of `updates`.",
        "args:register* updates:var* outputs:var*",
        "optional",
        {"text": AttrDef("str"), "constraints": AttrDef("str", "")},
        rule=_register_rule,
    ),
)
