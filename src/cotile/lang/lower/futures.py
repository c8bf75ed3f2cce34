"""Futures: naming them, their destinations, and `dma.any`, `swap` and `rotate`.

A future that is assigned once is an IR value. Any other is a cell, beside a second cell
that says which view of a `Pool` is its destination.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from ...ir import Region, TensorType, Value
from ...ir.ops.tile import static_shape
from ...ir.types import Space
from ..errors import Located, refuse
from ..syntax import nodes as n
from ..text.tokens import Token
from .context import Context
from .values import (
    Future,
    FutureCells,
    FutureVariable,
    Meaning,
    Poison,
    Pool,
    spell_tensor,
)


def _cells(ctx: Context, variable: FutureVariable) -> FutureCells:
    """A host's placeholder starts afresh in each parallel level that uses it."""
    b, cells = ctx.b, variable.cells
    is_foreign = ctx.on_device and not variable.on_device
    if cells and b.is_visible(cells.handle) and cells.on_device == ctx.on_device:
        return cells
    home = (ctx.place.body if is_foreign else None) or variable.home
    names = ctx.setting.survey.swapped_with.get(variable.name)
    pool = ctx.pools.get(names[0]) if names else None
    if pool is None or pool.home not in _regions_on_this_side(ctx):
        pool = Pool(home, names or [variable.name])
        ctx.pools[pool.names[0]] = pool
    with b.ahead_in(home):
        handle = b.var(b.compute("no_future"), variable.name)
        slot = b.var(b.index(pool.names.index(variable.name)))
    variable.cells = FutureCells(handle, slot, pool, ctx.on_device)
    return variable.cells


def _regions_on_this_side(ctx: Context) -> list[Region]:
    regions, launch = ctx.b.open_regions, ctx.place.launch
    return regions[regions.index(launch.op.body) :] if launch else regions


def _new_variable(ctx: Context, name: Token) -> FutureVariable:
    variable = FutureVariable(name.text, ctx.on_device, ctx.b.region)
    ctx.declare(name, variable)
    if ctx.on_device:
        _cells(ctx, variable)
    return variable


def declare_placeholder(ctx: Context, node: n.Copy) -> None:
    if node.result is None:
        refuse(node, "future-use", "a placeholder needs a name", "write 'f = dma.any;'")
    ctx.placeholders.append((_new_variable(ctx, node.result), node.result))


def check_placeholders(ctx: Context) -> None:
    for variable, name in ctx.placeholders:
        if not variable.is_used and not ctx.findings.error_count:
            message = f"the placeholder {name!r} is never assigned or swapped"
            ctx.findings.error(name, "future-use", message, "remove it")


def variable_for(ctx: Context, name: Token | None) -> FutureVariable | None:
    """The variable that `name = ...` assigns, or None if it names a future once."""
    if name is None:
        return None
    found = ctx.find(name.text)
    if isinstance(found, FutureVariable):
        return found
    if isinstance(found, Poison):
        ctx.lookup(name)
    if name.text in ctx.setting.survey.swapped_with:
        return _new_variable(ctx, name)
    return None


def _mixed(at: Located, variable: FutureVariable, first: Value, other: str) -> NoReturn:
    message = f"'{variable.name}' would hold both {spell_tensor(first)} and {other}"
    hint = "give futures that are swapped or assigned again one kind of destination"
    refuse(at, "future-use", message, hint)


def owned_buffer(
    ctx: Context,
    at: Located,
    variable: FutureVariable,
    like: Value,
    extents: list[Value],
    space: Space,
) -> Value:
    """The destination of `variable = ... => space`: the buffer that it owns now."""
    b, cells = ctx.b, _cells(ctx, variable)
    pool = cells.pool
    if pool.kind == "empty":
        with b.ahead_in(pool.home):
            carried = b.carry(extents)
            if carried is None:
                message = f"'{variable.name}' is declared before this shape is known"
                hint = "declare the future after the values that give its shape"
                refuse(at, "future-use", message, hint)
            pool.views = [
                b.alloc(like.elem, carried, space, name) for name in pool.names
            ]
        pool.kind = "owned"
    wanted = TensorType(like.elem, static_shape(extents), space)
    if pool.kind != "owned":
        hint = "name the destination of every copy into these futures, or of none"
        refuse(at, "future-use", f"'{variable.name}' also has named destinations", hint)
    if pool.views[0].type != wanted:
        _mixed(at, variable, pool.views[0], spell_tensor(Value(wanted)))
    return _current(ctx, cells)


def _current(ctx: Context, cells: FutureCells) -> Value:
    pool = cells.pool
    if pool.kind == "owned" and len(pool.views) == 1:
        return pool.views[0]
    pool.choices.append(ctx.b.choose(ctx.b.get(cells.slot), pool.views))
    return pool.choices[-1]


