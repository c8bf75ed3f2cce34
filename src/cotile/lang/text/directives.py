"""Preprocessor directives: reads the tokens that are in force, through includes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ...diagnostics import Location, Note
from ..errors import Findings, Refusal, give_up, refuse
from ..limits import MAX_INCLUDE_DEPTH, MAX_INCLUDES
from . import conditions
from .literals import string_of
from .macros import Macros, parse_definition
from .source import Source, read_source
from .tokens import Token, spell, tokenise

_OPENERS = ("if", "ifdef", "ifndef")
_CONDITIONALS = (*_OPENERS, "elif", "else", "endif")
_OTHERS = ("define", "undef", "include", "line", "error", "warning", "pragma")
# Our own header stands in for this one, and it defines nothing for kernels.
_RUNTIME_HEADER = "choreo.h"


class Listener(Protocol):
    """Follows the reading, to keep what a C++ compiler must see."""

    def directive(self, first: Token, last: Token, *, for_cpp: bool) -> None: ...

    def enter(self, first: Token, last: Token, source: Source) -> None: ...

    def leave(self, source: Source) -> None: ...


@dataclass
class _Branch:
    """An open `#if`. One that only the C++ compiler can decide is not `certain`."""

    opener: Token
    active: bool = False
    taken: bool = False
    certain: bool = True
    has_else: bool = False


@dataclass
class _File:
    source: Source
    tokens: list[Token]
    index: int = 0
    branches: list[_Branch] = field(default_factory=list)


class Directives:
    """Gives the tokens of active lines one by one, and obeys the directives between.

    A `#pragma croq` becomes a token of the kind "pragma". Outside a kernel, what is
    not understood is left to the C++ compiler.
    """

    def __init__(
        self,
        source: Source,
        macros: Macros,
        include_dirs: Sequence[Path],
        listener: Listener,
        findings: Findings,
    ) -> None:
        self.in_kernel = False
        self.paths = [source.path] if source.path else []
        self.absent: list[Path] = []
        self._macros = macros
        self._include_dirs = include_dirs
        self._listener = listener
        self._findings = findings
        self._files: list[_File] = []
        self._once: set[Path] = set()
        self._includes = 0
        self._open(source)

    def _open(self, source: Source) -> None:
        self._files.append(_File(source, tokenise(source)))
        if len(self._files) == 1:
            self._macros.allow(len(self._files[0].tokens))

    def put_back(self) -> None:
        """Give the token that was just read once more."""
        self._files[-1].index -= 1

    def next(self) -> Token | None:
        while self._files:
            file = self._files[-1]
            if file.index == len(file.tokens):
                self._close(file)
                continue
            token = file.tokens[file.index]
            file.index += 1
            if token.starts_line and token.text == "#" and self._is_directive(file):
                if (pragma := self._directive(file, token)) is not None:
                    return pragma
            elif token.kind == "open_comment":
                message = "the comment is not closed"
                give_up(token.location, "syntax", message, "end it with */")
            elif not file.branches or file.branches[-1].active:
                return token
        return None

    def _close(self, file: _File) -> None:
        for branch in file.branches:
            message = f"this #{branch.opener.text} has no #endif"
            self._findings.error(branch.opener, "directive", message, "add #endif")
        self._files.pop()
        self._listener.leave(file.source)

    def _is_directive(self, file: _File) -> bool:
        """Inside a kernel, a line may also begin with the operator `#`."""
        following = file.tokens[file.index : file.index + 1]
        if not following or following[0].starts_line:
            return False
        return not self.in_kernel or following[0].text in (*_CONDITIONALS, *_OTHERS)

    def _directive(self, file: _File, mark: Token) -> Token | None:
        start = file.index
        while file.index < len(file.tokens) and not file.tokens[file.index].starts_line:
            file.index += 1
        name, *words = file.tokens[start : file.index]
        last = file.tokens[file.index - 1]
        try:
            if name.text in _CONDITIONALS:
                self._listener.directive(mark, last, for_cpp=True)
                self._conditional(file.branches, name, words)
            elif not file.branches or file.branches[-1].active:
                return self._obey(file, mark, name, words)
        except Refusal as refusal:
            self._findings.add(refusal.diagnostic)
        return None

    def _conditional(
        self, branches: list[_Branch], name: Token, words: list[Token]
    ) -> None:
        if name.text in _OPENERS:
            outer = branches[-1] if branches else _Branch(name, active=True)
            branches.append(
                _Branch(name, taken=not outer.active, certain=outer.certain)
            )
        elif not branches or (branches[-1].has_else and name.text != "endif"):
            message = f"this #{name.text} belongs to no open #if"
            refuse(name, "directive", message, "remove it, or add the #if")
        if name.text == "endif":
            branches.pop()
            return
        branch = branches[-1]
        branch.active, branch.has_else = False, name.text == "else"
        if not branch.taken:
            branch.active = branch.has_else or self._test(branch, name, words)
            branch.taken = branch.active

    def _test(self, branch: _Branch, name: Token, words: list[Token]) -> bool:
        defined = self._macros.defined
        unknown = (word.text for word in words if word.text not in defined)
        if not self.in_kernel and any(text.startswith("_") for text in unknown):
            branch.certain = False
        if name.text in ("ifdef", "ifndef"):
            return (_macro_name(name, words) in defined) == (name.text == "ifdef")
        try:
            return conditions.holds(name, words, self._macros)
        except Refusal:
            if branch.certain:
                raise
            return False

    def _obey(
        self, file: _File, mark: Token, name: Token, words: list[Token]
    ) -> Token | None:
        last = (words or [name])[-1]
        for_cpp = True
        if name.text == "define":
            key, macro = parse_definition(name, words)
            self._macros.defined[key] = macro
            for_cpp = macro.is_valid_cpp
        elif name.text == "undef":
            self._macros.defined.pop(_macro_name(name, words), None)
        elif name.text == "include":
            self._include(file.source, mark, last, words)
            return None
        elif name.text == "line":
            _renumber(name, last, self._macros.expand_all(words))
        elif name.text in ("error", "warning"):
            if not file.branches or file.branches[-1].certain:
                self._report(name, file.source.text[name.end : last.end].strip())
        elif name.text == "pragma" and words and words[0].text == "croq":
            self._listener.directive(mark, last, for_cpp=False)
            return _intrinsic_pragma(name, words)
        elif name.text == "pragma" and spell(words) == "once" and file.source.path:
            self._once.add(file.source.path.resolve())
        self._listener.directive(mark, last, for_cpp=for_cpp)
        return None

    def _report(self, name: Token, text: str) -> None:
        message = f"#{name.text} {text}".strip()
        hint = "change the macros that select this line"
        if name.text == "error":
            refuse(name, "error-directive", message, hint)
        self._findings.warn(name, "warning-directive", message, hint)

    def _find(self, source: Source, words: list[Token]) -> Path | None:
        words = (
            words
            if words and words[0].kind != "name"
            else self._macros.expand_all(words)
        )
        if not words or words[0].kind != "string":
            return None
        name = words[0].text.strip('"').replace("\\", "/")
        if Path(name).name == _RUNTIME_HEADER:
            return None
        here = source.path.parent if source.path else Path()
        for folder in (here, *self._include_dirs):
            if _is_file(folder / name):
                return folder / name
            self.absent.append(folder / name)
        return None

    def _include(
        self, source: Source, mark: Token, last: Token, words: list[Token]
    ) -> None:
        path = self._find(source, words)
        if path is None:
            if self.in_kernel:
                hint = "check the name, or add its folder with -I"
                refuse(last, "missing-include", f"cannot find {spell(words)}", hint)
            return
        self._includes += 1
        if len(self._files) > MAX_INCLUDE_DEPTH or self._includes > MAX_INCLUDES:
            message = (
                f"includes nest more than {MAX_INCLUDE_DEPTH} deep, or number more "
                f"than {MAX_INCLUDES}"
            )
            where = Location(*mark.location[:4])
            give_up(where, "limit", message, "add #pragma once to the included files")
        via = Note("included from here", mark.location)
        skipped = path.resolve() in self._once
        included = Source("", str(path), path) if skipped else read_source(path, via)
        self.paths += [] if path in self.paths else [path]
        self._listener.enter(mark, last, included)
        self._open(included)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False


def _macro_name(directive: Token, words: list[Token]) -> str:
    if not words or words[0].kind != "name":
        hint = f"write '#{directive.text} NAME'"
        refuse(directive, "directive", f"#{directive.text} needs a macro name", hint)
    return words[0].text


def _renumber(directive: Token, last: Token, words: list[Token]) -> None:
    digits = words[0].text if words else ""
    if not (digits.isascii() and digits.isdigit() and len(digits) < 10):
        hint = "write '#line 12' or '#line 12 \"file\"'"
        refuse(directive, "directive", "#line needs a line number", hint)
    name = string_of(words[1]) if len(words) > 1 else None
    directive.source.renumber(last.end, int(digits), name)


def _intrinsic_pragma(directive: Token, words: list[Token]) -> Token:
    """A token whose text is the prefix of the calls that the pragma lets through."""
    form, prefix = spell(words[1:3]), spell(words[3:])
    hint = "write '#pragma croq intrinsic prefix NAME', or 'namespace' for 'prefix'"
    if form not in ("intrinsic prefix", "intrinsic namespace") or not prefix:
        refuse(directive, "directive", "this '#pragma croq' is unknown", hint)
    prefix += "::" if form.endswith("namespace") else ""
    if prefix.startswith("croq::"):
        hint = "register another namespace"
        refuse(words[3], "directive", "the namespace 'croq' is reserved", hint)
    return words[3].respelled("pragma", f"#{prefix}")
