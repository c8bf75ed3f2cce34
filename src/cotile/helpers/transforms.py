"""Maps from the *upper* coordinates of a kernel to *lower* ones, nearer memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..ir import I64, IRBuilder, PtrType, Value
from ..ir.builder import Index
from ..ir.misuse import bad_call
from .indices import alike, as_index, dot, known, packed_strides, product


class Bound(NamedTuple):
    """A coordinate is valid if `lo <= it < hi`. None sets no limit."""

    name: str
    lo: Index | None
    hi: Index | None


@dataclass(frozen=True, eq=False)
class Transform:
    """By itself it only renames and bounds. `extents` are those of `upper`, if any."""

    upper: tuple[str, ...] = ()
    lower: tuple[str, ...] = ()
    bounds: tuple[Bound, ...] = ()
    extents: tuple[Index, ...] = ()

    def apply(
        self, b: IRBuilder, upper: Sequence[Index], valid: Value | None
    ) -> Sequence[Index]:
        """The lower coordinates. Only where `valid` holds may memory be read."""
        return upper

    def carries(self, name: str, block: int | None) -> str | None:
        """The one lower coordinate that grows by 1 when `name` does, if there is one.

        With `block`, only steps within an aligned block of so many need to do so.
        """
        return self.lower[0]


@dataclass(frozen=True, eq=False, kw_only=True)
class _Embed(Transform):
    strides: tuple[Index, ...]
    offset: Index = 0

    def apply(
        self, b: IRBuilder, upper: Sequence[Index], valid: Value | None
    ) -> Sequence[Index]:
        return [dot(b, [*upper, self.offset], [*self.strides, 1], I64)]

    def carries(self, name: str, block: int | None) -> str | None:
        stride = self.strides[self.upper.index(name)]
        return self.lower[0] if known(stride) == 1 else None


@dataclass(frozen=True, eq=False, kw_only=True)
class _Unmerge(Transform):
    dims: tuple[Index, ...]

    def apply(
        self, b: IRBuilder, upper: Sequence[Index], valid: Value | None
    ) -> Sequence[Index]:
        rest, digits = upper[0], list[Index]()
        for dim in reversed(self.dims[1:]):
            whole, base = alike(b, rest, dim)
            digits.insert(0, b.mod(whole, base))
            rest = b.div(whole, base)
        return [rest, *digits]

    def carries(self, name: str, block: int | None) -> str | None:
        last = known(self.dims[-1])
        return self.lower[-1] if block and last and last % block == 0 else None


@dataclass(frozen=True, eq=False, kw_only=True)
class _Indirect(Transform):
    table: Value
    base: Index

    def apply(
        self, b: IRBuilder, upper: Sequence[Index], valid: Value | None
    ) -> Sequence[Index]:
        type = self.table.type
        if not isinstance(type, PtrType) or not type.pointee.is_integer:
            b.refuse(f"the table of `indirect` must point to integers, not be {type}")
        entry = b.add(as_index(b, self.base, I64), as_index(b, upper[0], I64))
        if valid is None:
            return [b.global_load(self.table, entry, type.pointee)]
        return [b.masked_global_load(self.table, entry, valid, 0, type.pointee)]

    def carries(self, name: str, block: int | None) -> str | None:
        return None


def pass_through(coord: str, into: str | None = None) -> Transform:
    """`coord` as it is, or as another name for `into`."""
    return pad(coord) if into in (None, coord) else Transform((coord,), (str(into),))


def pad(coord: str, lo: Index | None = None, hi: Index | None = None) -> Transform:
    """Only `lo <= coord < hi` is valid. The limits may be the kernel's values."""
    return Transform(bounds=(Bound(coord, lo, hi),))


pad_dynamic = pad


def embed(
    upper: Sequence[str],
    into: str,
    strides: Sequence[Index],
    offset: Index = 0,
    lo: Index | None = None,
    hi: Index | None = None,
) -> Transform:
    """`into = offset + sum(upper * strides)`, valid if `lo <= into < hi`."""
    names, bounds = _one_each(upper, strides, "strides"), (Bound(into, lo, hi),)
    return _Embed(names, (into,), bounds, strides=tuple(strides), offset=offset)


def merge(upper: Sequence[str], into: str, dims: Sequence[Index]) -> Transform:
    """`into` is the row-major position of `upper` in an array of the shape `dims`."""
    names, strides = _one_each(upper, dims, "dims"), packed_strides(dims[1:])
    return _Embed(names, (into,), extents=tuple(dims), strides=strides)


def unmerge(upper: str, into: Sequence[str], dims: Sequence[Index]) -> Transform:
    """`into` are the coordinates of row-major position `upper` in the shape `dims`."""
    names = _one_each(into, dims, "dims")
    if any(isinstance(dim, int) and dim < 1 for dim in dims):
        raise bad_call(f"cannot unmerge {upper!r} into {list(dims)}: use extents > 0")
    extent = product(dims[0], packed_strides(dims[1:])[0])
    return _Unmerge((upper,), names, extents=(extent,), dims=tuple(dims))


def indirect(
    upper: str,
    into: str,
    table: Value,
    base: Index = 0,
    max_idx: Index | None = None,
) -> Transform:
    """`into = table[base + upper]`. With `max_idx`, valid if `0 <= upper < max_idx`.

    The table is not read for a coordinate that is already known to be invalid.
    """
    bounds = () if max_idx is None else (Bound(upper, 0, max_idx),)
    return _Indirect((upper,), (into,), bounds, table=table, base=base)


def _one_each(
    names: Sequence[str], numbers: Sequence[Index], what: str
) -> tuple[str, ...]:
    if isinstance(names, str) or not names or len(names) != len(numbers):
        raise bad_call(f"give a list of {len(numbers)} names for {what}, not {names!r}")
    return tuple(names)
