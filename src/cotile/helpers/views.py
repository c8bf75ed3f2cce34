"""Tensors in global memory or LDS that a lane reads and writes by coordinates."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from math import gcd
from typing import TYPE_CHECKING, TypeVar

from ..ir import I64, IRBuilder, PtrType, ScalarType, Value, VectorType
from ..ir.builder import Index, Operand
from ..ir.misuse import bad_call
from .descriptors import Located, TensorDescriptor
from .indices import NARROW_LIMIT, as_index, builder_of, dot, known, shifted
from .transforms import Transform, pad

if TYPE_CHECKING:
    from .windows import TileWindow

_View = TypeVar("_View", bound="TensorView")
_WIDEST_BYTES = 16
# As an unsigned offset, this is past the end of every buffer that a view makes.
_NOWHERE = -NARROW_LIMIT


def _where(b: IRBuilder, valid: Value | None) -> AbstractContextManager[object]:
    return nullcontext() if valid is None else b.scf_if(valid)


@dataclass(frozen=True, eq=False)
class TensorView:
    """The tensor that `desc` describes, at `base`.

    An element that `desc` calls invalid reads as 0, and a store to it is dropped.
    Nothing else is checked: `bounded` adds the extents.
    """

    base: Value
    desc: TensorDescriptor

    @property
    def dtype(self) -> ScalarType:
        return self.desc.dtype or _pointee(self.base)

    @property
    def shape(self) -> tuple[Index | None, ...]:
        return self.desc.shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    def transform(self: _View, *transforms: Transform) -> _View:
        return replace(self, desc=self.desc.transform(*transforms))

    def bounded(self: _View, *axes: int) -> _View:
        """This view, invalid outside its extents along `axes`, or along all."""
        names, pads = self.desc.upper_names, []
        for axis in axes or range(self.rank):
            if self.shape[axis] is None:
                raise bad_call(f"{names[axis]!r} has no known extent: use `pad`")
            pads.append(pad(names[axis], 0, self.shape[axis]))
        return self.transform(*pads)

    def tile(self, lengths: Sequence[int], origin: Sequence[Index]) -> TileWindow:
        from .windows import make_tile_window

        return make_tile_window(self, lengths, origin)

    def locate(self, b: IRBuilder, indices: Sequence[Index]) -> Located:
        return self.desc.locate(b, indices)

    def load_scalar(self, b: IRBuilder, indices: Sequence[Index]) -> Value:
        return self._read(b, self.locate(b, indices), self.dtype, False)

    def store_scalar(
        self, b: IRBuilder, indices: Sequence[Index], value: Operand
    ) -> None:
        self._write(b, self.locate(b, indices), self._scalar(b, value), False)

    def atomic_add(
        self, b: IRBuilder, indices: Sequence[Index], value: Operand
    ) -> None:
        offset, valid = self.locate(b, indices)
        with _where(b, valid):
            b.global_atomic_add(self._pointer(), offset, self._scalar(b, value))

    def load_vec(
        self,
        b: IRBuilder,
        indices: Sequence[Index],
        n: int,
        *,
        aligned: bool = False,
        axis: int = -1,
    ) -> Value:
        """The `n` elements from `indices` on along `axis`, in one access if possible.

        `aligned` promises that the elements start at a multiple of `n`, in memory and
        in each coordinate that they advance, and are all valid or all invalid.
        """
        width, parts = self._width(b, n, aligned, axis), []
        type = self.dtype if width == 1 else VectorType(self.dtype, width)
        for start in range(0, n, width):
            place = self.locate(b, self._moved(b, indices, axis, start))
            parts.append(self._read(b, place, type, aligned))
        return joined(b, parts)

    def store_vec(
        self,
        b: IRBuilder,
        indices: Sequence[Index],
        value: Value,
        n: int | None = None,
        *,
        aligned: bool = False,
        axis: int = -1,
    ) -> None:
        """Write a vector where `load_vec` reads one. `n`, if given, is its length."""
        type = value.type
        if not isinstance(type, VectorType) or n not in (None, type.count):
            b.refuse(f"expected a vector of {n or 'some'} elements, not {type}")
        self._check_elem(b, value)
        width = self._width(b, type.count, aligned, axis)
        for start in range(0, type.count, width):
            place = self.locate(b, self._moved(b, indices, axis, start))
            self._write(b, place, part_of(b, value, start, width), aligned)

    def _moved(
        self, b: IRBuilder, indices: Sequence[Index], axis: int, delta: int
    ) -> list[Index]:
        moved = list(indices)
        if delta:
            moved[axis] = shifted(b, moved[axis], delta, self.shape[axis])
        return moved

    def _scalar(self, b: IRBuilder, value: Operand) -> Value:
        scalar = b.operand(value, self.dtype)
        if not isinstance(scalar.type, ScalarType):
            b.refuse(f"expected one element, not {scalar.type}", "use `store_vec`")
        self._check_elem(b, scalar)
        return scalar

    def _check_elem(self, b: IRBuilder, value: Value) -> None:
        if value.elem is not self.dtype:
            message = f"{self.desc.name} holds {self.dtype}, not {value.elem}"
            b.refuse(message, "convert the value with `cast`")

    def _width(self, b: IRBuilder, n: int, aligned: bool, axis: int) -> int:
        """The elements of one access."""
        if n < 1 or not -self.rank <= axis < self.rank:
            b.refuse(f"{self.desc.name} has no {n} elements along axis {axis}")
        return n if self.desc.is_contiguous(axis, n if aligned else None) else 1

    def _pointer(self) -> Value:
        return self.base

    def _read(
        self, b: IRBuilder, place: Located, type: ScalarType | VectorType, aligned: bool
    ) -> Value:
        def load() -> Value:
            if isinstance(type, ScalarType):
                return b.global_load(self.base, offset, type)
            align = None if aligned else 1
            return b.global_load_vN(
                self.base, offset, type.elem, type.count, align=align
            )

        offset, valid = place
        if valid is None:
            return load()
        zero = b.blank(self.dtype)
        cell = b.var(
            b.spread(zero, type.count) if isinstance(type, VectorType) else zero
        )
        with b.scf_if(valid):
            b.set(cell, load())
        return b.get(cell)

    def _write(self, b: IRBuilder, place: Located, value: Value, aligned: bool) -> None:
        (offset, valid), type = place, value.type
        count = type.count if isinstance(type, VectorType) else 1
        with _where(b, valid):
            align = None if aligned else 1
            b.global_store_vN(self.base, offset, value, count, align=align)


@dataclass(frozen=True, eq=False)
class BufferView(TensorView):
    """A view through AMD's buffer resource `base`, whose masks need no branches."""

    pointer: Value

    def locate(self, b: IRBuilder, indices: Sequence[Index]) -> Located:
        return self.desc.locate(b, indices, narrow=True)

    def byte_offset(self, b: IRBuilder, place: Located) -> Value:
        """The `voffset` of an element: out of range if the element is invalid."""
        offset, valid = place
        position = b.mul(offset, self.dtype.size)
        return position if valid is None else b.select(valid, position, _NOWHERE)

    def _width(self, b: IRBuilder, n: int, aligned: bool, axis: int) -> int:
        # The range check goes by dwords, so a wide access must start on one.
        if not aligned and self.dtype.size < 4:
            return min(super()._width(b, n, aligned, axis), 1)
        return gcd(
            super()._width(b, n, aligned, axis), _WIDEST_BYTES // self.dtype.size
        )

    def _pointer(self) -> Value:
        return self.pointer

    def _read(
        self, b: IRBuilder, place: Located, type: ScalarType | VectorType, aligned: bool
    ) -> Value:
        return b.buffer_load(self.base, self.byte_offset(b, place), 0, type)

    def _write(self, b: IRBuilder, place: Located, value: Value, aligned: bool) -> None:
        b.buffer_store(self.base, self.byte_offset(b, place), 0, value)


