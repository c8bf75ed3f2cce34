"""The grammar of expressions. Each function's docstring is its rule."""

from __future__ import annotations

import math

from ...ir.types import F32, I1, I32
from ..errors import Refusal, refuse
from ..text.literals import number_of, string_of
from ..text.tokens import Token, spell
from . import nodes as n
from .cursor import Cursor
from .words import TYPES

# Loosest first. Unlike in C, the bit operators share one level above `*`.
_LEVELS = (
    ("||",),
    ("&&",),
    ("==", "!="),
    ("<", "<=", ">", ">="),
    ("<<", ">>"),
    ("+", "-"),
    ("*", "/", "%"),
    ("#+", "#-"),
    ("#*", "#/", "#%"),
    ("&", "|", "^"),
    ("#",),
)
_PRECEDENCE = {text: level for level, texts in enumerate(_LEVELS) for text in texts}
_BITS_IN_C = {"|": 0, "^": 1, "&": 2}
_ATTRIBUTES = ("launch_bounds", "maxnreg", "schedule")
_CONSTANTS = {"true": (True, I1), "false": (False, I1), "inf": (math.inf, F32)}
_POSITIONS = {"subspan": "at", "modspan": "at", "chunk": "at", "view": "from"}
_MEMBERS = ("span", "data", "at", "chunkat", "span_as", "sqz", "every", *_POSITIONS)
_UNSUPPORTED_MEMBERS = {
    "map": "no public target maps buffers: use a view, or dma.copy",
    "remap": "no public target maps buffers: use a view, or dma.copy",
    "mdata": "pack sparse operands on the host, and pass the metadata as a tensor",
}


def expression(p: Cursor) -> n.Expr:
    """binary ("?" expression ":" expression)?"""
    p.descend()
    result = _binary(p, 0)
    if mark := p.accept("?"):
        then = expression(p)
        p.expect(":")
        result = n.Conditional(mark, result, then, expression(p))
    p.depth -= 1
    return result


def angled(p: Cursor) -> n.Expr:
    """An expression between `<` and `>`, with no comparison or shift of its own."""
    return _binary(p, _PRECEDENCE["+"])


def _binary(p: Cursor, lowest: int) -> n.Expr:
    """unary (operator binary)*"""
    left = _unary(p)
    while (level := _PRECEDENCE.get(p.token.text, -1)) >= lowest:
        operator = p.advance()
        left = n.Binary(operator, left, _binary(p, level + 1))
        _warn_if_unlike_c(p, left)
    return left


def _warn_if_unlike_c(p: Cursor, outer: n.Binary) -> None:
    text = outer.at.text
    if text in ("||", "&&") or text.startswith("#"):
        return
    for inner in (outer.left, outer.right):
        if not isinstance(inner, n.Binary) or inner.at.text not in _BITS_IN_C:
            continue
        if _BITS_IN_C[inner.at.text] < _BITS_IN_C.get(text, len(_BITS_IN_C)):
            message = f"{inner.at!r} is applied before '{text}' here, but after it in C"
            hint = "add parentheses to say which is meant"
            p.findings.warn(inner, "bit-precedence", message, hint)


def _unary(p: Cursor) -> n.Expr:
    """("-" | "+" | "!" | "~" | "#" | "&" | "++" | "--") unary | postfix"""
    if p.token.text not in ("-", "+", "!", "~", "#", "&", "++", "--"):
        return postfix(p)
    p.descend()
    operator, operand = p.advance(), _unary(p)
    p.depth -= 1
    if operator.text in ("++", "--"):
        return n.Increment(operator, operand, is_prefix=True)
    return n.Unary(operator, operand)


def postfix(p: Cursor) -> n.Expr:
    """primary ("." member | "(" list ")" | "[" list "]" | "++" | "--")*"""
    result, depth = _primary(p), p.depth
    while not isinstance(result, n.Literal):
        mark = p.token
        if mark.text == ".":
            result = _member(p, result)
        elif mark.text == "(":
            result = n.Call(result.at, result, arguments(p))
        elif mark.text == "[" and p.peek(2) not in _ATTRIBUTES:
            result = sequence(p, result)
        elif mark.text in ("++", "--") and isinstance(result, n.Name | n.Element):
            result = n.Increment(p.advance(), result, is_prefix=False)
        else:
            break
        p.descend()
    p.depth = depth
    return result


def arguments(p: Cursor) -> list[n.Expr]:
    return p.enclosed("()", expression)


def sequence(p: Cursor, base: n.Expr | None = None) -> n.Sequence:
    """ "[" list "]" | "{" list "}" """
    mark = p.token
    items = p.enclosed("{}" if mark.text == "{" else "[]", expression)
    if not items:
        hint = "give it at least one item"
        refuse(mark, "syntax", "a shape, a tuple or an index cannot be empty", hint)
    return n.Sequence(mark, items, base)


