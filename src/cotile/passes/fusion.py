"""Turning a loop of `mma` over consecutive slices of K into one deeper `mma`.

The order of sums inside `mma` is free, so the back end can then slice K as its
caches or its instructions need, whatever the author's tile.
"""

from __future__ import annotations

from ..analysis.bounds import Bounds
from ..analysis.polynomial import Polynomial
from ..analysis.roots import roots_of
from ..ir import I64, KernelDef, Op, Region, Value, as_int, remove_dead
from ..ir.rewrite import Rewriter

# The axis of each operand that runs along K.
_DEPTH_AXES = {"a": 1, "b": 0, "meta": 1}


def fuse_depth_loops(kernel: KernelDef, *, any_trips: bool) -> KernelDef:
    """Without `any_trips`, only loops with constant bounds fuse."""
    while True:
        kernel = remove_dead(kernel)
        loops = (_Loop(op) for op in kernel.body.walk() if _has_products(op))
        fusable = {
            loop.op: loop
            for loop in loops
            if (any_trips or loop.is_static()) and loop.is_fusable()
        }
        if not fusable:
            return kernel
        kernel = _Fuser(kernel, fusable).run()


def _has_products(op: Op) -> bool:
    return op.name == "for" and any(inner.name == "mma" for inner in op.body.ops)


def _source_axis(view: Op, axis: int) -> int | None:
    """The axis of the source that a view shows, whole and unchanged, as `axis`."""
    if view.name == "permute":
        return view.numbers("order")[axis]
    if view.name != "reshape":
        return None
    before, after = view.arg("src").tensor.shape, view.value.tensor.shape
    kept_before, kept_after = (
        [n for n, extent in enumerate(shape) if extent != 1]
        for shape in (before, after)
    )
    sizes = [before[n] for n in kept_before]
    if None in sizes or sizes != [after[n] for n in kept_after] or after[axis] == 1:
        return None
    return kept_before[kept_after.index(axis)]


class _Loop:
    """A `for`, and which of its values change from one iteration to the next."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.counter = op.body.args[0]
        self.bounds = Bounds()
        self.varying = {self.counter}
        for inner in op.body.ops:
            if inner.result is not None and not self._is_fixed(*inner.operands):
                self.varying.add(inner.result)

    def _is_fixed(self, *values: Value) -> bool:
        return self.varying.isdisjoint(values)

    def is_static(self) -> bool:
        return None not in map(as_int, self.op.operands)

    def is_fusable(self) -> bool:
        if self.counter.type is not I64 or as_int(self.op.arg("step")) != 1:
            return False
        effects = [op for op in self.op.body.ops if not op.is_pure]
        products = [op for op in effects if op.name == "mma"]
        checks = [op for op in effects if op.name == "assert"]
        written = [root for op in products for root in roots_of(op.arg("acc"))]
        read = [r for op in products for v in op.operands[1:] for r in roots_of(v)]
        return (
            len(products) + len(checks) == len(effects)
            and len(set(written)) == len(written)
            and set(written).isdisjoint(read)
            and all(self._is_fixed(*op.operands) for op in checks)
            and all(self._is_fixed(op.arg("b")) for op in self._divisions())
            and all(map(self._slides, products))
        )

    def _divisions(self) -> list[Op]:
        return [op for op in self.op.body.ops if op.name in ("div", "mod")]

    def _slides(self, mma: Op) -> bool:
        """Whether each iteration takes the slice of K after the one before."""
        depth = mma.arg("b").tensor.shape[0]
        for meta in mma.args("meta"):
            words = meta.tensor.shape[1]
            if words is None or words * meta.elem.size * 8 != depth:
                return False
        return self._is_fixed(mma.arg("acc")) and all(
            self._advances(view, axis)
            for group, axis in _DEPTH_AXES.items()
            for view in mma.args(group)
        )

    def _advances(self, view: Value, axis: int) -> bool:
        """Whether `view` moves by its own extent along `axis`, and in no other way."""
        op = view.op
        if op is None or view not in self.varying:
            return False
        if op.name != "window":
            inner = _source_axis(op, axis)
            return inner is not None and self._advances(op.arg("src"), inner)
        src, offsets = op.arg("src"), list(op.args("offsets"))
        offset, extent = offsets.pop(axis), op.args("extents")[axis]
        if op.args("steps") or not self._is_fixed(*offsets, *op.args("extents")):
            return False
        if self._is_fixed(src):
            return self._slope(offset) == self.bounds.form(extent)
        whole = as_int(extent) is not None and as_int(extent) == src.tensor.shape[axis]
        return whole and as_int(offset) == 0 and self._advances(src, axis)

    def _slope(self, value: Value) -> Polynomial | None:
        """What each iteration adds to an index, where that is always the same."""
        if value not in self.varying or value is self.counter:
            return Polynomial.of(int(value is self.counter))
        op = value.op
        if op is None or op.name not in ("add", "sub", "mul"):
            return None
        left, right = map(self._slope, op.operands)
        if left is None or right is None:
            return None
        if op.name != "mul":
            return left + right if op.name == "add" else left - right
        fixed = [operand for operand in op.operands if self._is_fixed(operand)]
        return (left + right) * self.bounds.form(fixed[0]) if fixed else None


class _Fuser(Rewriter):
    def __init__(self, kernel: KernelDef, loops: dict[Op, _Loop]) -> None:
        super().__init__(kernel)
        self.loops = loops

    def rewrite(self, op: Op) -> None:
        if op not in self.loops:
            self.clone(op)
            return
        start, stop = self.value(op.arg("start")), self.value(op.arg("stop"))
        self.values[op.body.args[0]] = start
        self._emit_once(self.loops[op], op.body, self.b.max(stop - start, 0))

    def _emit_once(self, loop: _Loop, body: Region, trips: Value) -> None:
        """The first iteration, with deeper operands. Without trips it cannot fail."""
        b = self.b
        for op in body.ops:
            b.loc = op.loc
            if op.name == "mma":
                groups = [
                    [
                        self._stretched(loop, view, axis, trips)
                        for view in op.args(group)
                    ]
                    for group, axis in _DEPTH_AXES.items()
                ]
                acc = self.value(op.arg("acc"))
                b.emit("mma", acc, *groups, type=None, regions=(), **op.attrs)
            elif op.name == "assert":
                cond, *shown = self.mapped(op.operands)
                excused = cond | (trips <= 0)
                b.emit("assert", excused, shown, type=None, regions=(), **op.attrs)
            elif op.name in ("div", "mod") and not as_int(op.arg("b")):
                dividend, divisor = self.mapped(op.operands)
                divisor = b.select(trips > 0, divisor, 1)
                self.values[op.value] = b.arith(op.name, dividend, divisor)
            else:
                self.clone(op)

    def _stretched(self, loop: _Loop, view: Value, axis: int, trips: Value) -> Value:
        b, op = self.b, view.op
        assert op is not None
        extents = b.shape(self.value(view))
        extents[axis] *= trips
        src = self.value(op.arg("src"))
        if op.arg("src") in loop.varying:
            inner = axis if op.name == "window" else _source_axis(op, axis)
            assert inner is not None
            src = self._stretched(loop, op.arg("src"), inner, trips)
        if op.name == "permute":
            return b.permute(src, *op.numbers("order"))
        if op.name == "reshape":
            return b.reshape(src, extents)
        return b.window(src, self.mapped(op.args("offsets")), extents)
