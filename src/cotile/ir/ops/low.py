"""Low ops: vectors, raw memory and native calls. No access here is checked."""

from __future__ import annotations

from ..core import Op
from ..declare import AttrDef, Effect, OpDef, choice, declare, flag
from ..types import I1, PTR, Type, VectorType, with_element
from .tile import ATOMICS


def _vector(op: Op, group: str = "vector") -> VectorType:
    vector = op.arg(group).type
    assert isinstance(vector, VectorType)
    return vector


def _insert_rule(op: Op) -> str | None:
    if op.arg("value").type != _vector(op).elem:
        return f"it puts {op.arg('value').type} in {_vector(op)}"
    return None


def _shuffle_rule(op: Op) -> str | None:
    vector, lanes = _vector(op, "a"), op.numbers("lanes")
    if op.arg("b").type != vector:
        return f"{vector} and {op.arg('b').type} differ"
    if not lanes or any(lane not in range(2 * vector.count) for lane in lanes):
        return f"{lanes} are not lanes of two vectors of {vector.count}"
    return None


def _mask_rule(op: Op) -> str | None:
    data: Type = op.arg("value").type if op.result is None else op.result.type
    if op.args("mask") and op.arg("mask").type != with_element(data, I1):
        return f"{op.arg('mask').type} cannot mask {data}"
    return None


_ORDER = {"atomic": flag()}

declare(
    OpDef(
        "splat",
        "A vector of `count` equal lanes.",
        "value:scalar",
        lambda op: VectorType(op.arg("value").elem, op.number("count")),
        {"count": AttrDef("int")},
        effect=Effect.PURE,
    ),
    OpDef(
        "extract",
        "One lane.",
        "vector:vector lane:int",
        lambda op: op.arg("vector").elem,
        effect=Effect.PURE,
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
        "Read a value that is aligned as its elements are. Lanes outside `mask` are "
        "zero and touch no memory. An `atomic` access is sequentially consistent.",
        "ptr:ptr mask:vector?",
        "given",
        _ORDER,
        effect=Effect.READ,
        rule=_mask_rule,
    ),
    OpDef(
        "ptr_store",
        "Write a value, under the rules of `ptr_load`.",
        "ptr:ptr value:register mask:vector?",
        attrs=_ORDER,
        rule=_mask_rule,
    ),
    OpDef(
        "gather",
        "Read a lane at `ptr_add` of each of the `offsets`; zero outside `mask`.",
        "ptr:ptr offsets:vector mask:vector",
        "given",
        effect=Effect.READ,
        rule=_mask_rule,
    ),
    OpDef(
        "scatter",
        "Write a lane at `ptr_add` of each of the `offsets`, the lowest lane first.",
        "ptr:ptr offsets:vector value:vector mask:vector",
        rule=_mask_rule,
    ),
    OpDef(
        "ptr_atomic",
        "A sequentially consistent update that gives the old value.",
        "ptr:ptr value:scalar compare:scalar?",
        lambda op: op.arg("value").type,
        {"kind": choice(*ATOMICS)},
    ),
    OpDef(
        "prefetch",
        "Hint that a cache line will be needed. Any address is allowed.",
        "ptr:ptr",
        attrs={"level": AttrDef("int", 1, (1, 2, 3)), "write": flag()},
    ),
    OpDef(
        "stack",
        "Memory of this call of the function, aligned to 64 bytes.",
        "",
        lambda op: PTR,
        {"bytes": AttrDef("int")},
        effect=Effect.READ,
    ),
    OpDef(
        "data",
        "The address of constant bytes, given in hexadecimal, aligned to 16.",
        "",
        lambda op: PTR,
        {"hex": AttrDef("str")},
        effect=Effect.PURE,
    ),
    OpDef(
        "symbol",
        "The address of a function or, given `bytes`, of a zeroed variable that "
        "belongs to the module.",
        "",
        lambda op: PTR,
        {"name": AttrDef("str"), "bytes": AttrDef("int", 0)},
        effect=Effect.PURE,
    ),
    OpDef(
        "invoke",
        "Call the function `name`, or else `target`, by the C convention. A variadic "
        "function has `fixed` declared parameters.",
        "target:ptr? args:register*",
        "optional",
        {"name": AttrDef("str", ""), "fixed": AttrDef("int", 0)},
    ),
    OpDef(
        "intrinsic",
        "The LLVM intrinsic `llvm.<name>`, which must be one without effects. Its name "
        "needs no type suffix.",
        "args:register*",
        "given",
        {"name": AttrDef("str")},
        effect=Effect.PURE,
    ),
    OpDef(
        "asm",
        "Machine code in the syntax of LLVM's inline assembly.",
        "args:register*",
        "optional",
        {"text": AttrDef("str"), "constraints": AttrDef("str", "")},
    ),
)
