"""Which matrix instruction multiplies which types, and the registers that it takes.

Every instruction takes 32 bytes of K from each row of A. A sparse one takes 64 of B.
"""

from __future__ import annotations

from dataclasses import dataclass

from ...arch.nvidia import NvidiaTarget
from ...ir import (
    BF8E5M2,
    BF8E5M2FNUZ,
    BF16,
    F16,
    F32,
    FP4E2M1,
    FP6E2M3,
    FP6E3M2,
    FP8E4M3,
    FP8E4M3FNUZ,
    I8,
    I32,
    TF32,
    U8,
    U32,
    ScalarType,
    Value,
)
from ..gpu import registers
from ..gpu.fragments import Fragment
from ..gpu.machine import Machine
from ..gpu.products import Metadata
from .ptx import pack
from .tiling import LANES, QUAD

STEP_BYTES = 32

_NAMES = {
    F16: "f16",
    BF16: "bf16",
    TF32: "tf32",
    F32: "f32",
    FP8E4M3: "e4m3",
    BF8E5M2: "e5m2",
    I8: "s8",
    U8: "u8",
    I32: "s32",
}
_FP8 = {FP8E4M3, BF8E5M2}
# Every value of these is an f16.
_WITHIN_F16 = {F16, *_FP8, FP8E4M3FNUZ, BF8E5M2FNUZ, FP6E2M3, FP6E3M2, FP4E2M1}
# Positions 0 and 1, for a group of four that lies beyond the edge of the metadata.
_FIRST_TWO = 0x4444444444444444


@dataclass(frozen=True)
class Atom:
    a: ScalarType
    b: ScalarType
    acc: ScalarType
    sparse: bool

    @property
    def a_depth(self) -> int:
        return STEP_BYTES // self.a.size

    @property
    def depth(self) -> int:
        """The rows of B that one instruction takes."""
        return self.a_depth * (2 if self.sparse else 1)

    @property
    def types(self) -> str:
        return ".".join(_NAMES[type] for type in (self.acc, self.a, self.b))

    @property
    def acc_name(self) -> str:
        return _NAMES[self.acc]


def choose_atom(
    gpu: NvidiaTarget,
    acc: ScalarType,
    a: ScalarType,
    b: ScalarType,
    *,
    sparse: bool,
    tf32: bool,
) -> Atom | None:
    """For an accumulator held as `acc`. Operands may have to be converted, exactly."""
    types = {a, b}
    if acc is I32 and types <= {I8, U8}:
        return Atom(a, b, acc, sparse)
    if acc is not F32:
        return None
    if types == {BF16} or (types <= _FP8 and gpu.has_fp8):
        return Atom(a, b, acc, sparse)
    if types <= _WITHIN_F16:
        return Atom(F16, F16, acc, sparse)
    if types <= ({TF32, F32} if tf32 else {TF32}) and not sparse:
        return Atom(TF32, TF32, acc, sparse)
    return None


def fragment_words(m: Machine, a: Fragment, row: int, k: int) -> list[Value]:
    """The registers of A, from a fragment of 16-bit elements."""
    b, columns = m.b, a.shape[1]
    left = registers.origin_of(m, a)[1]

    def element(r: int, c: int) -> Value:
        if c >= a.layout.warp_columns(columns):
            return b.const(0, a.root.elem)
        return b.select(
            m.views.all_of(left + c < columns), registers.read(m, a, (r, c)), 0
        )

    corners = [(row + r, k + c) for c in (0, 8) for r in (0, 8)]
    return [pack(b, [element(r, c), element(r, c + 1)]) for r, c in corners]


def metadata_word(
    m: Machine, atom: Atom, meta: Metadata, row: Value, k: Value
) -> Value:
    """This lane's metadata for the 16 rows from `row`, at row `k` of B.

    With 16-bit operands, lane `t` of a quad gives 16 of K from `16 * (t % 2)` on, for
    both of the quad's rows. With 8-bit ones it gives 32 from `32 * (t // 2)` on, for
    its row `t % 2`.
    """
    lane = m.thread % LANES
    row += lane // QUAD
    if atom.a.size == 1:
        return _bits(m, meta, row + lane % 2 * 8, k + lane % QUAD // 2 * 32, 32)
    upper, lower = (_bits(m, meta, row + r, k + lane % 2 * 16, 16) for r in (0, 8))
    return upper | lower << 16


def _bits(m: Machine, meta: Metadata, row: Value, start: Value, count: int) -> Value:
    """A row's metadata has a bit for each row of B. `count` divides `start`."""
    b, width = m.b, 8 * meta.elem.size
    total = b.const(0, U32)
    for offset in range(0, count, width):
        word = pack(b, [meta.read([row, (start + offset) // width])])
        word = b.select(b.cmp_eq(word, 0), _FIRST_TWO, word)
        if width > count:
            word = word >> b.cast(start % width, word.elem) & (1 << count) - 1
        total |= b.cast(word, U32) << offset
    return total
