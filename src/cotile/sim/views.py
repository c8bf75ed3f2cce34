"""Where the elements of a view are. A view is no value here: its ops are read anew.

Indices are integers, or arrays that broadcast together.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..analysis.roots import sources_of
from ..ir import Op, Value
from .values import Register

# Gives what a scalar holds, and for a tensor parameter its shape.
Reader = Callable[[Value], Register]


class Piece(NamedTuple):
    """Row-major `offsets` into the buffer `root`, which count where `valid`."""

    root: Value
    offsets: Register
    valid: Register


def extents_of(view: Value, read: Reader) -> list[Register]:
    shape, op = view.tensor.shape, view.op
    if None not in shape:
        return list(shape)
    if op is None:
        return list(read(view))
    if op.name == "permute":
        source = extents_of(op.arg("src"), read)
        return [source[axis] for axis in op.numbers("order")]
    if op.name in ("choose", "select"):
        (_, first), *others = _choices(op, read)
        extents = extents_of(first, read)
        for where, other in others:
            pairs = zip(extents_of(other, read), extents, strict=True)
            extents = [np.where(where, new, old) for new, old in pairs]
        return extents
    return [_at_least(read(extent), 0) for extent in op.args("extents")]


def locate(
    view: Value, indices: Sequence[Register], read: Reader, valid: Register = True
) -> Iterator[Piece]:
    """The elements at `indices`, which lie within the view's own extents.

    There is one piece, unless lanes choose among buffers.
    """
    op = view.op
    if op is None or op.name == "alloc":
        yield Piece(view, _linear(indices, extents_of(view, read)), valid)
    elif op.name in ("choose", "select"):
        for where, chosen in _choices(op, read):
            yield from locate(chosen, indices, read, both(valid, where))
    elif op.name == "permute":
        order = op.numbers("order")
        moved = [indices[order.index(axis)] for axis in range(len(order))]
        yield from locate(op.arg("src"), moved, read, valid)
    elif op.name == "reshape":
        yield from _locate_reshaped(op, indices, read, valid)
    else:
        source = op.arg("src")
        mapped = (_window if op.name == "window" else _strided)(op, indices, read)
        for axis, extent in enumerate(extents_of(source, read)):
            inside = within(mapped[axis], extent)
            valid = both(valid, inside)
            if inside is False:
                # It counts for nothing, and might not fit in 64 bits once scaled.
                mapped[axis] = 0
        yield from locate(source, mapped, read, valid)


def within(index: Register, extent: Register) -> Register:
    """Whether `0 <= index < extent`: plain True where that holds throughout."""
    inside = (index >= 0) & (index < extent)
    return inside if isinstance(inside, bool) else bool(inside.all()) or inside


def both(one: Register, other: Register) -> Register:
    return other if one is True else one if other is True else one & other


def _at_least(value: Register, least: int) -> Register:
    return max(value, least) if isinstance(value, int) else np.maximum(value, least)


def _choices(op: Op, read: Reader) -> list[tuple[Register, Value]]:
    """Each view that some lane chooses, after a mask of the lanes that do."""
    selector, *views = op.operands
    index = read(selector) if op.name == "choose" else 1 - read(selector)
    last = len(views) - 1
    if isinstance(index, int):
        return [(True, views[index if 0 <= index < last else last])]
    index = np.where((index < 0) | (index > last), last, index)
    return [(index == number, views[number]) for number in np.unique(index)]


def _window(op: Op, indices: Sequence[Register], read: Reader) -> list[Register]:
    _, offsets, _, steps = op.groups
    if steps:
        indices = [i * read(step) for i, step in zip(indices, steps, strict=True)]
    return [i + read(offset) for i, offset in zip(indices, offsets, strict=True)]


def _strided(op: Op, indices: Sequence[Register], read: Reader) -> list[Register]:
    terms = zip(indices, op.args("strides"), strict=True)
    return [sum((i * read(stride) for i, stride in terms), read(op.arg("offset")))]


def _linear(indices: Sequence[Register], extents: Sequence[Register]) -> Register:
    offset: Register = 0
    for index, extent in zip(indices, extents, strict=True):
        offset = offset * extent + index
    return offset


def _locate_reshaped(
    op: Op, indices: Sequence[Register], read: Reader, valid: Register
) -> Iterator[Piece]:
    source = op.arg("src")
    new, old = extents_of(op.value, read), extents_of(source, read)
    if all(isinstance(n, int) for n in (*new, *old)) and (
        [n for n in new if n != 1] == [n for n in old if n != 1]
    ):
        kept = (index for index, n in zip(indices, new, strict=True) if n != 1)
        yield from locate(
            source, [0 if n == 1 else next(kept) for n in old], read, valid
        )
        return
    position = _linear(indices, new)
    valid = both(valid, within(position, math.prod(old)))
    if not sources_of(source):
        yield Piece(source, position, valid)
        return
    unravelled = []
    for extent in reversed(old):
        position, index = divmod(position, _at_least(extent, 1))
        unravelled.append(index)
    yield from locate(source, unravelled[::-1], read, valid)
