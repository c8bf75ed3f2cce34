"""Buffers, views, element accesses and the collective tile ops.

A view never owns memory. An element of a view that lies outside any view or buffer
behind it reads as zero, and a store to it is dropped. An index outside the extents of
the view that is being indexed is an error, which a `proved` access cannot make.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..core import Op, Value, as_int
from ..declare import AttrDef, Effect, OpDef, choice, declare, flag
from ..types import FUTURE, I64, PtrType, TensorType, Type
from .control import index_space_rule

VIEWS = ("window", "permute", "reshape", "strided", "choose")
ATOMICS = ("add", "sub", "exch", "min", "max", "and", "or", "xor", "cas")


def static_shape(extents: Sequence[Value]) -> tuple[int | None, ...]:
    return tuple(as_int(extent) for extent in extents)


def _resized(op: Op) -> Type:
    return replace(op.arg("src").tensor, shape=static_shape(op.args("extents")))


def _permuted(op: Op) -> Type:
    source = op.arg("src").tensor
    return replace(source, shape=tuple(source.shape[i] for i in op.numbers("order")))


def _future_if_asynchronous(op: Op) -> Type | None:
    return FUTURE if op.attrs["asynchronous"] else None


def _shape_rule(op: Op) -> str | None:
    result, shape = op.value.type, static_shape(op.args("extents"))
    if not isinstance(result, TensorType) or result.shape != shape:
        return f"its extents do not give {result}"
    return None


def _dim_rule(op: Op) -> str | None:
    if op.number("axis") not in range(op.arg("src").tensor.rank):
        return f"{op.arg('src').type} has no axis {op.number('axis')}"
    return None


def _window_rule(op: Op) -> str | None:
    rank = op.arg("src").tensor.rank
    offsets, extents, steps = (len(group) for group in op.groups[1:])
    if offsets != rank or extents != rank or steps not in (0, rank):
        return f"it needs {rank} offsets and extents, and as many steps or none"
    return _shape_rule(op)


def _permute_rule(op: Op) -> str | None:
    if sorted(op.numbers("order")) != list(range(op.arg("src").tensor.rank)):
        return f"{op.numbers('order')} does not order the axes of {op.arg('src').type}"
    return None


def _strided_rule(op: Op) -> str | None:
    if op.arg("src").tensor.rank != 1 or len(op.groups[2]) != len(op.groups[3]):
        return "it needs a source of rank 1, and a stride for each extent"
    return _shape_rule(op)


def _choose_rule(op: Op) -> str | None:
    if len({view.type for view in op.args("views")}) != 1:
        return "it needs one or more views of a single type"
    return None


def _element_rule(op: Op) -> str | None:
    tensor = op.operands[0].tensor
    if "indices" in op.definition.positions and len(op.args("indices")) != tensor.rank:
        return f"{tensor} takes {tensor.rank} indices, not {len(op.args('indices'))}"
    for operand, group in zip(op.definition.operands, op.groups, strict=True):
        if operand.constraint == "scalar" and group and group[0].type != tensor.elem:
            return f"it stores {group[0].type} in a tensor of {tensor.elem}"
    return None


def update_rule(op: Op) -> str | None:
    """What holds for an atomic update, of an element or at an address."""
    kind, elem = op.text("kind"), op.arg("value").elem
    if (kind == "cas") != bool(op.args("compare")):
        return "`cas`, and only `cas`, takes a value to compare with"
    if kind in ("and", "or", "xor") and elem.is_float:
        return f"`{kind}` is not defined on {elem}"
    if kind == "cas" and op.arg("compare").type is not elem:
        return f"it compares {op.arg('compare').type} with {elem}"
    return None


def _atomic_rule(op: Op) -> str | None:
    return _element_rule(op) or update_rule(op)


def _copy_rule(op: Op) -> str | None:
    if op.arg("src").tensor.rank != op.arg("dst").tensor.rank:
        return f"{op.arg('src').type} and {op.arg('dst').type} differ in rank"
    return None


def _agree(*extents: int | None) -> bool:
    return len({extent for extent in extents if extent is not None}) <= 1


def _mma_rule(op: Op) -> str | None:
    if any(operand.tensor.rank != 2 for operand in op.operands):
        return "its operands must have rank 2"
    acc, a, b = (operand.tensor for operand in op.operands[:3])
    depth = a.shape[1]
    if op.args("meta") and depth is not None:
        depth *= 2
    sides = [
        (acc.shape[0], a.shape[0]),
        (acc.shape[1], b.shape[1]),
        (depth, b.shape[0]),
    ]
    if not all(_agree(*side) for side in sides):
        return f"{acc} is not the product of {a} and {b}"
    if acc.space != "frag" or {a.elem.is_float, b.elem.is_float} != {acc.elem.is_float}:
        return "it accumulates in a fragment, floats in floats and integers in integers"
    if op.args("meta") and not op.arg("meta").elem.is_integer:
        return f"{op.arg('meta').type} cannot hold sparsity metadata"
    return None


def _reduce_rule(op: Op) -> str | None:
    if (reason := _dim_rule(op)) is not None:
        return reason
    kept, result = list(op.arg("src").tensor.shape), op.arg("dst").tensor
    del kept[op.number("axis")]
    if len(kept) != result.rank or not all(map(_agree, kept, result.shape)):
        return f"{result} is not {op.arg('src').type} less axis {op.number('axis')}"
    return None


_PROVED = {"proved": flag()}

declare(
    OpDef(
        "alloc",
        "A buffer with no contents yet. A `global` one belongs to the host. A `shared` "
        "one is one for each block wherever it is declared. A `local` one is private "
        "as a `var` is, and a `frag` is private to each group that writes it.",
        "extents:index*",
        "given",
        effect=Effect.READ,
        rule=_shape_rule,
    ),
    OpDef(
        "dim",
        "The extent of an axis.",
        "src:tensor",
        lambda op: I64,
        {"axis": AttrDef("int")},
        effect=Effect.PURE,
        rule=_dim_rule,
    ),
    OpDef(
        "window",
        "The view whose element `i` is `src[offsets + i * steps]`. Steps are positive.",
        "src:tensor offsets:index* extents:index* steps:index*",
        _resized,
        effect=Effect.PURE,
        rule=_window_rule,
    ),
    OpDef(
        "permute",
        "The view whose axis `n` is axis `order[n]` of `src`.",
        "src:tensor",
        _permuted,
        {"order": AttrDef("ints")},
        effect=Effect.PURE,
        rule=_permute_rule,
    ),
    OpDef(
        "reshape",
        "The view with the elements of `src` in the same row-major order.",
        "src:tensor extents:index*",
        _resized,
        effect=Effect.PURE,
        rule=_shape_rule,
    ),
    OpDef(
        "strided",
        "The view whose element `i` is `src[offset + sum(i * strides)]`.",
        "src:tensor offset:index extents:index* strides:index*",
        _resized,
        effect=Effect.PURE,
        rule=_strided_rule,
    ),
    OpDef(
        "choose",
        "`views[index]`, or the last view where the index is out of range.",
        "index:index views:tensor*",
        lambda op: op.arg("views").type,
        effect=Effect.PURE,
        rule=_choose_rule,
    ),
    OpDef(
        "load",
        "Read one element.",
        "src:tensor indices:index*",
        lambda op: op.arg("src").elem,
        _PROVED,
        effect=Effect.READ,
        reads=("src",),
        rule=_element_rule,
    ),
    OpDef(
        "store",
        "Write one element.",
        "dst:tensor indices:index* value:scalar",
        attrs=_PROVED,
        writes=("dst",),
        rule=_element_rule,
    ),
    OpDef(
        "atomic",
        "Update one element indivisibly, and give its old value. `cas` compares bits.",
        "dst:tensor indices:index* value:scalar compare:scalar?",
        lambda op: op.arg("dst").elem,
        {"kind": choice(*ATOMICS), **_PROVED},
        reads=("dst",),
        writes=("dst",),
        rule=_atomic_rule,
    ),
    OpDef(
        "address",
        "The address of one element, for a `call`, which may do anything with it.",
        "src:tensor indices:index*",
        lambda op: PtrType(op.arg("src").elem, op.arg("src").tensor.space),
        _PROVED,
        effect=Effect.READ,
        reads=("src",),
        writes=("src",),
        rule=_element_rule,
    ),
    OpDef(
        "fill",
        "Set every element.",
        "dst:tensor value:scalar",
        writes=("dst",),
        collective=True,
        rule=_element_rule,
    ),
    OpDef(
        "copy",
        "Set every element of `dst` to the same element of `src`, converted, or to "
        "zero where `src` is smaller. It starts once the futures `after` are complete. "
        "A `multicast` gives every block of the cluster the source of its first block. "
        "`engine`, `swizzle` (bytes) and `evict` choose hardware and change no result.",
        "src:tensor dst:tensor after:future*",
        _future_if_asynchronous,
        {
            "asynchronous": flag(),
            "engine": choice("dma", "tma", "mma", default="dma"),
            "swizzle": AttrDef("int", 0),
            "multicast": flag(),
            "evict": choice("normal", "first", "last", default="normal"),
        },
        reads=("src",),
        writes=("dst",),
        collective=True,
        rule=_copy_rule,
    ),
    OpDef(
        "mma",
        "`acc[M, N] += a[M, K] @ b[K, N]`. With `meta`, `a` is [M, K/2] and 2:4 "
        "sparse: a row of `meta` holds a nibble `i0 | i1 << 2` for each four K, low "
        "nibbles first. `tf32` rounds f32 operands to tf32. `atom` asks for an "
        "instruction shape and `k_order` for an issue order, where the chip has them.",
        "acc:tensor a:tensor b:tensor meta:tensor?",
        _future_if_asynchronous,
        {
            "asynchronous": flag(),
            "tf32": flag(),
            "atom": AttrDef("ints", ()),
            "k_order": AttrDef("ints", ()),
        },
        reads=("acc", "a", "b", "meta"),
        writes=("acc",),
        collective=True,
        rule=_mma_rule,
    ),
    OpDef(
        "reduce",
        "Set `dst` to the sum, maximum or minimum of `src` along an axis.",
        "dst:tensor src:tensor",
        attrs={"axis": AttrDef("int"), "kind": choice("add", "max", "min")},
        reads=("src",),
        writes=("dst",),
        collective=True,
        rule=_reduce_rule,
    ),
    OpDef(
        "apply",
        "Run a body of scalar code once for each index, as if in row-major order. "
        "With `reorder`, floats that it only sums or multiplies into a cell may be "
        "taken in any order.",
        "extents:index*",
        attrs={"reorder": flag()},
        regions=("body",),
        collective=True,
        rule=index_space_rule,
    ),
)
