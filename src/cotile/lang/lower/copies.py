"""`dma` and `tma` statements."""

from __future__ import annotations

from collections.abc import Sequence

from ...analysis.roots import roots_of
from ...ir import Value, as_int
from ...ir.declare import Attr
from ..errors import refuse
from ..syntax import nodes as n
from ..syntax.words import TYPE_NAMES
from ..text.tokens import Token
from . import futures
from .buffers import allocate, space_named
from .builder import depends_on
from .context import Context
from .events import bind_future, events_of
from .extents import check_extents, extents_of, warn_unless
from .operands import (
    as_tensor,
    check_count,
    check_rank,
    constant,
    converted,
    items,
    scalar,
)
from .values import Future, FutureVariable, Tensor, spell_tensor

_SWIZZLES = (32, 64, 128)


def swizzle_of(ctx: Context, node: n.Modified) -> int:
    modifier = node.modifier("swiz", "swizzle")
    if modifier is None or not modifier.args:
        return 0 if modifier is None else _SWIZZLES[-1]
    check_count(modifier, modifier.at.text, len(modifier.args), 1)
    width = constant(ctx, modifier.args[0], "a swizzle")
    if width not in _SWIZZLES:
        message = f"a swizzle is 32, 64 or 128 bytes, not {width}"
        refuse(modifier.args[0], "modifier", message, "write .swiz<32>, <64> or <128>")
    return width


class _Padding:
    """`dma.pad<low, high, between, value>`: a fill, and a copy into a window."""

    def __init__(self, ctx: Context, config: n.Modifier, source: Value) -> None:
        check_count(config, "dma.pad", len(config.args), 4)
        *lists, value = config.args
        self._low, high, between = (self._amounts(ctx, arg, source) for arg in lists)
        self._value = converted(ctx, value, scalar(ctx, value), source.elem)
        self._inner = extents_of(ctx, source)
        self._steps = [gap + 1 for gap in between]
        self.extents = [
            before + extent + ctx.b.max(extent - 1, 0) * gap + after
            for before, extent, gap, after in zip(
                self._low, self._inner, between, high, strict=True
            )
        ]
        check_extents(ctx, config, self.extents)

    @staticmethod
    def _amounts(ctx: Context, node: n.Expr, source: Value) -> list[Value]:
        amounts = [item.value for item in items(ctx, [node])]
        check_rank(node, len(amounts), source.tensor.rank, "the padding")
        for amount in amounts:
            hint = "pad by 0 or more, and crop with a view"
            ctx.check(
                node, amount >= 0, "invalid-extent", hint, "the padding is ", amount
            )
        return amounts

    def emit(self, ctx: Context, destination: Value) -> Value:
        """Fill the destination, and give the part of it that the source goes to."""
        ctx.b.fill(destination, self._value)
        steps = self._steps if any(as_int(step) != 1 for step in self._steps) else []
        return ctx.b.window(destination, self._low, self._inner, steps)


def _transposed(ctx: Context, config: n.Modifier, source: Value) -> Value:
    order = [item.constant for item in items(ctx, config.args)]
    check_rank(config, len(order), source.tensor.rank, "the order of axes")
    axes = [axis for axis in order if axis is not None]
    if sorted(axes) != list(range(len(order))):
        hint = f"name each axis from 0 to {len(order) - 1} once, as a constant"
        refuse(config, "modifier", "this is not an order of the source's axes", hint)
    return ctx.b.permute(source, *axes)


def _check_ends(
    ctx: Context, node: n.Copy, source: Tensor, extents: Sequence[Value], target: Tensor
) -> None:
    src, dst = source.value, target.value
    ends = f"from {spell_tensor(src)} to {spell_tensor(dst)}"
    if src.tensor.rank != dst.tensor.rank:
        hint = "reshape one end with span_as or sqz"
        refuse(node, "rank-mismatch", f"cannot copy {ends}: the ranks differ", hint)
    if src.elem is not dst.elem:
        hint = f"copy to a buffer of {TYPE_NAMES[src.elem]}, and convert its elements"
        refuse(
            node, "type-mismatch", f"cannot copy {ends}: the element types differ", hint
        )
    for axis, (has, room) in enumerate(zip(extents, extents_of(ctx, dst), strict=True)):
        sizes = (
            f"axis {axis} of the source has extent ",
            has,
            ", and of the destination ",
            room,
        )
        # A destination that the user cut to a run-time size crops the source.
        if as_int(room) is not None or target.is_chunk:
            hint = "make the destination as large, or take a smaller view of the source"
            ctx.check(node, has <= room, "shape-mismatch", hint, *sizes)
        if source.is_chunk and as_int(has) is None and as_int(room) is not None:
            hint = "pass sizes that divide evenly, or tile with subspan(...).at"
            fills = (has >= room) | ctx.b.cmp_eq(has, 0)
            warn_unless(ctx, node, fills, "chunk-smaller", hint, *sizes)


