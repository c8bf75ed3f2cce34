"""How products are formed and added to their sums, one or two steps of K at a time."""

from __future__ import annotations

from dataclasses import dataclass

from ....arch.cpu import CpuTarget
from ....ir import BF16, F32, I16, I32, IRBuilder, ScalarType, Value, VectorType
from ..tiles.context import Context
from ..tiles.routines import Casts, convert

# By the bytes of a vector. With VNNI, LLVM joins each to the addition that follows.
_INTEGER_PAIRS = {
    16: "x86.sse2.pmadd.wd",
    32: "x86.avx2.pmadd.wd",
    64: "x86.avx512.pmaddw.d.512",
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

    A *word* is as wide as a sum. It holds the factors of `group` steps of K.
    """

    total: ScalarType
    factor: ScalarType
    lanes: int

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

    def emit_add(self, ctx: Context, cell: Value, left: Value, right: Value) -> None:
        """Add the products of two registers of words to the sums in `cell`."""
        b = ctx.b
        if self.group == 1:
            emit_multiply_add(ctx, cell, left, right)
        elif self.factor is BF16:
            # LLVM's intrinsic takes `bfloat` vectors, which `legalise` does not leave.
            code = {"text": "vdpbf16ps $3, $2, $0", "constraints": "=v,0,v,v"}
            args = b.get(cell), left, right
            b.set(cell, b.emit("asm", args, type=self.sums, **code).value)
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
            upper, lower = (b.bitcast(x, VectorType(I16, size)) for x in steps)
            for start in range(0, size, self.lanes):
                order = [start + n // 2 + n % 2 * size for n in range(self.span)]
                registers.append(b.bitcast(b.shuffle(upper, lower, order), self.words))
        return registers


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
