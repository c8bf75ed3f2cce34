"""Macro definitions and their expansion.

Expansion is C's, but for two things: `#` is the language's operator and never makes a
string, and an object-like macro with no body stands for 1.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from ..errors import counted, give_up, refuse
from ..limits import MAX_MACRO_TOKENS, MAX_NESTING
from .tokens import Token, spell, tokens_of

_REST = "__VA_ARGS__"
_DEFINE_HINT = "write '#define NAME text' or '#define NAME(a, b) text'"


@dataclass(frozen=True)
class Macro:
    """An object-like macro has no `params`. If `variadic`, the last takes the rest."""

    body: Sequence[Token]
    params: tuple[str, ...] | None = None
    variadic: bool = False

    @property
    def is_valid_cpp(self) -> bool:
        """Whether C++ allows the definition: there, `#` must precede a parameter."""
        if self.params is None:
            return True
        following = [*(token.text for token in self.body[1:]), ""]
        return all(
            token.text in ("#", "##") and (token.text == "##" or after in self.params)
            for token, after in zip(self.body, following, strict=False)
            if token.text.startswith("#")
        )


def parse_definition(directive: Token, words: Sequence[Token]) -> tuple[str, Macro]:
    """The name and the macro that the words after `#define` give."""
    if not words or words[0].kind != "name":
        refuse(directive, "directive", "#define needs a macro name", _DEFINE_HINT)
    name, rest = words[0], words[1:]
    if not rest or rest[0].text != "(" or rest[0].offset != name.end:
        return name.text, Macro(rest or [name.respelled("number", "1")])
    close = next((i for i, word in enumerate(rest) if word.text == ")"), 0)
    listed = spell(rest[1:close])
    params = listed.removesuffix("...").split(",") if listed else []
    variadic = listed.endswith("...")
    if variadic:
        params[-1] = params[-1] or _REST
    if not close or not all(param.isidentifier() for param in params):
        message = f"the parameters of the macro '{name.text}' are malformed"
        refuse(name, "directive", message, _DEFINE_HINT)
    return name.text, Macro(rest[close + 1 :], tuple(params), variadic)


class _Stream:
    """Tokens to read, with those that were put back in front."""

    def __init__(self, pull: Callable[[], Token | None]) -> None:
        self.front: list[Token] = []
        self._pull = pull

    def next(self) -> Token | None:
        return self.front.pop() if self.front else self._pull()


class Macros:
    """The macros in force, and the budget that ends a runaway expansion."""

    def __init__(self) -> None:
        self.defined: dict[str, Macro] = {}
        self._budget = MAX_MACRO_TOKENS
        self._depth = 0

    def expand(self, pull: Callable[[], Token | None]) -> Iterator[Token]:
        """The tokens that `pull` gives, expanded. It reads no further than it must."""
        stream = _Stream(pull)
        while (token := stream.next()) is not None:
            macro = self.defined.get(token.text)
            if macro is None or token.text in token.hidden:
                yield token
            elif macro.params is None:
                stream.front += reversed(self._substitute(token, macro, {}))
            elif (arguments := self._arguments(token, macro, stream)) is not None:
                stream.front += reversed(self._substitute(token, macro, arguments))
            else:
                yield token

    def expand_all(self, tokens: Sequence[Token]) -> list[Token]:
        remaining = iter(tokens)
        return list(self.expand(lambda: next(remaining, None)))

    def allow(self, count: int) -> None:
        """Grow the budget with the source, which keeps the work linear in its size."""
        self._budget += 8 * count

    def _spend(self, use: Token, count: int) -> None:
        self._budget -= count
        if self._budget < 0 or self._depth + len(use.hidden) > MAX_NESTING:
            message = (
                f"macros expand to more than {MAX_MACRO_TOKENS} tokens, or nest more "
                f"than {MAX_NESTING} deep"
            )
            hint = "use a loop or a variable in place of repeated macro text"
            give_up(use.location, "limit", message, hint)

    def _arguments(
        self, use: Token, macro: Macro, stream: _Stream
    ) -> dict[str, list[Token]] | None:
        """The arguments by parameter, or None if no parenthesis follows the name."""
        params = macro.params or ()
        following = stream.next()
        if following is None or following.text != "(":
            stream.front += [following] if following else []
            return None
        found = _split_arguments(use, stream, len(params) if macro.variadic else 0)
        self._spend(use, sum(map(len, found)))
        if macro.variadic and len(found) == len(params) - 1:
            found.append([])
        if len(found) != len(params) and (params or found != [[]]):
            wanted = counted(len(params), "argument")
            message = f"the macro '{use.text}' takes {wanted}, not {len(found)}"
            hint = f"call it as {use.text}({', '.join(params)})"
            refuse(use, "macro-arguments", message, hint)
        return dict(zip(params, found, strict=False))

    def _expand_argument(self, tokens: Sequence[Token]) -> list[Token]:
        self._depth += 1
        try:
            return self.expand_all(tokens)
        finally:
            self._depth -= 1

    def _substitute(
        self, use: Token, macro: Macro, arguments: dict[str, list[Token]]
    ) -> list[Token]:
        hidden = use.hidden | {use.text}
        body = macro.body
        result: list[Token] = []
        previous_length = 0
        for index, word in enumerate(body):
            if word.text == "##" and 0 < index < len(body) - 1:
                continue
            pasted = index > 0 and body[index - 1].text == "##"
            pastes = index + 1 < len(body) and body[index + 1].text == "##"
            given = arguments.get(word.text)
            if given is not None and not (pasted or pastes):
                given = self._expand_argument(given)
            pieces = [
                t.respelled(t.kind, t.text)
                for t in ([word] if given is None else given)
            ]
            self._spend(use, len(pieces) + 1)
            for piece in pieces:
                piece.hidden = hidden if given is None else hidden | piece.hidden
                piece.use = use if given is None else piece.use
            if pasted and previous_length:
                pieces = _paste(result.pop(), pieces)
            result += pieces
            previous_length = len(pieces)
        return result


def _paste(left: Token, right: list[Token]) -> list[Token]:
    if not right:
        # As in GNU C, `, ## __VA_ARGS__` drops the comma when there are no arguments.
        return [] if left.text == "," else [left]
    return [*tokens_of(left.text + right[0].text, left), *right[1:]]


def _split_arguments(use: Token, stream: _Stream, most: int) -> list[list[Token]]:
    """Read up to the closing parenthesis. Commas stop splitting at `most`, if not 0."""
    found: list[list[Token]] = [[]]
    depth = 0
    while (token := stream.next()) is not None:
        if token.text == ")" and not depth:
            return found
        depth += (token.text == "(") - (token.text == ")")
        if token.text == "," and not depth and len(found) != most:
            found.append([])
        else:
            found[-1].append(token)
    message = f"the arguments of the macro '{use.text}' are not closed"
    refuse(use, "macro-arguments", message, "add the missing ')'")
