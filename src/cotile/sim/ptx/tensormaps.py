"""Tensor maps: the driver's rules for them, their bytes, and their boxes."""

from __future__ import annotations

import math
import struct
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..gpu.faults import require
from ..gpu.memory import CHUNK
from .formats import TYPES, Array, Type

MAP_BYTES = 128
# CUtensorMapDataType, without the types that change values as they move them.
_ELEMENTS = ("u8", "u16", "u32", "s32", "u64", "s64", "f16", "f32", "f64", "bf16")
_MOST_RANK, _MOST_BOX, _MOST_STEP = 5, 256, 8
# The hardware's own encoding is not published.
_MAGIC = b"tensmap1"
_FIELDS = struct.Struct("<8s4B4xQ5Q4Q5H5H12x")


class TensorMap(NamedTuple):
    """Dimensions come innermost first. `strides` are in bytes, and omit the first."""

    data_type: int
    swizzle: int
    fills_nan: int
    address: int
    dims: tuple[int, ...]
    strides: tuple[int, ...]
    box: tuple[int, ...]
    steps: tuple[int, ...]

    @property
    def element(self) -> Type:
        return TYPES[_ELEMENTS[self.data_type]]

    @property
    def span(self) -> int:
        """The bytes within which chunks are swizzled; one chunk for no swizzle."""
        return CHUNK << self.swizzle

    @property
    def row_bytes(self) -> int:
        return self.box[0] * self.element.size

    @property
    def box_bytes(self) -> int:
        outer = zip(self.box[1:], self.steps[1:], strict=True)
        return self.row_bytes * math.prod(-(-size // step) for size, step in outer)

    def encode(self) -> bytes:
        self._check_sizes()
        self._check_layout()
        lists = self.dims, self.strides, self.box, self.steps
        padding = (0,) * (_MOST_RANK - len(self.dims))
        numbers = [number for part in lists for number in part + padding]
        head = len(self.dims), self.data_type, self.swizzle, self.fills_nan
        return _FIELDS.pack(_MAGIC, *head, self.address, *numbers)

    def addresses(self, corner: list[int]) -> tuple[Array, Array, int]:
        """The box at `corner` as pieces of one width, in the order of shared memory.

        Gives each piece's address, whether it is inside the tensor, and the width.
        """
        size = self.element.size
        start, end = corner[0] * size, self.dims[0] * size
        width = math.gcd(end, CHUNK) if start < end < start + self.row_bytes else CHUNK
        offsets = np.arange(start, start + self.row_bytes, width)
        inside = (offsets >= 0) & (offsets < end)
        for axis, stride in enumerate(self.strides, 1):
            index = (
                corner[axis] + np.arange(0, self.box[axis], self.steps[axis])[:, None]
            )
            offsets = (index * stride + offsets).ravel()
            inside = ((index >= 0) & (index < self.dims[axis]) & inside).ravel()
        return self.address + offsets, inside, width

    def _check_sizes(self) -> None:
        rank = len(self.dims)
        require(1 <= rank <= _MOST_RANK, f"a tensor map has rank 1 to 5, not {rank}")
        require(
            len(self.strides) + 1 == len(self.box) == len(self.steps) == rank,
            f"a tensor map of rank {rank} has {rank - 1} strides, and {rank} box sizes "
            "and element strides",
        )
        for name, values, most in (
            ("dimensions", self.dims, 1 << 32),
            ("box sizes", self.box, _MOST_BOX),
            ("element strides", self.steps, _MOST_STEP),
        ):
            fits = all(1 <= value <= most for value in values)
            require(fits, f"a tensor map's {name} {values} must be from 1 to {most}")
        require(
            0 <= self.data_type < len(_ELEMENTS),
            f"the emulator does not know the tensor map data type {self.data_type}",
        )
        require(0 <= self.swizzle <= 3, f"{self.swizzle} is no swizzle mode of sm_90")

    def _check_layout(self) -> None:
        require(
            0 <= self.address < 1 << 57 and self.address % CHUNK == 0,
            f"a tensor map's address {self.address:#x} must be a multiple of 16",
        )
        require(
            all(
                0 <= stride < 1 << 40 and stride % CHUNK == 0 for stride in self.strides
            ),
            f"a tensor map's strides {self.strides} must be multiples of 16 below 2^40",
        )
        row = f"a box's innermost dimension has {self.row_bytes} bytes"
        require(self.row_bytes % CHUNK == 0, f"{row}, which is not a multiple of 16")
        if self.swizzle:
            span = f"the swizzle's {self.span}"
            require(self.row_bytes <= self.span, f"{row}, more than {span}")
            require(
                self.row_bytes == self.span,
                f"{row}, and the emulator does not know the layout of less than {span}",
            )
        require(
            self.fills_nan == 0 or (self.fills_nan == 1 and self.element.format),
            f"{self.fills_nan} is no fill mode for a tensor map of {self.element.name}",
        )


@lru_cache(maxsize=256)
def decode_map(raw: bytes) -> TensorMap | None:
    magic, rank, data_type, swizzle, fill, address, *numbers = _FIELDS.unpack(raw)
    if magic != _MAGIC:
        return None
    parts = (0, rank), (5, rank - 1), (9, rank), (14, rank)
    lists = (tuple(numbers[start : start + count]) for start, count in parts)
    return TensorMap(data_type, swizzle, fill, address, *lists)


def swizzled(addresses: Array, span: int) -> Array:
    """Where shared memory keeps the bytes that would be at `addresses` unswizzled."""
    return np.asarray(addresses ^ ((addresses >> 3) & (span - CHUNK)))
