"""Fills, copies and reductions in memory, shared among the threads of a team."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import gcd

from ...ir import E8M0, PtrType, Value, VectorType, as_int
from ..accumulators import reduction_identity, reduction_type
from ..addressing import Box
from .machine import Machine
from .teams import Team
from .views import View

_SMALLEST_ASYNC_BYTES = 4


def _space(box: Box) -> str:
    assert isinstance(box.ptr.type, PtrType)
    return box.ptr.type.space


def best_run(m: Machine, views: Sequence[View]) -> tuple[int, int]:
    """The axis that threads follow, and how many elements one access takes on it."""
    rank = len(views[0].extents)

    def merit(axis: int) -> tuple[int, int]:
        run = gcd(*(m.viewer.run_length(view, axis) for view in views))
        # Global memory gains most from neighbouring lanes at neighbouring addresses.
        contiguous = sum(
            2 if _space(view.box) == "global" else 1
            for view in views
            if view.box and as_int(view.box.strides[axis]) == 1
        )
        return run, contiguous

    axes = [n for n in range(rank) if as_int(views[0].extents[n]) != 1] or [rank - 1]
    best = max(reversed(axes), key=merit)
    return best, merit(best)[0]


def room_in(m: Machine, box: Box, at: Sequence[Value], axis: int, run: int) -> Value:
    """How many elements of a run exist."""
    views = m.views
    count = views.most(views.least(box.high[axis] - at[axis], run), 0)
    exists = views.all_of(
        m.viewer.exists(box, at, skip=axis), at[axis] >= box.low[axis]
    )
    return m.b.select(exists, count, 0)


def _base(ptr: Value) -> Value:
    """The start of a buffer that `ptr` may point into."""
    while ptr.op is not None and ptr.op.name in ("ptr_add", "select"):
        ptr = ptr.op.operands[ptr.op.name == "select"]
    return ptr


def _share_runs(
    m: Machine,
    team: Team,
    dst: View,
    axis: int,
    run: int,
    visit: Callable[[list[Value]], None],
) -> None:
    order = [*(n for n in range(len(dst.extents)) if n != axis), axis]
    counts = [dst.extents[n] for n in order]
    counts[-1] = m.b.cdiv(m.views.most(counts[-1], 0), run)

    def place(indices: list[Value]) -> None:
        indices[-1] *= run
        visit([indices[order.index(n)] for n in range(len(order))])

    m.share(team, counts, place, unroll=run > 1 or team.is_alone)


def emit_fill(m: Machine, team: Team, dst: View, value: Value) -> None:
    m.share(team, dst.extents, lambda at: m.store(m.viewer.locate(dst, at), value))


def emit_copy(m: Machine, team: Team, dst: View, src: View) -> None:
    """Copy between views that do not overlap, perhaps through `start_copy`."""
    b, viewer = m.b, m.viewer

    def move(at: Sequence[Value]) -> None:
        m.store(viewer.locate(dst, at), b.cast(viewer.read(src, at), dst.elem))

    if not dst.extents:
        m.as_leader(team, lambda: move([]))
        return
    axis, run = best_run(m, (dst, src))
    to, source = dst.box, src.box
    if to is None or source is None or not (dst.is_regular and src.is_regular):
        _share_runs(m, team, dst, axis, 1, move)
        return
    run = gcd(run, as_int(dst.extents[axis]) or run)
    size = run * to.stored.size
    asynchronous = (
        m.starts_copies
        and (_space(source), _space(to)) == ("global", "shared")
        and source.stored is source.elem is to.elem is to.stored
        and size >= _SMALLEST_ASYNC_BYTES
        and to.elem.bits >= 8
        and to.elem is not E8M0  # Its zero is not all zero bits.
    )

    def one_by_one(at: Sequence[Value]) -> None:
        with m.loop(at[axis], at[axis] + run) as index:
            move([*at[:axis], index, *at[axis + 1 :]])

    def start(at: Sequence[Value]) -> None:
        valid = room_in(m, source, at, axis, run)
        # The address must be one that exists, even where nothing is read.
        ptr = viewer.address(src, at)
        ptr = b.select(m.views.all_of(valid > 0), ptr, _base(ptr))
        m.start_copy(viewer.address(dst, at), ptr, size, valid * to.stored.size)

    def at_once(at: Sequence[Value]) -> None:
        type = VectorType(source.stored, run)
        value = b.ptr_load(viewer.address(src, at), type, align=run * type.elem.size)
        for elem in (source.elem, to.elem, to.stored):
            value = b.cast(value, elem)
        b.ptr_store(viewer.address(dst, at), value, align=size)

    def visit(at: Sequence[Value]) -> None:
        boxes = [to] if asynchronous else [to, source]
        full = m.views.all_of(*(room_in(m, box, at, axis, run) >= run for box in boxes))
        whole = start if asynchronous else at_once
        m.branch(full, lambda: whole(at), lambda: one_by_one(at))

    _share_runs(m, team, dst, axis, run, visit if run > 1 or asynchronous else move)


def emit_reduce(
    m: Machine, team: Team, kind: str, dst: View, src: View, axis: int
) -> None:
    """Each thread takes whole results."""
    b, wide = m.b, reduction_type(dst.elem)

    def visit(at: list[Value]) -> None:
        total = b.var(b.const(reduction_identity(kind, wide), wide))
        with m.loop(0, src.extents[axis]) as index:
            value = b.cast(m.viewer.read(src, [*at[:axis], index, *at[axis:]]), wide)
            b.set(total, b.arith(kind, b.get(total), value))
        m.store(m.viewer.locate(dst, at), b.cast(b.get(total), dst.elem))

    m.share(team, dst.extents, visit)
