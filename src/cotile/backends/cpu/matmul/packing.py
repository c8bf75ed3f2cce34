"""Bringing operands into the layouts and the type that the microkernel reads."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ....arch.cpu import CACHE_LINE
from ....ir import Value
from ...addressing import Box
from ..tiles.context import Context
from ..tiles.moves import casts_between, emit_copy
from ..tiles.routines import Casts, transposed
from .shapes import Shape
from .terms import Count, Terms

# Rows of B that are read side by side, so that each panel is written in long runs.
_BAND = 8


def panel_rows(terms: Terms, words: Count) -> Count:
    """The rows of a panel: its words, and then what `Starts` or `Padding` writes."""
    return terms.whole(words) + int(terms.is_offset)


@dataclass(frozen=True)
class Pack:
    """`(packed, src, stride, words, panels)`: whole panels from contiguous rows."""

    shape: Shape
    terms: Terms
    casts: Casts

    def emit(self, ctx: Context, *params: Value) -> None:
        packed, src, stride, words, panels = params
        b, width, group = ctx.b, self.shape.width, self.terms.group
        with (
            b.scf_for(0, words, _BAND) as band,
            b.scf_for(0, panels) as panel,
            b.scf_for(band, b.min(band + _BAND, words)) as k,
        ):
            rows = [
                b.ptr_add(src, (k * group + n) * stride + panel * width)
                for n in range(group)
            ]
            for row in rows:
                for column in range(0, width, CACHE_LINE // self.casts[0].size):
                    b.prefetch(b.ptr_add(row, _BAND * group * stride + column))
            to = b.ptr_add(packed, (panel * panel_rows(self.terms, words) + k) * width)
            registers = self.terms.load_across(b, rows, self.casts, self.shape.vectors)
            for n, register in enumerate(registers):
                b.ptr_store(b.ptr_add(to, n * self.shape.lanes), register)


@dataclass(frozen=True)
class PackColumns:
    """As `Pack`, from contiguous columns of at least a register of words."""

    shape: Shape
    terms: Terms
    casts: Casts

    def emit(self, ctx: Context, *params: Value) -> None:
        packed, src, stride, words, panels = params
        b, width, lanes = ctx.b, self.shape.width, self.shape.lanes
        with (
            b.scf_for(0, panels) as panel,
            b.scf_for(0, width, lanes) as column,
            b.scf_for(0, words, lanes) as start,
        ):
            # The last square overlaps the one before it.
            k = b.min(start, words - lanes)
            at = b.ptr_add(
                src, (panel * width + column) * stride + k * self.terms.group
            )
            lines = []
            for _ in range(lanes):
                b.prefetch(b.ptr_add(at, lanes * stride))
                lines.append(self.terms.load_along(b, at, self.casts))
                at = b.ptr_add(at, stride)
            to = b.ptr_add(
                packed, (panel * panel_rows(self.terms, words) + k) * width + column
            )
            for n, line in enumerate(transposed(b, lines)):
                b.ptr_store(b.ptr_add(to, n * width), line)


@dataclass(frozen=True)
class Starts:
    """`(packed, words, panels)`: the last row of each panel, which undoes an offset."""

    shape: Shape
    terms: Terms

    def emit(self, ctx: Context, *params: Value) -> None:
        (packed, words, panels), b, terms = params, ctx.b, self.terms
        zero, width = b.const(0, terms.sums), self.shape.width
        columns = range(0, width, terms.lanes)
        with b.scf_for(0, panels) as panel:
            first = b.ptr_add(packed, panel * panel_rows(terms, words) * width)
            cells = [b.var(zero) for _ in columns]
            with b.scf_for(0, words) as k:
                for cell, column in zip(cells, columns, strict=True):
                    at = b.ptr_add(first, k * width + column)
                    terms.emit_add(ctx, cell, zero, b.ptr_load(at, terms.words))
            for cell, column in zip(cells, columns, strict=True):
                b.ptr_store(b.ptr_add(first, words * width + column), -b.get(cell))


@dataclass(frozen=True)
class Padding:
    """`(packed, words, panels)`: the rows of zeros that fill a panel's last matrix."""

    shape: Shape
    terms: Terms

    def emit(self, ctx: Context, *params: Value) -> None:
        (packed, words, panels), b, terms = params, ctx.b, self.terms
        size, start = (n * self.shape.width for n in (panel_rows(terms, words), words))
        with b.scf_for(0, panels) as panel, b.scf_for(start, size, terms.lanes) as n:
            b.ptr_store(b.ptr_add(packed, panel * size + n), b.const(0, terms.words))


def emit_pack(
    ctx: Context, shape: Shape, terms: Terms, packed: Value, src: Box, via: Casts
) -> None:
    """Store a block of B as panels of words, with zeros wherever it has no element."""
    b, views = ctx.b, ctx.views
    depth, columns = src.extents
    words = b.cdiv(depth, terms.group)
    rows_exist = views.is_whole(replace(src, high=(src.high[0], columns)))
    rows_exist = views.all_of(rows_exist, b.cmp_eq(depth % terms.group, 0))
    by_rows = b.cmp_eq(src.strides[1], 1)
    by_columns = b.cmp_eq(src.strides[0], 1) & (words >= shape.lanes)
    fast = views.all_of(rows_exist, by_rows | by_columns)
    whole = b.select(fast, views.most(src.high[1], 0) // shape.width, 0)
    casts = casts_between(src, *via, terms.factor)

    def call(routine: type[Pack | PackColumns], axis: int) -> None:
        args = packed, src.ptr, src.strides[axis], words, whole
        ctx.call(routine(shape, terms, casts), *args)

    ctx.branch(
        whole > 0,
        lambda: ctx.branch(
            by_rows, lambda: call(Pack, 0), lambda: call(PackColumns, 1)
        ),
    )
    count = b.cdiv(columns, shape.width)
    if not ctx.bounds.at_most(count, whole):
        with ctx.loop(whole, count) as panel:
            column = panel * shape.width
            to = b.ptr_add(packed, column * panel_rows(terms, words))
            part = views.crop(src, (0, column), (words * terms.group, shape.width))
            _emit_any_panel(ctx, shape, terms, to, part, via)
    if terms.is_offset:
        ctx.call(Starts(shape, terms), packed, words, count)
    elif terms.matrix:
        ctx.call(Padding(shape, terms), packed, words, count)


def _emit_any_panel(
    ctx: Context, shape: Shape, terms: Terms, to: Value, src: Box, via: Casts
) -> None:
    data = ctx.scratch("panel", terms.factor, *src.extents) if terms.group > 1 else to
    emit_copy(ctx, ctx.views.buffer(terms.factor, data, src.extents), src, via)
    if terms.group > 1:
        words = src.extents[0] // terms.group
        ctx.call(Pack(shape, terms, (terms.factor,)), to, data, shape.width, words, 1)
