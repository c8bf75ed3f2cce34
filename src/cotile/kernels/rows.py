"""What the kernels that run along rows or down columns have in common."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .spec import FLOATS, SourceSpec, co_type, is_gpu, require_choice, tunable


def require_beside(name: str, value: str | None, dtype: str) -> None:
    """A small tensor beside data of `dtype` has that type, which None means, or f32."""
    require_choice(name, value, dict.fromkeys((None, dtype, "f32")))


@dataclass(frozen=True)
class RowsSpec(SourceSpec):
    """A block takes whole rows, of about `work` elements in all."""

    dtype: str = "f32"
    work: int | None = tunable()

    def check(self, arch: str) -> None:
        require_choice("dtype", self.dtype, FLOATS)

    def defaults(self, arch: str) -> Mapping[str, int]:
        return {"work": 512 if is_gpu(arch) else 8192}

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        return {"work": (128, 512, 2048) if is_gpu(arch) else (2048, 8192, 32768)}

    def macros(self) -> dict[str, object]:
        tiles = {name.upper(): n for name, n in self.tiles.items() if n is not None}
        return {"T": co_type(self.dtype), **tiles}


@dataclass(frozen=True)
class AxisSpec(RowsSpec):
    """Along the rows of `[M, N]` or, with `columns`, the middle axis of `[O, N, I]`.

    There a block takes `tile` columns, and reads `depth` rows of them at a time.
    """

    columns: bool = False
    tile: int | None = tunable()
    depth: int | None = tunable()

    def defaults(self, arch: str) -> Mapping[str, int]:
        if not self.columns:
            return super().defaults(arch)
        return (
            {"tile": 128, "depth": 64} if is_gpu(arch) else {"tile": 512, "depth": 16}
        )

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        if not self.columns:
            return super().candidates(arch)
        if is_gpu(arch):
            return {"tile": (128, 256), "depth": (16, 64, 256)}
        return {"tile": (128, 512, 2048), "depth": (4, 8, 16)}
