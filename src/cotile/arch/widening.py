"""The instructions of an AMD GPU for a product, whose operands may need widening."""

from __future__ import annotations

from collections.abc import Iterator

from ..ir import BF16, E8M0, F16, F32, F64, I8, TF32, Op, ScalarType
from ..ir.types import integer_range
from .amd import ArchTarget
from .mma import MmaOp


def exact_ops(gpu: ArchTarget, product: Op) -> list[MmaOp]:
    """Those of the fastest types that lose nothing of an `mma`'s operands or sums.

    They multiply B's transpose by A's, so their own A is the product's B.
    """
    if product.args("meta"):
        return []
    acc = product.arg("acc").elem
    for a, b in _exact_types(gpu, product):
        if ops := [op for op in gpu.mma.select(b, a) if _sums_as(op, acc)]:
            return ops
    return []


def _sums_as(op: MmaOp, acc: ScalarType) -> bool:
    """A narrow accumulator is summed in 32 bits."""
    sums = op.c_dtype
    return sums.is_float == acc.is_float and sums.size == max(acc.size, F32.size)


def _exact_types(
    gpu: ArchTarget, product: Op
) -> Iterator[tuple[ScalarType, ScalarType]]:
    """Pairs of types that hold every value of A and of B, the fastest first."""
    a, b = product.arg("a").elem, product.arg("b").elem
    if a.is_integer and b.is_integer:
        yield _as_byte(a), _as_byte(b)
    if not (a.is_float and b.is_float):
        return
    if product.attrs["tf32"]:
        a, b = (TF32 if elem is F32 else elem for elem in (a, b))
    yield a, b
    # CDNA 2 flushes subnormal operands, and no narrower float is one as a bf16.
    flushes = (gpu.family, gpu.generation) == ("cdna", 2)
    for half in (BF16, F16) if flushes else (F16, BF16):
        if all(e is half or (e.size == 1 and e is not E8M0) for e in (a, b)):
            yield half, half
    if F64 not in (a, b):
        yield F32, F32
    yield F64, F64


def _as_byte(elem: ScalarType) -> ScalarType:
    (low, high), (least, most) = integer_range(elem), integer_range(I8)
    return I8 if least <= low and high <= most else elem
