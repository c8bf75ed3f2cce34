"""The kinds of scalar that a key can hold, and how each is read from text."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Annotated, Literal

from ..spelling import RESERVED

_NAME = "[A-Za-z_][A-Za-z0-9_]*"
_TRUTHS = {"true": True, "yes": True, "on": True}
_TRUTHS |= {"false": False, "no": False, "off": False}
_FLOAT32_RANGE = (1.4e-45, 3.4028235e38)


def _is_balanced(text: str) -> bool:
    brackets = re.sub(r"[^(){}]", "", text)
    while (fewer := re.sub(r"\(\)|\{\}", "", brackets)) != brackets:
        brackets = fewer
    return not brackets


@dataclass(frozen=True)
class Syntax:
    """What a string must look like, because it is pasted into code or a path."""

    noun: str
    pattern: str
    hint: str
    allows_keywords: bool = False

    def complaint(self, text: str) -> str:
        """Why `text` does not fit, or nothing."""
        if not re.fullmatch(self.pattern, text) or not _is_balanced(text):
            return f"{text!r} is not {self.noun}"
        words = [] if self.allows_keywords else re.findall(_NAME, text)
        reserved = [word for word in words if word in RESERVED]
        return f"'{reserved[0]}' is reserved in C++" if reserved else ""


_LETTERS = "use ASCII letters, digits and '_'"
_NO_KEYWORD = f"{_LETTERS}, no digit first and no keyword"
IDENTIFIER = Syntax("a C++ identifier", _NAME, _NO_KEYWORD)

Identifier = Annotated[str, IDENTIFIER]
Word = Annotated[
    str,
    Syntax(
        "a C++ identifier", "[A-Za-z][A-Za-z0-9_]*", f"{_LETTERS}, a letter first", True
    ),
]
Suffix = Annotated[
    str, Syntax("part of a C++ identifier", "[A-Za-z0-9_]+", _LETTERS, True)
]
Qualified = Annotated[str, Syntax("a C++ name", f"{_NAME}(::{_NAME})*", _NO_KEYWORD)]
Getter = Annotated[
    str, Syntax("a getter", rf"{_NAME}(\(\))?", "write get_x(), or x for a member")
]
FileName = Annotated[
    str,
    Syntax(
        "a plain file name",
        r"[A-Za-z0-9_]+(\.(h|hpp))?",
        f"{_LETTERS}, with no folder",
        True,
    ),
]
Code = Annotated[
    str,
    Syntax(
        "a C++ expression or type",
        r"(?!.*(//|/\*))[A-Za-z0-9_ :<>,.(){}&*/+'-]+",
        "write one line of C++ in quotes, as in \"{1, 1}\", with no ';' and no comment",
        True,
    ),
]


class Values(tuple[str, ...]):
    """One scalar or a list of them, read later as the type of its field."""

    location: object


DataTypeName = Literal[
    "FLOAT",
    "HALF",
    "BFLOAT16",
    "DOUBLE",
    "INT4",
    "INT8",
    "UINT8",
    "INT32",
    "INT64",
    "BOOLEAN",
    "FP8_E4M3",
    "FP8_E5M2",
    "FP8_E8M0",
    "FP8_E4M3_FNUZ",
    "FP8_E5M2_FNUZ",
    "FP6_E2M3",
    "FP6_E3M2",
    "FP4_E2M1",
]


def parse_bool(text: str) -> bool | None:
    return _TRUTHS.get(text.lower())


def parse_int(text: str, bits: int = 64) -> int | None:
    """A decimal or hexadecimal integer that fits `bits`. A leading 0 is not octal."""
    if re.fullmatch(r"[-+]?[0-9](_?[0-9]){0,30}", text):
        value = int(text, 10)
    elif re.fullmatch(r"[-+]?0[xX][0-9a-fA-F]{1,16}", text):
        value = int(text, 16)
    else:
        return None
    return value if -(2 ** (bits - 1)) <= value < 2 ** (bits - 1) else None


def parse_float(text: str) -> float | None:
    """A number in the range of a C++ float, with or without the suffix `f`."""
    if not re.fullmatch(
        r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?[fF]?", text
    ):
        return None
    value = float(text.rstrip("fF"))
    least, most = _FLOAT32_RANGE
    return value if value == 0 or least <= math.fabs(value) <= most else None


def parse_number(text: str, cpp_type: str) -> float | None:
    """`text` as a value of `cpp_type`, or None if it is not one."""
    if cpp_type == "float":
        return parse_float(text)
    if cpp_type == "bool":
        return text == "1" if text in ("0", "1") else parse_bool(text)
    return parse_int(text, 32 if cpp_type == "int32_t" else 64)
