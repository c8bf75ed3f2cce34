"""What only a legaliser emits, for the printer."""

from __future__ import annotations

from ...ir.declare import OpDef, choice, declare

declare(
    OpDef(
        "llvm.fence",
        "LLVM's `fence`, in one of AMDGPU's scopes.",
        attrs={
            "order": choice("acquire", "release", "acq_rel", "seq_cst"),
            "scope": choice("wavefront", "workgroup", "agent"),
        },
    )
)
