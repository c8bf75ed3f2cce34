"""The lexer. It reads C++ as well as `.co`, and refuses nothing: the parser does."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ...diagnostics import Location, Note
from .source import Source

# An unterminated comment or string matches up to where it must end, so that no text
# is scanned twice.
_TOKEN = re.compile(
    r"""[^\S\n]*(?:
      (?P<raw>(?:u8|[uUL])?R"(?P<fence>[^\s()\\"]{0,16})\(.*?(?:\)(?P=fence)"|\Z))
    | (?P<name>[^\W\d]\w*)
    | (?P<newline>\n)
    | (?P<gap>//(?:\\[ \t]*\n|[^\n])* | /\*.*?\*/ | \\[ \t]*\n | [\u200b\ufeff] | \Z)
    | (?P<open_comment>/\*.*)
    | (?P<number>\.?[0-9](?:[eEpP][+-]|'?\w|\.)*)
    | (?P<string>"(?:\\.|[^"\\\n])*"?)
    | (?P<char>'(?:\\.|[^'\\\n])*'?)
    | (?P<punct><->|<<=|>>=|\.\.\.|=>|::|\?\?|&&|\|\||\+\+|--|<<|>>|\#\#
        |\#(?:[-+*%]|/(?![/*])) | [-+*/%&|^<>=!]= | .)
    )""",
    re.VERBOSE | re.DOTALL,
)
_NOTHING: frozenset[str] = frozenset()


class Token:
    """A word of the source. `kind` is the name of the pattern that matched it.

    A token from a macro's body has the `use` that put it here, and is `hidden` from
    the macros that made it.
    """

    __slots__ = ("hidden", "kind", "offset", "source", "starts_line", "text", "use")

    def __init__(
        self, kind: str, text: str, source: Source, offset: int, starts_line: bool
    ) -> None:
        self.kind = kind
        self.text = text
        self.source = source
        self.offset = offset
        self.starts_line = starts_line
        self.use: Token | None = None
        self.hidden = _NOTHING

    @property
    def end(self) -> int:
        return self.offset + len(self.text)

    @property
    def location(self) -> Location:
        """Where the user wrote it: for a macro's token, the outermost use."""
        spelled = self.source.locate(self.offset)
        if self.use is None:
            return spelled
        outermost = self.use
        while outermost.use is not None:
            outermost = outermost.use
        note = Note(f"expanded from the macro '{self.use.text}'", spelled)
        return outermost.location._replace(via=note)

    def respelled(self, kind: str, text: str) -> Token:
        """Another token at the same place."""
        token = Token(kind, text, self.source, self.offset, False)
        token.use, token.hidden = self.use, self.hidden
        return token

    def __repr__(self) -> str:
        return "the end of the kernel" if self.kind == "end" else f"'{self.text[:40]}'"


def tokenise(source: Source) -> list[Token]:
    tokens = []
    starts_line = True
    for match in _TOKEN.finditer(source.text):
        kind = match.lastgroup
        assert kind is not None
        if kind == "newline":
            starts_line = True
        elif kind != "gap":
            offset = match.start(kind)
            tokens.append(Token(kind, match[kind], source, offset, starts_line))
            starts_line = False
    return tokens


def tokens_of(text: str, place: Token) -> list[Token]:
    """The tokens of a text that has no position of its own, all put at `place`."""
    found = tokenise(Source(text, place.source.name))
    return [place.respelled(token.kind, token.text) for token in found]


def spell(tokens: Iterable[Token]) -> str:
    """Tokens as C text, with spaces only where words would otherwise join."""
    pieces, after_word = [], False
    for token in tokens:
        is_word = token.kind in ("name", "number")
        pieces.append(f" {token.text}" if is_word and after_word else token.text)
        after_word = is_word
    return "".join(pieces)