def joined(b: IRBuilder, parts: Sequence[Value]) -> Value:
    """One vector from scalars, or from vectors."""
    if isinstance(parts[0].type, ScalarType):
        return b.vec_pack(parts, parts[0].elem)
    whole = parts[0]
    for part in parts[1:]:
        whole = b.vec_concat(whole, part)
    return whole


def part_of(b: IRBuilder, vector: Value, start: int, n: int) -> Value:
    """`n` elements of a vector: a scalar if `n` is 1."""
    return b.vec_extract(vector, start) if n == 1 else b.vec_slice(vector, start, n)


def _pointee(base: Value) -> ScalarType:
    b = builder_of(base)
    if not isinstance(base.type, PtrType):
        b.refuse(f"a view needs a pointer, not {base.type}")
    return base.type.pointee


def make_global_view(
    base: Value,
    shape: Sequence[Index | None],
    dtype: ScalarType | None = None,
    *,
    strides: Sequence[Index] | None = None,
    coord_names: Sequence[str] | None = None,
) -> TensorView:
    """The array at the pointer `base`: row-major, or with `strides` in elements."""
    pointee = _pointee(base)
    desc = TensorDescriptor.naive(
        base.name or "the view",
        shape,
        dtype=dtype or pointee,
        strides=strides,
        coord_names=coord_names,
    )
    return TensorView(base, desc)


def make_lds_view(
    b: IRBuilder,
    *,
    dtype: ScalarType,
    shape: Sequence[int],
    strides: Sequence[int] | None = None,
    name_hint: str = "smem",
    coord_names: Sequence[str] | None = None,
) -> TensorView:
    """A new array in shared memory. Longer `strides` pad its rows."""
    desc = TensorDescriptor.naive(
        name_hint, shape, dtype=dtype, strides=strides, coord_names=coord_names
    )
    if desc.span is None or min(strides or (0,)) < 0:
        b.refuse("an array in LDS needs constant extents, and strides of at least 0")
    storage = shape if strides is None else [desc.span]
    return TensorView(b.smem_alloc(dtype, storage, name_hint), desc)


def make_buffer_view(
    base: Value,
    shape: Sequence[Index],
    dtype: ScalarType | None = None,
    *,
    strides: Sequence[Index] | None = None,
    coord_names: Sequence[str] | None = None,
) -> BufferView:
    """As `make_global_view`, through a buffer resource of AMD's.

    `base` is a pointer, or what `buffer_rsrc` made of one. A view must span less than
    2 GiB: more is refused here, or else fails the launch.
    """
    made = getattr(base, "op", None)
    pointer = made.arg("ptr") if made and made.name == "amd.buffer" else base
    view = make_global_view(
        pointer, shape, dtype, strides=strides, coord_names=coord_names
    )
    b, desc = builder_of(base), view.desc
    lasts = [b.sub(as_index(b, extent, I64), 1) for extent in shape]
    size = b.mul(b.add(dot(b, lasts, desc.strides, I64), 1), view.dtype.size)
    fits = b.cmp_lt(size, NARROW_LIMIT)
    for stride in desc.strides:
        fits = b.land(fits, b.cmp_ge(as_index(b, stride, I64), 0))
    message = f"{desc.name} has a negative stride or spans 2 GiB, which no buffer can"
    hint = "use `make_global_view`, or a buffer for each block's part of the tensor"
    if known(fits) == 0:
        b.refuse(message, hint)
    b.require(fits, message, hint=hint)
    resource = b.buffer_rsrc(base, b.max(size, 0)) if base is pointer else base
    return BufferView(resource, desc, pointer)
