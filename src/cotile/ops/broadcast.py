"""Walking tensors of any strides together, along as few axes as possible."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

Ints = tuple[int, ...]


class Layout(NamedTuple):
    """Strides count elements."""

    shape: Ints
    strides: Ints

    def expanded(self, shape: Ints) -> Layout:
        """With the stride 0 on each axis that is broadcast."""
        new = len(shape) - len(self.shape)
        axes = zip(self.shape, self.strides, shape[new:], strict=True)
        kept = (stride if own == extent else 0 for own, stride, extent in axes)
        return Layout(shape, (0,) * new + tuple(kept))


def broadcast_shape(shapes: Sequence[Ints]) -> Ints | None:
    """None if the shapes disagree."""
    columns = zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1)
    extents = [set(column) - {1} or {1} for column in columns]
    if any(len(choice) > 1 for choice in extents):
        return None
    return tuple(choice.pop() for choice in reversed(extents))


def memory_order(layouts: Sequence[Layout]) -> Ints:
    """The axes, outermost first, of the first layout among those that repeat least."""

    def repeated_axes(layout: Layout) -> int:
        return sum(n > 1 and not step for n, step in zip(*layout, strict=True))

    shape, strides = min(layouts, key=repeated_axes)
    moving = [axis for axis, stride in enumerate(strides) if stride]
    ranked = iter(sorted(moving, key=lambda axis: (-abs(strides[axis]), -shape[axis])))
    return tuple(next(ranked) if stride else n for n, stride in enumerate(strides))


def dense(shape: Ints, order: Ints) -> Layout:
    strides, step = [0] * len(shape), 1
    for axis in reversed(order):
        strides[axis] = step
        step *= max(shape[axis], 1)
    return Layout(shape, tuple(strides))


def merged(layouts: Sequence[Layout], order: Ints, rank: int) -> list[Layout] | None:
    """Layouts of one shape, in `order`, as just `rank` axes. None if they need more."""
    extents: list[int] = []
    steps: list[list[int]] = []
    for axis in order:
        if (extent := layouts[0].shape[axis]) == 1:
            continue
        inner = [layout.strides[axis] for layout in layouts]
        if steps and steps[-1] == [stride * extent for stride in inner]:
            extent *= extents.pop()
            steps.pop()
        extents.append(extent)
        steps.append(inner)
    if (spare := rank - len(extents)) < 0:
        return None
    shape = (1,) * spare + tuple(extents)
    steps = [[1] * len(layouts)] * spare + steps
    return [Layout(shape, strides) for strides in zip(*steps, strict=True)]
