"""Contact with C++ and assembly: `call`, `__cpp__` and `__asm__`."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import pairwise

from ...arch.limits import REGISTER_COUNTS
from ...diagnostics import Note
from ...ir import I1, Op, ScalarType, Value
from ..errors import Findings, Refusal, refuse
from ..program import CallArgument, CallSite
from ..syntax import nodes as n
from ..syntax.cursor import Cursor
from ..syntax.expressions import expression
from ..syntax.words import ELEMENT_TYPES, TYPE_NAMES, TYPES
from ..text.tokens import tokens_of
from . import variables
from .context import Context
from .expressions import locate
from .operands import check_count, constant, mismatch, scalar
from .values import Address, Array, Counter, Meaning, Scalar, Tensor, Variable

_SET_REGISTERS = r"setmaxnreg\.(inc|dec)\.sync\.aligned\.u32\s+(\d{1,4})\s*;?\s*"
_SET_REGISTERS_IN_CPP = (
    r"(?:asm|__asm__)\s*(?:volatile|__volatile__)?\s*"
    rf'\(\s*"\s*{_SET_REGISTERS}(?:\\n)?"\s*\)\s*;'
)
_EARLY_RETURN = re.compile(
    r"(?:if\s*(\(.*\))\s*)?(?:return\s*;|\{\s*return\s*;\s*\})", re.DOTALL
)
_REGISTER_CALLS = {"croq::cuda::setreg_inc": "inc", "croq::cuda::setreg_dec": "dec"}


def _set_registers(ctx: Context, at: n.Node, direction: str, count: int) -> None:
    ctx.require_device(at, "'setmaxnreg'")
    if count not in REGISTER_COUNTS:
        hint = "use a multiple of 8 from 24 to 256"
        refuse(at, "modifier", f"a thread cannot be given {count} registers", hint)
    ctx.b.emit("registers", count=count, direction=direction)


def _argument(ctx: Context, node: n.Expr) -> tuple[Value, CallArgument]:
    cast = ""
    if isinstance(node, n.Cast) and isinstance(node.type, str):
        cast, node = node.type, node.operand
    found = ctx.evaluate(node)
    if isinstance(found, Scalar):
        return found.value, CallArgument(found.type, False, cast)
    if isinstance(found, Tensor | Array):
        return found.value, CallArgument(found.value.elem, True, cast)
    if not isinstance(found, Address):
        hint = "pass scalars and tensors: a future's is its .data, a shape's size |s|"
        mismatch(node, "a scalar, a tensor or a pointer", found, hint)
    return found.value, CallArgument(found.pointee, True, cast)


def _template_argument(ctx: Context, node: n.Spelled) -> str:
    """A constant as a number. Anything that names nothing of the kernel's is C++."""
    if node.text in TYPES:
        return (
            f"choreo::{TYPE_NAMES[TYPES[node.text]]}"
            if node.text in ELEMENT_TYPES
            else node.text
        )
    names = [
        p.name
        for p in (node.value.walk() if node.value else ())
        if isinstance(p, n.Name)
    ]
    if node.value is None or (names and not any(map(ctx.find, names))):
        return node.text
    found = scalar(ctx, node.value)
    if found.type is I1 and found.constant is not None:
        return "true" if found.constant else "false"
    return str(constant(ctx, node.value, "a template argument"))


def _emit_call(ctx: Context, node: n.ForeignCall, result: ScalarType | None) -> Op:
    ctx.require_device(node, "'call'")
    if node.callee.startswith("croq::"):
        hint = f"the built-in calls are {' and '.join(_REGISTER_CALLS)}"
        refuse(node, "unsupported", f"there is no built-in call '{node.callee}'", hint)
    callee = node.callee
    if node.template is not None:
        callee += (
            f"<{', '.join(_template_argument(ctx, arg) for arg in node.template)}>"
        )
    pairs = [_argument(ctx, arg) for arg in node.args]
    arguments = tuple(argument for _, argument in pairs)
    symbol = f"cotile_call_{ctx.b.kernel.name}_{len(ctx.calls)}"
    if not ctx.place.is_dead:
        ctx.calls.append(CallSite(symbol, callee, arguments, result, node.location))
    ctx.b.loc = node.location
    return ctx.b.emit(
        "call",
        [value for value, _ in pairs],
        type=result,
        callee=callee,
        symbol=symbol,
        casts=tuple(argument.cast for argument in arguments),
        converges=ctx.setting.cpp.converges(node.callee),
    )


def call(ctx: Context, node: n.ForeignCall) -> None:
    if node.callee in _REGISTER_CALLS:
        check_count(node, node.callee, len(node.args), 1)
        count = constant(ctx, node.args[0], "a register count")
        _set_registers(ctx, node, _REGISTER_CALLS[node.callee], count)
    else:
        _emit_call(ctx, node, None)


