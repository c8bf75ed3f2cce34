"""Which elements of A and B each lane reads for a product.

Two freedoms make those reads wide. A and B may take K in any order, if it is the same
for both. And B's columns may go to any rows of the instruction, which gives each lane
consecutive columns of the result on every chip.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import gcd
from typing import Literal

from ....arch import ArchTarget, MmaOp
from ....ir import Op, Value
from ...gpu.fragments import Fragment
from ...gpu.layout import WarpTile
from ...gpu.swizzle import CHUNK, Bits, map_bits
from .choice import choose_atom

# A lane reads consecutive elements `along` K or `across` it, or the lanes of a wave
# read across it together and exchange what they have read.
Style = Literal["along", "across", "transposing"]

TRANSPOSED_RUN = 4
_TRANSPOSING_LANES = 16
_FMA_DEPTH = 4


@dataclass(frozen=True)
class Slab:
    """The part of K that is read at a time.

    It is dealt out to `groups` of `width` lanes in turn, `run` elements at a time,
    until each lane has `count`.
    """

    width: int
    groups: int
    run: int
    count: int

    @property
    def depth(self) -> int:
        return self.groups * self.count

    def origin(self, lane: Bits) -> Bits:
        k: Bits = lane // self.width % self.groups * self.run
        return k

    def offset(self, slot: int) -> int:
        return slot // self.run * self.run * self.groups + slot % self.run


@dataclass(frozen=True)
class Feed:
    """One tile of an operand that is seen with K as its second axis.

    A lane reads one row for each instruction of the tile. That is at `parts[n]` from
    the row that `images` make of the bits of the lane's number.
    """

    style: Style
    slab: Slab
    images: tuple[int, ...]
    parts: tuple[int, ...]

    def origin(self, lane: Bits) -> tuple[Bits, Bits]:
        """The row and the K of a lane's first element."""
        return map_bits(lane, self.images), self.slab.origin(lane)

    def named_by(self, lane: Bits) -> tuple[Bits, Bits]:
        """The element whose address a lane gives to its first read."""
        if self.style != "transposing":
            return self.origin(lane)
        within = lane % _TRANSPOSING_LANES
        first = lane // _TRANSPOSING_LANES * _TRANSPOSING_LANES
        row = map_bits(first + lane % TRANSPOSED_RUN * TRANSPOSED_RUN, self.images)
        return row, self.slab.origin(lane) + within // TRANSPOSED_RUN

    @property
    def run(self) -> int:
        """How many consecutive elements a lane names at once."""
        if self.style == "transposing":
            return TRANSPOSED_RUN
        return self.slab.run if self.style == "along" else len(self.parts)


@dataclass(frozen=True)
class Product:
    """Without an `atom`, each part is one column and its instruction is an FMA.

    `sums[n]` are the columns, from a lane's first in a tile, that part `n` adds to.
    """

    atom: MmaOp | None
    a: Feed
    b: Feed
    sums: tuple[tuple[int, ...], ...]


def plan_product(
    gpu: ArchTarget, op: Op, tile: WarpTile, a: Fragment | None
) -> Product:
    """`a` is given if it is in registers."""
    atom = choose_atom(gpu, op, tile.rows)
    slab = _choose_slab(op, atom, tile, a)
    styles = [style_of(gpu, op, operand, atom) for operand in "ab"]
    left = Feed(styles[0], slab, _powers(1, tile.rows), (0,))
    if atom is None:
        images = (0,) * len(left.images) + _powers(tile.run, tile.groups)
        right = Feed(styles[1], slab, images, tuple(range(tile.run)))
        return Product(None, left, right, tuple((part,) for part in right.parts))
    result = atom.c_layout()
    count = tile.run // result.slots
    # Read across K, neighbouring columns go to different instructions.
    step, apart = (count, 1) if styles[1] == "across" else (1, result.slots)
    images = (
        _powers(step, result.run)
        + _powers(tile.run, result.groups)
        + _powers(step * result.run, result.slots // result.run)
    )
    parts = tuple(n * apart for n in range(count))
    sums = tuple(tuple(n + i * step for i in range(result.slots)) for n in parts)
    return Product(atom, left, Feed(styles[1], slab, images, parts), sums)


def _powers(first: int, count: int) -> tuple[int, ...]:
    """The images of the bits of a number below `count`, to multiply it by `first`."""
    return tuple(first << bit for bit in range(count.bit_length() - 1))


def _choose_slab(
    op: Op, atom: MmaOp | None, tile: WarpTile, a: Fragment | None
) -> Slab:
    run = CHUNK // max(op.arg(operand).elem.size for operand in "ab")
    if atom is None:
        run = min(run, _FMA_DEPTH)
        return Slab(1, 1, run, run)
    groups, least = atom.a_layout().groups, atom.a_frag_len
    if a is not None:
        run = tile.columns // groups
    else:
        depth = op.arg("b").tensor.shape[0] or 0
        run = min(run, max(gcd(run, depth // groups), least))
    return Slab(tile.rows, groups, run, max(run, least))


def style_of(gpu: ArchTarget, op: Op, operand: str, atom: MmaOp | None) -> Style:
    view = op.arg(operand)
    if contiguous_axis(view) == (1 if operand == "a" else 0):
        return "along"
    transposes = (
        gpu.memory.has_ds_read_tr
        and atom is not None
        and atom.a_dtype.size == view.elem.size == 2
        and view.tensor.space == "shared"
    )
    return "transposing" if transposes else "across"


def contiguous_axis(view: Value) -> int:
    """The axis of a view that probably is the last of its buffer."""
    op = view.op
    if op is not None and op.name == "permute":
        return op.numbers("order").index(contiguous_axis(op.arg("src")))
    if op is not None and op.name == "window":
        return contiguous_axis(op.arg("src"))
    return view.tensor.rank - 1
