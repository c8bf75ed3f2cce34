"""Sparsity metadata, from each of its layouts to canonical nibbles.

Canonical metadata has a row for each row of A, with a nibble for each four elements of
K, low nibbles first. The prepacked layouts of u32 words differ from it as follows.

`v1`, for 16-bit operands: in each band of 16 rows, word `[2 * r + h, k]` holds half `h`
of the canonical word `[r, k]` in its low bits, and of `[r + 8, k]` in its high bits.
For 8-bit operands `v1` is canonical.

`v2` stores the words of `v1` band by band. For 16-bit operands they are ordered by
column and then row. For 8-bit operands they are ordered by pair of columns, row modulo
8, column of the pair, and half of the band.
"""

from __future__ import annotations

from ...analysis.roots import roots_of
from ...diagnostics import Note
from ...ir import U16, U32, ScalarType, Value, as_int
from ..errors import refuse
from ..program import Prepack
from ..syntax import nodes as n
from .context import Context
from .extents import cropped, extents_of, warn_unless
from .values import spell_tensor

_BAND = 16
_MOST_COPIES = 8


def _layout(ctx: Context, at: n.Node) -> Prepack | None:
    asked, calls = ctx.setting.options.prepack, ctx.setting.cpp.prepack_calls
    if asked is None and len(calls) < 2:
        return next(iter(calls), None)
    if asked is not None and (asked in calls or not calls):
        return asked
    notes = [
        Note(f"the host packs as {name} here", call.location)
        for name, call in calls.items()
    ]
    message = (
        f"the option asks for the prepack layout {asked}, which the host does not use"
    )
    if asked is None:
        message = "the host uses both prepack layouts"
    hint = "pass --use-prepack for the layout v1, or --use-prepack-v2 for v2"
    refuse(at, "sparse-layout", message, hint, *notes)


def _notice_parameter(ctx: Context, at: n.Node, meta: Value, elem: ScalarType) -> None:
    """`v2` moves words between tiles, so it is undone on the parameter itself."""
    root = roots_of(meta)[0]
    for _ in range(_MOST_COPIES):
        root = ctx.copied_from.get(root, root) if root.op else root
    if root.op is not None or root.tensor.rank != 2:
        hint = "pass the packed metadata as a parameter of rank 2, and copy tiles of it"
        refuse(at, "sparse-layout", "this metadata comes from no parameter", hint)
    ctx.setting.hindsight.metadata.setdefault(root.name, elem)


def unshuffled(ctx: Context, at: n.Node, words: Value, elem: ScalarType) -> Value:
    """A parameter in the layout `v2`, viewed in the layout `v1`."""
    b, (rows, columns) = ctx.b, extents_of(ctx, words)
    width = 1 if elem.size == 2 else 2
    holds = b.cmp_eq(rows % _BAND, 0) & b.cmp_eq(columns % width, 0)
    hint = f"pass a multiple of {_BAND} rows and of {width} columns"
    message = "metadata of shape [", rows, ", ", columns, "] cannot be in the layout v2"
    ctx.check(at, holds, "sparse-layout", hint, *message)
    if width == 1:
        ordered = b.permute(b.reshape(words, [rows // _BAND, columns, _BAND]), 0, 2, 1)
    else:
        stored = b.reshape(words, [rows // _BAND, columns // 2, 8, 2, 2])
        ordered = b.permute(stored, 0, 4, 2, 1, 3)
    return b.reshape(ordered, [rows, columns])


def _from_v1(ctx: Context, at: n.Node, meta: Value) -> Value:
    b, (rows, columns) = ctx.b, extents_of(ctx, meta)
    hint = f"take tiles of a multiple of {_BAND} rows"
    message = "a tile of ", rows, " rows cuts through prepacked metadata"
    ctx.check(at, b.cmp_eq(rows % _BAND, 0), "sparse-layout", hint, *message)
    halves = b.alloc(U16, [rows, columns * 2], "frag", "metadata")
    with b.apply(rows, columns * 2) as (row, half):
        word = b.load(meta, [row // _BAND * _BAND + row % 8 * 2 + half % 2, half // 2])
        shift = b.cast(row // 8 % 2 * 16, U32)
        b.store(halves, [row, half], b.cast(word >> shift, U16))
    return halves


def _tile(ctx: Context, at: n.Node, meta: Value, rows: Value, columns: Value) -> Value:
    """Metadata of another shape than A needs is read from its origin."""
    b, has = ctx.b, extents_of(ctx, meta)
    fits = b.cmp_eq(has[0], rows) & b.cmp_eq(has[1], columns)
    hint = "take a tile with a nibble for each four elements of K, for each row of A"
    shapes = (
        "the metadata is [",
        has[0],
        ", ",
        has[1],
        "], but A takes [",
        rows,
        ", ",
        columns,
    )
    warn_unless(ctx, at, fits, "metadata-shape", hint, *shapes, "] from its origin")
    source = ctx.loaded_from.get(meta, meta)
    if as_int(fits) != 0 or source.op is None or source.op.name != "window":
        return cropped(ctx, meta, [rows, columns])
    return b.window(source.op.arg("src"), source.op.args("offsets"), [rows, columns])


def metadata(ctx: Context, node: n.Mma, meta: Value, a: Value) -> Value:
    """Canonical metadata for `a`, which is [M, K / 2]."""
    b, at = ctx.b, node.operands[3]
    if not meta.elem.is_integer or meta.elem.bits < 8:
        message = f"{spell_tensor(meta)} cannot hold sparsity metadata"
        refuse(at, "type-mismatch", message, "pass metadata of u8 or u32")
    layout = _layout(ctx, at) if meta.elem is U32 else None
    if layout == "v2":
        _notice_parameter(ctx, at, meta, a.elem)
    rows, half_depth = extents_of(ctx, a)
    is_16_bit, columns = a.elem.size == 2, meta.tensor.shape[1] or 0
    if (
        meta.elem is U32
        and is_16_bit
        and not layout
        and as_int(half_depth) == 8 * columns
    ):
        # The instructions of K = 16 use only the low half of each word.
        low = b.alloc(U16, extents_of(ctx, meta), "frag", "metadata")
        b.copy(meta, low, engine="mma")
        meta = low
    meta = _tile(ctx, at, meta, rows, b.cdiv(half_depth * 2, meta.elem.bits))
    return _from_v1(ctx, at, meta) if layout and is_16_bit else meta
