"""The grammar of declarations and of a function's header."""

from __future__ import annotations

from collections.abc import Callable

from ...ir.types import MAX_RANK, ScalarType
from ..errors import refuse
from ..text.literals import number_of
from ..text.tokens import Token, spell
from . import nodes as n
from .cursor import Cursor
from .expressions import angled, expression, sequence
from .words import ELEMENT_TYPES, STORAGES, TYPES

STARTS = frozenset((*TYPES, *STORAGES, "mutable", "ituple", "mdspan", "event", "frag"))


def declaration(p: Cursor) -> n.Stmt:
    """(scalars | tuple | buffers | fragments | events) ";" """
    first = p.token
    storage = p.advance().text if first.text in STORAGES else None
    rule: Callable[[Cursor], n.Stmt]
    if p.token.text == "event":
        rule = _events(p, storage)
    elif storage or (first.text in TYPES and p.peek() in ("[", "mdspan")):
        rule = _buffers(p, storage)
    elif first.text == "frag":
        rule = _fragments(p)
    elif first.text in ("ituple", "mdspan"):
        rule = _tuples(p)
    else:
        rule = _scalars(p)
    items = p.commas(rule)
    p.expect(";")
    return n.Declarations(first, items)


def initialiser(p: Cursor) -> n.Expr:
    """name "{" list "}" | expression"""
    value = expression(p)
    is_derived = p.token.text == "{" and isinstance(value, n.Name | n.Member)
    return sequence(p, value) if is_derived else value


def _element_type(p: Cursor) -> ScalarType:
    if p.token.text not in TYPES:
        p.unexpected("a type", "write an element type such as f32, f16 or s32")
    return TYPES[p.advance().text]


def _scalars(p: Cursor) -> Callable[[Cursor], n.Stmt]:
    """ "mutable"? type?, then each: name ("=" expression)?"""
    is_mutable = bool(p.accept("mutable")) or p.token.text in ELEMENT_TYPES
    type = TYPES[p.advance().text] if p.token.text in TYPES else None
    if p.token.text in ("[", "mdspan", "ituple"):
        hint = "remove 'mutable': elements can always be written, and shapes never"
        refuse(p.token, "syntax", "only a scalar can be 'mutable'", hint)

    def item(p: Cursor) -> n.Stmt:
        name = p.name()
        return n.ScalarDecl(
            name, type, is_mutable, expression(p) if p.accept("=") else None
        )

    return item


def _rank(p: Cursor) -> int:
    """ "<" number ">" """
    p.expect("<")
    rank = number_of(p.token)[0] if p.token.kind == "number" else 0
    if not isinstance(rank, int) or not 0 < rank <= MAX_RANK:
        p.unexpected("a rank", f"write a number from 1 to {MAX_RANK}")
    p.advance()
    p.expect(">")
    return rank


def _tuples(p: Cursor) -> Callable[[Cursor], n.Stmt]:
    """("mdspan" | "ituple") rank?, then each: name (":" | "=") initialiser"""
    is_shape = p.advance().text == "mdspan"
    rank = _rank(p) if p.token.text == "<" else None
    form = "mdspan s : [2, 3]" if is_shape else "ituple t = {2, 3}"

    def item(p: Cursor) -> n.Stmt:
        name = p.name()
        p.expect(":" if is_shape else "=", f"declare it as in '{form};'")
        return n.TupleDecl(name, is_shape, rank, initialiser(p))

    return item


def _counts(p: Cursor) -> list[n.Expr]:
    """("[" expression "]")*"""
    counts = []
    while p.accept("["):
        counts.append(expression(p))
        p.expect("]")
    return counts


def _buffer_item(
    storage: str | None, elem: ScalarType | None, shape: n.Expr | None
) -> Callable[[Cursor], n.Stmt]:
    """name counts ("{" expression "}")?"""

    def item(p: Cursor) -> n.Stmt:
        buffer = n.BufferDecl(p.name(), storage, elem, shape, _counts(p), None)
        if p.accept("{"):
            buffer.value = expression(p)
            p.expect("}", "one value in braces fills the whole buffer")
        return buffer

    return item


def _buffers(p: Cursor, storage: str | None) -> Callable[[Cursor], n.Stmt]:
    """storage? type "mdspan"? shape, then each buffer"""
    elem = _element_type(p)
    p.accept("mdspan")
    if p.token.text != "[":
        p.unexpected(
            "a shape", f"a {storage or 'global'} scalar is a buffer of shape [1]"
        )
    return _buffer_item(storage, elem, sequence(p))


def _fragments(p: Cursor) -> Callable[[Cursor], n.Stmt]:
    """ "frag" ("." type | type shape)?, then each buffer"""
    p.advance()
    if p.token.text in TYPES:
        return _buffers(p, "frag")
    return _buffer_item("frag", _element_type(p) if p.accept(".") else None, None)


def _events(p: Cursor, storage: str | None) -> Callable[[Cursor], n.Stmt]:
    """storage? "event" ("<" expression ">")?, then each: name counts ("=" "ready")?"""
    p.advance()
    arrivals = None
    if p.accept("<"):
        arrivals = angled(p)
        p.expect(">")

    def item(p: Cursor) -> n.Stmt:
        name, counts = p.name(), _counts(p)
        is_ready = bool(p.accept("=") and p.expect("ready", "write '= ready'"))
        return n.EventDecl(name, storage, arrivals, counts, is_ready)

    return item


def _dimension(p: Cursor) -> n.Spelled:
    first, start = p.token, p.index
    value = expression(p)
    return n.Spelled(first, spell(p.tokens[start : p.index]), value)


def type_spec(p: Cursor, *others: str) -> n.TypeSpec:
    """other | type ("mdspan"? "[" dimension,+ "]" | "mdspan" rank)?"""
    first = p.token
    if first.text in others:
        return n.TypeSpec(p.advance(), None)
    spec = n.TypeSpec(first, _element_type(p))
    if p.accept("mdspan") and p.token.text != "[":
        unknown = n.Placeholder(first.respelled("punct", "?"))
        spec.dims = [n.Spelled(first, "?", unknown)] * _rank(p)
    elif p.accept("["):
        spec.dims = p.commas(_dimension)
        p.expect("]")
    return spec


def parameter(p: Cursor) -> n.Parameter:
    """ "global"? (type-spec | "stream") "&"? name?"""
    is_global = bool(p.accept("global"))
    type = type_spec(p, "stream")
    if p.token.text == "*":
        p.unexpected(
            "a name", "a tensor is no pointer: give its shape, as in f32 [N] x"
        )
    is_reference = bool(p.accept("&"))
    name: Token | None = None if p.token.text in (",", ")") else p.name()
    text = name.text if name else ""
    return n.Parameter(name or type.at, text, type, is_global, is_reference)
