"""How the registers of warps hold matrices, as the PTX ISA lays them out.

`words` has a row for each register and a column for each thread. A matrix comes with
a leading axis of warps. Lane `4 * g + t` holds part `t` of a stretch of row `g`.
"""

from __future__ import annotations

import numpy as np

from .formats import Array, Type

# The only two nibbles that are valid for tf32: the first, or the second, of a pair.
_TF32_NIBBLES = (0b0100, 0b1110)


def numbers(bits: Array, type_: Type) -> Array:
    """The elements packed in `bits`, as floats that hold their products' sums."""
    if type_.format:
        return type_.format.decode(bits)
    return bits.view(type_.code).astype(np.float64)


def left(words: Array, type_: Type, rows: int = 16) -> Array:
    """A. Registers alternate between rows `g` and `g + 8`, and then go on along K."""
    warps, halves = words.shape[1] // 32, rows // 8
    values = numbers(words, type_).reshape(len(words) // halves, halves, warps, 8, -1)
    return values.transpose(2, 1, 3, 0, 4).reshape(warps, rows, -1)


def right(words: Array, type_: Type) -> Array:
    """B, as K by 8. Lanes `4 * g` on hold column `g`."""
    warps = words.shape[1] // 32
    values = numbers(words, type_).reshape(len(words), warps, 8, -1)
    return values.transpose(1, 0, 3, 2).reshape(warps, -1, 8)


def as_accumulator(matrix: Array, pairs_packed: bool) -> Array:
    """C or D, in the order of its registers. A lane has two adjacent columns of 8."""
    warps, rows, columns = matrix.shape
    parts = matrix.reshape(warps, rows // 8, 8, columns // 8, 4, 2)
    if pairs_packed:
        return parts.transpose(3, 1, 0, 2, 4, 5).reshape(-1, 2 * 32 * warps)
    return parts.transpose(3, 1, 5, 0, 2, 4).reshape(-1, 32 * warps)


def expand(
    stored: Array, metadata: Array, selector: int, type_: Type, *, ordered: bool
) -> Array | None:
    """The dense form of a sparse A, or None if its metadata is invalid.

    A nibble has the two places, among four, of two stored elements.
    """
    warps, rows, kept = stored.shape
    nibbles = _nibbles(metadata, selector, type_, kept)
    dense = np.zeros((warps, rows, 2 * kept), stored.dtype)
    if type_.size == 4:
        if not np.isin(nibbles, _TF32_NIBBLES).all():
            return None
        columns = 2 * np.arange(kept) + (nibbles >> 1 & 1)
    else:
        first, second = nibbles & 3, nibbles >> 2
        if (first >= second if ordered else first == second).any():
            return None
        starts = 4 * np.arange(kept // 2)
        columns = np.stack([starts + first, starts + second], -1).reshape(stored.shape)
    np.put_along_axis(dense, columns, stored, axis=2)
    return dense


def metadata_lanes(type_: Type, kept_bytes: int) -> int:
    """How many lanes of each four hold the metadata of rows of `kept_bytes`."""
    return kept_bytes // (8 if type_.size == 1 else 16)


def _nibbles(metadata: Array, selector: int, type_: Type, kept: int) -> Array:
    """For each warp and row, the nibbles in the order of K."""
    count = metadata_lanes(type_, kept * type_.size)
    words = metadata.reshape(-1, 8, 4)[:, :, selector * count :][:, :, :count]
    nibbles = (words[..., None] >> np.arange(0, 32, 4) & 15).astype(np.int64)
    if type_.size == 1:
        # A lane has 32 columns of one row, and its neighbour those of the row 8 on.
        by_half = nibbles.reshape(-1, 8, count // 2, 2, 8)
    else:
        # A lane has four nibbles of one row, and then those of the row 8 on.
        by_half = nibbles.reshape(-1, 8, count, 2, 4)
    return by_half.transpose(0, 3, 1, 2, 4).reshape(len(words), 16, -1)
