"""Ops that exist only on the way to GPU code."""

from __future__ import annotations

from ...ir.declare import AttrDef, Effect, OpDef, declare, flag
from ...ir.types import I64, PTR

declare(
    OpDef(
        "gpu.launch",
        "Host code: start the device function `kernel` on a grid of three extents, "
        "unless one is below 1. A block has up to three extents of `threads`, x first, "
        "and `shared` bytes. A scalar in `args` "
        "is one parameter (a u8 for an i1), and so is a tensor map. A tensor is a "
        "whole buffer or parameter: its address, and an i64 stride in elements for "
        "each axis but the last, whose stride is 1. The other attributes list "
        "positions in `args`: the tensors that are `written`; that must be `aligned` "
        "to 16 bytes, in address and in every stride; and that must be `dense`, in "
        "which case `aligned` concerns the address alone.",
        "grid:index* threads:index* shared:index stream:stream? args:any*",
        attrs={
            "kernel": AttrDef("str"),
            "cluster": AttrDef("int", 1),
            "cooperative": flag(),
            "asynchronous": flag(),
            "written": AttrDef("ints", ()),
            "aligned": AttrDef("ints", ()),
            "dense": AttrDef("ints", ()),
        },
        reads=("args",),
        writes=("args",),
    ),
    OpDef(
        "gpu.tensor_map",
        "Host code: the TMA descriptor of `src`, which is an `aligned` argument of the "
        "same launch. `box` lists the tile's extents, outermost first, and `swizzle` "
        "is 0, 32, 64 or 128 bytes. Outside elements read zero, so all do in an empty "
        "tensor, where stores are dropped.",
        "src:tensor",
        lambda op: PTR,
        {"box": AttrDef("ints"), "swizzle": AttrDef("int", 0)},
        effect=Effect.PURE,
    ),
    OpDef(
        "gpu.index",
        "Device code: `index`, which is known to be at least 0 and below `extent`.",
        "index:index extent:index",
        lambda op: I64,
        effect=Effect.READ,
    ),
    OpDef(
        "gpu.counter",
        "Device code: the address of a u32 in global memory, zero as a launch starts.",
        "",
        lambda op: PTR,
        effect=Effect.READ,
    ),
)
