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

# With more rows than this, a CPU gives each a lane.
FEW_ROWS = 8
# What the tiles of q, k and v may take of any GPU's shared memory.
_SHARED_BYTES = 48 << 10


@dataclass(frozen=True)
class AttentionSpec(SourceSpec):
    """`attention(q, k, v, o, [table, lengths, mask, sinks, stats, parts,] scale,
    behind, ahead, from_end)`.

    `lengths`, `mask` and `sinks` name the element types of those tensors, which the
    kernel takes only if they are set; `page_size`, `stats` and `split` ask for the
    others. `group` heads of q share one of k. `rows`, about the queries times `group`,
    only chooses the default tiles. With `narrow`, the products' operands are always of
    `dtype`. Otherwise a CPU widens those of many rows to f32.

    A query sees `behind` keys before its place and `ahead` after it: 0 `ahead` is
    causal, and any number that is large enough is no limit. The first query's place is
    the first key or, with `from_end`, the last query's is the last key.
    """

    dtype: str = "f32"
    head_size: int = 64
    value_size: int | None = None
    group: int = 1
    page_size: int | None = None
    lengths: str | None = None
    mask: str | None = None
    sinks: str | None = None
    stats: bool = False
    split: bool = False
    rows: int | None = None
    narrow: bool = False
    tile_q: int | None = tunable()
    tile_kv: int | None = tunable()

    def check(self, arch: str) -> None:
        require_choice("dtype", self.dtype, FLOATS)
        require_choice("lengths", self.lengths, (None, *INDICES))
        require_choice("mask", self.mask, (None, "i1", *FLOATS))
        require_choice("sinks", self.sinks, (None, *FLOATS))
        require_int("group", self.group)
        if self.page_size is not None:
            require_int("page_size", self.page_size)
            require_choice("with pages, lengths", self.lengths, INDICES)

    def _sizes(self) -> tuple[int, int]:
        value_size = self.head_size if self.value_size is None else self.value_size
        require_int("head_size", self.head_size)
        require_int("value_size", value_size)
        return self.head_size, value_size

    def defaults(self, arch: str) -> Mapping[str, int]:
        rows = 64 if self.rows is None else self.rows
        require_int("rows", rows)
        size, value_size = self._sizes()
        if not is_gpu(arch):
            if rows <= FEW_ROWS:
                return {"tile_q": rows, "tile_kv": 64 if self.page_size else 256}
            # A mask's tiles share the L1 cache with the scores.
            tile_q = min(-(-rows // 16) * 16, 64)
            tile_kv = 256 if self.narrow else 128
            return {"tile_q": tile_q, "tile_kv": 64 if self.mask else tile_kv}
        tile_q, tile_kv = 16 if rows <= 16 else 64, 64
        if arch == "gfx1030" or (arch.startswith("gfx1") and self.dtype == "f32"):
            # With no matrix instruction, the scores lie in shared memory too.
            tile_q = min(tile_q, 32)
        room = _SHARED_BYTES // (4 if self.dtype == "f32" else 2)
        while tile_q * size + tile_kv * (size + value_size) > room and tile_q > 1:
            if tile_kv > 16 or tile_kv >= tile_q:
                tile_kv //= 2
            else:
                tile_q //= 2
        return {"tile_q": tile_q, "tile_kv": tile_kv}

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        few = self.rows is not None and self.rows <= FEW_ROWS and not is_gpu(arch)
        many = (16, 32, 64, 128) if is_gpu(arch) else (16, 32, 48, 64)
        return {"tile_q": (1, 2, 4, 8) if few else many, "tile_kv": (32, 64, 128, 256)}

    def recipe(self, arch: str) -> Recipe:
        assert self.tile_q and self.tile_kv
        types = {
            "T": self.dtype,
            "INDEX": self.lengths,
            "MASK": self.mask,
            "SINK_TYPE": self.sinks,
        }
        defines = {
            **{name: co_type(dtype) for name, dtype in types.items() if dtype},
            **dict(zip(("D", "DV"), self._sizes(), strict=True)),
            "GROUP": self.group,
            "ADDITIVE": int(self.mask != "i1"),
            "STATS": int(self.stats),
            "SPLIT": int(self.split),
            "NARROW": int(self.narrow),
            "TILE_Q": self.tile_q,
            "TILE_KV": self.tile_kv,
        }
        if self.page_size:
            piece = math.gcd(self.page_size, self.tile_kv)
            defines |= {"PAGE": self.page_size, "PIECE": piece}
        in_lanes = not is_gpu(arch) and self.tile_q > FEW_ROWS
        return Recipe("attention_lanes.co" if in_lanes else "attention.co", defines)


def build_attention(spec: AttentionSpec, arch: str = "cpu") -> KernelDef:
    return build_spec(spec, arch)
