"""The grammar of copies and matrix products."""

from __future__ import annotations

from collections.abc import Mapping

from ..errors import refuse
from ..text.tokens import Token
from . import nodes as n
from .cursor import Cursor
from .expressions import angled, expression
from .words import STORAGES, TYPES

# Each modifier, and whether it may have arguments between `<` and `>`.
_SWIZZLES = {"swiz": True, "swizzle": True}
_COPY_MODIFIERS = _SWIZZLES | {"async": True, "zfill": False, "multicast": False}
_EVICTIONS = {"evict_first": False, "evict_last": False}
_MMA_MODIFIERS: Mapping[str, Mapping[str, bool]] = {
    "op": dict.fromkeys(("row", "col", "sp", "scale", "async"), False),
    "fill": dict.fromkeys(TYPES, False),
    "load": _SWIZZLES | {"frag": False},
    "store": dict.fromkeys(("transp", "mask", "async"), False),
    "scale": {},
    "commit": {},
    "wait": {},
}
_REPEATABLE = ("row", "col")


def modifiers(p: Cursor, allowed: Mapping[str, bool], owner: str) -> list[n.Modifier]:
    """("." name ("<" list ">")?)*"""
    found: list[n.Modifier] = []
    while p.accept("."):
        name = p.advance()
        if name.text not in allowed:
            choices = ", ".join(f".{word}" for word in allowed)
            hint = f"it takes {choices}" if allowed else "remove it"
            refuse(name, "modifier", f"'{owner}' has no modifier {name!r}", hint)
        if name.text not in _REPEATABLE and any(m.at.text == name.text for m in found):
            refuse(name, "modifier", f"{name!r} is given twice", "remove one")
        has_args = allowed[name.text] and p.token.text == "<"
        found.append(n.Modifier(name, p.enclosed("<>", angled) if has_args else []))
    return found


def copy(p: Cursor, result: Token | None) -> n.Copy:
    """("dma" | "tma") "." kind config? modifiers source "=>" target after? ";" """
    engine = p.advance()
    p.expect(".")
    kinds = ("copy", "any", *(("load",) if engine.text == "tma" else ("pad", "transp")))
    kind = p.one_of(kinds, f"a kind of {engine.text}")
    node = n.Copy(engine, [], kind.text, result, None, None, [])
    if kind.text != "any":
        if kind.text in ("pad", "transp"):
            node.modifiers.append(n.Modifier(kind, p.enclosed("<>", angled)))
        node.modifiers += _copy_modifiers(p, f"{engine.text}.{kind.text}")
        node.src = expression(p)
        p.expect("=>", "write 'source => destination'")
        node.dst = p.advance() if p.token.text in STORAGES else expression(p)
        node.after = p.commas(expression) if p.accept("after") else []
    p.expect(";")
    return node


def _copy_modifiers(p: Cursor, owner: str) -> list[n.Modifier]:
    if p.token.text == "." and p.peek() == "sp":
        hint = "pack sparse operands on the host, and pass the metadata as a tensor"
        refuse(p.token, "unsupported", "a copy cannot compress its source", hint)
    allowed = _COPY_MODIFIERS | (_EVICTIONS if owner == "tma.load" else {})
    found = modifiers(p, allowed, owner)
    before: set[str] = set()
    for modifier in found:
        if modifier.at.text in _EVICTIONS and before & {*_SWIZZLES, *_EVICTIONS}:
            hint = "write tma.load.async.evict_first.swiz<N>, with one eviction hint"
            refuse(modifier, "modifier", f"{modifier.at!r} is out of order", hint)
        before.add(modifier.at.text)
    return found


def mma(p: Cursor, result: Token | None) -> n.Mma:
    """ "mma" ("." kind)? modifiers ("<" list ">")? list? ";" """
    mark = p.advance()
    kind = "op"
    if p.peek() not in _REPEATABLE:
        p.expect(".")
        kind = p.one_of((*_MMA_MODIFIERS, *_REPEATABLE), "a kind of mma").text
    found = modifiers(p, _MMA_MODIFIERS[kind], f"mma.{kind}")
    if kind in ("op", "wait") and p.token.text == "<":
        found.append(n.Modifier(p.token, p.enclosed("<>", angled)))
    operands = [] if kind in ("commit", "wait") else p.commas(expression)
    p.expect(";")
    return n.Mma(mark, found, kind, result, operands)
