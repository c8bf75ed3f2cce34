"""How products are formed and added to their sums, up to four steps of K at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeVar

from ....arch.cpu import CpuTarget
from ....ir import BF16, F32, I8, I16, I32, U8, IRBuilder, ScalarType, Value, VectorType
from ..tiles.context import Context
from ..tiles.routines import Casts, convert
from .shapes import MATRIX_SIDE

Count = TypeVar("Count", int, Value)

# By the bytes of a vector. With VNNI, LLVM joins each to the addition that follows.
_INTEGER_PAIRS = {
    16: "x86.sse2.pmadd.wd",
    32: "x86.avx2.pmadd.wd",
    64: "x86.avx512.pmaddw.d.512",
}
# By the types of the sums, of A and of B.
_MATRIX_PRODUCTS: dict[tuple[ScalarType, ...], str] = {
    (F32, BF16, BF16): "tdpbf16ps",
    (I32, I8, I8): "tdpbssd",
    (I32, I8, U8): "tdpbsud",
    (I32, U8, I8): "tdpbusd",
    (I32, U8, U8): "tdpbuud",
}


def empty_sum(b: IRBuilder, type: ScalarType | VectorType) -> Value:
    """-0.0 is the one float whose addition changes no other."""
    elem = type.elem if isinstance(type, VectorType) else type
    return b.const(-0.0 if elem.is_float else 0, type)


def emit_multiply_add(ctx: Context, cell: Value, left: Value, right: Value) -> None:
    b, old = ctx.b, ctx.b.get(cell)
    fused = old.elem.is_float and ctx.cpu.has_fma
    b.set(cell, b.fma(left, right, old) if fused else left * right + old)


@dataclass(frozen=True)
class Terms:
    """Operands are converted to `factor`, and summed in `lanes` lanes of `total`.

    A *word* is as wide as a sum. It holds the factors of `group` steps of K. `matrix`
    names the AMX instruction that multiplies, if one does.
    """

    total: ScalarType
    factor: ScalarType
    lanes: int
    matrix: str = ""

    @property
    def group(self) -> int:
        return self.total.size // self.factor.size

    @property
    def word(self) -> ScalarType:
        return self.total if self.group == 1 else I32

    @property
    def words(self) -> VectorType:
        return VectorType(self.word, self.lanes)

    @property
    def sums(self) -> VectorType:
        return VectorType(self.total, self.lanes)

    @property
    def span(self) -> int:
        """The factors in one register."""
        return self.lanes * self.group

    @property
    def is_offset(self) -> bool:
        """Whether 128 is added to each left factor, which VNNI takes as unsigned.

        Sums must then start from -128 times the sum of their right factors.
        """
        return self.factor is I8 and not self.matrix

    def whole(self, words: Count) -> Count:
        """`words` of K, and the zeros after them that an instruction takes too."""
        return (words + MATRIX_SIDE - 1) & -MATRIX_SIDE if self.matrix else words

    def emit_add(self, ctx: Context, cell: Value, left: Value, right: Value) -> None:
        """Add the products of two registers of words to the sums in `cell`."""
        b = ctx.b
        if self.group == 1:
            emit_multiply_add(ctx, cell, left, right)
        elif self.factor is BF16:
            # LLVM's intrinsic takes `bfloat` vectors, which `legalise` does not leave.
            args, text = (b.get(cell), left, right), "vdpbf16ps $3, $2, $0"
            op = b.emit("asm", args, type=self.sums, text=text, constraints="=v,0,v,v")
            b.set(cell, op.value)
        elif self.is_offset:
            octets = (b.bitcast(x, VectorType(I8, self.span)) for x in (left, right))
            signed, other = octets
            args = b.get(cell), signed ^ b.const(-128, signed.type), other
            b.set(cell, b.intrinsic("x86.avx512.vpdpbusd.512", args, self.sums))
        else:
            halves = [b.bitcast(x, VectorType(I16, self.span)) for x in (left, right)]
            name = _INTEGER_PAIRS[ctx.cpu.vector_bytes]
            b.set(cell, b.get(cell) + b.intrinsic(name, halves, self.sums))

    def load_along(self, b: IRBuilder, at: Value, casts: Casts) -> Value:
        """A register of words from consecutive steps of K."""
        factors = convert(b, b.ptr_load(at, VectorType(casts[0], self.span)), casts)
        return b.bitcast(factors, self.words)

    def load_across(
        self, b: IRBuilder, lines: list[Value], casts: Casts, count: int
    ) -> list[Value]:
        """`count` registers of words from `group` lines, each one step of K."""
        registers = []
        for first in range(0, count, self.group):
            size = min(self.group, count - first) * self.lanes
            starts = (b.ptr_add(line, first * self.lanes) for line in lines)
            steps = [
                convert(b, b.ptr_load(at, VectorType(casts[0], size)), casts)
                for at in starts
            ]
            if self.group == 1:
                registers += steps
                continue
            words = _interleaved(b, steps, size)
            registers += [
                b.shuffle(words, words, range(start, start + self.lanes))
                for start in range(0, size, self.lanes)
            ]
        return registers


def _interleaved(b: IRBuilder, vectors: list[Value], size: int) -> Value:
    """Words whose parts come from two or four vectors of `size` elements in turn."""
    order = [n // 2 + n % 2 * size for n in range(2 * size)]
    for part in (I8, I16)[-len(vectors) // 2 :]:
        parts = [b.bitcast(vector, VectorType(part, size)) for vector in vectors]
        pairs = zip(parts[::2], parts[1::2], strict=True)
        vectors = [b.shuffle(*pair, order) for pair in pairs]
    return b.bitcast(vectors[0], VectorType(I32, size))


def choose_terms(cpu: CpuTarget, total: ScalarType, *operands: ScalarType) -> Terms:
    """Pairs of 16-bit factors, where `cpu` multiplies them and they hold `operands`."""
    factor = total
    if total is F32 and set(operands) == {BF16} and "avx512bf16" in cpu.features:
        factor = BF16
    narrow = operands and all(not t.is_float and t.size == 1 for t in operands)
    native = cpu.machine == "x86_64" and (cpu.vector_bytes < 64 or cpu.has_masks)
    if total is I32 and narrow and native:
        factor = I16
    return Terms(total, factor, cpu.lanes(total.size))


def choose_packed_terms(
    cpu: CpuTarget, total: ScalarType, *operands: ScalarType
) -> Terms:
    """As `choose_terms`, for a B that is packed, which allows AMX and an offset."""
    terms = choose_terms(cpu, total, *operands)
    if cpu.has_amx and (matrix := _MATRIX_PRODUCTS.get((total, *operands))):
        return replace(terms, factor=BF16 if total is F32 else I8, matrix=matrix)
    if total is I32 and set(operands) == {I8} and "avx512vnni" in cpu.features:
        return replace(terms, factor=I8)
    return terms
