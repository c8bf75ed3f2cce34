"""What a user says about a GEMM. None leaves a choice to the chip's default."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class TileSpec:
    """A block's tile, its `warp_m` by `warp_n` waves, and the shape of their atom."""

    tile_m: int
    tile_n: int
    tile_k: int
    warp_m: int = 2
    warp_n: int = 2
    warp_tile_m: int | None = None
    warp_tile_n: int | None = None
    warp_tile_k: int | None = None


@dataclass(frozen=True)
class TraitSpec:
    """How the product is computed. Only `split_k` changes what it means.

    With `split_k` above 1, that many blocks each *add* their part to a tile of C, so C
    has the accumulator's type and the caller fills it first.
    """

    lds_buffers: int | None = None
    lds_layout: str = "xor"
    direct_to_lds: bool | None = None
    scheduler: str = "pinned"
    epilogue: str = "cshuffle"
    split_k: int = 1
    group_m: int = 8
    chiplets: int | None = None


@dataclass(frozen=True)
class DataSpec:
    """Types by name, where "fp8" and "bf8" are the kinds that the chip has.

    B's is A's unless stated. C's is A's if that is f16 or bf16 and K is not split, and
    otherwise the accumulator's. The `layout` "RCR" takes B as [N, K], "RRR" as [K, N].
    """

    dtype_a: str = "f16"
    dtype_b: str | None = None
    dtype_c: str | None = None
    layout: str = "RCR"


@dataclass(frozen=True)
class UniversalGemmSpec:
    """C(M, N) = A(M, K) B(K, N). The arguments are A, B, C, M, N, K."""

    name: str = "gemm"
    tile: TileSpec | None = None
    trait: TraitSpec = field(default_factory=TraitSpec)
    data: DataSpec = field(default_factory=DataSpec)
