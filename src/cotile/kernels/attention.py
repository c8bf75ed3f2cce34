"""Flash attention, over whole or paged keys."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from ..ir import KernelDef

INDICES = ("i32", "i64")


@dataclass(frozen=True)
class AttentionSpec(SourceSpec):
    """`attention(q, k, v, o, [table, lengths, mask, stats,] scale, before, after,
    from_end)`. A tensor in brackets is a parameter only if its field asks for it.
    """

    dtype: str = "f32"
    head_size: int = 64
    value_size: int | None = None
    mask: str | None = None
    lengths: str | None = None
    page_size: int | None = None
    stats: bool = False
    rows: int | None = None
    tile_q: int | None = tunable()
    tile_kv: int | None = tunable()

    def check(self, arch: str) -> None:
        require_choice("dtype", self.dtype, FLOATS)
        require_choice("mask", self.mask, (None, "i1", *FLOATS))
        require_choice("lengths", self.lengths, (None, *INDICES))
        require_choice("stats", self.stats, (False, True))
        require_int("head_size", self.head_size)

    def defaults(self, arch: str) -> Mapping[str, int]:
        return {"tile_q": min(self.rows or 64, 64), "tile_kv": 64}

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        return {"tile_kv": (32, 64, 128)}

    def recipe(self, arch: str) -> Recipe:
        assert self.tile_kv is not None
        defines = {
            "T": co_type(self.dtype),
            "W": co_type(self.dtype) if is_gpu(arch) else "f32",
            "D": self.head_size,
            "DV": self.value_size or self.head_size,
            "TILE_Q": self.tile_q,
            "TILE_KV": self.tile_kv,
            "PIECE": math.gcd(self.page_size, self.tile_kv) if self.page_size else 0,
            "LENGTHS": int(self.lengths is not None),
            "STATS": int(self.stats),
        }
        if self.page_size:
            defines["PAGE"] = self.page_size
        if self.lengths:
            defines["INDEX"] = co_type(self.lengths)
        if self.mask:
            defines |= {"MASK": co_type(self.mask), "ADDITIVE": int(self.mask != "i1")}
        return Recipe("attention.co", defines)


def build_attention(spec: AttentionSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)
