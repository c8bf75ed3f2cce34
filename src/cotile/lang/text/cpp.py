"""What kernels need to know about the C++ around them, read from its tokens alone."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise

from ..program import Prepack
from .macros import Macro
from .tokens import Token

_CONVERGING = re.compile(
    r"__(shfl|syncthreads|syncwarp|ballot|(any|all)$|(any|all|match_\w+|reduce_\w+)_sync)"
)
_NOT_FUNCTIONS = frozenset(
    ("if", "for", "while", "switch", "catch", "constexpr", "noexcept", "decltype")
)


class CppFacts:
    def __init__(self, tokens: Sequence[Token], macros: Mapping[str, Macro]) -> None:
        self._tokens = tokens
        self._macros = macros

    @cached_property
    def has_main(self) -> bool:
        return any(
            (type.text, name.text, after.text)
            in (("int", "main", "("), ("auto", "main", "("))
            for (type, name), after in zip(
                pairwise(self._tokens), self._tokens[2:], strict=False
            )
        )

    @cached_property
    def prepack_calls(self) -> dict[Prepack, Token]:
        """The host's first call for each layout of sparsity metadata."""
        calls: dict[Prepack, Token] = {}
        for name, after in pairwise(self._tokens):
            if after.text == "(" and name.text == "prepack":
                calls.setdefault("v1", name)
            elif after.text == "(" and name.text.startswith("prepack_v2"):
                calls.setdefault("v2", name)
        return calls

    def converges(self, callee: str) -> bool:
        """Whether the function, or one that it may call, shuffles or synchronises."""
        pending = [callee.rpartition("::")[2]]
        seen = set(pending)
        for name in pending:
            if _CONVERGING.match(name):
                return True
            fresh = self._mentions.get(name, set()) - seen
            seen |= fresh
            pending += fresh
        return False

    @cached_property
    def _mentions(self) -> dict[str, set[str]]:
        """The words in the body of each function and macro."""
        mentions: dict[str, set[str]] = defaultdict(set)
        for name, macro in self._macros.items():
            mentions[name].update(token.text for token in macro.body)
        owners = [""]
        candidate, previous, parentheses = "", "", 0
        for token in self._tokens:
            text = token.text
            if text == "(" and not parentheses and previous not in _NOT_FUNCTIONS:
                candidate = previous
            parentheses += (text == "(") - (text == ")")
            if text == "{":
                owners.append(owners[-1] or candidate)
            elif text == "}" and len(owners) > 1:
                owners.pop()
            elif token.kind == "name":
                mentions[owners[-1]].add(text)
            if text in (";", "{", "}"):
                candidate = ""
            previous = text
        return mentions
