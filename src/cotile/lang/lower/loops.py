"""`with`, `foreach`, `apply`, `while` and `if`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

from ...ir import I1, I64, Const, Value
from ..errors import counted, give_up, refuse
from ..limits import MAX_NESTING
from ..syntax import nodes as n
from ..text.tokens import Token
from . import foreign
from .context import Context
from .extents import check_bounded, check_extents, not_negative
from .operands import as_items, check_count, condition, integer, positive
from .values import LOOP, MUTABLE, Counter, Counters, Meaning, Scalar, Tuple


def bounds_of(ctx: Context, binding: n.Binding) -> list[Scalar]:
    found = as_items(ctx, binding.bounds, ctx.evaluate_index(binding.bounds))
    if binding.parts is not None and len(binding.parts) != len(found):
        names = counted(len(binding.parts), "variable")
        message = f"{names} cannot take {counted(len(found), 'bound')}"
        refuse(binding, "rank-mismatch", message, "name one variable for each bound")
    check_bounded(ctx, binding.bounds, [bound.value for bound in found])
    for bound in found:
        if not bound.origin:
            check_extents(ctx, binding.bounds, [bound.value], "a bound")
    return [Scalar(bound.value, bound.origin) for bound in found]


def declare_binding(
    ctx: Context, binding: n.Binding, parts: Sequence[Meaning], whole: Meaning
) -> None:
    """A name for a single bound is that one variable."""
    if binding.name is not None:
        ctx.declare(binding.name, parts[0] if len(parts) == 1 else whole)
    for name, part in zip(binding.parts or (), parts, strict=False):
        ctx.declare(name, part)


def _declare_counters(ctx: Context, binding: n.Binding) -> list[Counter]:
    counters = [Counter(bound, ctx.b.index(0)) for bound in bounds_of(ctx, binding)]
    for counter in counters:
        counter.linked.append(counter)
    declare_binding(ctx, binding, counters, Counters(counters))
    return counters


def _counters_named(ctx: Context, name: Token) -> list[Counter]:
    found = ctx.lookup(name)
    if not isinstance(found, Counter | Counters):
        hint = f"write 'foreach i in {name.text}', or declare it with 'with'"
        refuse(name, "type-mismatch", f"{name!r} is not a variable of 'with'", hint)
    return found.items if isinstance(found, Counters) else [found]


def with_in(ctx: Context, node: n.With) -> None:
    with ctx.scope():
        for binding in node.bindings:
            _declare_counters(ctx, binding)
        for pair in node.links:
            _link(ctx, *pair)
        ctx.run_body(node.body)


def _link(ctx: Context, left: Token, right: Token) -> None:
    """`where left <-> right`: a loop over either moves both."""
    for name in (left, right):
        if name.text not in ctx.scopes[-1].names:
            hint = "link two variables that this 'with' declares"
            refuse(
                name,
                "undeclared-name",
                f"{name!r} is not declared by this 'with'",
                hint,
            )
    firsts, seconds = _counters_named(ctx, left), _counters_named(ctx, right)
    hint = "link variables with the same bounds"
    if len(firsts) != len(seconds):
        refuse(left, "rank-mismatch", f"{left!r} and {right!r} differ in rank", hint)
    for first, second in zip(firsts, seconds, strict=True):
        one, other = first.bound.value, second.bound.value
        message = f"{left!r} has the bound ", one, f", but {right!r} has ", other
        ctx.check(left, ctx.b.cmp_eq(one, other), "shape-mismatch", hint, *message)
        if second.linked is not first.linked:
            first.linked += second.linked
            for counter in second.linked:
                counter.linked = first.linked


def _range(ctx: Context, header: n.Binding | n.Range, counter: Counter) -> list[Value]:
    """Start, stop and step. The stop is written as an offset from the bound."""
    fields = (
        [header.start, header.stop, header.step]
        if isinstance(header, n.Range)
        else [None] * 3
    )
    start, stop, step = (
        ctx.b.index(default) if field is None else integer(ctx, field).value
        for field, default in zip(fields, (0, 0, 1), strict=True)
    )
    hint = "count upwards; to end early, write the offset second, as in i(:-1)"
    ctx.check(
        fields[2] or header, step > 0, "invalid-extent", hint, "the step is ", step
    )
    return [start, counter.bound.value + stop, step]


def _unroll(ctx: Context, node: n.Foreach, counter: Counter) -> int:
    modifier = node.modifier("unroll")
    if modifier is None or not modifier.args:
        return 1 if modifier is None else 0
    check_count(modifier, "unroll", len(modifier.args), 1)
    factor, bound = (
        positive(ctx, modifier.args[0], "an unroll factor"),
        counter.bound.constant,
    )
    if bound is not None and factor > bound:
        message = f"a loop of {bound} iterations cannot be unrolled {factor} times"
        refuse(modifier, "modifier", message, "write ': unroll' to unroll it whole")
    return factor


@contextmanager
def _count(
    ctx: Context, node: n.Foreach, header: n.Binding | n.Range, counter: Counter
) -> Iterator[None]:
    b, before = ctx.b, counter.value
    if len(b.open_regions) > MAX_NESTING:
        message = f"loops nest more than {MAX_NESTING} deep"
        give_up(header.location, "limit", message, "merge some loops")
    if not isinstance(before, Const):
        hint = "declare a second variable for the inner loop"
        refuse(
            header,
            "misplaced",
            "a loop around this one already runs over this variable",
            hint,
        )
    bounds, body = _range(ctx, header, counter), b.new_region(I64)
    body.args[0].name, b.loc = (
        header.at.text if header.at.kind == "name" else "",
        header.location,
    )
    b.emit("for", *bounds, regions=(body,), unroll=_unroll(ctx, node, counter))
    try:
        for linked in counter.linked:
            linked.value = body.args[0]
        with b.inside(body), ctx.within(loop=body, can_break=True):
            yield
    finally:
        for linked in counter.linked:
            linked.value = before


def _counters_of(ctx: Context, header: n.Binding | n.Range) -> list[Counter]:
    if isinstance(header, n.Binding):
        return _declare_counters(ctx, header)
    counters = _counters_named(ctx, header.at)
    if len(counters) > 1 and (header.start or header.stop or header.step):
        hint = (
            "name the parts, as in 'with {x, y} in ...', and give one of them the range"
        )
        refuse(header, "rank-mismatch", "a range applies to a single variable", hint)
    if header.alias is not None:
        ctx.declare(header.alias, ctx.lookup(header.at))
    return counters


def foreach(ctx: Context, node: n.Foreach) -> None:
    with ctx.scope(), ExitStack() as loops:
        for header in node.loops:
            for counter in _counters_of(ctx, header):
                loops.enter_context(_count(ctx, node, header, counter))
        if all(isinstance(header, n.Binding) for header in node.loops):
            loops.enter_context(ctx.scope())
        ctx.run_body(node.body)


def apply(ctx: Context, node: n.Apply) -> None:
    ctx.require_collective(node, "'apply'")
    bounds = bounds_of(ctx, node.binding)
    extents = [not_negative(ctx, bound.value) for bound in bounds]
    with (
        ctx.b.apply(*extents, reorder=node.reorder) as indices,
        ctx.scope(),
        ctx.within(in_apply=True, can_break=False),
    ):
        parts = [
            Scalar(index, LOOP, bound)
            for index, bound in zip(indices, bounds, strict=True)
        ]
        declare_binding(ctx, node.binding, parts, Tuple(parts, is_shape=False))
        ctx.run_body(node.body)


def _test(ctx: Context, node: n.Expr) -> Scalar:
    if isinstance(node, n.ForeignCall):
        return Scalar(foreign.call_for_value(ctx, node, I1), MUTABLE)
    return condition(ctx, node)


def while_loop(ctx: Context, node: n.While) -> None:
    b = ctx.b
    with (
        b.loop() as body,
        ctx.scope(),
        ctx.within(loop=body, can_break=True, is_guarded=True),
    ):
        with b.scf_if(~_test(ctx, node.condition).value):
            b.break_loop()
        ctx.run_body(node.body)


def if_else(ctx: Context, node: n.If) -> None:
    """A branch that a constant condition rules out is checked, and then dropped."""
    found, ctx.b.loc = _test(ctx, node.condition), node.location
    branches: Sequence[AbstractContextManager[object]]
    if found.constant is None:
        branches = ctx.b.scf_if_else(found.value)
    else:
        branches = (nullcontext(), ctx.unreachable())[:: 1 if found.constant else -1]
    is_guarded = ctx.place.is_guarded or found.constant is None
    for branch, body in zip(branches, (node.then, node.otherwise), strict=True):
        if body is not None:
            with branch, ctx.scope(), ctx.within(is_guarded=is_guarded):
                ctx.run_body(body)
