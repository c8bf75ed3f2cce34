"""The size of the register tile, and of the cache blocks around it."""

from __future__ import annotations

from dataclasses import dataclass

from ....arch.cpu import CpuTarget
from ....ir import ScalarType

# Each row needs an address register.
_MAX_ROWS = 8
# Independent sums that keep two FMA units of latency 4 busy.
_SUMS_IN_FLIGHT = 8
# Half the L2 cache of the smaller CPUs that have each vector width.
_BLOCK_BYTES = {16: 256 << 10, 32: 256 << 10, 64: 512 << 10}
_MAX_BLOCK_COLUMNS = 512

# In words.
MAX_DEPTH = 512
# The rows of one of AMX's registers, and the words in a row.
MATRIX_SIDE = 16


@dataclass(frozen=True)
class Shape:
    """A register tile of `rows` by `vectors` vectors of `lanes` elements."""

    elem: ScalarType
    lanes: int
    rows: int
    vectors: int

    @property
    def width(self) -> int:
        """The columns of one panel."""
        return self.lanes * self.vectors

    @property
    def heights(self) -> tuple[int, ...]:
        """The tiles that exist, tallest first. They add up to any number of rows."""
        return (self.rows, *(rows for rows in (4, 2, 1) if rows < self.rows))

    def padded(self, columns: int) -> int:
        return -(-columns // self.width) * self.width

    def cycles(self, columns: int) -> float:
        """An estimate for one row and one step of K. Loads break ties."""
        products, loads = self.rows * self.vectors, self.rows + self.vectors
        step = max(products, loads, _SUMS_IN_FLIGHT) / 2 + loads / 16
        return step / self.rows * self.padded(columns) / self.width


def choose_shape(cpu: CpuTarget, elem: ScalarType, columns: int | None) -> Shape:
    """The register tile that suits an accumulator of this many columns."""
    # One register holds an element of A, and without FMA one holds a product.
    free = cpu.vector_registers - (1 if cpu.has_fma and elem.is_float else 2)
    lanes = cpu.lanes(elem.size)
    shapes = [
        Shape(elem, lanes, min(_MAX_ROWS, free // vectors - 1), vectors)
        for vectors in range(1, free // 5 + 1)
    ]
    return min(shapes, key=lambda shape: shape.cycles(columns or _MAX_BLOCK_COLUMNS))


def matrix_shape(elem: ScalarType) -> Shape:
    """2 x 2 of AMX's registers."""
    return Shape(elem, MATRIX_SIDE, 2 * MATRIX_SIDE, 2)


@dataclass(frozen=True)
class Blocking:
    """B is packed `depth` words by `columns` at a time, to stay in the L2 cache."""

    depth: int
    columns: int


def choose_blocking(
    cpu: CpuTarget, shape: Shape, columns: int | None, depth: int | None
) -> Blocking:
    total = shape.padded(columns or _MAX_BLOCK_COLUMNS // 2)
    blocks = -(-total // shape.padded(_MAX_BLOCK_COLUMNS))
    width = shape.padded(-(-total // blocks))
    fits = _BLOCK_BYTES[cpu.vector_bytes] // (width * shape.elem.size)
    most = min(MAX_DEPTH, max(16, fits // 16 * 16))
    return Blocking(min(most, -(-(depth or most) // 4) * 4), width)