def _member(p: Cursor, base: n.Expr) -> n.Expr:
    """ "." ("span" | "data" | "at" "(" list ")" | view)"""
    p.advance()
    if hint := _UNSUPPORTED_MEMBERS.get(p.token.text):
        refuse(p.token, "unsupported", f"'.{p.token.text}' is not supported", hint)
    name = p.one_of(_MEMBERS, "a member")
    if name.text in ("span", "data"):
        return n.Member(name, base)
    if name.text == "at":
        return n.Element(name, base, arguments(p))
    return _view(p, name, base)


def _view(p: Cursor, name: Token, base: n.Expr) -> n.View:
    """name "(" list (":" list)? ")" (".step" args)? ((".at" | ".from") args)?"""
    view = n.View(name, base, [])
    p.expect("(")
    if name.text != "sqz":
        view.args = p.commas(expression)
    if name.text == "view" and p.accept(":"):
        view.steps = p.commas(expression)
    p.expect(")")
    if name.text in ("subspan", "modspan") and _suffix(p, "step", "stride"):
        view.steps = arguments(p)
    if name.text in _POSITIONS and _suffix(p, _POSITIONS[name.text]):
        view.position = arguments(p)
    return view


def _suffix(p: Cursor, *names: str) -> bool:
    found = p.token.text == "." and p.peek() in names
    if found:
        p.seek(p.index + 2)
    return found


def _primary(p: Cursor) -> n.Expr:
    """number | string | name | "(" expression ")" | count | sequence | cast | call"""
    token = p.token
    if token.text in ("_", "?", "??", "nullptr"):
        return n.Placeholder(p.advance())
    if token.text == "__to":
        return _cast(p)
    if p.at_name:
        return n.Name(token, qualified_name(p))
    if token.kind == "number":
        return n.Literal(p.advance(), *number_of(token))
    if token.text in _CONSTANTS:
        return n.Literal(p.advance(), *_CONSTANTS[token.text])
    if token.kind in ("string", "raw"):
        return n.Text(token, string(p))
    if token.text in ("[", "{"):
        return sequence(p)
    if token.text == "call":
        return _foreign_call(p)
    if token.text == "|":
        return _count(p)
    if not p.accept("("):
        p.unexpected(
            "an expression", "write a number, a name or a bracketed expression"
        )
    inner = expression(p)
    p.expect(")")
    return n.Paren(token, inner)


def _count(p: Cursor) -> n.Expr:
    """ "|" (type | postfix) "|" """
    mark = p.advance()
    p.descend()
    if p.token.text in TYPES:
        result: n.Expr = n.Literal(mark, TYPES[p.advance().text].size, I32)
    else:
        result = n.Unary(mark, postfix(p))
    p.depth -= 1
    p.expect("|")
    return result


def qualified_name(p: Cursor) -> str:
    """name ("::" name)*, where a name after "::" must be followed as a callee's is."""
    end = 1
    while p.peek(end) == "::" and p.peek(end + 1).isidentifier():
        end += 2
    # `y(a::b)` is a range.
    end = end if p.peek(end) in ("(", "<") else 1
    return "".join(p.advance().text for _ in range(end))


def string(p: Cursor) -> str:
    """string+"""
    if p.token.kind not in ("string", "raw"):
        p.unexpected("a string", 'write the text in "double quotes"')
    parts = []
    while p.token.kind in ("string", "raw"):
        parts.append(string_of(p.advance()))
    return "".join(parts)


def _cast(p: Cursor) -> n.Cast:
    """ "__to" "<" (type | string) ">" "(" expression ")" """
    mark = p.advance()
    p.expect("<")
    type = (
        string(p) if p.token.kind == "string" else TYPES[p.one_of(TYPES, "a type").text]
    )
    p.expect(">")
    return n.Cast(mark, type, parenthesised(p))


def parenthesised(p: Cursor) -> n.Expr:
    p.expect("(")
    inner = expression(p)
    p.expect(")")
    return inner


def _foreign_call(p: Cursor) -> n.ForeignCall:
    """ "call" name ("<" template-argument,* ">")? "(" list ")" """
    p.advance()
    mark = p.token
    if mark.kind != "name":
        p.unexpected("a function's name", "write call NAME(arguments)")
    callee = qualified_name(p)
    template = p.enclosed("<>", _template_argument) if p.token.text == "<" else None
    return n.ForeignCall(mark, callee, template, arguments(p))


def _template_argument(p: Cursor) -> n.Spelled:
    """An expression, or else any C++ with balanced brackets."""
    first, start, depth = p.token, p.index, p.depth
    try:
        value = angled(p)
        if p.token.text in (",", ">"):
            return n.Spelled(first, spell(p.tokens[start : p.index]), value)
    except Refusal:
        p.depth = depth
    p.seek(start)
    brackets = 0
    while brackets > 0 or p.token.text not in (",", ">"):
        if p.token.text in (";", "{", "}", ""):
            p.unexpected("'>'", "close the template arguments")
        text = p.advance().text
        brackets += (text in ("<", "(")) - (text in (">", ")")) - 2 * (text == ">>")
    return n.Spelled(first, spell(p.tokens[start : p.index]), None)