def call_for_value(ctx: Context, node: n.ForeignCall, type: ScalarType) -> Value:
    return _emit_call(ctx, node, type).value


def untyped_call(ctx: Context, node: n.ForeignCall) -> Meaning:
    hint = (
        f"assign it to a typed variable first, as in 'f32 x = call {node.callee}(...);'"
    )
    refuse(node, "type-mismatch", "the type of this call's result is unknown", hint)


def _early_return(ctx: Context, node: n.Verbatim) -> n.Stmt | None:
    """`return;`, perhaps under a condition that means the same in the language."""
    match = _EARLY_RETURN.fullmatch(node.text.strip())
    if match is None:
        return None
    leave = n.Jump(node.at.respelled("name", "yield" if ctx.on_device else "return"))
    if match[1] is None:
        return leave
    findings = Findings()
    cursor = Cursor(
        [*tokens_of(match[1], node.at), node.at.respelled("end", "")], findings
    )
    try:
        condition = expression(cursor)
    except Refusal:
        return None
    parts = list(condition.walk())
    is_plain = all(
        isinstance(p, n.Name | n.Literal | n.Paren | n.Binary | n.Unary) for p in parts
    )
    is_known = all(
        isinstance(ctx.find(p.name), Scalar | Variable | Counter)
        for p in parts
        if isinstance(p, n.Name)
    )
    if (
        cursor.token.kind != "end"
        or findings.diagnostics
        or not (is_plain and is_known)
    ):
        return None
    return n.If(node.at, condition, leave, None)


def _ends_with(body: n.Stmt | None, level: n.Parallel) -> bool:
    """Whether nothing more of `body` runs after `level`."""
    if isinstance(body, n.Block):
        return bool(body.statements) and _ends_with(body.statements[-1], level)
    if isinstance(body, n.If):
        return _ends_with(body.then, level) or _ends_with(body.otherwise, level)
    if isinstance(body, n.With | n.InThreads):
        return _ends_with(body.body, level)
    return body is level


def _require_last_level(ctx: Context, node: n.Verbatim) -> None:
    """C++'s `return` ends the thread, and `yield` only its part in one level."""
    for outer, inner in pairwise(ctx.place.levels):
        if not _ends_with(outer.body, inner):
            message = "this 'return' would also skip the code that follows its level"
            hint = "write 'yield;' to leave the level, and guard what follows with 'if'"
            note = Note("more code runs after this level", inner.location)
            refuse(node, "unsupported", message, hint, note)


def verbatim(ctx: Context, node: n.Verbatim) -> None:
    if match := re.fullmatch(_SET_REGISTERS_IN_CPP, node.text.strip()):
        _set_registers(ctx, node, match[1], int(match[2]))
    elif statement := _early_return(ctx, node):
        _require_last_level(ctx, node)
        ctx.run(statement)
    elif node.text.strip():
        ctx.b.emit("verbatim", language="cpp", text=node.text)


def _asm_output(
    ctx: Context, operand: n.AsmOperand
) -> tuple[Value, Callable[[], None]]:
    """A cell for the assembly to write, and what stores it afterwards."""
    b, target = ctx.b, operand.value
    if isinstance(target, n.Element):
        view, indices = locate(ctx, target)
        is_read = operand.constraint.startswith("+")
        cell = b.var(b.load(view, indices) if is_read else b.const(0, view.elem))
        return cell, lambda: b.store(view, indices, b.get(cell))
    variable = ctx.lookup(target.at) if isinstance(target, n.Name) else None
    if not isinstance(variable, Variable):
        hint = 'name a mutable variable or an element, after "=r" or "+r"'
        refuse(operand, "immutable", "this output cannot be assigned", hint)
    cell = b.var(variables.read(ctx, target, variable))
    return cell, lambda: variables.write(ctx, target, variable, b.get(cell))


def asm(ctx: Context, node: n.Asm) -> None:
    ctx.require_device(node, "'__asm__'")
    operands, text = [*node.outputs, *node.inputs], node.text
    if not operands and (match := re.fullmatch(_SET_REGISTERS, text.strip())):
        _set_registers(ctx, node, match[1], int(match[2]))
        return
    for position, operand in enumerate(operands):
        if operand.label:
            text = re.sub(
                rf"(%[a-zA-Z]?)\[{re.escape(operand.label)}\]",
                rf"\g<1>{position}",
                text,
            )
    outputs = [_asm_output(ctx, operand) for operand in node.outputs]
    inputs = [_argument(ctx, operand.value)[0] for operand in node.inputs]
    ctx.b.loc = node.location
    ctx.b.emit(
        "verbatim",
        [cell for cell, _ in outputs],
        inputs,
        language="asm",
        text=text,
        constraints=tuple(operand.constraint for operand in operands),
        clobbers=tuple(node.clobbers),
    )
    for _, store in outputs:
        store()