def bind(
    ctx: Context,
    name: Token,
    variable: FutureVariable | None,
    future: Future,
    *,
    is_owned: bool = False,
) -> None:
    """Give a future its name."""
    if variable is None:
        ctx.declare(name, future)
        return
    b, cells = ctx.b, _cells(ctx, variable)
    b.set(
        cells.handle, b.compute("no_future") if future.handle is None else future.handle
    )
    variable.is_used, variable.is_tma_load = True, future.is_tma_load
    variable.is_asynchronous = variable.is_asynchronous or future.handle is not None
    variable.latest = None
    if future.data is not None:
        variable.latest = future.data, b.region, ctx.place.loop
    if not is_owned:
        _remember(ctx, name, variable, future.data)


def _alternatives(ctx: Context, view: Value | None) -> tuple[Sequence[Value], Value]:
    """The views that a destination may be, and the position of the one that it is."""
    if view is not None and view.op is not None and view.op.name == "choose":
        return view.op.args("views"), view.op.arg("index")
    return [] if view is None else [view], ctx.b.index(0)


def _remember(
    ctx: Context, at: Located, variable: FutureVariable, view: Value | None
) -> None:
    """Add a named destination to the pool, and point the variable's slot at it."""
    b, cells = ctx.b, _cells(ctx, variable)
    pool = cells.pool
    if pool.kind == "owned":
        _mixed(at, variable, pool.views[0], "a named destination")
    views, position = _alternatives(ctx, view)
    with b.ahead_in(pool.home):
        carried = b.carry(views) or []
    if not carried or any(other.type != carried[0].type for other in pool.views[:1]):
        if pool.choices:
            _refuse_lost(at, variable)
        pool.kind = "lost"
    if pool.kind != "lost":
        b.set(cells.slot, position + len(pool.views))
        pool.kind, pool.views = "named", pool.views + carried
        _widen_choices(ctx, pool)


def _widen_choices(ctx: Context, pool: Pool) -> None:
    """An earlier use in an enclosing loop may meet the new destination next time."""
    regions = ctx.b.open_regions
    depth = regions.index(pool.home) + 1
    later = set(pool.home.ops[-1].walk()) if pool.choices and regions[depth:] else set()
    for choice in pool.choices:
        if choice.op is not None and choice.op in later:
            choice.op.groups = choice.op.groups[0], tuple(pool.views)


def _refuse_lost(at: Located, variable: FutureVariable) -> NoReturn:
    message = f"the destination of '{variable.name}' changes from copy to copy"
    hint = "name the view itself in place of the future's .data"
    refuse(at, "future-use", message, hint)


def data_of(ctx: Context, at: Located, future: Future | FutureVariable) -> Value:
    """The destination of the copy behind a future."""
    if isinstance(future, Future):
        if future.data is None:
            hint = "name the accumulator instead"
            refuse(at, "future-use", "the future of an mma has no data", hint)
        return future.data
    if future.latest is not None:
        view, region, loop = future.latest
        if region in ctx.b.open_regions and loop is ctx.place.loop:
            return view
    cells = _cells(ctx, future)
    if cells.pool.kind == "lost":
        _refuse_lost(at, future)
    if cells.pool.kind == "empty":
        message = f"'{future.name}' has no destination here"
        refuse(at, "future-use", message, "assign a copy to it first")
    return _current(ctx, cells)


def handle_of(ctx: Context, at: Located, future: Meaning) -> Value | None:
    """What to wait for, or None for a synchronous copy."""
    if isinstance(future, FutureVariable):
        handle = ctx.b.get(_cells(ctx, future).handle)
        return None if future.is_asynchronous is False else handle
    if not isinstance(future, Future):
        hint = "name the result of an asynchronous copy or mma"
        refuse(at, "type-mismatch", f"expected a future, found {future}", hint)
    return future.handle


def rotate(ctx: Context, node: n.Rotate) -> None:
    """Each future takes what the next one held, and the last what the first held."""
    b, variables = ctx.b, [_swappable(ctx, name) for name in node.names]
    all_cells = [_cells(ctx, variable) for variable in variables]
    kinds = {v.is_asynchronous for v in variables} - {None}
    if len(kinds) > 1:
        hint = "make all of their copies .async, or none"
        refuse(
            node, "future-use", "synchronous and asynchronous futures are swapped", hint
        )
    if len({cells.pool for cells in all_cells}) > 1 or len(set(variables)) < len(
        variables
    ):
        hint = "declare distinct futures side by side, with dma.any if need be"
        refuse(node, "future-use", "these futures cannot be exchanged", hint)
    held = [(b.get(cells.handle), b.get(cells.slot)) for cells in all_cells]
    for cells, (handle, slot) in zip(all_cells, [*held[1:], held[0]], strict=True):
        b.set(cells.handle, handle)
        b.set(cells.slot, slot)
    is_tma_load = any(variable.is_tma_load for variable in variables)
    for variable in variables:
        variable.is_asynchronous = next(iter(kinds), None)
        variable.is_used, variable.is_tma_load, variable.latest = (
            True,
            is_tma_load,
            None,
        )


def _swappable(ctx: Context, name: Token) -> FutureVariable:
    found = ctx.lookup(name)
    if not isinstance(found, FutureVariable):
        hint = "only the results of copies, and placeholders, can be exchanged"
        refuse(name, "type-mismatch", f"expected a future, found {found}", hint)
    return found
