"""Ops that no author emits. They stand only in low IR that is ready to print."""

from __future__ import annotations

from ..core import Op
from ..declare import CONSTRAINTS, AttrDef, Effect, OpDef, choice, declare

OPEN_CONSTANT = "open.constant"


def _integer_rule(op: Op) -> str | None:
    is_integer = CONSTRAINTS["int"](op.value.type)
    return None if is_integer else f"{op.value.type} is not an integer type"


declare(
    OpDef(
        "llvm.fence",
        "LLVM's `fence`, in one of AMDGPU's scopes.",
        attrs={
            "order": choice("acquire", "release", "acq_rel", "seq_cst"),
            "scope": choice("wavefront", "workgroup", "agent"),
        },
    ),
    OpDef(
        OPEN_CONSTANT,
        "The value that the file's open constant `name` is bound to.",
        "",
        "given",
        {"name": AttrDef("str")},
        effect=Effect.PURE,
        rule=_integer_rule,
    ),
)
