"""Copies, fills, products and reductions, each done once for a team.

An asynchronous one moves its data at once, but as an actor of its own: whoever touches
its operands before learning of its end races with it.
"""

from __future__ import annotations

import numpy as np

from ...diagnostics import Diagnostic, LaunchError
from ...ir import FUTURE, Op
from ...ir.arithmetic import Array, dtype_of
from ..assembler import Assembler, handles
from ..copies import Copies
from ..detect import Clock, Completion, Kind
from ..memory import Access
from ..products import multiply_add, nibbles_in, reduction
from ..strands import STOP, Strand
from ..teams import Teams
from ..tiles import Contents, Tile
from ..values import blend, dtype_for
from ..views import extents_of
from .sync import clock_of, hold_for


class _Work:
    """One team's turn at a collective."""

    def __init__(
        self,
        collective: _Collective,
        strand: Strand,
        team: Array,
        completion: Completion,
    ) -> None:
        self.completion = completion
        self.op, self.unit, self.team = collective.op, strand.unit, team
        self.read = strand.reader(team[0])
        self._site = collective.site._replace(team=team)
        self._actor = int(team[0]) if collective.seen else None
        self._has_begun = False

    def tile(self, group: str, shape: list[int] | None = None) -> Tile:
        return Tile(self.unit, self.team, self.op.arg(group), self.read, shape)

    def begin(self, *after: Clock) -> None:
        """The work starts once the team has come, and `after` is over."""
        order = self.unit.order
        if not self._site.asynchronous:
            for clock in after:
                order.acquire(self.team, clock)
        elif not self._has_begun:
            self._actor = order.start_operation(order.release(self.team, *after))
        self._has_begun = True

    def by(self, kind: Kind) -> Access:
        return Access(self._site._replace(kind=kind), self._actor)

    def end(self) -> None:
        if self._site.asynchronous:
            assert self._actor is not None
            self.unit.order.finish_operation(self._actor, self._site, self.completion)


class _Collective:
    def __init__(self, asm: Assembler, op: Op) -> None:
        asynchronous = bool(op.attrs.get("asynchronous"))
        self.op, self._perform = op, _PERFORMERS[op.name]
        self.site = asm.site(op, operation=op.name, asynchronous=asynchronous)
        self.seen = asm.launch is not None or asm.storage.host_overlaps
        blocks = asm.launch.cluster if asm.launch and op.attrs.get("multicast") else 1
        # A synchronous multicast is one collective of the whole cluster.
        self._teams = Teams(asm.launch, op, 1 if asynchronous else blocks)
        self._copies = Copies(op)
        self._ranks = blocks if asynchronous else 1
        self._after = (
            [asm.slot(v) for v in op.args("after")] if op.name == "copy" else []
        )
        self._result = asm.define(op.value) if asynchronous else None

    def step(self, strand: Strand) -> int | None:
        for slot in self._after:
            if not hold_for(strand, self.op, strand.regs[slot], self.site.span):
                return STOP
        teams, unit = self._teams.gather(strand), strand.unit
        for team in teams:
            unit.order.synchronise(team)
            completion, rank = self._completion(strand, team)
            if rank == 0:
                work = _Work(self, strand, team, completion)
                for _ in self._copies.each(unit, team):
                    self._perform(work)
                work.end()
            if self._result is None:
                unit.order.synchronise(team)
                continue
            future = unit.add_future(completion)
            if len(teams) > 1:
                held = strand.regs[self._result]
                future = blend(strand.cover(team), future, held, dtype_for(FUTURE))
            strand.regs[self._result] = future
        return None if teams else STOP

    def _completion(self, strand: Strand, team: Array) -> tuple[Completion, int]:
        """The blocks of a cluster share the completion of their n-th multicast."""
        if self._ranks == 1:
            return Completion(), 0
        unit, first = strand.unit, int(team[0])
        rank = first // unit.threads % self._ranks
        count = unit.state[self, first] = unit.state.get((self, first), 0) + 1
        key = self, first - rank * unit.threads, count
        return unit.state.setdefault(key, Completion()), rank