def _notice_race(ctx: Context, source: Value, destination: Value) -> None:
    """A lone level whose instances each stage their own tile must be blocks."""
    level, body = ctx.place.guessed, ctx.place.body
    if level is None or body is None or destination.tensor.space != "shared":
        return
    if (
        not ctx.place.in_role
        and depends_on(source, body.args)
        and not depends_on(destination, body.args)
    ):
        ctx.setting.hindsight.blocks.add(level)


def _attributes(ctx: Context, node: n.Copy) -> dict[str, Attr]:
    eviction = node.modifier("evict_first", "evict_last")
    multicast = node.modifier("multicast")
    if multicast is not None and (eviction or ctx.place.cluster is None):
        hint = (
            "put the launch inside 'parallel c by N : cluster', and drop eviction hints"
        )
        refuse(multicast, "modifier", "this copy cannot be a multicast", hint)
    return {
        "asynchronous": node.modifier("async") is not None,
        "engine": node.at.text,
        "swizzle": swizzle_of(ctx, node),
        "multicast": multicast is not None,
        "evict": eviction.at.text.removeprefix("evict_") if eviction else "normal",
    }


def _new_destination(
    ctx: Context,
    node: n.Copy,
    storage: Token,
    variable: FutureVariable | None,
    like: Value,
    extents: list[Value],
) -> Value:
    space = space_named(storage.text)
    if variable is not None and ctx.on_device == (space != "global"):
        return futures.owned_buffer(ctx, node, variable, like, extents, space)
    name = node.result.text if node.result else ""
    return allocate(ctx, storage, like.elem, extents, space, name)


def copy(ctx: Context, node: n.Copy) -> None:
    ctx.require_collective(node, "a copy")
    if node.src is None or node.dst is None:
        futures.declare_placeholder(ctx, node)
        return
    source = as_tensor(ctx, node.src, ctx.evaluate(node.src))
    if config := node.modifier("transp"):
        source = Tensor(_transposed(ctx, config, source.value), source.is_chunk)
    config = node.modifier("pad")
    padding = _Padding(ctx, config, source.value) if config else None
    extents = padding.extents if padding else extents_of(ctx, source.value)
    variable = futures.variable_for(ctx, node.result)
    if isinstance(node.dst, Token):
        target = Tensor(
            _new_destination(ctx, node, node.dst, variable, source.value, extents)
        )
    else:
        target = as_tensor(ctx, node.dst, ctx.evaluate(node.dst))
    if variable is not None or not isinstance(node.dst, Token):
        _check_ends(ctx, node, source, extents, target)
    future = _emit(ctx, node, source.value, target.value, padding)
    if node.result is not None:
        is_owned = isinstance(node.dst, Token) and ctx.on_device == (
            node.dst.text != "global"
        )
        futures.bind(ctx, node.result, variable, future, is_owned=is_owned)


def _emit(
    ctx: Context, node: n.Copy, src: Value, dst: Value, padding: _Padding | None
) -> Future:
    b, attributes = ctx.b, _attributes(ctx, node)
    is_load = (src.tensor.space, dst.tensor.space) == ("global", "shared")
    if node.kind == "load" and not is_load:
        message = f"tma.load cannot copy from {src.tensor.space} to {dst.tensor.space}"
        refuse(node, "storage", message, "it loads global to shared: else use tma.copy")
    modifier = node.modifier("async")
    if modifier is not None and not modifier.args and node.result is None:
        hint = "write 'f = ...' and 'wait f;', or remove .async"
        refuse(node, "future-use", "nothing can wait for this asynchronous copy", hint)
    events = [events_of(ctx, arg) for arg in (modifier.args if modifier else ())]
    handles = [futures.handle_of(ctx, arg, ctx.evaluate(arg)) for arg in node.after]
    after = [handle for handle in handles if handle is not None]
    _notice_race(ctx, src, dst)
    ctx.copied_from.update(dict.fromkeys(roots_of(dst), roots_of(src)[0]))
    b.loc = node.location
    if padding is not None:
        for earlier in after:
            b.await_future(earlier)
        after = []
    handle = b.copy(
        src, padding.emit(ctx, dst) if padding else dst, after, **attributes
    )
    for event in events:
        assert handle is not None
        bind_future(ctx, event, handle)
    return Future(handle, dst, is_load and node.at.text == "tma")
