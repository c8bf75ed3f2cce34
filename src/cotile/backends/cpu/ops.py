"""Ops that exist only on the way to CPU code."""

from __future__ import annotations

from ...ir.declare import AttrDef, Effect, OpDef, declare, flag
from ...ir.ops.control import index_space_rule
from ...ir.types import I64, PTR

declare(
    OpDef(
        "cpu.context",
        "The address of this launch's `Call`.",
        "",
        lambda op: PTR,
        effect=Effect.READ,
    ),
    OpDef(
        "cpu.worker",
        "The address of the `Worker` of the thread or fiber that runs this op.",
        "",
        lambda op: PTR,
        effect=Effect.READ,
    ),
    OpDef(
        "cpu.fibers",
        "Run the body once for each index, as fibers that take turns on this thread, "
        "and wait for all. A `return` in the body ends one fiber.",
        "extents:index*",
        regions=("body",),
        rule=index_space_rule,
    ),
    OpDef(
        "cpu.invoke",
        "An `invoke` of `name` in which a tensor, which is then dense, stands for the "
        "address of its first element.",
        "args:any*",
        "given",
        {"name": AttrDef("str")},
        reads=("args",),
        writes=("args",),
    ),
    OpDef(
        "cpu.kept",
        "An index along `axis` from which on `src` has no element, at most its extent.",
        "src:tensor",
        lambda op: I64,
        {"axis": AttrDef("int")},
        effect=Effect.PURE,
    ),
    OpDef(
        "cpu.mma",
        "A `zeroed` `mma` starts from zeros, whatever `acc` holds. Given `out`, the "
        "result is copied there, and what `acc` holds afterwards is unspecified. So "
        "is all but its first rows and columns, if it says how many are `needed`.",
        "acc:tensor a:tensor b:tensor meta:tensor? out:tensor? needed:index*",
        attrs={"zeroed": flag(), "tf32": flag()},
        reads=("acc", "a", "b", "meta"),
        writes=("acc", "out"),
    ),
)
