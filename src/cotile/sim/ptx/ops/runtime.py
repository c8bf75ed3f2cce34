"""The functions that the driver supplies to device code: `printf` and `assert`."""

from __future__ import annotations

import re
import struct
import sys
from collections.abc import Callable

import numpy as np

from ...gpu.faults import Fault
from ...gpu.memory import align_up
from ..lanes import Lanes

_CONVERSION = re.compile(r"%([-+ #0]*\d*(?:\.\d*)?)(hh|h|ll|l|z|j|t|)(.)", re.S)
_INTEGER_CODES = {"hh": "b", "h": "h", "": "i"}


def _bytes(thread: Lanes, address: int, size: int) -> bytes:
    addresses, threads = address + np.arange(size), thread.threads.repeat(size)
    pieces = thread.unit.spaces.locate("generic", threads, addresses, 1)
    return pieces[0].region.get(pieces[0].offsets, 1).tobytes()


def _string(thread: Lanes, address: int) -> str:
    text = b""
    while (byte := _bytes(thread, address + len(text), 1)) != b"\0":
        text += byte
    return text.decode(errors="replace")


def _printf(thread: Lanes, format_: int, arguments: int) -> int:
    """Arguments lie in a row, each promoted as in C and aligned to its size."""
    position, count = arguments, 0

    def take(code: str) -> int | float:
        nonlocal position, count
        size = max(struct.calcsize(code), 4)
        start = align_up(position, size)
        position, count = start + size, count + 1
        value: int | float = struct.unpack_from(code, _bytes(thread, start, size))[0]
        return value

    def convert(found: re.Match[str]) -> str:
        flags, length, letter = found.groups()
        if letter == "%":
            return "%"
        if letter in "sp":
            address = int(take("Q"))
            text = _string(thread, address) if letter == "s" else hex(address)
            return f"%{flags}s" % text
        if letter in "eEfFgG":
            return f"%{flags}{letter}" % take("d")
        if letter not in "cdiouxX":
            problem = f"prints with `{found[0]}`, which the emulator does not know"
            raise Fault("unknown-instruction", problem, thread.first)
        code = "B" if letter == "c" else _INTEGER_CODES.get(length, "q")
        return f"%{flags}{letter}" % take(code if letter in "di" else code.upper())

    sys.stdout.write(_CONVERSION.sub(convert, _string(thread, format_)))
    return count


def _assert_fail(thread: Lanes, condition: int, file: int, line: int, *_: int) -> int:
    problem = (
        f"fails the assertion `{_string(thread, condition)}` at "
        f"{_string(thread, file)}:{line}"
    )
    raise Fault("trap", problem, thread.first)


# For each name: the number of arguments, and what runs for one thread.
SUPPLIED: dict[str, tuple[int, Callable[..., int]]] = {
    "vprintf": (2, _printf),
    "__assertfail": (5, _assert_fail),
}
