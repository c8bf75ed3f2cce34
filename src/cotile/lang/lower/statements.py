"""Blocks, jumps, printing and the calls that are statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack

from ...ir import U64, Const, Value
from ..errors import refuse
from ..syntax import nodes as n
from . import events, foreign, fragments, signature
from .builtins import BUILTINS
from .context import Context, Partial
from .operands import check_count, condition, mismatch
from .runs import scaled_runs
from .values import Address, Scalar, Tuple


def run_all(ctx: Context, statements: Sequence[n.Stmt]) -> None:
    starts = scaled_runs(statements)
    with ExitStack() as rest:
        for statement in statements:
            if ctx.b.is_terminated:
                if not ctx.place.is_dead:
                    rest.enter_context(ctx.unreachable())
                else:
                    ctx.b.region.ops.pop()
            for run in starts.get(statement, ()):
                ctx.partials[run.name] = Partial(ctx.b.region, run)
            ctx.run(statement)
        for run in (run for runs in starts.values() for run in runs):
            ctx.partials.pop(run.name, None)


def block(ctx: Context, node: n.Block) -> None:
    with ctx.scope():
        run_all(ctx, node.statements)


def declarations(ctx: Context, node: n.Declarations) -> None:
    for item in node.items:
        ctx.run(item)


def intrinsic(ctx: Context, node: n.Intrinsic) -> None:
    ctx.scopes[-1].intrinsics.append(node.at.text[1:])


def jump(ctx: Context, node: n.Jump) -> None:
    kind = node.at.text
    if kind in ("break", "continue"):
        if not ctx.place.can_break:
            hint = "use it in a 'foreach' or 'while' of the same parallel level"
            refuse(node, "misplaced", f"there is no loop for this '{kind}'", hint)
        ctx.b.emit(kind)
        return
    ctx.require_collective(node, f"'{kind}'")
    if kind == "yield":
        ctx.require_device(node, "'yield'")
        ctx.b.exit()
    else:
        signature.give_result(ctx, node)


def _printed(ctx: Context, node: n.Expr) -> list[str | Value]:
    if isinstance(node, n.Text):
        return [node.value]
    found = ctx.evaluate(node)
    if isinstance(found, Scalar):
        return [found.value]
    if isinstance(found, Address):
        return [ctx.b.bitcast(found.value, U64)]
    if not isinstance(found, Tuple):
        mismatch(node, "something to print", found, "print its elements, or its .span")
    marks = "[]" if found.is_shape else "{}"
    parts = [part for item in found.items for part in (", ", item.value)]
    return [marks[0], *parts[1:], marks[1]]


def _at_compile_time(part: str | Value) -> str:
    if isinstance(part, str):
        return part
    return str(part.value).lower() if isinstance(part, Const) else part.name or "?"


def print_values(ctx: Context, node: n.Print) -> None:
    parts = [part for arg in node.args for part in _printed(ctx, arg)]
    if not node.at_compile_time:
        ctx.b.print(*parts, "\n" if node.at.text == "println" else "")
    elif not ctx.place.is_dead:
        text = "".join(map(_at_compile_time, parts)).rstrip("\n")
        ctx.findings.warn(
            node, "compile-time-print", text, "remove it when you are done"
        )


def _assert(ctx: Context, node: n.Call) -> None:
    check_count(node, "assert", len(node.args), 2)
    holds, message = condition(ctx, node.args[0]), node.args[1]
    if not isinstance(message, n.Text):
        hint = 'write assert(condition, "message")'
        refuse(message, "type-mismatch", "the message of an assert is a string", hint)
    text = f"assertion failed: {message.value}".removesuffix(": ")
    hint = "change the sizes or values that the condition tests"
    if holds.constant == 0 and not (
        holds.origin or ctx.place.is_guarded or ctx.place.is_dead
    ):
        refuse(node, "static-assertion", text, hint)
    ctx.b.loc = node.location
    ctx.b.require(holds.value, text, hint=hint)


_COLLECTIVES: dict[str, Callable[[Context, n.Call], None]] = {
    "copy": fragments.copy,
    "all_reduce_sum": fragments.all_reduce,
    **dict.fromkeys(("reduce_sum", "reduce_max", "reduce_min"), fragments.reduce),
    **dict.fromkeys(("__bar_arrive", "__bar_sync"), events.named_barrier),
}


def evaluate(ctx: Context, node: n.Evaluate) -> None:
    call = node.value
    name = (
        call.callee.name
        if isinstance(call, n.Call) and isinstance(call.callee, n.Name)
        else ""
    )
    prefixes = tuple(prefix for scope in ctx.scopes for prefix in scope.intrinsics)
    if isinstance(call, n.ForeignCall):
        foreign.call(ctx, call)
    elif not isinstance(call, n.Call) or name in BUILTINS:
        ctx.evaluate(call)
    elif name == "assert":
        _assert(ctx, call)
    elif name in _COLLECTIVES or name.startswith("__lib_"):
        ctx.require_collective(call, f"'{name}'")
        _COLLECTIVES.get(name, fragments.library_map)(ctx, call)
    elif name and name.startswith(prefixes):
        foreign.call(ctx, n.ForeignCall(call.at, name, None, call.args))
    else:
        hint = "call a C++ function with 'call', as in 'call f(x);'"
        refuse(
            call,
            "undeclared-name",
            f"'{name or call.at.text}' is not a built-in statement",
            hint,
        )
