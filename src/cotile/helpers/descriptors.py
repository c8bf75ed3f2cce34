"""Where each element of a tensor lies, by named coordinates."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ..ir import I32, I64, IRBuilder, ScalarType, Value
from ..ir.builder import Index
from ..ir.misuse import bad_call
from .indices import NARROW_LIMIT, alike, both, dot, known, packed_strides
from .transforms import Bound, Transform

# An offset in elements, and whether the element exists. None means that it does.
Located = tuple[Value, Value | None]


@dataclass(frozen=True, eq=False)
class TensorDescriptor:
    """A strided array with the axes `axes`, seen through `transforms`.

    The first of `lengths` may be None, for a count of rows that nobody states.
    """

    name: str
    axes: tuple[str, ...]
    lengths: tuple[Index | None, ...]
    strides: tuple[Index, ...]
    dtype: ScalarType | None = None
    transforms: tuple[Transform, ...] = ()

    @classmethod
    def naive(
        cls,
        name: str,
        lengths: Sequence[Index | None],
        *,
        dtype: ScalarType | None = None,
        strides: Sequence[Index] | None = None,
        coord_names: Sequence[str] | None = None,
    ) -> TensorDescriptor:
        """Row-major unless `strides` are given. The axes are d0, d1... unless named."""
        axes = tuple(coord_names or (f"d{i}" for i in range(len(lengths))))
        if strides is None:
            strides = packed_strides([n for n in lengths[1:] if n is not None])
        if not len(axes) == len(set(axes)) == len(lengths) == len(strides):
            raise bad_call(
                f"{name} needs a length, a stride and a name of its own for each axis, "
                f"but has {list(lengths)}, {list(strides)} and {list(axes)}"
            )
        if any((known(length) or 0) < 0 for length in lengths):
            raise bad_call(f"{name} cannot have the lengths {list(lengths)}")
        return cls(name, axes, tuple(lengths), tuple(strides), dtype)

    def transform(self, *transforms: Transform) -> TensorDescriptor:
        """Add transforms, in any order: their names connect them."""
        made = replace(self, transforms=(*self.transforms, *transforms))
        made._check()
        return made

    def _check(self) -> None:
        lower = Counter(name for t in self.transforms for name in t.lower)
        used = {*self.axes, *(name for t in self.transforms for name in t.upper)}
        bounded = [bound.name for bound in self._bounds]
        for name in (*lower, *bounded):
            if name not in used:
                names = ", ".join(sorted(used))
                raise bad_call(f"{self.name} has no coordinate {name!r}, but {names}")
            if lower[name] > 1:
                raise bad_call(f"two transforms of {self.name} compute {name!r}")
        if len(self._steps) < sum(bool(t.lower) for t in self.transforms):
            raise bad_call(f"the transforms of {self.name} form a cycle")

    @cached_property
    def _bounds(self) -> list[Bound]:
        return [bound for t in self.transforms for bound in t.bounds]

    @cached_property
    def _sources(self) -> dict[str, Transform]:
        return {name: t for t in self.transforms for name in t.lower}

    @cached_property
    def _steps(self) -> list[Transform]:
        """The transforms that compute, each after those that it needs."""
        pending, steps = [t for t in self.transforms if t.lower], list[Transform]()
        while ready := [
            t
            for t in pending
            if not any(self._sources.get(name) in pending for name in t.upper)
        ]:
            steps += ready
            pending = [t for t in pending if t not in ready]
        return steps

    def _uppermost(self, names: Sequence[str]) -> Iterator[str]:
        for name in names:
            source = self._sources.get(name)
            yield from self._uppermost(source.upper) if source else (name,)

    @cached_property
    def upper_names(self) -> tuple[str, ...]:
        """The coordinates that `offset` takes, in the order of their axes."""
        return tuple(dict.fromkeys(self._uppermost(self.axes)))

    @cached_property
    def shape(self) -> tuple[Index | None, ...]:
        """The extent of each of `upper_names`, or None where nothing states it."""
        extents = dict(zip(self.axes, self.lengths, strict=True))
        for step in reversed(self._steps):
            if type(step) is Transform:
                extents[step.upper[0]] = extents.get(step.lower[0])
            extents.update(zip(step.upper, step.extents, strict=False))
        return tuple(extents.get(name) for name in self.upper_names)

    @cached_property
    def span(self) -> int | None:
        """The elements from the lowest address to the highest, if known by now."""
        total = 1
        for length, stride in zip(self.lengths, self.strides, strict=True):
            count, step = known(length), known(stride)
            if count is None or step is None:
                return None
            total += max(count - 1, 0) * abs(step)
        return total

    def offset(self, b: IRBuilder, /, **coords: Index) -> Located:
        """An element's offset and validity.

        The offset is an i64, unless the whole array is known to be within an i32.
        """
        if coords.keys() != set(self.upper_names):
            wanted, given = ", ".join(self.upper_names), ", ".join(coords) or "none"
            b.refuse(f"{self.name} takes the coordinates {wanted}, not {given}")
        return self.locate(b, [coords[name] for name in self.upper_names])

    def locate(
        self, b: IRBuilder, indices: Sequence[Index], *, narrow: bool = False
    ) -> Located:
        """As `offset`, by position. `narrow` promises that an i32 is enough."""
        if len(indices) != len(self.upper_names):
            count = len(self.upper_names)
            b.refuse(f"{self.name} takes {count} indices, not {len(indices)}")
        coords = dict(zip(self.upper_names, indices, strict=True))
        valid = self._within(b, coords, None)
        for step in self._steps:
            lower = step.apply(b, [coords[name] for name in step.upper], valid)
            fresh = dict(zip(step.lower, lower, strict=True))
            valid = self._within(b, fresh, valid)
            coords |= fresh
        type = I32 if narrow or (self.span or NARROW_LIMIT) < NARROW_LIMIT else I64
        return dot(b, [coords[axis] for axis in self.axes], self.strides, type), valid

    def _within(
        self, b: IRBuilder, coords: dict[str, Index], valid: Value | None
    ) -> Value | None:
        for name, lo, hi in self._bounds:
            if name in coords and lo is not None:
                valid = both(b, valid, b.cmp_ge(*alike(b, coords[name], lo)))
            if name in coords and hi is not None:
                valid = both(b, valid, b.cmp_lt(*alike(b, coords[name], hi)))
        return valid

    def is_contiguous(self, axis: int, block: int | None = None) -> bool:
        """Whether neighbours along `axis` are so in memory, and valid alike.

        `block` promises that they lie in an aligned block that no bound divides.
        """
        name: str | None = self.upper_names[axis]
        limited = {n for n, lo, hi in self._bounds if lo is not None or hi is not None}
        while name is not None and (block or name not in limited):
            users = [step for step in self._steps if name in step.upper]
            if name in self.axes:
                return not users and known(self.strides[self.axes.index(name)]) == 1
            name = users[0].carries(name, block) if len(users) == 1 else None
        return False
