"""Portable ops of a kernel that is written for one lane: ids, shared memory, waves.

A *wave* is the consecutive threads of a block (x fastest) that run together: 64 or 32
on an AMD chip, 32 elsewhere. The *active* lanes are those that reach an op together.
"""

from __future__ import annotations

from ..core import Op
from ..declare import AttrDef, Effect, OpDef, declare, flag
from ..types import I32, I64, SmemType

MAX_THREADS = 1024


def _number(name: str, doc: str, *, has_axis: bool = True) -> OpDef:
    attrs = {"axis": AttrDef("int", None, (0, 1, 2))} if has_axis else {}
    return OpDef(name, doc, "", lambda op: I32, attrs, effect=Effect.PURE)


def _launch_rule(op: Op) -> str | None:
    block = op.numbers("block")
    if len(op.args("grid")) != 3 or len(block) != 3:
        return "`grid` and `block` need three extents each"
    if min(block) < 1 or block[0] * block[1] * block[2] > MAX_THREADS:
        return f"a block of {block} does not have 1 to {MAX_THREADS} threads"
    return None


def _smem_rule(op: Op) -> str | None:
    type = op.value.type
    if not isinstance(type, SmemType) or min(type.shape, default=0) < 1:
        return f"{type} is not an array in shared memory with positive extents"
    return None


declare(
    OpDef(
        "launch",
        "State how a lane kernel is launched: `grid` blocks of `block` threads, each "
        "as x, y, z. It stands once, outside any region, and `grid` depends on scalar "
        "parameters alone. The threads themselves do nothing here.",
        "grid:index*",
        attrs={"block": AttrDef("ints")},
        rule=_launch_rule,
    ),
    OpDef(
        "elements_of",
        "The elements of the tensor that was passed for a pointer parameter. Only the "
        "host knows it: it may serve `launch`, and an `assert` outside any region.",
        "ptr:ptr",
        lambda op: I64,
        effect=Effect.PURE,
    ),
    _number("thread_id", "This thread's index in its block, along x, y or z."),
    _number("block_id", "This block's index in the grid."),
    _number("block_dim", "The threads of a block along an axis."),
    _number("grid_dim", "The blocks of the grid along an axis."),
    _number("lane_id", "This thread's index in its wave.", has_axis=False),
    _number("wave_size", "The lanes of a full wave: 32 or 64.", has_axis=False),
    OpDef(
        "smem_alloc",
        "The address of a row-major array in shared memory with no contents yet, "
        "aligned to 16 bytes. It is one for each block wherever it stands, and "
        "overlaps no other.",
        "",
        "given",
        effect=Effect.READ,
        rule=_smem_rule,
    ),
    OpDef(
        "wave_shuffle",
        "The `value` of lane `lane` or, with `xor`, of lane `lane_id ^ lane`, modulo "
        "the wave size. What an inactive lane gives is undefined.",
        "value:i32 lane:i32",
        lambda op: I32,
        {"xor": flag()},
        effect=Effect.READ,
        convergent=True,
    ),
    OpDef(
        "wave_first",
        "The `value` of the lowest active lane.",
        "value:i32",
        lambda op: I32,
        effect=Effect.READ,
        convergent=True,
    ),
    OpDef(
        "wave_ballot",
        "A mask whose bit `n` says that lane `n` is active and its `cond` holds.",
        "cond:bool",
        lambda op: I64,
        effect=Effect.READ,
        convergent=True,
    ),
)
