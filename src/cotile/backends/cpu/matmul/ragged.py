"""A few rows times an edge tile, which is thin once the missing part is left out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ....ir import F32, as_int
from ...addressing import Box
from ..tiles.context import Context
from ..tiles.moves import emit_fill
from .driver import Operands
from .thin import MOST_ROWS


@contextmanager
def trimmed(ctx: Context, operands: Operands) -> Iterator[Operands]:
    """The operands to multiply within, cut to the rows and columns that B has.

    B reads as zeros beyond those, so they matter only if A is not finite.
    """
    acc, a, right = operands.acc, operands.a, operands.b
    if not (
        isinstance(acc, Box)
        and isinstance(a, Box)
        and isinstance(right, Box)
        and acc.elem is F32
        and not (operands.out or operands.meta or operands.needed or operands.tf32)
        and ctx.bounds.at_most(acc.extents[0], MOST_ROWS)
        and as_int(a.extents[1]) is not None
        and not as_int(ctx.views.is_whole(right))
    ):
        yield operands
        return
    b, views = ctx.b, ctx.views
    probe = b.var(b.const(0, F32))

    def emit_probe() -> None:
        with (
            ctx.loop(0, a.extents[0]) as row,
            ctx.loop(0, a.extents[1], independent=True, reorder=True) as k,
        ):
            value = b.cast(ctx.load(a.elem, views.locate(a, (row, k))), F32)
            b.set(probe, b.get(probe) + value * 0.0)

    ctx.branch(~views.is_whole(right), emit_probe)
    finite = b.cmp_eq(b.get(probe), 0.0)
    depth, columns = (
        b.select(finite, views.most(end, 0), extent)
        for end, extent in zip(right.high, right.extents, strict=True)
    )
    rows, width = acc.extents
    a = replace(a, high=(a.high[0], views.least(a.high[1], depth)))
    yield replace(operands, a=a, needed=(rows, columns))
    if operands.zeroed:
        rest = views.crop(acc, (0, columns), (rows, width - columns))
        ctx.branch(columns < width, lambda: emit_fill(ctx, rest, b.const(0, F32)))
