"""Which matrix instruction multiplies which types."""

from __future__ import annotations

from collections.abc import Iterator

from ....arch import ArchTarget, MmaOp
from ....ir import BF16, E8M0, F16, F32, F64, I8, I32, TF32, Op, ScalarType
from ....ir.types import integer_range
from ...accumulators import compute_type

# The rows and columns of an instruction, unless the author wishes for others.
USUAL_SIZE = 16


def choose_atom(gpu: ArchTarget, product: Op, size: int) -> MmaOp | None:
    """The instruction of `size` rows for an `mma`: the deepest that wastes no K.

    It multiplies B's transpose by A's, so its own A is the product's B.
    """
    if product.args("meta"):
        return None
    acc, depth = compute_type(product.arg("acc").elem), product.arg("b").tensor.shape[0]
    for a, b in _exact_types(gpu, product):
        if atoms := gpu.mma.select(b, a, acc, m=size, n=size):
            atoms.sort(key=lambda atom: atom.k)
            wished = [atom for atom in atoms if atom.shape == product.numbers("atom")]
            fitting = [atom for atom in atoms if depth and depth % atom.k == 0]
            return (wished or fitting or atoms[:1])[-1]
    return None


def _exact_types(
    gpu: ArchTarget, product: Op
) -> Iterator[tuple[ScalarType, ScalarType]]:
    """Pairs of types that hold every value of A and of B, the fastest first."""
    acc, a, b = (view.elem for view in product.operands)
    if compute_type(acc) is I32 and a.is_integer and b.is_integer:
        yield _as_byte(a), _as_byte(b)
    if not (acc.is_float and a.is_float and b.is_float):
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
