"""Which fragments live in registers, and in what layout.

A fragment stays in registers if every op on it is one that each thread can do on the
elements it holds. Any other fragment is a buffer in shared memory.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import prod

from ...analysis.roots import (
    roots_of,
    roots_read,
    views_read,
    views_touched,
    views_written,
)
from ...ir import Op, ScalarType, Value
from ..accumulators import compute_type
from .applies import defined_by, is_parallel, updates_memory
from .capacities import Shape
from .layout import ROLES, Layout, Role
from .teams import Block, Team
from .tiling import Family, Tiling
from .unions import Unions

_MAX_REGISTERS = 256


@dataclass(frozen=True)
class Fragment:
    """Each run of `layout.threads` threads from `phase` on has a copy of its own."""

    root: Value
    shape: Shape
    roles: tuple[Role, ...]
    layout: Layout
    phase: int
    stored: ScalarType

    def offsets(self, axis: int) -> list[int]:
        return self.layout.offsets(self.roles[axis], self.shape[axis])


class _Demoted(Exception):
    def __init__(self, *roots: Value) -> None:
        self.roots = roots


class FragmentPlan:
    """`computed` fragments are never stored: their one reader runs their `apply`."""

    def __init__(self, block: Block, tiling: Tiling) -> None:
        self.block, self.tiling = block, tiling
        places = block.nesting.places
        self._users: dict[Value, list[Op]] = defaultdict(list)
        for op in places:
            for root in dict.fromkeys(
                r for v in views_touched(op) for r in roots_of(v)
            ):
                if root.tensor.space == "frag":
                    self._users[root].append(op)
        self.accumulators = {
            root
            for op in places
            if op.name == "mma"
            for root in roots_of(op.operands[0])
        }
        self.computed = dict(self._find_computed())
        self.parallel = {op for op in places if op.name == "apply" and is_parallel(op)}
        self._kept = {
            root: shape
            for root in self._users
            if root not in self.computed
            and root.op in places
            and (shape := block.capacities.of_view(root))
            and len(shape) <= 2
        }
        while True:
            try:
                self.registers = self._assign()
                break
            except _Demoted as demoted:
                for root in demoted.roots:
                    self._kept.pop(root, None)
        placed = {*self.registers, *self.computed}
        self.in_memory = [root for root in self._users if root not in placed]

    def _find_computed(self) -> Iterator[tuple[Value, Op]]:
        """Sparsity metadata that is made right before the `mma` that takes it."""
        regions = [r for op in self.block.launch.walk() for r in op.regions]
        for region in regions:
            effects = [op for op in region.ops if not op.is_pure]
            for apply, mma in pairwise(effects):
                root = defined_by(apply) if apply.name == "apply" else None
                if root is None or mma.name != "mma" or mma.args("meta") != (root,):
                    continue
                private = any(r.tensor.space == "frag" for r in roots_read(apply))
                if len(self._users[root]) == 2 and not private:
                    yield root, apply

    def _assign(self) -> dict[Value, Fragment]:
        """One attempt. Raises `_Demoted` at the first fragments that do not fit."""
        self._axes: Unions[Hashable] = Unions()
        self._classes: Unions[Value] = Unions()
        self._whole_rows: list[Value] = []
        holders = {root: self._holders(root) for root in self._kept}
        for root, shape in self._kept.items():
            for axis, role in enumerate(ROLES if len(shape) == 2 else ()):
                self._axes.join((root, axis), role)
        places = self.block.nesting.places
        ops = (
            places[op].apply or op for root in self._kept for op in self._users[root]
        )
        for op in dict.fromkeys(ops):
            self._admit(op)
        fragments = {}
        for roots in self._classes.partition(self._kept):
            if len({holders[root] for root in roots}) > 1:
                raise _Demoted(*roots)
            fragments.update(self._lay_out(roots, *holders[roots[0]]))
        return fragments

    def team_of(self, op: Op, root: Value) -> Team:
        """The threads that do `op` on each copy of a fragment that it writes."""
        block = self.block
        return block.team(op).split(block.grain(root))

    def _holders(self, root: Value) -> tuple[int, int]:
        """The size and the phase of the runs of threads that each hold a copy."""
        places = self.block.nesting.places
        writers: list[Team] = []
        readers: list[Team] = []
        for user in self._users[root]:
            op = places[user].apply or user
            if not op.definition.collective:
                raise _Demoted(root)
            written = any(root in roots_of(view) for view in views_written(user))
            team = self.team_of(op, root) if written else self.block.team(op)
            if team.groups:
                (writers if written else readers).append(team)
        if not writers or not all(
            t.is_regular and t.is_made_of(self.block.lanes) for t in writers
        ):
            raise _Demoted(root)
        size = writers[0].size
        phase = writers[0].groups[0][0] % size
        for team in (*writers, *readers):
            aligned = team.is_regular and team.groups[0][0] % size == phase
            if (
                not aligned
                or team.size % size
                or (team in writers and team.size > size)
            ):
                raise _Demoted(root)
        return size, phase

    def _in_registers(self, view: Value) -> bool:
        """Whether `view` is a whole fragment in registers. A part of one cannot be."""
        roots = [root for root in roots_of(view) if root in self._kept]
        if roots and roots != [view]:
            raise _Demoted(*roots)
        return bool(roots)

    def _link(self, a: Value, a_axis: int, b: Value, b_axis: int) -> None:
        """Make the same thread hold the same index of both axes."""
        if self._kept[a][a_axis] != self._kept[b][b_axis]:
            raise _Demoted(a, b)
        self._classes.join(a, b)
        self._axes.join((a, a_axis), (b, b_axis))
        if self._axes.same(*ROLES):
            raise _Demoted(min(a, b, key=lambda root: len(self._kept[root])))

    def _admit(self, op: Op) -> None:
        inner = [nested for nested in op.walk() if views_touched(nested)]
        held = [
            v for user in inner for v in views_touched(user) if self._in_registers(v)
        ]
        written = [view for user in inner for view in views_written(user)]
        place = self.block.nesting.places[op]
        private = any(view.tensor.space in ("frag", "local") for view in written)
        for view in (v for user in inner for v in views_read(user) if v in held):
            # At an outer level, the first copy would have to reach other threads.
            if private and not self.block.variation.stored(view) <= set(place.axes):
                raise _Demoted(view)
        if any(view.tensor.space == "local" for view in written):
            raise _Demoted(*held)
        if op.name == "apply":
            self._admit_apply(op, inner, held)
        elif op.name == "mma":
            self._admit_product(op, held)
        elif op.name == "copy":
            self._admit_copy(op.arg("src"), op.arg("dst"), held)
        elif op.name == "reduce":
            src, dst = op.arg("src"), op.arg("dst")
            if src not in held or src.tensor.rank != 2 or op.number("axis") != 1:
                raise _Demoted(*held)
            self._whole_rows.append(src)
            if dst in held:
                self._link(dst, 0, src, 0)

    def _admit_copy(self, src: Value, dst: Value, held: list[Value]) -> None:
        if src in held and dst in held:
            for axis in range(src.tensor.rank):
                self._link(src, axis, dst, axis)
        elif src in held:
            shape = self.block.capacities.of_view(dst)
            if shape is None or any(map(int.__gt__, shape, self._kept[src])):
                raise _Demoted(src)

    def _admit_product(self, op: Op, held: list[Value]) -> None:
        acc, a, *others = op.operands
        if stray := [view for view in others if view in held]:
            raise _Demoted(*stray)
        if a not in held:
            return
        if acc not in held or a is acc or op.args("meta") or None in a.tensor.shape:
            raise _Demoted(a)
        if not self.tiling.takes_registers(op):
            raise _Demoted(a)
        self._whole_rows.append(a)
        self._link(a, 0, acc, 0)

    def _admit_apply(self, apply: Op, accesses: list[Op], held: list[Value]) -> None:
        indices, shape = (
            apply.body.args,
            self.block.capacities.of_extents(apply.groups[0]),
        )
        if apply not in self.parallel or shape is None or len(indices) > 2:
            raise _Demoted(*held)
        if len(indices) == 1 and updates_memory(apply, self._kept):
            raise _Demoted(*held)
        first: dict[Value, tuple[Value, int]] = {}
        for access in accesses:
            view = access.operands[0]
            if view not in held:
                continue
            at = access.args("indices")
            whole = at == indices or (access.name == "load" and len(at) == 1)
            if not whole or not set(at) <= set(indices):
                raise _Demoted(view)
            for axis, index in enumerate(at):
                if self._kept[view][axis] != shape[indices.index(index)]:
                    raise _Demoted(view)
                self._link(view, axis, *first.setdefault(index, (view, axis)))
        if len(indices) == 2 and not any(view.tensor.rank == 2 for view in held):
            raise _Demoted(*held)

    def _lay_out(
        self, roots: list[Value], size: int, phase: int
    ) -> dict[Value, Fragment]:
        matrices = [root for root in roots if len(self._kept[root]) == 2]
        if not matrices:
            raise _Demoted(*roots)
        largest = max(
            matrices, key=lambda r: (r in self.accumulators, prod(self._kept[r]))
        )
        products = [
            op
            for root in matrices
            for op in self._users[root]
            if op.name == "mma" and op.arg("acc") is root
        ]
        shapes = {root: self._kept[root] for root in matrices}
        warps = size // self.block.lanes
        whole_rows = any(root in roots for root in self._whole_rows)
        layout = self.tiling.lay_out(
            Family(shapes, largest, products, warps, phase, whole_rows)
        )
        fragments = {}
        for root in roots:
            shape = self._kept[root]
            roles = tuple(
                role
                for axis in range(len(shape))
                for role in ROLES
                if self._axes.same((root, axis), role)
            )
            stored = compute_type(root.elem) if root in self.accumulators else root.elem
            fragments[root] = fragment = Fragment(
                root, shape, roles, layout, phase, stored
            )
            if len(roles) < len(shape):
                raise _Demoted(root)
            if (
                prod(len(fragment.offsets(n)) for n in range(len(shape)))
                > _MAX_REGISTERS
            ):
                raise _Demoted(root)
        return fragments
