"""Constant bounds on extents that only the launch knows."""

from __future__ import annotations

from ...analysis.bounds import Bounds
from ...ir import KernelDef, Region, Value, as_int

_LARGEST = 1 << 16

Shape = tuple[int, ...]


class Capacities:
    """Registers and shared memory are laid out for these, and the rest is masked."""

    def __init__(self, kernel: KernelDef) -> None:
        self._bounds = Bounds()
        self._upper: dict[Value, int | None] = {}
        self._visit(kernel.body)

    def _visit(self, region: Region) -> None:
        bounds = self._bounds
        for op in region.ops:
            if op.name == "assert" and op.attrs["proved"]:
                bounds.assume(op.arg("cond"))
            if "extents" in op.definition.positions:
                for extent in op.args("extents"):
                    if as_int(extent) is None and extent not in self._upper:
                        self._upper[extent] = bounds.upper(extent, _LARGEST)
            for inner in op.regions:
                with bounds.scope():
                    if inner.args:
                        bounds.enter(op)
                    self._visit(inner)

    def of_extent(self, extent: Value) -> int | None:
        known = as_int(extent)
        return self._upper.get(extent) if known is None else max(known, 0)

    def of_extents(self, extents: tuple[Value, ...]) -> Shape | None:
        return _all_known([self.of_extent(extent) for extent in extents])

    def of_view(self, view: Value) -> Shape | None:
        op = view.op
        if op is None or None not in view.tensor.shape:
            return _all_known(list(view.tensor.shape))
        if op.name == "permute":
            shape = self.of_view(op.arg("src"))
            return shape and tuple(shape[axis] for axis in op.numbers("order"))
        if "extents" in op.definition.positions:
            return self.of_extents(op.args("extents"))
        options = [self.of_view(option) for option in op.operands[1:]]
        known = [shape for shape in options if shape is not None]
        if len(known) < len(options):
            return None
        return tuple(map(max, zip(*known, strict=True)))


def _all_known(extents: list[int | None]) -> Shape | None:
    known = tuple(extent for extent in extents if extent is not None)
    return known if len(known) == len(extents) else None
