"""A builder that knows where each value is visible, and can emit further out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ...ir import IRBuilder, Op, Region, Type, Value


class NestedBuilder(IRBuilder):
    def __init__(self, name: str) -> None:
        super().__init__(name, capture_loc=False, reuse=True)
        self.open_regions = [self.region]
        self._homes: dict[Value, Region] = {}

    def _complete(self, op: Op, type: Type | None) -> Value | None:
        result = super()._complete(op, type)
        if result is not None:
            self._homes[result] = self.region
        return result

    def new_region(self, *types: Type) -> Region:
        region = super().new_region(*types)
        self._homes.update(dict.fromkeys(region.args, region))
        return region

    @contextmanager
    def inside(self, region: Region) -> Iterator[Region]:
        self.open_regions.append(region)
        try:
            with super().inside(region):
                yield region
        finally:
            self.open_regions.pop()

    @property
    def is_terminated(self) -> bool:
        return bool(self.region.ops) and self.region.ops[-1].definition.terminator

    def splice(self, region: Region) -> None:
        """Move the ops of a region that belongs to no op to the insertion point."""
        self.region.ops += region.ops
        for op in region.ops:
            if op.result is not None:
                self._homes[op.result] = self.region

    @contextmanager
    def ahead_in(self, region: Region) -> Iterator[None]:
        """Emit into an open region, just before the op that is being built in it."""
        if region is self.region:
            yield
            return
        depth = self.open_regions.index(region) + 1
        is_attached = region.ops and self.open_regions[depth] in region.ops[-1].regions
        unfinished = [region.ops.pop()] if is_attached else []
        saved = self.region, self.open_regions, self._known
        self.region, self.open_regions, self._known = region, saved[1][:depth], {}
        try:
            yield
        finally:
            region.ops += unfinished
            self.region, self.open_regions, self._known = saved

    def is_visible(self, value: Value) -> bool:
        home = self._homes.get(value)
        return home is None or home in self.open_regions

    def carry(self, values: Sequence[Value]) -> list[Value] | None:
        """Values from further in, computed again here. None if that cannot be done."""
        missing: dict[Value, Op] = {}
        pending = [(value, False) for value in values]
        while pending:
            value, has_operands = pending.pop()
            if value in missing or self.is_visible(value):
                continue
            if value.op is None or not value.op.is_pure:
                return None
            if has_operands:
                missing[value] = value.op
            else:
                pending += [(value, True), *((v, False) for v in value.op.operands)]
        copies: dict[Value, Value] = {}
        for value, op in missing.items():
            groups = [[copies.get(v, v) for v in group] for group in op.groups]
            copies[value] = self.compute(op.name, *groups, type=value.type, **op.attrs)
        return [copies.get(value, value) for value in values]


def depends_on(value: Value, sources: Sequence[Value]) -> bool:
    """Whether one of `sources` is among the operands behind `value`."""
    pending, seen = [value], {value}
    while pending:
        op = pending.pop().op
        fresh = set(op.operands if op else ()) - seen
        seen |= fresh
        pending += fresh
    return not seen.isdisjoint(sources)
