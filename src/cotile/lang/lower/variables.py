"""Scalars that are assigned, and how those of the host reach a launch."""

from __future__ import annotations

from ...diagnostics import Note
from ...ir import Value
from ..errors import Located, refuse
from .context import Context, Launch
from .values import Variable


def _here(ctx: Context, at: Located, variable: Variable) -> Variable:
    """The variable itself or, in a launch, that launch's copy of a host variable."""
    b, launch = ctx.b, ctx.place.launch
    if variable.left_in is not None and not (launch and variable in launch.copies):
        note = Note(
            "each instance assigned its own copy here", variable.left_in.location
        )
        hint = "collect results in a buffer, or declare the variable inside the level"
        message = f"'{variable.cell.name}' has no single value after the launch"
        refuse(at, "misplaced", message, hint, note)
    if launch is None or variable.on_device:
        return variable
    if variable not in launch.copies:
        with b.ahead_in(launch.host):
            value = b.get(variable.cell)
        with b.ahead_in(launch.op.body):
            cell = b.var(value, variable.cell.name)
        launch.copies[variable] = Variable(cell, variable.type, on_device=True)
    return launch.copies[variable]


def read(ctx: Context, at: Located, variable: Variable) -> Value:
    return ctx.b.get(_here(ctx, at, variable).cell)


def write(ctx: Context, at: Located, variable: Variable, value: Value) -> None:
    b, launch = ctx.b, ctx.place.launch
    if launch is None:
        variable.left_in = None
    copy = _here(ctx, at, variable)
    b.set(copy.cell, value)
    if launch is None or copy is variable:
        return
    if not launch.is_single:
        variable.left_in = at
        return
    if copy.echo is None:
        with b.ahead_in(launch.host):
            copy.echo = b.alloc(variable.type, [1], "global", variable.cell.name)
            b.store(copy.echo, [0], b.get(variable.cell))
    b.store(copy.echo, [0], value)


def bring_back(ctx: Context, launch: Launch) -> None:
    """After a launch of a single instance, the host sees what that assigned."""
    for variable, copy in launch.copies.items():
        if copy.echo is not None:
            launch.op.attrs["asynchronous"] = False
            ctx.b.set(variable.cell, ctx.b.load(copy.echo, [0]))
