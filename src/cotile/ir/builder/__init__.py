"""`IRBuilder`, assembled from one family of methods a file."""

from __future__ import annotations

from .amd import AmdBuilder
from .base import Index, Operand
from .lanes import LaneBuilder
from .loops import LoopBuilder
from .tile import TileBuilder


class IRBuilder(TileBuilder, AmdBuilder, LaneBuilder, LoopBuilder):
    """Builds one `KernelDef`, op by op. The result is `kernel`.

    Wherever a method takes a `Value`, a Python number will do if another operand
    fixes its type; indices and extents are i64. Ops on constants are folded.
    """


__all__ = ["IRBuilder", "Index", "Operand"]