@handles("copy", "fill", "mma", "reduce")
def _op_collective(asm: Assembler, op: Op) -> None:
    asm.emit(_Collective(asm, op).step)


def _fill(work: _Work) -> None:
    tile, value = work.tile("dst"), work.read(work.op.arg("value"))
    values = np.full(tile.shape, value, dtype_of(tile.elem))
    tile.write(work.op, Contents(values, tile.elem), work.by(Kind.WRITE))


def _copy(work: _Work) -> None:
    op, unit, target = work.op, work.unit, work.tile("dst")
    common = list(map(min, extents_of(op.arg("src"), work.read), target.shape))
    source, corner = work.tile("src", common), tuple(map(slice, common))
    if target.valid is not None:
        source.restrict(target.valid[corner])
    work.begin(*(c for f in op.args("after") for c in clock_of(unit, work.read(f))))
    values, elem, taints = source.read(work.by(Kind.READ))
    if source.shape != target.shape:
        values = _enlarged(values, target.shape)
        taints = None if taints is None else _enlarged(taints, target.shape)
    threads = work.team
    if unit.launch and op.attrs["multicast"] and op.attrs["asynchronous"]:
        blocks = np.arange(unit.launch.cluster)[:, None]
        threads = (threads + blocks * unit.threads).ravel()
    contents = Contents(values, elem, taints).converted(target.elem)
    target.write(op, contents, work.by(Kind.WRITE), threads)


def _enlarged(values: Array, shape: tuple[int, ...]) -> Array:
    full = np.zeros(shape, values.dtype)
    full[tuple(map(slice, values.shape))] = values
    return full


def _mma(work: _Work) -> None:
    op, state = work.op, work.unit.state
    acc, a, b = (work.tile(group) for group in ("acc", "a", "b"))
    meta = work.tile("meta") if op.args("meta") else None
    _check_product(op, acc, a, b, meta)
    # Products into one accumulator are done in the order of their issue.
    key = acc.buffer, acc.buffer.row_of(int(work.team[0]))
    previous = state.get(key)
    work.begin(*([previous.clock] if previous and previous.clock else []))
    state[key], by = work.completion, work.by(Kind.READ)
    operands = acc.read(by, wide=True), a.read(by), b.read(by)
    pattern = None if meta is None else meta.read(by)
    total = multiply_add(*operands, pattern, tf32=bool(op.attrs["tf32"]))
    acc.write(op, total, work.by(Kind.WRITE))


def _check_product(op: Op, acc: Tile, a: Tile, b: Tile, meta: Tile | None) -> None:
    depth = a.shape[1] * (2 if meta else 1)
    sides = [("M", acc.shape[0], a.shape[0]), ("N", acc.shape[1], b.shape[1])]
    sides.append(("K", depth, b.shape[0]))
    if meta:
        described = 4 * nibbles_in(meta.elem) * meta.shape[1]
        sides.append(
            ("the M of the metadata", a.shape[0], min(a.shape[0], meta.shape[0]))
        )
        sides.append(("the K of the metadata", depth, min(depth, described)))
    for axis, left, right in sides:
        if left != right:
            message = f"the operands of this mma differ in {axis}: {left} and {right}"
            hint = "give both tiles the same extent, for example with `subspan`"
            raise LaunchError(Diagnostic("mma-shape", message, op.loc, hint))


def _reduce(work: _Work) -> None:
    op, axis, target = work.op, work.op.number("axis"), work.tile("dst")
    extents = extents_of(op.arg("src"), work.read)
    if (*extents[:axis], *extents[axis + 1 :]) != target.shape:
        message = (
            f"reducing axis {axis} of {extents} does not give {list(target.shape)}"
        )
        hint = "give the result the other extents of the source"
        raise LaunchError(Diagnostic("reduce-shape", message, op.loc, hint))
    source = work.tile("src").read(work.by(Kind.READ))
    result = reduction(op.text("kind"), source, axis, target.elem)
    target.write(op, result, work.by(Kind.WRITE))


_PERFORMERS = {"fill": _fill, "copy": _copy, "mma": _mma, "reduce": _reduce}
