"""The values of number and string tokens."""

from __future__ import annotations

import math
import re

from ...ir.types import F32, F64, I32, I64, U32, U64, ScalarType
from ..errors import refuse
from .tokens import Token

_INTEGER = re.compile(r"(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9][0-9]*)(u?l{0,2}|l{1,2}u)")
_FLOAT = re.compile(
    r"((?:[0-9]+\.[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|[0-9]+e[+-]?[0-9]+)(f?)"
)
_HEX_FLOAT = re.compile(r"(0x(?:[0-9a-f]+\.?|[0-9a-f]*\.[0-9a-f]+)p[+-]?[0-9]+)(f?)")
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{1,2}|[0-7]{1,3}|.)", re.DOTALL)
_ESCAPED = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True)) | {"\n": ""}
_CLOSED_STRING = re.compile(r'"(?:\\.|[^"\\])*"', re.DOTALL)
_CLOSED_RAW = re.compile(r'\w*"([^(]*)\((.*)\)\1"', re.DOTALL)
_LONGEST_INTEGER = 80


def number_of(token: Token) -> tuple[int | float, ScalarType]:
    """A number's value, and the type that C gives it."""
    text = token.text.lower().replace("'", "")
    if match := _INTEGER.fullmatch(text):
        return _integer(token, match[1], match[2])
    if match := _FLOAT.fullmatch(text):
        return float(match[1]), F32 if match[2] else F64
    if match := _HEX_FLOAT.fullmatch(text):
        return _from_hex(match[1]), F32 if match[2] else F64
    hint = "write a number such as 42, 0xff, 7u, 1.5 or 1.5f"
    refuse(token, "syntax", f"{token!r} is not a number", hint)


def _from_hex(digits: str) -> float:
    try:
        return float.fromhex(digits)
    except OverflowError:
        return math.inf


def _integer(token: Token, digits: str, suffix: str) -> tuple[int, ScalarType]:
    is_decimal = digits[0] != "0"
    if "u" in suffix:
        types = [U32, U64]
    else:
        types = [I32, I64] if is_decimal else [I32, U32, I64, U64]
    if len(digits) <= _LONGEST_INTEGER:
        value = int(digits, 0 if is_decimal or digits[1:2] in ("x", "b") else 8)
        for type in types:
            fits = value >> (type.bits - (type.kind == "int")) == 0
            if fits and (type.bits == 64 or "l" not in suffix):
                return value, type
    hint = "use a smaller number, or add the suffix ULL to one below 2^64"
    refuse(token, "literal-range", f"{token!r} does not fit in {types[-1]}", hint)


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPED.get(code, code)


def string_of(token: Token) -> str:
    """The characters of a string, raw or not."""
    if token.kind == "raw" and (match := _CLOSED_RAW.fullmatch(token.text)):
        return match[2]
    if _CLOSED_STRING.fullmatch(token.text):
        return _ESCAPE.sub(_unescape, token.text[1:-1])
    refuse(token, "syntax", "the string is not closed", "add the closing quote")
