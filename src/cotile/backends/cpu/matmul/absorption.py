"""Folding the fill before an `mma`, and the store after it, into a `cpu.mma`.

Only what the store keeps is computed, also by an element-wise `apply` in between.
Without a store, it is only the corner that an `apply` reads, if nothing else does.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ....analysis.captures import leading_to
from ....analysis.roots import (
    chain_of,
    roots_of,
    roots_read,
    roots_written,
    views_touched,
)
from ....ir import I64, KernelDef, Op, Value
from ....ir.rewrite import Rewriter
from .splitting import emit_part, emit_part_count

_HARMLESS = ("alloc", "assert", "load", "get")
_SCALAR_CODE = ("load", "store", "var", "get", "set", "if")


def absorb_moves(kernel: KernelDef) -> KernelDef:
    """`kernel` with a `cpu.mma` for every `mma`."""
    return _Absorber(kernel).run()


@dataclass(frozen=True)
class _Chain:
    """An `mma`, and the ops around it that join it. A `store` needs a `fill`."""

    mma: Op
    fill: Op | None = None
    epilogue: Op | None = None
    store: Op | None = None
    # The extents of the corner that is read, and the later ops that compute them.
    read: Sequence[Value] = ()
    lead: Sequence[Op] = ()

    @property
    def ops(self) -> list[Op]:
        """In order. The chain is emitted in place of the last."""
        return [op for op in (self.fill, self.mma, self.epilogue, self.store) if op]


def _touched(op: Op) -> set[Value]:
    return {root for view in views_touched(op) for root in roots_of(view)}


def _touched_within(op: Op) -> set[Value]:
    return roots_read(op) | roots_written(op)


def _neighbour(ops: Iterable[Op], roots: set[Value]) -> Op | None:
    """The first op that touches `roots`, if only harmless ones come before it."""
    for op in ops:
        if not roots.isdisjoint(_touched_within(op)):
            return op
        if not (op.is_pure or op.name in (*_HARMLESS, "fill", "mma")):
            return None
    return None


def _own_accesses(apply: Op, acc: Value) -> int:
    """How many of its loads and stores take the element of `acc` at its own indices."""
    accesses = (op for op in apply.body.walk() if op.name in ("load", "store"))
    own = apply.body.args
    return sum(op.operands[0] is acc and op.args("indices") == own for op in accesses)


def _is_elementwise(op: Op, acc: Value) -> bool:
    """Whether `op` is an `apply` that replaces each element of `acc` on its own."""
    if op.name != "apply" or acc.op is None or acc.op.name != "alloc":
        return False
    body = list(op.body.walk())
    own = {inner.result for inner in body}
    return (
        op.args("extents") == acc.op.args("extents")
        and roots_written(op) == {acc}
        and all(inner.is_pure or inner.name in _SCALAR_CODE for inner in body)
        and _own_accesses(op, acc) == sum(acc in _touched(inner) for inner in body)
        and all(inner.arg("var") in own for inner in body if inner.name == "set")
    )


def _fits(store: Op) -> bool:
    """Whether `store` takes a corner of its source, and so fills nothing with zeros."""
    shapes = zip(*(store.arg(end).tensor.shape for end in ("dst", "src")), strict=True)
    return all(n is not None and most is not None and n <= most for n, most in shapes)


def _may_run_in_place(epilogue: Op, store: Op) -> bool:
    """Whether `epilogue` can follow `store`, whose cache misses the product hides."""
    acc, out = store.arg("src"), store.arg("dst")
    views = [view.op for view in chain_of(out) if view.op and view.op.name != "alloc"]
    return (
        _fits(store)
        and acc.elem is out.elem
        and all(
            op.name == "reshape" or (op.name == "window" and not op.args("steps"))
            for op in views
        )
        and roots_read(epilogue).isdisjoint(roots_of(out))
    )


class _Absorber(Rewriter):
    def __init__(self, kernel: KernelDef) -> None:
        super().__init__(kernel)
        self.touches = Counter(r for op in kernel.body.walk() for r in _touched(op))
        self.absorbed: set[Op] = set()
        self.chains: dict[Op, _Chain] = {}
        # In a launch whose blocks are split: the number of the part, and how many.
        self.part: tuple[Value, Value] | None = None
        # In an epilogue: the accumulator, and where its element now is.
        self.element: tuple[Value, Value, Sequence[Value]] | None = None
        nested = (inner for op in kernel.body.walk() for inner in op.regions)
        for ops in (region.ops for region in (kernel.body, *nested)):
            for position in (n for n, op in enumerate(ops) if op.name == "mma"):
                chain = self._chain(ops[position], ops[:position], ops[position + 1 :])
                self.absorbed.update(chain.ops)
                self.chains[chain.ops[-1]] = chain

    def _chain(self, mma: Op, before: Sequence[Op], after: Sequence[Op]) -> _Chain:
        acc = mma.arg("acc")
        roots = set(roots_of(acc))
        inputs = {root for view in mma.operands[1:] for root in roots_of(view)}
        fill = _neighbour(reversed(before), roots)
        if fill is None or fill.name != "fill" or fill.arg("dst") is not acc:
            return _Chain(mma)
        value = fill.arg("value")
        if value != self.b.const(0, value.type) or not roots.isdisjoint(inputs):
            return _Chain(mma)
        chain = _Chain(mma, fill)
        # The product moves down to its store, so its inputs must not change before.
        store, touches = _neighbour(after, roots | inputs), 3
        whole = chain
        if store is not None and store.name == "apply" and acc.op is not None:
            is_alone = self.touches[acc] == 2 + _own_accesses(store, acc)
            extents = store.args("extents")
            lead = leading_to(extents, after)
            if is_alone and len(extents) == 2 and all(op.is_pure for op in lead):
                return replace(chain, read=extents, lead=lead)
        if store is not None and _is_elementwise(store, acc):
            whole = replace(chain, epilogue=store)
            touches += sum(acc in _touched(inner) for inner in store.walk())
            after = after[after.index(store) + 1 :]
            store = _neighbour(after, inputs | _touched_within(store))
        if store is None or store.name != "copy" or store.arg("src") is not acc:
            return chain
        distinct = (roots | inputs).isdisjoint(roots_of(store.arg("dst")))
        private = all(self.touches[root] == touches for root in roots)
        return replace(whole, store=store) if distinct and private else chain

    def rewrite(self, op: Op) -> None:
        if op in self.chains:
            self._emit_chain(self.chains[op])
        elif op.name == "parallel" and (chain := self._sole_chain(op)):
            self._emit_split(op, chain)
        elif self.element and self.element[0] in _touched(op):
            _, acc, at = self.element
            value = self.mapped(op.args("value")) if op.name == "store" else []
            new = self.b.emit(
                op.name, acc, at, *value, type=None, regions=(), **op.attrs
            )
            if op.result is not None:
                self.values[op.value] = new.value
        elif op not in self.absorbed:
            self.clone(op)

    def _sole_chain(self, launch: Op) -> _Chain | None:
        """The product that is all that a block does, if its parts are independent."""
        chains = [self.chains[op] for op in launch.body.ops if op in self.chains]
        if len(chains) != 1 or (store := chains[0].store) is None:
            return None
        rest = (op for op in launch.body.ops if op not in chains[0].ops)
        if not all(op.is_pure or op.name in _HARMLESS for op in rest):
            return None
        acc, out = store.arg("src"), store.arg("dst")
        own = {op.result for op in launch.body.ops if op.name == "alloc"}
        if acc not in own or not roots_read(launch).isdisjoint(roots_of(out)):
            return None
        return chains[0] if _fits(store) and not chains[0].mma.args("meta") else None

    def _emit_split(self, launch: Op, chain: _Chain) -> None:
        b, extents = self.b, self.mapped(launch.args("extents"))
        roots = {root for op in chain.ops for root in _touched(op)}
        tensors = [new for old, new in self.values.items() if old in roots]
        parts = emit_part_count(b, extents, tensors)
        body = b.new_region(*[I64] * (1 + len(extents)))
        self.values.update(zip(launch.body.args, body.args[1:], strict=True))
        b.emit(
            "parallel", [parts, *extents], type=None, regions=(body,), **launch.attrs
        )
        self.part = body.args[0], parts
        with b.inside(body):
            self.rewrite_ops(launch.body.ops)
        self.part = None

    def _emit_chain(self, chain: _Chain) -> None:
        b, mma = self.b, chain.mma
        b.loc = mma.loc
        acc, left, right = self.mapped(mma.operands[:3])

        def emit_mma(outs: Sequence[Value], needed: Sequence[Value] = ()) -> None:
            groups = acc, left, right, self.mapped(mma.args("meta")), outs, needed
            b.emit("cpu.mma", *groups, zeroed=bool(chain.fill), tf32=mma.attrs["tf32"])

        store, epilogue = chain.store, chain.epilogue
        if store is None or not (self.part or epilogue):
            for op in chain.lead:
                self.clone(op)
            read = list(map(b.min, self.mapped(chain.read), b.shape(acc)))
            emit_mma(self.mapped(store.args("dst")) if store else [], read)
            return
        out = self.value(store.arg("dst"))
        corner = b.indices((0, 0))
        sizes = [b.compute("cpu.kept", out, axis=n) for n in (0, 1)]
        if self.part:
            # A part lies at the origin of the accumulator.
            corner, sizes = emit_part(b, *self.part, sizes)
            left = b.window(left, (corner[0], 0), b.shape(left))
            right = b.window(right, (0, corner[1]), b.shape(right))
        sizes = [b.max(b.min(*x), 0) for x in zip(sizes, b.shape(acc), strict=True)]
        if _fits(store):
            out = b.window(out, corner, sizes)
        direct = epilogue is None or _may_run_in_place(epilogue, store)
        emit_mma([out] if direct else [], sizes)
        if epilogue is not None:
            with b.apply(*sizes) as at:
                self.element = mma.arg("acc"), out if direct else acc, at
                moved = [n + start for n, start in zip(at, corner, strict=True)]
                self.values.update(zip(epilogue.body.args, moved, strict=True))
                self.rewrite_ops(epilogue.body.ops)
                self.element = None
        if not direct:
            b.copy(acc, out)
