"""Fills, copies and reductions of fragments that are in registers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from math import gcd

from ...ir import Value, VectorType, as_int
from ..accumulators import reduction_identity, reduction_type
from .fragments import Fragment
from .layout import ROLES
from .machine import Machine, Slot
from .views import View

# In a reduction, a few chains side by side hide the latency of each step.
_CHAINS = 4


def slots_of(fragment: Fragment) -> Iterator[Slot]:
    """For each register, its offset from the thread's origin along each axis."""
    return product(*map(fragment.offsets, range(len(fragment.shape))))


def origin_of(m: Machine, fragment: Fragment) -> list[Value]:
    rank, layout = m.holder_rank(fragment), fragment.layout
    axes = zip(fragment.roles, fragment.shape, strict=True)
    return [layout.origin(role, extent, rank) for role, extent in axes]


def moved(origin: Sequence[Value], slot: Slot) -> list[Value]:
    return [start + offset for start, offset in zip(origin, slot, strict=True)]


def is_first_copy(m: Machine, fragment: Fragment) -> Value:
    """Several threads hold each element of a vector. This is true in one of them."""
    if len(fragment.roles) == 2:
        return m.views.all_of()
    return fragment.layout.copy_number(fragment.roles[0], m.holder_rank(fragment)) < 1


def read(m: Machine, fragment: Fragment, slot: Slot) -> Value:
    return m.b.cast(m.b.get(m.register(fragment, slot)), fragment.root.elem)


def write(m: Machine, fragment: Fragment, slot: Slot, value: Value) -> None:
    stored = m.b.cast(m.b.cast(value, fragment.root.elem), fragment.stored)
    m.b.set(m.register(fragment, slot), stored)


def within(m: Machine, at: Sequence[Value], extents: Sequence[Value]) -> Value:
    return m.views.all_of(*(index < n for index, n in zip(at, extents, strict=True)))


def emit_fill(m: Machine, fragment: Fragment, value: Value) -> None:
    for slot in slots_of(fragment):
        write(m, fragment, slot, value)


def emit_load(m: Machine, fragment: Fragment, src: View) -> None:
    """A run at a time, where every register provably has an element."""
    b, origin, box = m.b, origin_of(m, fragment), src.box
    padded = list(map(fragment.layout.padded, fragment.roles, fragment.shape))
    slots = list(slots_of(fragment))
    if box is None or not src.is_regular or not m.viewer.covers(src, padded):
        for slot in slots:
            write(m, fragment, slot, m.viewer.read(src, moved(origin, slot)))
        return
    run = _run_length(m, fragment, src) if fragment.roles == ROLES else 1
    type = VectorType(box.stored, run) if run > 1 else box.stored
    for first in range(0, len(slots), run):
        ptr = m.viewer.address(src, moved(origin, slots[first]))
        values = b.ptr_load(ptr, type, align=run * box.stored.size)
        for n, slot in enumerate(slots[first : first + run]):
            value = b.vec_extract(values, n) if run > 1 else values
            write(m, fragment, slot, b.cast(value, src.elem))


def _run_length(m: Machine, fragment: Fragment, view: View) -> int:
    """How many of a matrix's columns one access of `view` takes."""
    assert view.box is not None
    widest = m.plan.tiling.run_bytes // view.box.stored.size
    return gcd(m.viewer.run_length(view, 1), fragment.layout.tile.run, widest)


def _read_or_zero(
    m: Machine, fragment: Fragment, slot: Slot, at: Sequence[Value]
) -> Value:
    """Registers beyond extents that the launch decides hold no element."""
    value = read(m, fragment, slot)
    if None not in fragment.root.tensor.shape:
        return value
    return m.b.select(within(m, at, m.extents[fragment.root]), value, 0)


def emit_move(m: Machine, dst: Fragment, src: Fragment) -> None:
    origin = origin_of(m, src)
    for slot in slots_of(src):
        write(m, dst, slot, _read_or_zero(m, src, slot, moved(origin, slot)))


def emit_store(m: Machine, fragment: Fragment, dst: View) -> None:
    if m.store_matrices(fragment, dst):
        return
    b, viewer, origin = m.b, m.viewer, origin_of(m, fragment)

    def value_of(slot: Slot) -> Value:
        return b.cast(_read_or_zero(m, fragment, slot, moved(origin, slot)), dst.elem)

    box = dst.box
    if len(origin) == 1 or box is None or not dst.is_regular or as_int(box.low[1]) != 0:

        def store_each() -> None:
            for slot in slots_of(fragment):
                m.store(viewer.locate(dst, moved(origin, slot)), value_of(slot))

        m.branch(is_first_copy(m, fragment), store_each)
        return
    run, columns = _run_length(m, fragment, dst), fragment.offsets(1)
    for row in fragment.offsets(0):
        exists = viewer.exists(box, moved(origin, (row, 0)), skip=1)
        ends = m.views.most(box.high[1], 0) - origin[1]
        room = b.select(exists, ends, 0)
        for column in columns[::run]:
            slots = [(row, column + n) for n in range(run)]
            values = [b.cast(value_of(slot), box.stored) for slot in slots]
            ptr = viewer.address(dst, moved(origin, slots[0]))
            m.store_some(ptr, values, room, column)


def emit_reduce(m: Machine, kind: str, dst: Fragment | View, src: Fragment) -> None:
    """Along each row: in the thread, and then among the lanes that share the row."""
    b, origin = m.b, origin_of(m, src)
    wide = reduction_type(dst.root.elem if isinstance(dst, Fragment) else dst.elem)
    identity = b.const(reduction_identity(kind, wide), wide)
    columns = m.extents[src.root][1]
    for row in src.offsets(0):
        values = [
            b.select(
                m.views.all_of(origin[1] + column < columns),
                b.cast(read(m, src, (row, column)), wide),
                identity,
            )
            for column in src.offsets(1)
        ]
        totals = values[:_CHAINS]
        for n, value in enumerate(values[_CHAINS:]):
            totals[n % _CHAINS] = b.arith(kind, totals[n % _CHAINS], value)
        total = totals[0]
        for part in totals[1:]:
            total = b.arith(kind, total, part)
        for lanes in src.layout.tile.row_mates:
            total = b.arith(kind, total, m.exchange(total, lanes))
        if isinstance(dst, Fragment):
            write(m, dst, (row,), total)
        else:
            ptr, exists = m.viewer.locate(dst, [origin[0] + row])
            first = src.layout.tile.group_of(m.holder_rank(src)) < 1
            m.store((ptr, exists & first), b.cast(total, dst.elem))
