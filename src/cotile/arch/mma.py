"""One matrix instruction, and the catalogue of those that a chip has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from ..ir import (
    BF8E5M2,
    BF8E5M2FNUZ,
    F16,
    F32,
    F64,
    FP8E4M3,
    FP8E4M3FNUZ,
    TF32,
    Const,
    ScalarType,
    Value,
    VectorType,
)
from .lane_maps import LaneMap

Family = Literal["mfma", "wmma"]
Fragment = ScalarType | VectorType
# A type, its name, or AMD's name: "fp8" and "bf8" mean whichever kind the chip has.
DType = ScalarType | str

_AMD_NAMES = {
    FP8E4M3: "fp8",
    FP8E4M3FNUZ: "fp8",
    BF8E5M2: "bf8",
    BF8E5M2FNUZ: "bf8",
    TF32: "xf32",
}
_LONG_NAMES = {F16: "fp16", F32: "fp32", F64: "fp64"}


def amd_name(dtype: ScalarType) -> str:
    """What AMD's mnemonics call a type."""
    return _AMD_NAMES.get(dtype, dtype.name)


def fragment_type(elem: ScalarType, count: int) -> Fragment:
    """`count` elements in one lane: a scalar where there is only one."""
    return elem if count == 1 else VectorType(elem, count)


def is_named(dtype: ScalarType, asked: DType) -> bool:
    return asked in (dtype, dtype.name, amd_name(dtype), _LONG_NAMES.get(dtype, dtype))


@dataclass(frozen=True, repr=False)
class MmaOp:
    """C(m, n) += A(m, k) B(k, n), done by one whole wave.

    `intrinsic` is LLVM's full name. It takes `arguments`: constants, and "a", "b" and
    "c" for the fragments, of which A and B are first bitcast to `packed_type`.
    """

    op_id: str
    family: Family
    wave_size: int
    a_dtype: ScalarType
    b_dtype: ScalarType
    c_dtype: ScalarType
    lane_maps: tuple[LaneMap, LaneMap, LaneMap]
    intrinsic: str
    packed_type: Fragment
    arguments: tuple[str | Const, ...]

    def __repr__(self) -> str:
        return f"<{self.op_id}: {self.a_type} by {self.b_type}>"

    def a_layout(self) -> LaneMap:
        return self.lane_maps[0]

    def b_layout(self) -> LaneMap:
        return self.lane_maps[1]

    def c_layout(self) -> LaneMap:
        return self.lane_maps[2]

    @property
    def m(self) -> int:
        return self.a_layout().width

    @property
    def n(self) -> int:
        return self.b_layout().width

    @property
    def k(self) -> int:
        return self.a_layout().shape[1]

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.m, self.n, self.k

    @property
    def a_frag_len(self) -> int:
        return self.a_layout().slots

    @property
    def b_frag_len(self) -> int:
        return self.b_layout().slots

    @property
    def c_frag_len(self) -> int:
        return self.c_layout().slots

    @property
    def a_type(self) -> Fragment:
        return fragment_type(self.a_dtype, self.a_frag_len)

    @property
    def b_type(self) -> Fragment:
        return fragment_type(self.b_dtype, self.b_frag_len)

    @property
    def c_type(self) -> Fragment:
        return fragment_type(self.c_dtype, self.c_frag_len)

    def operands(self, a: Value, b: Value, c: Value) -> list[Value]:
        """The intrinsic's arguments, given A and B as `packed_type`."""
        named = {"a": a, "b": b, "c": c}
        return [named[x] if isinstance(x, str) else x for x in self.arguments]


@dataclass(frozen=True)
class MmaCatalog:
    """The matrix instructions of the chip `arch`. A search that fails gives None.

    `b_dtype` is `a_dtype` unless stated, and any `c_dtype` will do unless stated.
    """

    arch: str
    ops: tuple[MmaOp, ...]

    def __iter__(self) -> Iterator[MmaOp]:
        return iter(self.ops)

    def __len__(self) -> int:
        return len(self.ops)

    def select(
        self,
        a_dtype: DType,
        b_dtype: DType | None = None,
        c_dtype: DType | None = None,
        *,
        m: int | None = None,
        n: int | None = None,
        k: int | None = None,
    ) -> list[MmaOp]:
        """Every instruction that fits what is stated."""
        return [
            op
            for op in self.ops
            if is_named(op.a_dtype, a_dtype)
            and is_named(op.b_dtype, b_dtype or a_dtype)
            and is_named(op.c_dtype, c_dtype or op.c_dtype)
            and m in (None, op.m)
            and n in (None, op.n)
            and k in (None, op.k)
        ]

    def op_for_shape(
        self,
        a_dtype: DType,
        b_dtype: DType | None = None,
        c_dtype: DType | None = None,
        *,
        m: int,
        n: int,
        k: int,
    ) -> MmaOp | None:
        return next(iter(self.select(a_dtype, b_dtype, c_dtype, m=m, n=n, k=k)), None)

    def has_shape(
        self,
        a_dtype: DType,
        b_dtype: DType | None = None,
        c_dtype: DType | None = None,
        *,
        m: int,
        n: int,
        k: int,
    ) -> bool:
        return bool(self.select(a_dtype, b_dtype, c_dtype, m=m, n=n, k=k))

    def select_largest_k(
        self,
        a_dtype: DType,
        b_dtype: DType | None = None,
        c_dtype: DType | None = None,
        *,
        m: int,
        n: int,
        k_max: int | None = None,
    ) -> MmaOp | None:
        """The deepest instruction of `m` by `n`, no deeper than `k_max`."""
        ops = self.select(a_dtype, b_dtype, c_dtype, m=m, n=n)
        fitting = [op for op in ops if k_max is None or op.k <= k_max]
        return max(fitting, key=lambda op: op.k, default=None)

    def by_op_id(self, op_id: str) -> MmaOp | None:
        """An id may end in `_fp8` for `_fp8_fp8`, and likewise for `_bf8`."""
        spellings = op_id, op_id + op_id[-4:]
        return next((op for op in self.ops if op.op_id in spellings), None)

    def by_intrinsic(self, name: str, operands: Sequence[Value]) -> MmaOp | None:
        """The instruction that a call means: its constants may choose the types."""
        for op in self.ops:
            if op.intrinsic == name and len(operands) == len(op.arguments):
                pairs = zip(op.arguments, operands, strict=True)
                if all(isinstance(x, str) or x == given for x, given in pairs):
                    return op
        return None
