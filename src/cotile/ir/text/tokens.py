"""The words of the text form, and a cursor over one line of them."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NoReturn, TypeVar

from ...diagnostics import CompileError, Diagnostic, Location

_T = TypeVar("_T")
_BYTES = [
    chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:02X}"
    for byte in range(256)
]
_ESCAPE = re.compile(rb"\\([0-9A-F]{2})")
_STRING = re.compile(r'"(?:[ !#-\[\]-~]|\\[0-9A-F]{2})*"')
_INTEGER = re.compile(r"-?[0-9]{1,20}")
_TOKEN = re.compile(r'"[^"]*"|[%@]?[-+.\w]+|\S', re.ASCII)


def quote_bytes(content: bytes) -> str:
    """In double quotes, with `\\XX` for any byte but plain ASCII, as LLVM has it."""
    return '"' + "".join([_BYTES[byte] for byte in content]) + '"'


def quote(text: str) -> str:
    # A file name may hold lone surrogates.
    return quote_bytes(text.encode(errors="surrogatepass"))


class Line:
    """The tokens of one line, taken from left to right."""

    def __init__(self, location: Location) -> None:
        self.location = location
        self._tokens: list[str] = [*_TOKEN.findall(location.text), ""]
        self._position = 0

    def fail(self, message: str) -> NoReturn:
        """Refuse the text, pointing at the token that is next."""
        text = self.location.text
        starts = [*(match.start() for match in _TOKEN.finditer(text)), len(text)]
        where = self.location._replace(column=starts[self._position] + 1)
        hint = "the IR text is damaged: write it again from its source"
        raise CompileError(Diagnostic("ir-syntax", message, where, hint))

    def expected(self, what: str) -> NoReturn:
        found = f"'{self.peek()[:40]}'" if self.peek() else "the end of the line"
        self.fail(f"expected {what}, found {found}")

    def peek(self) -> str:
        """The next token, or "" at the end of the line."""
        return self._tokens[self._position]

    def take(self) -> str:
        token = self.peek()
        self._position += bool(token)
        return token

    def accept(self, token: str) -> bool:
        found = self.peek() == token
        if found:
            self.take()
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self.expected(f"'{token}'" if token else "the end of the line")

    def match(self, pattern: re.Pattern[str], what: str) -> str:
        if not pattern.fullmatch(self.peek()):
            self.expected(what)
        return self.take()

    def integer(self) -> int:
        return int(self.match(_INTEGER, "an integer"))

    def string(self) -> str:
        escaped = self.match(_STRING, "a string")[1:-1].encode()
        content = _ESCAPE.sub(lambda code: bytes([int(code[1], 16)]), escaped)
        try:
            return content.decode(errors="surrogatepass")
        except UnicodeDecodeError:
            self.fail("the string before this point is not UTF-8")

    def listed(self, brackets: str, item: Callable[[], _T]) -> tuple[_T, ...]:
        """Items between a pair of brackets, separated by commas."""
        self.expect(brackets[0])
        items: list[_T] = []
        while not self.accept(brackets[1]):
            if items:
                self.expect(",")
            items.append(item())
        return tuple(items)
