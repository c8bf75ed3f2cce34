"""Ops that state LLVM's memory model outright. Only a legaliser emits them."""

from __future__ import annotations

from ...ir.declare import OpDef, choice, declare
from ...ir.ops.tile import ATOMICS, update_rule

_MODEL = {
    "order": choice("monotonic", "acquire", "release", "acq_rel", "seq_cst"),
    "scope": choice("wavefront", "workgroup", "agent"),
}

declare(
    OpDef("llvm.fence", "LLVM's `fence`.", attrs=_MODEL),
    OpDef("llvm.load", "LLVM's `load atomic`.", "ptr:ptr", "given", _MODEL),
    OpDef(
        "llvm.store", "LLVM's `store atomic`.", "ptr:ptr value:register", None, _MODEL
    ),
    OpDef(
        "llvm.atomic",
        "LLVM's `atomicrmw` or `cmpxchg`, with the operands of `ptr_atomic`.",
        "ptr:ptr value:scalar compare:scalar?",
        lambda op: op.arg("value").type,
        {"kind": choice(*ATOMICS), **_MODEL},
        rule=update_rule,
    ),
)
