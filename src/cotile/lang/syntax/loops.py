"""The grammar of the headers of `parallel`, `with`, `foreach` and `apply`."""

from __future__ import annotations

from ..text.tokens import Token
from . import nodes as n
from .cursor import Cursor
from .expressions import arguments, expression
from .words import LEVELS


def binding(p: Cursor, keyword: str = "in") -> n.Binding:
    """(name | (name "=")? "{" name,+ "}") keyword expression"""
    first = p.token
    name = None if first.text in ("{", "by") else p.name()
    parts = None
    if first.text == "{" or p.accept("="):
        p.expect("{")
        parts = p.commas(Cursor.name)
        p.expect("}")
    p.expect(keyword)
    return n.Binding(first, name, parts, expression(p))


def level(p: Cursor) -> Token:
    """ "device" | "cluster" | "block" | "group-4" | "group" | "thread" """
    name = p.one_of(LEVELS, "a parallel level")
    if name.text == "group" and p.accept("-"):
        p.expect("4", "the level of four groups is 'group-4'")
        return name.respelled("name", "group-4")
    return name


def parallel_level(p: Cursor) -> n.Parallel:
    """binding (":" level ("(" name ")" | "<" "cooperative" ">")?)?

    The caller fills in the body.
    """
    first = p.token
    node = n.Parallel(first, [], binding(p, "by"), None, None, n.Block(first, []))
    if p.accept(":"):
        node.level = level(p)
        if node.level.text == "device" and p.accept("("):
            node.device = p.name("a device's name")
            p.expect(")")
        if p.accept("<"):
            node.modifiers.append(n.Modifier(p.expect("cooperative"), []))
            p.expect(">")
    return node


def link(p: Cursor) -> tuple[Token, Token]:
    """name "<->" name"""
    left = p.name()
    p.expect("<->")
    return left, p.name()


def loop(p: Cursor) -> n.Binding | n.Range:
    """binding | (name "=")? name range?"""
    if p.token.text == "{" or p.peek() == "in" or (p.peek(), p.peek(2)) == ("=", "{"):
        return binding(p)
    first = p.name()
    node = n.Range(p.name(), first) if p.accept("=") else n.Range(first, None)
    if p.token.text == "(":
        node.start, node.stop, node.step = _range(p)
    return node


def _range(p: Cursor) -> list[n.Expr | None]:
    """ "(" expression? ":" expression? (":" expression?)? ")" """
    p.advance()
    fields: list[n.Expr | None] = [None]
    while p.token.text != ")" or len(fields) == 1:
        if p.token.text in (":", "::") and len(fields) + len(p.token.text) <= 3:
            fields += [None] * len(p.advance().text)
        elif fields[-1] is None:
            fields[-1] = expression(p)
        else:
            p.unexpected("':' or ')'", "write a range as (start:stop:step)")
    p.advance()
    return [*fields, None][:3]


def unroll(p: Cursor) -> list[n.Modifier]:
    """(":" "unroll" ("(" expression ")")?)?"""
    if not p.accept(":"):
        return []
    name = p.expect("unroll")
    return [n.Modifier(name, arguments(p) if p.token.text == "(" else [])]
