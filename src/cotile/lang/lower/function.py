"""Lowers one `__co__` function, and names the handler of each kind of node."""

from __future__ import annotations

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from ...analysis.roots import roots_of, views_read
from ..errors import Findings
from ..program import KernelSlot, Options
from ..syntax import nodes as n
from ..text.cpp import CppFacts
from . import (
    assignments,
    buffers,
    builtins,
    copies,
    events,
    expressions,
    foreign,
    futures,
    levels,
    loops,
    mma,
    signature,
    statements,
    views,
)
from .context import Context, Setting
from .survey import Hindsight, Survey
from .values import Meaning

# Each round shapes the accumulators whose operands have shapes, so a long chain of
# fragments declared by the `.span` of accumulators needs several.
_MOST_ROUNDS = 12

_EXPRESSIONS: dict[type, Callable[[Context, Any], Meaning]] = {
    n.Literal: expressions.literal,
    n.Text: expressions.text,
    n.Name: expressions.name,
    n.Placeholder: expressions.placeholder,
    n.Paren: expressions.paren,
    n.Unary: expressions.unary,
    n.Binary: expressions.binary,
    n.Conditional: expressions.conditional,
    n.Cast: expressions.cast,
    n.Sequence: expressions.sequence,
    n.Member: expressions.member,
    n.Element: expressions.element,
    n.Increment: assignments.increment,
    n.Call: builtins.call,
    n.View: views.view,
    n.ForeignCall: foreign.untyped_call,
}
_STATEMENTS: dict[type, Callable[[Context, Any], None]] = {
    list: statements.run_all,
    n.Block: statements.block,
    n.Declarations: statements.declarations,
    n.Evaluate: statements.evaluate,
    n.Jump: statements.jump,
    n.Print: statements.print_values,
    n.Intrinsic: statements.intrinsic,
    n.Assign: assignments.assign,
    n.ScalarDecl: assignments.declare_scalar,
    n.TupleDecl: buffers.declare_tuple,
    n.BufferDecl: buffers.declare_buffer,
    n.EventDecl: events.declare_event,
    n.Wait: events.wait,
    n.Trigger: events.trigger,
    n.Sync: events.sync,
    n.Copy: copies.copy,
    n.Rotate: futures.rotate,
    n.Mma: mma.mma,
    n.Parallel: levels.parallel,
    n.InThreads: levels.in_threads,
    n.With: loops.with_in,
    n.Foreach: loops.foreach,
    n.Apply: loops.apply,
    n.While: loops.while_loop,
    n.If: loops.if_else,
    n.Asm: foreign.asm,
    n.Verbatim: foreign.verbatim,
}


def lower_function(
    function: n.Function,
    options: Options,
    cpp: CppFacts,
    intrinsics: tuple[str, ...],
    findings: Findings,
) -> KernelSlot:
    """The kernel, which is meaningful only if no error was added to `findings`."""
    hindsight = Hindsight()
    setting = Setting(
        function,
        options,
        cpp,
        intrinsics,
        Survey(function),
        hindsight,
        _EXPRESSIONS,
        _STATEMENTS,
    )
    for _ in range(_MOST_ROUNDS):
        known, ctx = len(hindsight), Context(setting)
        ctx.b.kernel.loc = function.location
        signature.declare_parameters(ctx)
        ctx.run_body(function.body)
        if len(hindsight) == known:
            break
    else:
        message = (
            f"the shapes of accumulators depend on others more than {_MOST_ROUNDS} deep"
        )
        findings.error(
            function, "limit", message, "declare them as 'frag f32 [M, N] name {0}'"
        )
    _check_ending(ctx)
    _clear_buffers(ctx)
    for diagnostic in ctx.findings.diagnostics:
        findings.add(diagnostic)
    references = frozenset(
        param.name for param in function.params if param.is_reference
    )
    return KernelSlot(ctx.b.kernel, tuple(ctx.calls), references)


def _check_ending(ctx: Context) -> None:
    for unshaped in ctx.unshaped if not ctx.findings.error_count else ():
        hint = "use it in an mma, or declare it as 'frag f32 [M, N] name {0}'"
        ctx.findings.error(
            unshaped.declaration,
            "mma-shape",
            "no mma gives this accumulator a shape",
            hint,
        )
    signature.check_result(ctx)
    futures.check_placeholders(ctx)


def _clear_buffers(ctx: Context) -> None:
    """A global buffer starts as zeros. Only a kernel that reads it can tell."""
    b = ctx.b
    ops = list(b.kernel.body.walk())
    read = {root for op in ops for view in views_read(op) for root in roots_of(view)}
    read = {
        root for root in read if root.op is not None and root.tensor.space == "global"
    }
    for region in (
        [b.kernel.body, *(r for op in ops for r in op.regions)] if read else ()
    ):
        old, region.ops = region.ops, []
        with b.inside(region):
            for op, following in zip_longest(old, old[1:]):
                region.ops.append(op)
                is_filled = (
                    following
                    and following.name == "fill"
                    and following.arg("dst") is op.result
                )
                if op.result in read and not is_filled:
                    b.loc = op.loc
                    b.fill(op.value, 0)
