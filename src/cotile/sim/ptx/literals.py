"""The bits of PTX's constants."""

from __future__ import annotations

import re

import numpy as np

from .faults import malformed
from .formats import PRED, Type

_INTEGER = re.compile(r"([-+]*)(0[xX][\da-fA-F]+|0[bB][01]+|0[0-7]*|[1-9]\d*)U?")
_HEX_FLOAT = re.compile(r"(-?)0(?:[fF]([\da-fA-F]{8})|[dD]([\da-fA-F]{16}))")
_DECIMAL = re.compile(r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def is_literal(text: str) -> bool:
    return text[0] in "-+.0123456789"


def integer(text: str) -> int:
    if not (parts := _INTEGER.fullmatch(text)):
        raise malformed(f"{text} is not an integer constant")
    digits = parts[2]
    value = int(digits, 8 if digits[0] == "0" and digits.isdigit() else 0)
    return -value if parts[1].count("-") % 2 else value


def literal_bits(text: str, type_: Type) -> int:
    """The bits of a constant that is used as `type_`."""
    is_float = type_.code[0] == "f"
    if parts := _HEX_FLOAT.fullmatch(text):
        size = 4 if parts[2] else 8
        bits = int(parts[2] or parts[3], 16) ^ (bool(parts[1]) << 8 * size - 1)
        if size == type_.size:
            return bits
        value = float(np.array(bits, f"u{size}").view(f"f{size}"))
    elif _DECIMAL.fullmatch(text) and (is_float or not _INTEGER.fullmatch(text)):
        value = float(text)
    else:
        number = integer(text)
        return int(number != 0) if type_ is PRED else number % (1 << type_.bits)
    if type_.size < 4:
        raise malformed(f"{text} cannot be used as .{type_.name}")
    return int(np.array(value, f"f{type_.size}").view(type_.bank))
