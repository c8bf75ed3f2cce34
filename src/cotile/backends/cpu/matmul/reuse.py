"""Keeping packed panels of B from one block to the next.

Blocks that differ only along an axis on which B does not depend pack the same panels.
A worker runs such blocks one after another, and keeps what it packs: the nth packing
of a block goes to entry n, under a tag of everything that decides its contents. A
later block that finds its own tag there packs nothing. The source is never written
during the launch, and the tags are cleared when the worker joins one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ....analysis.roots import roots_of, roots_written
from ....ir import I64, Op, Region, ScalarType, Value, as_int
from ..abi import WORKER
from ..tiles.context import Context

# What one thread keeps, for all the `mma` ops of a launch together.
_KEPT_BYTES = 4 << 20
_MAX_ENTRIES = 512
_TAG_WORDS = 10


@dataclass
class Memo:
    """The entries of one `mma` op, in the block that is being emitted."""

    op: Op
    budget: int
    tags: Value
    worthwhile: Value
    count: Value

    def emit_lookup(
        self,
        ctx: Context,
        elem: ScalarType,
        size: int,
        tag: Sequence[Value],
        pack: Callable[[Value], None],
    ) -> tuple[Value, Value]:
        """The entry of `size` elements for `tag`, and the next that is packed already.

        A block that packs more than fits uses the last entry again and again.
        """
        b = ctx.b
        entries = max(1, min(_MAX_ENTRIES, self.budget // (size * elem.size)))
        store = ctx.scratch(self.op, elem, entries, size)
        number = b.get(self.count)
        b.set(self.count, b.min(number + b.index(self.worthwhile), entries - 1))
        packed = b.ptr_add(store, number * size)
        words = [b.index(1), *(word for word in tag if as_int(word) is None)]
        assert len(words) <= _TAG_WORDS
        places = [
            b.ptr_add(self.tags, number * _TAG_WORDS + n) for n in range(len(words))
        ]
        same = [
            b.cmp_eq(b.ptr_load(at, I64), w)
            for at, w in zip(places, words, strict=True)
        ]
        hit = ctx.views.all_of(*same)
        with b.scf_if(~hit):
            for place, word in zip(places, words, strict=True):
                b.ptr_store(place, word)
            pack(packed)
        following = b.get(self.count)
        kept = b.ptr_load(b.ptr_add(self.tags, following * _TAG_WORDS), I64)
        return packed, b.ptr_add(store, b.select(kept > 0, following, 0) * size)


@dataclass
class Reuse:
    """The `mma` ops of a launch whose B is the same all along a block `axis`."""

    axis: int | None = None
    ops: Sequence[Op] = ()
    _memos: dict[Op, Memo] = field(default_factory=dict)

    def begin_block(self, ctx: Context, blocks_on_axis: Value) -> None:
        if not self.ops:
            return
        b, words = ctx.b, _MAX_ENTRIES * _TAG_WORDS
        worker = b.compute("cpu.worker")
        tags = ctx.scratch("tags", I64, len(self.ops), words)
        with b.scf_if(b.cmp_eq(WORKER.load(b, worker, "visits"), 0)):
            WORKER.store(b, worker, "visits", b.index(1))
            with b.scf_for(0, len(self.ops) * words, _TAG_WORDS) as word:
                b.ptr_store(b.ptr_add(tags, word), b.index(0))
        for n, op in enumerate(self.ops):
            self._memos[op] = Memo(
                op,
                _KEPT_BYTES // len(self.ops),
                b.ptr_add(tags, n * words),
                blocks_on_axis > 1,
                b.var(b.index(0)),
            )

    def memo_of(self, op: Op) -> Memo | None:
        return self._memos.get(op)


NO_REUSE = Reuse()


def plan_reuse(launch: Op) -> Reuse:
    """The axis on which most `mma` ops share B; the last, if block order may show."""
    products = list(_products(launch.body))
    if not products:
        return NO_REUSE
    inner = list(launch.walk())
    changing = roots_written(launch) | {op.value for op in inner if op.name == "alloc"}
    inputs = {
        op: _inputs_of(op.arg("b"))
        for op in products
        if changing.isdisjoint(roots_of(op.arg("b")))
    }
    extents = launch.args("extents")
    axes = [axis for axis, extent in enumerate(extents) if as_int(extent) != 1]
    if any(op.name in ("print", "atomic", "call") for op in inner):
        axes = axes[-1:]
    plans = [
        Reuse(axis, [op for op in inputs if launch.body.args[axis] not in inputs[op]])
        for axis in reversed(axes)
    ]
    best = max(plans, key=lambda plan: len(plan.ops), default=NO_REUSE)
    return best if best.ops else NO_REUSE


def _products(region: Region) -> Iterator[Op]:
    """The `mma` ops that a block runs on its own worker, not in a fiber."""
    for op in region.ops:
        if op.name == "cpu.mma":
            yield op
        elif op.name != "cpu.fibers":
            for inner in op.regions:
                yield from _products(inner)


def _inputs_of(value: Value) -> set[Value]:
    """What `value` is computed from. A wrong guess costs time: the tags decide."""
    found, pending = {value}, [value]
    while pending:
        op = pending.pop().op
        fresh = set(op.operands if op else ()) - found
        found |= fresh
        pending += fresh
    return found
