"""AMD instructions. Whether a chip has one is checked when the kernel is compiled.

`cache` holds the instruction's cache-policy bits, and changes no result.
"""

from __future__ import annotations

from collections.abc import Mapping

from ..core import Op, Value
from ..declare import CONSTRAINTS, AttrDef, Effect, OpDef, declare, flag
from ..types import BUFFER, I1, PtrType, VectorType, element_of, size_of
from .low import accessed_type

_ACCESS_BYTES = (1, 2, 4, 8, 12, 16)


def _space_fault(ptr: Value, space: str) -> str | None:
    if isinstance(ptr.type, PtrType) and ptr.type.space != space:
        return f"{ptr.type} does not point to {space} memory"
    return None


def _access_rule(op: Op) -> str | None:
    data = accessed_type(op)
    is_number = CONSTRAINTS["number"](data) and element_of(data) is not I1
    if not is_number or size_of(data) not in _ACCESS_BYTES:
        return f"{data} is not a scalar or vector of {_ACCESS_BYTES} bytes"
    return None


def _transpose_rule(op: Op) -> str | None:
    data = op.value.type
    if not isinstance(data, VectorType) or (data.elem.bits, data.count) != (16, 4):
        return f"{data} is not four 16-bit elements"
    return _space_fault(op.arg("ptr"), "shared")


def _hint(name: str, doc: str, limits: Mapping[str, range]) -> OpDef:
    """An op that has only integer attributes, each within its limits."""

    def rule(op: Op) -> str | None:
        for attr, allowed in limits.items():
            if op.number(attr) not in allowed:
                bounds = f"{allowed[0]} to {allowed[-1]}"
                return f"`{attr}` must be {bounds}, not {op.number(attr)}"
        return None

    attrs = dict.fromkeys(limits, AttrDef("int"))
    return OpDef(name, doc, attrs=attrs, convergent=True, rule=rule)


_CACHE = {"cache": AttrDef("int", 0, (0, 1, 2, 3))}
_DIRECT = {"bytes": AttrDef("int", None, (4, 12, 16)), **_CACHE}
_CLASSES = range(1 << 11)

declare(
    OpDef(
        "amd.mma",
        "`a @ b + c` by the matrix instruction `op`, which all lanes of a wave issue "
        "together. Each holds its part of the matrices, by the instruction's lane "
        "maps. `extra` are an instruction's further operands, such as scales.",
        "a:number b:number c:number extra:number*",
        lambda op: op.arg("c").type,
        {"op": AttrDef("str")},
        effect=Effect.READ,
        convergent=True,
    ),
    OpDef(
        "amd.buffer",
        "A buffer resource for the `bytes` (unsigned) that start at the global address "
        "`ptr`. Both should be the same in all lanes, or each access becomes a loop.",
        "ptr:ptr bytes:i32",
        lambda op: BUFFER,
        effect=Effect.PURE,
        rule=lambda op: _space_fault(op.arg("ptr"), "global"),
    ),
    OpDef(
        "amd.buffer_load",
        "Read 1, 2, 4, 8, 12 or 16 bytes at byte `voffset + soffset`, both unsigned. "
        "Each dword (or smaller whole access) that `voffset` puts past the end reads "
        "as zero. `soffset` is the same in all lanes, and chips differ on whether the "
        "range check counts it, so it must not be what leaves the buffer.",
        "buffer:buffer voffset:i32 soffset:i32",
        "given",
        _CACHE,
        effect=Effect.READ,
        rule=_access_rule,
    ),
    OpDef(
        "amd.buffer_store",
        "Write as `amd.buffer_load` reads. What is out of range is dropped.",
        "buffer:buffer voffset:i32 soffset:i32 value:number",
        attrs=_CACHE,
        rule=_access_rule,
    ),
    OpDef(
        "amd.buffer_load_lds",
        "Start copying `bytes` for each active lane, read as by `amd.buffer_load`, to "
        "byte `lane_id * bytes` after `lds` (`lane_id * 16` for 12 bytes), which is "
        "the same in all lanes. The data has arrived after an `amd.waitcnt` whose "
        "`vmcnt` covers it, or a block `barrier`; other waves need a barrier too.",
        "buffer:buffer lds:ptr voffset:i32 soffset:i32",
        attrs=_DIRECT,
        convergent=True,
        rule=lambda op: _space_fault(op.arg("lds"), "shared"),
    ),
    OpDef(
        "amd.global_load_lds",
        "As `amd.buffer_load_lds`, from each lane's global address and unchecked.",
        "src:ptr lds:ptr",
        attrs=_DIRECT,
        convergent=True,
        rule=lambda op: (
            _space_fault(op.arg("src"), "global")
            or _space_fault(op.arg("lds"), "shared")
        ),
    ),
    OpDef(
        "amd.ds_read_tr",
        "A transposing read of shared memory by a full wave. Each lane addresses four "
        "16-bit elements, aligned to 8 bytes. Among each 16 lanes, element `j` of lane "
        "`n`'s result is element `n % 4` of those that lane `4 * j + n / 4` addresses.",
        "ptr:ptr",
        "given",
        effect=Effect.READ,
        convergent=True,
        rule=_transpose_rule,
    ),
    OpDef(
        "amd.barrier",
        "A block barrier that waits for no global access, so that direct loads to "
        "shared memory stay in flight. With `lds` it first completes this wave's other "
        "accesses to shared memory; without, it orders no memory.",
        attrs={"lds": flag()},
        convergent=True,
    ),
    _hint(
        "amd.waitcnt",
        "Wait until this wave has at most `vmcnt` global accesses in flight (loads "
        "complete in order), `lgkmcnt` shared and scalar ones, and `expcnt` exports. "
        "-1 sets no limit.",
        {"vmcnt": range(-1, 64), "lgkmcnt": range(-1, 64), "expcnt": range(-1, 8)},
    ),
    _hint(
        "amd.sched_barrier",
        "Let the scheduler move only the classes of instructions in `mask` across.",
        {"mask": _CLASSES},
    ),
    _hint(
        "amd.sched_group_barrier",
        "Ask the scheduler for `count` instructions of the classes in `mask` here, in "
        "order with the other requests of `group`.",
        {"mask": _CLASSES, "count": range(1 << 16), "group": range(1 << 16)},
    ),
    _hint("amd.iglp_opt", "Choose one of LLVM's interleavings.", {"level": range(4)}),
    _hint("amd.setprio", "Set this wave's priority.", {"level": range(4)}),
    _hint("amd.sleep", "Idle for about 64 * `count` cycles.", {"count": range(128)}),
)
