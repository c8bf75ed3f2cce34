"""Which matrix instruction a product takes."""

from __future__ import annotations

from ....arch import ArchTarget, MmaOp
from ....arch.widening import exact_ops
from ....ir import Op

# The rows and columns of an instruction, unless the author wishes for others.
USUAL_SIZE = 16


def choose_atom(gpu: ArchTarget, product: Op, size: int) -> MmaOp | None:
    """The instruction of `size` rows for an `mma`: the deepest that wastes no K.

    It multiplies B's transpose by A's, so its own A is the product's B.
    """
    atoms = [atom for atom in exact_ops(gpu, product) if atom.m == atom.n == size]
    atoms.sort(key=lambda atom: atom.k)
    depth = product.arg("b").tensor.shape[0]
    wished = [atom for atom in atoms if atom.shape == product.numbers("atom")]
    fitting = [atom for atom in atoms if depth and depth % atom.k == 0]
    return (wished or fitting or atoms[:1])[-1] if atoms else None
