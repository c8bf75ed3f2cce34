"""Copies between global and shared memory as TMA instructions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

from ...ir import E8M0, I32, Value, as_int
from ..gpu.machine import Machine
from ..gpu.signature import EXTENT_LIMIT, Signature
from ..gpu.swizzle import CHUNK, SWIZZLE_ROWS
from ..gpu.views import Frame, View
from .ptx import placeholders, ptx

_MAX_BOX = 256
_MAX_RANK = 5
_SHARED_ALIGNMENT = 128
# The encoded L2 policies that evict a line first, or last.
_POLICIES = {"first": 0x12F0000000000000, "last": 0x14F0000000000000}


@dataclass(frozen=True)
class Transfer:
    """A tile as boxes. `axes` are the view's axes that are rows and columns, if any.

    The instructions do what the copy means only while `applies` holds. If it
    `is_sure`, that fails only for a tensor with a huge axis.
    """

    far: Frame
    near: View
    axes: tuple[int | None, int]
    shape: tuple[int, int]
    box: tuple[int, int]
    applies: Value
    is_sure: bool

    @property
    def bytes(self) -> int:
        return prod(self.shape) * self.near.elem.size


def _largest_part(extent: int, unit: int) -> int:
    """The largest box extent that divides `extent`, and is all of it or whole units."""
    if extent <= _MAX_BOX:
        return extent
    return next((n for n in range(_MAX_BOX, 0, -1) if extent % n == n % unit == 0), 0)


def plan_transfer(
    m: Machine, far: View, near: View, *, storing: bool
) -> Transfer | None:
    """`far` is in global memory and `near` in shared. None if TMA cannot copy them."""
    frame, local, shape = far.frame, near.frame, list(map(as_int, near.extents))
    if frame is None or local is None or local.buffer is None or near.box is None:
        return None
    buffer, size = local.buffer, near.elem.size
    plain = far.elem is near.elem is buffer.stored is not E8M0 and near.elem.bits >= 8
    if (
        not plain
        or None in shape
        or 0 in shape
        or buffer.root.tensor.shape != buffer.shape
    ):
        return None
    if not m.plan.is_aligned(frame.root) or not 0 < len(frame.origin) <= _MAX_RANK:
        return None
    last, far_last = len(local.origin) - 1, len(frame.origin) - 1
    if (
        last not in local.axes
        or frame.axes[across := local.axes.index(last)] != far_last
    ):
        return None
    long = [n for n, extent in enumerate(shape) if extent != 1 and n != across]
    if len(long) > 1 or any(
        local.axes[n] != last - 1 or frame.axes[n] is None for n in long
    ):
        return None
    down = long[0] if long else None
    rows, columns = 1 if down is None else shape[down] or 0, shape[across] or 0
    box = _box(m, near, rows, columns)
    if box is None:
        return None
    conds = [frame.exact, m.views.is_whole(near.box)]
    if m.viewer.divisor(frame.origin[-1]) * size % CHUNK:
        conds.append(m.b.cmp_eq(frame.origin[-1] & CHUNK // size - 1, 0))
    conds += map(m.b.cmp_eq, far.extents, near.extents)
    conds += [start >= 0 for start in frame.origin if storing]
    is_sure = as_int(m.views.all_of(*conds)) == 1
    conds += [extent < EXTENT_LIMIT for extent in frame.extents]
    applies = m.views.all_of(*conds)
    return Transfer(frame, near, (down, across), (rows, columns), box, applies, is_sure)


def _box(m: Machine, near: View, rows: int, columns: int) -> tuple[int, int] | None:
    """A box fills consecutive bytes of shared memory, from an aligned address."""
    local = near.frame
    assert local is not None and local.buffer is not None and local.buffer.shape
    buffer, size, origin = local.buffer, near.elem.size, [0] * len(local.axes)
    row, column = (
        m.viewer.divisor(sum(terms, m.b.index(0)))
        for terms in m.viewer.terms(local, origin)
    )
    if buffer.swizzle:
        width, height = buffer.panel_columns, _largest_part(rows, SWIZZLE_ROWS)
        aligned = row % SWIZZLE_ROWS == column % width == columns % width == 0
        return (height, width) if aligned and height else None
    pitch, unit = local.buffer.shape[-1], _SHARED_ALIGNMENT // size
    if row * pitch % unit or column % unit or columns * size % CHUNK:
        return None
    if rows == 1:
        box = 1, _largest_part(columns, unit)
    else:
        box = (
            _largest_part(rows, SWIZZLE_ROWS) * (columns == pitch <= _MAX_BOX),
            columns,
        )
    return box if all(box) else None


def _boxes(
    m: Machine, t: Transfer, signature: Signature
) -> Iterator[tuple[str, list[Value]]]:
    """For each box: its dimensions and map operand, and the shared address first."""
    b, far, rank = m.b, t.far, len(t.far.origin)
    assert t.near.frame is not None and t.near.frame.buffer is not None
    extents = [1] * rank
    for axis, extent in zip(t.axes, t.box, strict=True):
        if axis is not None:
            extents[_root_axis(far, axis)] = extent
    tensor_map = signature.tensor_map(
        far.root, tuple(extents), t.near.frame.buffer.swizzle
    )
    for row in range(0, t.shape[0], t.box[0]):
        for column in range(0, t.shape[1], t.box[1]):
            at, corner = [0] * len(far.axes), list(far.origin)
            for axis, offset in zip(t.axes, (row, column), strict=True):
                if axis is not None:
                    at[axis] = offset
                    corner[_root_axis(far, axis)] += offset
            # A corner too far out for 32 bits is outside the tensor all the same.
            coordinates = [
                b.cast(b.clamp(n, -EXTENT_LIMIT, EXTENT_LIMIT), I32) for n in corner
            ]
            operand = f"[$1, {placeholders(2, rank)}]"
            yield (
                operand,
                [m.viewer.address(t.near, at), tensor_map, *coordinates[::-1]],
            )


def _root_axis(frame: Frame, axis: int) -> int:
    found = frame.axes[axis]
    assert found is not None
    return found


def _hinted(name: str, operands: Sequence[str], evict: str) -> str:
    if evict not in _POLICIES:
        return f"{name} {', '.join(operands)};"
    instruction = f"{name}.L2::cache_hint {', '.join(operands)}, policy;"
    return (
        f"{{ .reg .b64 policy; mov.b64 policy, {_POLICIES[evict]:#x}; {instruction} }}"
    )


def emit_load(
    m: Machine,
    t: Transfer,
    signature: Signature,
    mbarrier: Value,
    blocks: int,
    evict: str,
) -> None:
    """The bytes arrive on `mbarrier`, in each of the cluster's first `blocks`."""
    name = f"cp.async.bulk.tensor.{len(t.far.origin)}d.shared::cluster.global"
    name += ".mbarrier::complete_tx::bytes" + ".multicast::cluster" * (blocks > 1)
    for operand, args in _boxes(m, t, signature):
        operands = ["[$0]", operand, f"[${len(args)}]"]
        operands += [str((1 << blocks) - 1)] * (blocks > 1)
        ptx(m.b, _hinted(name, operands, evict), *args, mbarrier)


def emit_store(m: Machine, t: Transfer, signature: Signature, evict: str) -> None:
    name = f"cp.async.bulk.tensor.{len(t.far.origin)}d.global.shared::cta.bulk_group"
    for operand, args in _boxes(m, t, signature):
        ptx(m.b, _hinted(name, [operand, "[$0]"], evict), *args)
