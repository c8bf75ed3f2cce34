"""A kernel's entry: its signature as constant data, handed to `cotile_launch`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import get_args

from ....ir import I32, I64, PTR, IRBuilder, KernelDef, TensorType
from ....ir.core import FLAT
from ....ir.types import MAX_RANK
from ..abi import ENTRY, Layout, ParamUse, dtype_number
from ..structs import Array, Struct

LAYOUTS: tuple[Layout, ...] = get_args(Layout)
DYNAMIC = -1
# The rank of a `FLAT` parameter.
ANY_RANK = -1

# A signature is this header, a `TENSOR` for each tensor parameter, and their names.
SIGNATURE = Struct(params=I64, tensors=I64)
TENSOR = Struct(
    position=I64,
    name=I64,  # The offset of a text within the signature.
    dtype=I32,
    rank=I32,
    size=I64,  # Of an element, in bytes.
    written=I32,
    layout=I32,  # A position in `LAYOUTS`.
    extents=Array(I64, MAX_RANK),
)


def _pack_signature(kernel: KernelDef, uses: Sequence[ParamUse]) -> bytes:
    tensors = [
        (position, param.name, param.type, use)
        for position, (param, use) in enumerate(zip(kernel.params, uses, strict=True))
        if isinstance(param.type, TensorType)
    ]
    records = [SIGNATURE.pack(params=len(uses), tensors=len(tensors))]
    names = b""
    for position, name, type, use in tensors:
        record = TENSOR.pack(
            position=position,
            name=SIGNATURE.size + len(tensors) * TENSOR.size + len(names),
            dtype=dtype_number(type.elem),
            rank=ANY_RANK if kernel.params[position].dims == FLAT else type.rank,
            size=type.elem.size,
            written=use.written,
            layout=LAYOUTS.index(use.layout),
            extents=[DYNAMIC if extent is None else extent for extent in type.shape],
        )
        records.append(record)
        names += name.encode(errors="replace") + b"\0"
    return b"".join(records) + names


def build_entry(
    kernel: KernelDef, body: str, uses: Sequence[ParamUse], name: str = ENTRY
) -> KernelDef:
    """The exported `i32 name(Call*, Arg*)` around `body`, which `kernel` lowered to."""
    b = IRBuilder(name, capture_loc=False)
    b.kernel.attrs["exported"] = True
    call, args = b.param("call", PTR), b.param("args", PTR)
    signature = b.data(_pack_signature(kernel, uses))
    b.ret(b.invoke("cotile_launch", [call, args, signature, b.symbol(body)], I32))
    return b.kernel
