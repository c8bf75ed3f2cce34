"""Copying between tensors of one shape, with any strides and any alignment."""

from __future__ import annotations

from ....ir import I64, PTR, U8, IRBuilder, Value, VectorType
from ..abi import ARG
from ..structs import Struct
from . import libc
from .function import is_zero, native, return_if
from .memory import cotile_alloc, cotile_product
from .overlap import axis_of, rank_of

_ELEMENT_SIZES = (1, 2, 4, 8)

# A transposing copy works in squares, so that it uses each cache line that it touches.
_TILE = 32

# Two axes of a copy: their extents, and their strides on either side.
_PLANE = Struct(
    rows=I64, columns=I64, to_row=I64, to_column=I64, from_row=I64, from_column=I64
)


@native(PTR, I64, PTR, I64, I64, I64, inline=True)
def copy_run(
    b: IRBuilder,
    to: Value,
    to_step: Value,
    source: Value,
    source_step: Value,
    count: Value,
    size: Value,
) -> None:
    for known in _ELEMENT_SIZES:
        with b.scf_if(b.cmp_eq(size, known)):
            with b.scf_for(0, count) as index:
                # A vector of bytes needs no alignment.
                place = b.ptr_add(source, index * source_step)
                element = b.ptr_load(place, VectorType(U8, known))
                b.ptr_store(b.ptr_add(to, index * to_step), element)
            b.ret()


@native(PTR, PTR, PTR, I64)
def copy_plane(
    b: IRBuilder, plane: Value, to: Value, source: Value, size: Value
) -> None:
    rows, columns, to_row, to_column, from_row, from_column = (
        _PLANE.load(b, plane, name) for name in _PLANE.names
    )
    with b.scf_if(b.cmp_eq(to_column, size) & b.cmp_eq(from_column, size)):
        with b.scf_for(0, rows) as row:
            line = b.ptr_add(source, row * from_row)
            libc.memcpy.run(b, b.ptr_add(to, row * to_row), line, columns * size)
        b.ret()
    with (
        b.scf_for(0, rows, _TILE) as top,
        b.scf_for(0, columns, _TILE) as left,
        b.scf_for(top, b.min(top + _TILE, rows)) as row,
    ):
        copy_run.run(
            b,
            b.ptr_add(to, row * to_row + left * to_column),
            to_column,
            b.ptr_add(source, row * from_row + left * from_column),
            from_column,
            b.min(columns - left, _TILE),
            size,
        )


@native(PTR, PTR, PTR, PTR, PTR, I64, I64)
def copy_planes(
    b: IRBuilder,
    plane: Value,
    to_arg: Value,
    source_arg: Value,
    to: Value,
    source: Value,
    size: Value,
    axis: Value,
) -> None:
    """Walk the axes from `axis` down to the last two, which `plane` describes."""
    with b.scf_if(axis >= rank_of(b, to_arg) - 2):
        copy_plane.run(b, plane, to, source, size)
        b.ret()
    extent, to_stride = axis_of(b, to_arg, axis)
    _, source_stride = axis_of(b, source_arg, axis)
    with b.scf_for(0, extent) as index:
        places = (
            b.ptr_add(to, index * to_stride),
            b.ptr_add(source, index * source_stride),
        )
        copy_planes.run(b, plane, to_arg, source_arg, *places, size, axis + 1)


@native(PTR, PTR, I64)
def cotile_copy_tensor(b: IRBuilder, to: Value, source: Value, size: Value) -> None:
    """Copy between two `ARG`s whose elements have `size` bytes."""
    plane = b.stack(_PLANE.size)
    libc.memset.run(b, plane, 0, _PLANE.size)
    for back, name in ((2, "row"), (1, "column")):
        axis = rank_of(b, to) - back
        _PLANE.store(b, plane, f"{name}s", 1)
        with b.scf_if(axis >= 0):
            extent, stride = axis_of(b, to, axis)
            _PLANE.store(b, plane, f"{name}s", extent)
            _PLANE.store(b, plane, f"to_{name}", stride)
            _PLANE.store(b, plane, f"from_{name}", axis_of(b, source, axis)[1])
    places = ARG.load(b, to, "data"), ARG.load(b, source, "data")
    copy_planes.run(b, plane, to, source, *places, size, 0)


@native(PTR, PTR, PTR, I64)
def make_dense(
    b: IRBuilder, call: Value, to: Value, source: Value, size: Value
) -> None:
    """Point `to`, which equals `source`, at a row-major copy; or fail the launch."""
    rank, total = rank_of(b, to), b.var(size)
    with b.scf_for(0, rank) as back:
        axis = rank - 1 - back
        ARG.store(b, to, "strides", b.get(total), axis)
        b.set(total, cotile_product(b, b.get(total), axis_of(b, to, axis)[0]))
    data = cotile_alloc(b, call, b.get(total))
    return_if(b, is_zero(b, data))
    ARG.store(b, to, "data", data)
    cotile_copy_tensor.run(b, to, source, size)
