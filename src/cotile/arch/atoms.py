"""Matrix instructions as a kernel's author meets them: by type and shape."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, TypeVar

from ..ir import Const, ScalarType, Value
from .amd import AMD_GPUS, DEFAULT_ARCH, ArchTarget
from .lane_maps import Coordinate, LaneMap
from .mma import DType, Family, MmaOp
from .reasons import why_no_atom, why_no_op

if TYPE_CHECKING:
    from ..ir import IRBuilder

Arch = str | ArchTarget
_Atom = TypeVar("_Atom", bound="MmaAtom")


@dataclass(frozen=True)
class MmaAtom:
    """One instruction, `op`. Every lane of the wave must reach `emit` together."""

    op: MmaOp

    family: ClassVar[Family]
    default_arch: ClassVar[str]

    @staticmethod
    def of(op: MmaOp) -> MmaAtom:
        return MfmaAtom(op) if op.family == "mfma" else WmmaAtom(op)

    @classmethod
    def find(
        cls: type[_Atom],
        dtype: DType,
        m: int,
        n: int,
        k: int,
        arch: Arch | None = None,
        *,
        b_dtype: DType | None = None,
    ) -> _Atom:
        """Raises `ValueError`, naming the alternatives, if `arch` lacks the atom.

        Without `arch`, it is that of `default_arch`, or else of any chip that has it.
        """
        chips = [ArchTarget.from_gfx(arch or cls.default_arch)]
        for chip in chips if arch else [*chips, *AMD_GPUS.values()]:
            op = chip.mma.op_for_shape(dtype, b_dtype, m=m, n=n, k=k)
            if op is not None and op.family == cls.family:
                return cls(op)
        raise ValueError(
            why_no_atom(chips[0], dtype, m, n, k, b_dtype)
            or f"{chips[0]} has no {cls.family} instructions: use mma_atom, which "
            "gives an MfmaAtom or a WmmaAtom as the chip has it"
        )

    @property
    def name(self) -> str:
        return self.op.op_id

    @property
    def m(self) -> int:
        return self.op.m

    @property
    def n(self) -> int:
        return self.op.n

    @property
    def k(self) -> int:
        return self.op.k

    @property
    def wave_size(self) -> int:
        return self.op.wave_size

    @property
    def a_per_lane(self) -> int:
        return self.op.a_frag_len

    @property
    def b_per_lane(self) -> int:
        return self.op.b_frag_len

    @property
    def c_per_lane(self) -> int:
        return self.op.c_frag_len

    @property
    def dtype_in(self) -> ScalarType:
        """A's type. That of B is `op.b_dtype`."""
        return self.op.a_dtype

    @property
    def dtype_out(self) -> ScalarType:
        return self.op.c_dtype

    def a_layout(self, arch: Arch | None = None) -> LaneMap:
        """A's lane map, on `arch` if stated: WMMA's differ between generations."""
        return self._on(arch).a_layout()

    def b_layout(self, arch: Arch | None = None) -> LaneMap:
        return self._on(arch).b_layout()

    def c_layout(self, arch: Arch | None = None) -> LaneMap:
        return self._on(arch).c_layout()

    def _on(self, arch: Arch | None) -> MmaOp:
        if arch is None:
            return self.op
        gpu = ArchTarget.from_gfx(arch)
        if (op := gpu.mma.by_op_id(self.name)) is None:
            raise ValueError(why_no_op(gpu, self.name))
        return op

    def emit(self, b: IRBuilder, a: Value, bb: Value, c: Value) -> Value:
        """`c + a @ bb`, on this lane's fragments."""
        return b.mma(self.op, a, bb, c)

    def zero_acc(self, b: IRBuilder) -> Value:
        zero = 0.0 if self.dtype_out.is_float else 0
        return Const(self.op.c_type, (zero,) * self.c_per_lane, b)

    def lane_to_output(
        self, b: IRBuilder | None, lane: Coordinate, i: Coordinate
    ) -> tuple[Coordinate, Coordinate]:
        """The row and column of element `i` of this lane's accumulator."""
        return self.op.c_layout().coord(b, lane, i)


class _Factory:
    """A class method `(arch=None)` whose name gives the type and the shape."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.dtype, shape = name.split("_")
        self.shape = [int(extent) for extent in shape.split("x")]

    def __get__(self, instance: object, owner: type[_Atom]) -> Callable[..., _Atom]:
        def factory(arch: Arch | None = None, *, b_dtype: DType | None = None) -> _Atom:
            m, n, k = self.shape
            return owner.find(self.dtype, m, n, k, arch, b_dtype=b_dtype)

        return factory


class MfmaAtom(MmaAtom):
    """An instruction of CDNA. Name the chip for fp8 and bf8: gfx942's are FNUZ."""

    family = "mfma"
    default_arch = DEFAULT_ARCH

    f16_16x16x16 = _Factory()
    f16_32x32x8 = _Factory()
    f16_16x16x32 = _Factory()
    f16_32x32x16 = _Factory()
    bf16_16x16x16 = _Factory()
    bf16_32x32x8 = _Factory()
    bf16_16x16x32 = _Factory()
    bf16_32x32x16 = _Factory()
    f32_16x16x4 = _Factory()
    f32_32x32x2 = _Factory()
    xf32_16x16x8 = _Factory()
    xf32_32x32x4 = _Factory()
    i8_16x16x16 = _Factory()
    i8_32x32x8 = _Factory()
    i8_16x16x32 = _Factory()
    i8_32x32x16 = _Factory()
    i8_16x16x64 = _Factory()
    i8_32x32x32 = _Factory()
    fp8_16x16x32 = _Factory()
    fp8_32x32x16 = _Factory()
    fp8_16x16x128 = _Factory()
    fp8_32x32x64 = _Factory()
    bf8_16x16x32 = _Factory()
    bf8_32x32x16 = _Factory()
    bf8_16x16x128 = _Factory()
    bf8_32x32x64 = _Factory()
    f64_16x16x4 = _Factory()
    # rocKE's other names. They are not catalogued, so they raise the alternatives.
    f16_4x4x4 = _Factory()
    fp4_16x16x128 = _Factory()
    fp6_16x16x96 = _Factory()


class WmmaAtom(MmaAtom):
    """An instruction of RDNA. Name the chip: gfx12's fragments are shorter."""

    family = "wmma"
    default_arch = "gfx1151"

    f16_16x16x16 = _Factory()
    bf16_16x16x16 = _Factory()
    i8_16x16x16 = _Factory()
    u8_16x16x16 = _Factory()
    fp8_16x16x16 = _Factory()
    bf8_16x16x16 = _Factory()


mfma_atom = MfmaAtom.find
wmma_atom = WmmaAtom.find


def mma_atom(
    dtype: DType,
    m: int = 16,
    n: int = 16,
    k: int | None = None,
    arch: Arch = DEFAULT_ARCH,
    *,
    b_dtype: DType | None = None,
) -> MmaAtom:
    """The chip's atom of either family, and without `k` its deepest.

    Raises `ValueError`, naming the alternatives, if it has none.
    """
    gpu = ArchTarget.from_gfx(arch)
    if ops := gpu.mma.select(dtype, b_dtype, m=m, n=n, k=k):
        return MmaAtom.of(max(ops, key=lambda op: op.k))
    raise ValueError(why_no_atom(gpu, dtype, m, n, k, b_dtype))
