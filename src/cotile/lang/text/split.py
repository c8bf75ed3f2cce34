"""Splits a hybrid file into its `__co__` functions and the C++ around them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...diagnostics import Location
from ..errors import Findings, Refusal, give_up
from ..program import CppText
from .directives import Directives
from .macros import Macro, Macros, parse_definition
from .source import Source
from .tokens import Token, tokenise

_KERNEL = "__co__"
_DEVICE_BLOCK = "__cok__"


@dataclass(eq=False)
class KernelText:
    """A `__co__` function's tokens, with macros expanded and an end token last.

    `intrinsics` are the call prefixes that pragmas before it have registered.
    """

    intrinsics: tuple[str, ...]
    tokens: list[Token] = field(default_factory=list)
    is_complete: bool = True

    @property
    def text(self) -> str:
        """The tokens as source, each on the line where it stood."""
        pieces, previous = [_KERNEL], None
        for token in self.tokens[:-1]:
            line = token.location.line
            if previous is not None and line != previous.location.line:
                pieces.append("\n" + " " * (token.location.column - 1))
            elif not _is_adjacent(previous, token):
                pieces.append(" ")
            is_pragma = token.kind == "pragma"
            pieces.append(
                f"#pragma croq intrinsic prefix {token.text[1:]}"
                if is_pragma
                else token.text
            )
            previous = token
        return "".join(pieces)


def _is_adjacent(left: Token | None, right: Token) -> bool:
    if left is None:
        return False
    touches = left.source is right.source and left.end == right.offset
    return touches or left.text in ("(", "[") or right.text in (")", "]", ",", ";")


@dataclass
class SplitFile:
    """`cpp_tokens` are the active C++ tokens, with no macro expanded."""

    pieces: list[CppText | KernelText]
    cpp_tokens: list[Token]
    macros: Mapping[str, Macro]
    paths: list[Path]
    absent: list[Path]


@dataclass
class _Include:
    """An open `#include`, and where the pieces stood before it."""

    first: Token
    last: Token
    piece_count: int
    marker_count: int


class _Cutter:
    """Cuts the C++ out of the sources as they are read.

    An included file is written out in place only if it holds a kernel or a `__cok__`
    block. Any other keeps its `#include`.
    """

    def __init__(self, source: Source) -> None:
        self.pieces: list[CppText | KernelText] = []
        self.device = False
        self.in_kernel = False
        self.marker_count = 0
        self._starts = {source: 0}
        self._includes: list[_Include] = []
        self._inlined: set[Path | None] = set()

    def _add(self, source: Source, start: int, end: int) -> None:
        if (text := source.text[start:end]).strip():
            self.pieces.append(CppText(text, source.locate(start), self.device))

    def skip(self, first: Token, last: Token) -> None:
        """Keep the C++ before `first`, and go on after `last`."""
        source = first.source
        if not self.in_kernel and source in self._starts:
            self._add(source, self._starts[source], first.offset)
        self._starts[source] = last.end

    def directive(self, first: Token, last: Token, *, for_cpp: bool) -> None:
        if not for_cpp:
            self.skip(first, last)
        elif self.in_kernel:
            self._add(first.source, first.offset, last.end)

    def enter(self, first: Token, last: Token, source: Source) -> None:
        self.skip(first, last)
        self.marker_count += self.in_kernel
        self._starts[source] = 0
        count = self.marker_count - self.in_kernel
        self._includes.append(_Include(first, last, len(self.pieces), count))

    def leave(self, source: Source) -> None:
        start = self._starts.pop(source)
        if not self.in_kernel:
            self._add(source, start, len(source.text))
        if not self._includes:
            return
        include = self._includes.pop()
        path = source.path and source.path.resolve()
        if self.marker_count != include.marker_count or path in self._inlined:
            self._inlined.add(path)
            self.marker_count += 1
        else:
            del self.pieces[include.piece_count :]
            self._add(include.first.source, include.first.offset, include.last.end)


def split(
    source: Source,
    defines: Mapping[str, str],
    include_dirs: Sequence[Path],
    findings: Findings,
) -> SplitFile:
    macros, cutter = Macros(), _Cutter(source)
    macros.defined.update(_predefine(name, text) for name, text in defines.items())
    reader = Directives(source, macros, include_dirs, cutter, findings)
    cpp_tokens: list[Token] = []
    intrinsics: tuple[str, ...] = ()
    device_block: Token | None = None
    depth = 0
    while (token := reader.next()) is not None:
        if token.text == _KERNEL:
            kernel = KernelText(intrinsics)
            _read_kernel(kernel, token, reader, macros, cutter, findings)
        elif token.kind == "pragma":
            intrinsics += (token.text[1:],)
        elif token.text == _DEVICE_BLOCK and device_block is None:
            device_block = token
            cutter.marker_count += 1
        elif device_block and token.text == "{" and not cutter.device:
            cutter.skip(device_block, token)
            cutter.device, depth = True, 0
        elif cutter.device and token.text == "}" and not depth:
            cutter.skip(token, token)
            cutter.device, device_block = False, None
        else:
            depth += (token.text == "{") - (token.text == "}")
            cpp_tokens.append(token)
    if device_block is not None:
        hint = "write it as __cok__ { ... }"
        findings.error(device_block, "syntax", "this __cok__ block is not closed", hint)
    return SplitFile(
        cutter.pieces, cpp_tokens, macros.defined, reader.paths, reader.absent
    )


def _predefine(name: str, text: str) -> tuple[str, Macro]:
    source = Source(f"{name} {text}", "<command line>")
    words = tokenise(source)
    if not name.partition("(")[0].isidentifier() or "\n" in source.text:
        message = f"cannot define a macro {name!r} as {text!r}"
        give_up(Location(source.name), "directive", message, "write -D NAME=VALUE")
    try:
        return parse_definition(words[0], words)
    except Refusal:
        message = f"the parameters of the macro {name!r} are malformed"
        give_up(Location(source.name), "directive", message, "write -D 'NAME(a)=VALUE'")


def _read_kernel(
    kernel: KernelText,
    marker: Token,
    reader: Directives,
    macros: Macros,
    cutter: _Cutter,
    findings: Findings,
) -> None:
    """Read up to the brace that closes the body, or up to the next kernel."""
    cutter.skip(marker, marker)
    cutter.pieces.append(kernel)
    cutter.marker_count += 1
    reader.in_kernel = cutter.in_kernel = True
    last = marker

    def pull() -> Token | None:
        nonlocal last
        token = reader.next()
        if token is not None and token.text == _KERNEL:
            reader.put_back()
            return None
        last = token or last
        return token

    extent = _Extent()
    while True:
        try:
            extent.fill(kernel.tokens, macros.expand(pull))
            break
        except Refusal as refusal:
            findings.add(refusal.diagnostic)
            kernel.is_complete = False
    kernel.tokens.append(last.respelled("end", ""))
    cutter.skip(last, last)
    reader.in_kernel = cutter.in_kernel = False


class _Extent:
    """Finds a function's end. Braces inside the header's brackets do not count."""

    def __init__(self) -> None:
        self._braces = self._brackets = 0

    def fill(self, kept: list[Token], tokens: Iterable[Token]) -> None:
        for token in tokens:
            kept.append(token)
            text = token.text
            if token.kind != "punct":
                continue
            if not self._braces:
                self._brackets += (text == "[") - (text == "]")
                if text == ";":
                    return
            if self._brackets <= 0 and text in ("{", "}"):
                self._braces += 1 if text == "{" else -1
                if self._braces <= 0:
                    return
