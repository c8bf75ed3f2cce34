"""What a kernel's host code tells the library about itself, as constant data.

A table starts with its header. Every `*_at` field is an offset from there.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum, IntFlag

from ....ir import I32, I64, IRBuilder, Value
from ...cpu.structs import Array, Struct
from .abi import MAP_RANK

ALIGNMENT = 16
WORD = 8


class Demand(IntFlag):
    """What a launch asks of a tensor, besides a last stride of 1."""

    ALIGNED = 1
    DENSE = 2
    MAPPED = 4


class Passing(IntEnum):
    SCALAR = 0
    TENSOR = 1
    MAP = 2


class Outcome(IntEnum):
    FAILURE = 0
    WARNING = 1
    PRINT = 2


# A *buffer* is a tensor parameter, or a buffer of host code that a launch takes.
PROGRAM = Struct(
    params=I64,
    buffers=I64,
    buffers_at=I64,
    functions=I64,
    first_site=I64,  # The number in a `REPORT` of the first of the device's sites.
)
BUFFER_FACTS = Struct(
    position=I64,  # Among the parameters, or -1.
    name_at=I64,
    size=I64,  # Of an element.
    rank=I32,
    written=I32,
    on_host=I32,  # Whether host code touches its elements.
    returned=I32,
)

LAUNCH = Struct(
    function=I64,  # A position among the kernel's.
    name_at=I64,
    cluster=I64,
    cooperative=I32,
    asynchronous=I32,
    arguments=I64,
    arguments_at=I64,
    params=I64,
    maps=I64,
    # The rest is as in `gpu/reports.py`. With no `record_bytes`, there is no buffer.
    record_bytes=I64,
    slots=I64,
    prints=I64,
    sites_at=I64,
    overflow_site=I64,  # The warning that output was dropped.
)
ARGUMENT = Struct(
    passing=I32,
    source=I32,  # A buffer's number, or a position in the launch's scalars.
    demands=I32,
    written=I32,
    dtype=I32,
    swizzle=I32,
    box=Array(I32, MAP_RANK),  # Innermost first.
)
SITE = Struct(outcome=I32, number=I32, template_at=I64)

# What only the running host code knows of a launch. A word for each scalar follows.
VALUES = Struct(blocks=Array(I64, 3), threads=Array(I64, 3), shared=I64, stream=I64)


class Table:
    """A header and what it refers to."""

    def __init__(self, header: Struct) -> None:
        self._header, self._rest = header, b""

    def add(self, content: bytes) -> int:
        """The offset of `content`."""
        offset = self._header.size + len(self._rest)
        self._rest += content + bytes(-len(content) % WORD)
        return offset

    def add_text(self, text: str) -> int:
        return self.add(text.encode(errors="replace") + b"\0")

    def finish(self, **fields: int | Sequence[int]) -> bytes:
        return self._header.pack(**fields) + self._rest


def follow(
    b: IRBuilder, table: Value, struct: Struct, base: Value, field: str
) -> Value:
    """The address that the offset `field`, of the `struct` at `base`, stands for."""
    return b.ptr_add(table, struct.load(b, base, field))
