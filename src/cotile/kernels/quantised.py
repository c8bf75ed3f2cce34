"""Products of 8-bit operands, and quantising to them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..arch.nvidia import NVIDIA_GPUS
from .spec import (
    FLOATS,
    Recipe,
    SourceSpec,
    build_spec,
    co_type,
    is_gpu,
    require_choice,
    require_int,
    tunable,
)
from .tiled_product import TiledProductSpec

if TYPE_CHECKING:
    from ..ir import KernelDef

# The types to quantise to, each with its greatest magnitude.
LARGEST = {
    "f8e4m3": 448,
    "f8e5m2": 57344,
    "f8e4m3fnuz": 240,
    "f8e5m2fnuz": 57344,
    "i8": 127,
}

# A sum of this many products of i8 fits an i32.
LONGEST_BLOCK = 1 << 16
# The depth after which a tensor core's sum of fp8 products is moved to f32.
_FP8_DEPTH = 128


def partners_of(dtype: str) -> list[str]:
    """The types that an operand of `dtype` can be multiplied by."""
    return [name for name in LARGEST if (name == "i8") == (dtype == "i8")]


@dataclass(frozen=True)
class Int8MatmulSpec(TiledProductSpec):
    """`int8_matmul(a, b, c)`, with `c` in i32."""

    @property
    def operand_dtype(self) -> str:
        return "i8"

    def recipe(self, arch: str) -> Recipe:
        return self.recipe_of("int8_matmul.co")


@dataclass(frozen=True)
class ScaledMatmulSpec(TiledProductSpec):
    """`scaled_matmul(a, b, a_scales, b_scales, [bias,] c)`.

    A scale of A covers `block_m` by `block_k` elements, and one of B `block_k` by
    `block_n`. Any axis may have just one scale, and if both have one for K, `block_k`
    is best None. `tile_k` divides it.
    """

    a_dtype: str = "f8e4m3"
    b_dtype: str = "f8e4m3"
    out_dtype: str = "bf16"
    block_m: int = 1
    block_n: int = 128
    block_k: int | None = 128
    bias: bool = False

    @property
    def operand_dtype(self) -> str:
        require_choice("a_dtype", self.a_dtype, LARGEST)
        return self.a_dtype

    def _summed_apart(self, arch: str) -> int:
        if self.block_k is not None:
            require_int("block_k", self.block_k)
            return self.block_k
        return (
            _FP8_DEPTH
            if arch.startswith("sm_") and self.a_dtype != "i8"
            else LONGEST_BLOCK
        )

    def check(self, arch: str) -> None:
        super().check(arch)
        require_choice("b_dtype", self.b_dtype, partners_of(self.a_dtype))
        require_choice("out_dtype", self.out_dtype, FLOATS)
        require_int("block_m", self.block_m)
        require_int("block_n", self.block_n)
        depth = self._summed_apart(arch)
        if depth > LONGEST_BLOCK:
            raise ValueError(
                f"block_k is {depth}: give at most {LONGEST_BLOCK}, or None"
            )
        if self.tile_k and depth % self.tile_k:
            raise ValueError(f"tile_k is {self.tile_k}: give a divisor of {depth}")

    def defaults(self, arch: str) -> Mapping[str, int]:
        tiles, depth = dict(super().defaults(arch)), self._summed_apart(arch)
        if self._is_widened(arch):
            tiles["tile_k"] //= 2
        if arch.startswith("gfx1") and not self.few_rows:
            # RDNA has too few registers for two large accumulators.
            tiles.update(tile_m=64, tile_n=64)
        if not is_gpu(arch):
            tiles["tile_n"] = 128
        tile_k = max(n for n in range(1, tiles["tile_k"] + 1) if depth % n == 0)
        return {**tiles, "tile_k": tile_k}

    def _is_widened(self, arch: str) -> bool:
        """Whether tiles become bf16, which holds every fp8, before warps share them."""
        if not is_gpu(arch) or self.few_rows or self.a_dtype == "i8":
            return False
        if arch in NVIDIA_GPUS:
            is_fnuz = "fnuz" in f"{self.a_dtype} {self.b_dtype}"
            return is_fnuz or not NVIDIA_GPUS[arch].has_fp8
        from ..arch.amd import AMD_GPUS

        return not AMD_GPUS[arch].mma.select(self.a_dtype, self.b_dtype)

    def recipe(self, arch: str) -> Recipe:
        return self.recipe_of(
            "scaled_matmul.co",
            A=co_type(self.a_dtype),
            B=co_type(self.b_dtype),
            OUT=co_type(self.out_dtype),
            BLOCK_M=self.block_m,
            BLOCK_N=self.block_n,
            BLOCK_K=self._summed_apart(arch),
            HAS_BIAS=int(self.bias),
            WIDENED=int(self._is_widened(arch)),
        )


@dataclass(frozen=True)
class QuantiseSpec(SourceSpec):
    """`quantise(x, height, width, peaks, scales, q)`, from `dtype` to `to`."""

    dtype: str = "f32"
    to: str = "f8e4m3"
    tile_m: int | None = tunable()
    tile_n: int | None = tunable()

    def check(self, arch: str) -> None:
        require_choice("dtype", self.dtype, FLOATS)
        require_choice("to", self.to, LARGEST)

    def defaults(self, arch: str) -> Mapping[str, int]:
        return (
            {"tile_m": 32, "tile_n": 64}
            if is_gpu(arch)
            else {"tile_m": 16, "tile_n": 128}
        )

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        return {"tile_m": (8, 16, 32, 64), "tile_n": (32, 64, 128)}

    def recipe(self, arch: str) -> Recipe:
        defines = {
            "T": co_type(self.dtype),
            "Q": co_type(self.to),
            "LARGEST": f"{LARGEST[self.to]}.0f",
            "TO_INTEGERS": int(self.to == "i8"),
            "TILE_M": self.tile_m,
            "TILE_N": self.tile_n,
        }
        return Recipe("quantise.co", defines)


def build_int8_matmul(spec: Int8MatmulSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)


def build_scaled_matmul(spec: ScaledMatmulSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)


def build_quantise(spec: QuantiseSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)
