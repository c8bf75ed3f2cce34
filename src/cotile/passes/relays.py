"""Removing buffers that only carry a tile from a copy to `mma`.

`mma` brings its operands into the form that it needs: packed panels on a CPU, lane
registers on a GPU. So it can read the copy's source, and the tile moves once.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from ..analysis.roots import (
    chain_of,
    roots_of,
    roots_written,
    views_read,
    views_written,
)
from ..ir import KernelDef, Op, Region, Value
from ..ir.rewrite import Rewriter

# None of these lets another thread or fiber see that time has passed.
_QUIET = frozenset(
    ("alloc", "assert", "var", "get", "set", "load", "store")
) | frozenset(
    ("if", "for", "loop", "break", "continue", "fill", "copy", "mma", "reduce", "apply")
)


def forward_copies(
    kernel: KernelDef, spaces: Collection[str], readers: Collection[str]
) -> KernelDef:
    """Drop each copy into a buffer in `spaces` that only the ops `readers` read."""
    while copies := _Relays(kernel, spaces, readers).find():
        kernel = _Forwarder(kernel, copies).run()
    return kernel


class _Relays:
    def __init__(
        self, kernel: KernelDef, spaces: Collection[str], kinds: Collection[str]
    ) -> None:
        self.kernel, self.spaces, self.kinds = kernel, spaces, kinds
        self.readers: dict[Value, list[Op]] = defaultdict(list)
        self.writers: dict[Value, list[Op]] = defaultdict(list)
        for op in kernel.body.walk():
            for views, ops in (
                (views_read(op), self.readers),
                (views_written(op), self.writers),
            ):
                for root in {root for view in views for root in roots_of(view)}:
                    ops[root].append(op)

    def find(self) -> dict[Value, Op]:
        """Each buffer that `mma` can do without, and the copy that fills it."""
        nested = (inner for op in self.kernel.body.walk() for inner in op.regions)
        return {
            op.arg("dst"): op
            for region in (self.kernel.body, *nested)
            for position, op in enumerate(region.ops)
            if op.name == "copy"
            and self._is_relay(op)
            and self._holds(region, position)
        }

    def _is_relay(self, copy: Op) -> bool:
        src, dst = copy.arg("src"), copy.arg("dst")
        if dst.op is None or dst.op.name != "alloc" or copy.result is not None:
            return False
        if dst.tensor.space not in self.spaces:
            return False
        if src.elem is not dst.elem or self.writers[dst] != [copy]:
            return False
        readers = self.readers[dst]
        views = [v for op in readers for v in views_read(op) if dst in roots_of(v)]
        return (
            all(op.name in self.kinds for op in readers)
            and all(len(roots_of(view)) == 1 for view in views)
            and not any(v.op and v.op.name == "strided" for v in chain_of(src))
        )

    def _holds(self, region: Region, position: int) -> bool:
        """Whether every reader follows the copy, before its source can change."""
        copy = region.ops[position]
        sources = roots_of(copy.arg("src"))
        changing = any(self.writers[root] for root in sources)
        waiting = set(self.readers[copy.arg("dst")])
        for op in region.ops[position + 1 :]:
            if not waiting:
                break
            inner = list(op.walk())
            if changing and (
                not roots_written(op).isdisjoint(sources)
                or not all(step.is_pure or step.name in _QUIET for step in inner)
            ):
                return False
            waiting.difference_update(inner)
        return not waiting


class _Forwarder(Rewriter):
    def __init__(self, kernel: KernelDef, copies: dict[Value, Op]) -> None:
        super().__init__(kernel)
        self.copies = copies

    def rewrite(self, op: Op) -> None:
        if op.name == "copy" and op.arg("dst") in self.copies:
            return
        direct = {view: self.values[view] for view in views_read(op)}
        self.values.update({view: self._forwarded(view) for view in direct})
        self.clone(op)
        self.values.update(direct)

    def _forwarded(self, view: Value) -> Value:
        b = self.b
        if view in self.copies:
            src, extents = (
                self.value(self.copies[view].arg("src")),
                b.shape(self.value(view)),
            )
            if b.shape(src) == extents:
                return src
            return b.window(src, [0] * len(extents), extents)
        if view.op is None or roots_of(view)[0] not in self.copies:
            return self.value(view)
        (src,), *groups = view.op.groups
        others = map(self.mapped, groups)
        attrs = view.op.attrs
        return b.compute(
            view.op.name, self._forwarded(src), *others, type=None, **attrs
        )
