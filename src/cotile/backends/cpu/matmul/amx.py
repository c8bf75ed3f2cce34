"""The microkernel for Intel's AMX, whose eight registers each hold a matrix.

Four hold 2 x 2 blocks of sums, two hold A and two hold B. LLVM does not know of them:
each instruction is a line of assembly. A call configures the registers and releases
them again, since other code in the thread may use them between two calls.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from ....arch.cpu import CACHE_LINE
from ....ir import I8, I16, IRBuilder, Value, VectorType
from ..tiles.context import Context
from .microkernel import Product
from .shapes import MATRIX_SIDE as SIDE
from .shapes import Shape

_SUMS, _LEFT, _RIGHT = ((0, 1), (2, 3)), (4, 5), (6, 7)
# Of the bytes that `ldtilecfg` reads: where the widths and the heights start.
_CONFIG_BYTES, _WIDTHS, _HEIGHTS = 64, 16, 48
_WORD_BYTES = 4
# The lines that a step of K prefetches. They cover the next strip of A in 8 panels, and
# the next block of B in 11 strips.
_LINES_OF_A, _LINES_OF_B = 4, 3


class Place(NamedTuple):
    """A strip's first row and height, and where in bytes the next is staged from."""

    row: Value
    rows: Value
    following: Value
    stride: Value


@dataclass(frozen=True)
class MatrixStrip:
    """`(*Place, *Product)`: 1 to `shape.rows` rows.

    A and B are padded with zeros to whole registers of K.
    """

    shape: Shape
    instruction: str

    def emit(self, ctx: Context, *params: Value) -> None:
        b, place, p = ctx.b, Place(*params[:4]), Product(*params[4:])
        _configure(b, place.rows)
        for branch, halves in zip(
            b.scf_if_else(place.rows > SIDE), (2, 1), strict=True
        ):
            with branch, b.scf_for(0, p.panels) as panel:
                self._emit_panel(b, place, p, panel, halves)
        _run(b, "tilerelease")

    def _emit_panel(
        self, b: IRBuilder, place: Place, p: Product, panel: Value, halves: int
    ) -> None:
        width, blocks = b.index(self.shape.width), list(product(range(halves), (0, 1)))

        def block(first: Value, stride: Value, i: int, j: int) -> tuple[Value, Value]:
            return b.ptr_add(first, (i * stride + j) * SIDE), stride

        acc = b.ptr_add(p.acc, panel * width)
        packed = b.ptr_add(p.packed, panel * p.panel_size)
        adds, starts = b.scf_if_else(p.accumulate > 0)
        with adds:
            for i, j in blocks:
                _load(b, _SUMS[i][j], *block(acc, p.acc_stride, i, j))
        with starts:
            for i, j in blocks:
                _run(b, f"tilezero %tmm{_SUMS[i][j]}")
        with b.scf_for(0, p.depth, SIDE) as k:
            self._emit_prefetches(b, place, p, panel, k)
            left, right = b.ptr_add(p.a, k), b.ptr_add(packed, k * width)
            for i, j in blocks:
                if j == 0:
                    _load(b, _LEFT[i], *block(left, p.a_stride, i, 0))
                if i == 0:
                    # B streams past, and should not evict A from the L1 cache.
                    _load(b, _RIGHT[j], *block(right, width, 0, j), "t1")
                _multiply(b, self.instruction, i, j)
        direct = panel < p.out_panels
        to = b.select(direct, b.ptr_add(p.out, panel * width), acc)
        stride = b.select(direct, p.out_stride, p.acc_stride)
        for i, j in blocks:
            _store(b, _SUMS[i][j], *block(to, stride, i, j))

    def _emit_prefetches(
        self, b: IRBuilder, place: Place, p: Product, panel: Value, k: Value
    ) -> None:
        height = self.shape.rows
        following = b.ptr_add(place.following, k * _WORD_BYTES)
        for n in range(_LINES_OF_A):
            row = panel * _LINES_OF_A + n & height - 1
            b.prefetch(b.ptr_add(following, row * place.stride), 2)
        words = (place.row // height * p.panels + panel) * p.depth + k
        first = b.ptr_add(p.upcoming, words * (_LINES_OF_B * CACHE_LINE // SIDE))
        for n in range(_LINES_OF_B):
            b.prefetch(b.ptr_add(first, n * CACHE_LINE), 2)


@dataclass(frozen=True)
class MatrixDots:
    """`(sums, a, stride, rows, packed, words)`: A, in place, times one narrow panel.

    `sums` and `packed` are a register wide, and `words` fills whole registers. The
    hardware foresees A's rows by itself.
    """

    instruction: str
    adds: bool

    def emit(self, ctx: Context, *params: Value) -> None:
        (sums, a, stride, rows, packed, words), b = params, ctx.b
        side = b.index(SIDE)
        with b.scf_for(0, rows, SIDE) as row:
            _configure(b, b.min(rows - row, SIDE))
            block, first = b.ptr_add(sums, row * SIDE), b.ptr_add(a, row * stride)
            if self.adds:
                _load(b, _SUMS[0][0], block, side)
            with b.scf_for(0, words, SIDE) as k:
                _load(b, _LEFT[0], b.ptr_add(first, k), stride, "t1")
                _load(b, _RIGHT[0], b.ptr_add(packed, k * SIDE), side)
                _multiply(b, self.instruction, 0, 0)
            _store(b, _SUMS[0][0], block, side)
        _run(b, "tilerelease")


def _run(b: IRBuilder, text: str, *args: Value) -> None:
    b.emit("asm", args, text=text, constraints="r," * len(args) + "~{memory}")


def _load(b: IRBuilder, number: int, at: Value, stride: Value, hint: str = "") -> None:
    _run(b, f"tileloadd{hint} ($0,$1,{_WORD_BYTES}), %tmm{number}", at, stride)


def _store(b: IRBuilder, number: int, at: Value, stride: Value) -> None:
    _run(b, f"tilestored %tmm{number}, ($0,$1,{_WORD_BYTES})", at, stride)


def _multiply(b: IRBuilder, instruction: str, i: int, j: int) -> None:
    _run(b, f"{instruction} %tmm{_RIGHT[j]}, %tmm{_LEFT[i]}, %tmm{_SUMS[i][j]}")


def _configure(b: IRBuilder, rows: Value) -> None:
    """Zero all registers. A's and the sums' get `rows` rows, and touch no more."""
    config = b.stack(_CONFIG_BYTES)
    b.ptr_store(config, b.const(0, VectorType(I8, _CONFIG_BYTES)))
    # The palette, of which there is one.
    b.ptr_store(config, b.const(1, I8))
    heights = dict.fromkeys(_RIGHT, b.index(SIDE))
    for half, height in enumerate((b.min(rows, SIDE), b.max(rows - SIDE, 1))):
        heights |= dict.fromkeys((*_SUMS[half], _LEFT[half]), height)
    for number, height in heights.items():
        width = b.const(SIDE * _WORD_BYTES, I16)
        b.ptr_store(b.ptr_add(config, _WIDTHS + number * I16.size), width)
        b.ptr_store(b.ptr_add(config, _HEIGHTS + number), b.cast(height, I8))
    _run(b, "ldtilecfg ($0)", config)
