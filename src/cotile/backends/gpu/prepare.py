"""Rewrites of a device kernel's tile IR, before anything is planned."""

from __future__ import annotations

from ...analysis.roots import views_touched
from ...ir import KernelDef, Op, Value, as_int, remove_dead
from ...ir.rewrite import Rewriter
from ...passes.fusion import fuse_depth_loops
from ...passes.relays import forward_copies
from .extract import launch_of, recompute

_MAX_UNROLLED_OPS = 2048
_MAX_UNROLLED_PRODUCTS = 8


def prepare_device(kernel: KernelDef) -> KernelDef:
    kernel = forward_copies(remove_dead(kernel), ("frag",), ("mma", "load"))
    kernel = fuse_depth_loops(kernel, any_trips=False)
    return remove_dead(_Preparation(kernel).run())


def _trips(loop: Op) -> range | None:
    start, stop, step = map(as_int, loop.operands)
    return (
        None if start is None or stop is None or not step else range(start, stop, step)
    )


def _size(op: Op) -> int:
    """How many ops `op` is once every constant loop in it is unrolled."""
    inner = sum(_size(nested) for region in op.regions for nested in region.ops)
    trips = _trips(op) if op.name == "for" else None
    return 1 + inner * (1 if trips is None else len(trips))


def _is_unrolled(loop: Op) -> bool:
    """Registers have no indices, so a loop that indexes them is better written out."""
    trips, inner = _trips(loop), list(loop.body.walk())
    if trips is None or _size(loop) > _MAX_UNROLLED_OPS or not _is_repeatable(loop):
        return False
    if loop.number("unroll") != 1:
        return loop.number("unroll") == 0 or loop.number("unroll") >= len(trips)
    names = {op.name for op in inner}
    if "mma" in names:
        simple = names.isdisjoint(("for", "loop", "wait", "await"))
        return simple and len(trips) <= _MAX_UNROLLED_PRODUCTS
    if any(op.definition.collective for op in inner):
        return False
    views = [view for op in inner for view in views_touched(op)]
    return any(view.tensor.space == "local" for view in views)


def _is_repeatable(loop: Op) -> bool:
    """Whether the body means the same when it is written out several times."""
    inner = loop.body.walk()
    return not any(op.definition.terminator or _is_per_block(op) for op in inner)


def _is_partly_unrolled(loop: Op) -> bool:
    count = loop.number("unroll")
    size = count * sum(map(_size, loop.body.ops))
    return count > 1 and size <= _MAX_UNROLLED_OPS and _is_repeatable(loop)


def _is_per_block(op: Op) -> bool:
    return op.name == "alloc" and op.value.tensor.space == "shared"


class Unroller(Rewriter):
    """Writes out the loops that ask for it, or that are better so."""

    def rewrite(self, op: Op) -> None:
        if op.name == "for" and _is_unrolled(op):
            (counter,) = op.body.args
            for trip in _trips(op) or ():
                self.values[counter] = self.b.const(trip, counter.type)
                self.rewrite_ops(op.body.ops)
        elif op.name == "for" and _is_partly_unrolled(op):
            self._unroll_partly(op)
        else:
            self.clone(op)

    def _unroll_partly(self, op: Op) -> None:
        """Whole groups of iterations, and then a loop over the rest."""
        b, count, (counter,) = self.b, op.number("unroll"), op.body.args
        start, stop, step = self.mapped(op.operands)
        trips = b.cdiv(b.max(stop, start) - start, step)
        rest = start + trips // count * count * step
        with b.scf_for(start, rest, step * count) as first:
            for n in range(count):
                self.values[counter] = first + step * n
                self.rewrite_ops(op.body.ops)
        with b.scf_for(rest, stop, step) as self.values[counter]:
            self.rewrite_ops(op.body.ops)


class _Preparation(Unroller):
    def rewrite(self, op: Op) -> None:
        if op.name == "copy":
            self._rewrite_copy(op)
        else:
            super().rewrite(op)

    def _of_first_block(self, view: Value) -> Value:
        """`view` as the cluster's first block computes it, so that any can copy it."""
        launch = launch_of(self.source)
        block = self.value(launch.body.args[0])
        known: dict[Value, Value] = {}
        pending = [view]
        for value in pending:
            if value.op is not None and value.op.is_pure:
                pending += (v for v in value.op.operands if v not in pending)
            else:
                known[value] = value
        if block not in known:
            return view
        known[block] = block - block % launch.number("cluster")
        first = recompute(self.b, view, known)
        assert first is not None
        return first

    def _rewrite_copy(self, op: Op) -> None:
        """Wait first, and move a fragment's transposition or mask to the other side."""
        b = self.b
        src, dst = self.value(op.arg("src")), self.value(op.arg("dst"))
        if op.attrs["multicast"]:
            src, dst = map(self._of_first_block, (src, dst))
        while (view := src.op) is not None and src.tensor.space == "frag":
            if view.name == "permute":
                order = view.numbers("order")
                dst = b.permute(dst, *map(order.index, range(len(order))))
            elif not _is_corner(view) or b.shape(src) != b.shape(dst):
                break
            src = view.arg("src")
        for earlier in self.mapped(op.args("after")):
            b.await_future(earlier)
        future = b.copy(src, dst, (), **op.attrs)
        if op.result is not None and future is not None:
            self.values[op.result] = future


def _is_corner(view: Op) -> bool:
    if view.name != "window" or view.args("steps"):
        return False
    return all(as_int(offset) == 0 for offset in view.args("offsets"))
