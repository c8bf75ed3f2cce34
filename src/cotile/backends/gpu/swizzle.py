"""Orders of a tile's elements that spread a column over the banks of shared memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

CHUNK = 16
# A swizzled buffer has a multiple of this many rows.
SWIZZLE_ROWS = 8
_LINE = 128

# A builder's value, a Python integer or a NumPy array of them.
Bits = TypeVar("Bits", bound=Any)


def map_bits(value: Bits, images: Sequence[int]) -> Bits:
    """The xor of `images[n]`, each 0 or a power of 2, for each bit `n` of `value`."""
    total, bit = value * 0, 0
    while bit < len(images):
        first, end = images[bit], bit + 1
        while end < len(images) and images[end] == first << end - bit:
            end += 1
        if first:
            total = total ^ (value >> bit & (1 << end - bit) - 1) * first
        bit = end
    result: Bits = total
    return result


@dataclass(frozen=True)
class Swizzle:
    """The buffer is a sequence of panels of `width` bytes a row.

    Within a row of a panel, the number of each 16-byte chunk is xored with `keys[n]`
    for each bit `n` of the row's number.
    """

    width: int
    keys: tuple[int, ...]

    @classmethod
    def by_lines(cls, width: int, line: int = _LINE) -> Swizzle:
        """The key is the number of the `line`, as NVIDIA's hardware expects."""
        within = (line // width).bit_length() - 1
        bits = (width // CHUNK).bit_length() - 1
        return cls(width, (0,) * within + tuple(1 << bit for bit in range(bits)))

    @property
    def period(self) -> int:
        """Rows that are this far apart have the same key."""
        return 1 << len(self.keys)

    def key(self, row: Bits) -> Bits:
        return map_bits(row, self.keys)
