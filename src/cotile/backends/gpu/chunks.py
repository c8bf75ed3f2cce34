"""A second form of a launch, for sizes that its chunks divide evenly.

`chunkat` over `cdiv(n, 64)` blocks gives tiles of `n / cdiv(n, 64)` elements, which is
64 whenever 64 divides `n`. Only tiles of a constant shape can use vector accesses and
matrix loads, so the host chooses between a launch with such constants and the general.
"""

from __future__ import annotations

from ...analysis.bounds import tile_counted_by
from ...analysis.roots import chain_of
from ...ir import KernelDef, Op, Value
from ...ir.rewrite import Rewriter
from .extract import recompute


def specialise_chunks(kernel: KernelDef) -> KernelDef:
    launches = [op for op in kernel.body.walk() if op.attrs.get("level") == "block"]
    if not any(map(_chunks, launches)):
        return kernel
    return _Specialisation(kernel).run()


def _chunks(launch: Op) -> dict[Value, int]:
    """The extents of copied or multiplied chunks, with the usual size of each."""
    views = (
        view
        for op in launch.walk()
        if op.name in ("copy", "mma")
        for operand in op.operands[: 3 if op.name == "mma" else 2]
        for view in chain_of(operand)
    )
    extents = (
        n for v in views if v.op and v.op.name == "window" for n in v.op.groups[2]
    )
    return {
        extent: tile
        for extent in extents
        if extent.op is not None
        and extent.op.name == "div"
        and (tile := tile_counted_by(extent.op.arg("b")))
    }


class _Specialisation(Rewriter):
    def __init__(self, kernel: KernelDef) -> None:
        super().__init__(kernel)
        self.sizes: dict[Value, int] = {}

    def rewrite(self, op: Op) -> None:
        b = self.b
        if op.attrs.get("level") == "block":
            self._launch(op)
        elif op.result in self.sizes:
            self.values[op.value] = b.index(self.sizes[op.value])
        elif op.name == "alloc":
            type, extents = op.value.tensor, self.mapped(op.operands)
            self.values[op.value] = b.alloc(
                type.elem, extents, type.space, op.value.name
            )
        else:
            self.clone(op)

    def _launch(self, op: Op) -> None:
        b, known = self.b, dict(self.values)
        sizes, conds = {}, []
        for extent, tile in _chunks(op).items():
            if (value := recompute(b, extent, known)) is not None:
                sizes[extent] = tile
                conds.append(b.cmp_eq(value, tile))
        if not conds:
            self.clone(op)
            return
        even = conds[0]
        for cond in conds[1:]:
            even &= cond
        usual, general = b.scf_if_else(even)
        with general:
            self.clone(op)
        with usual:
            self.sizes = sizes
            self.values.update(
                {extent: b.index(tile) for extent, tile in sizes.items()}
            )
            self.clone(op)
        self.sizes = {}
        self.values.update({extent: known[extent] for extent in sizes})
