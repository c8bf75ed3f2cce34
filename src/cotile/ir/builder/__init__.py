"""`IRBuilder`, assembled from one family of methods a file."""

from __future__ import annotations

from .arguments import explain_arguments
from .base import Index, Operand
from .instructions import InstructionBuilder
from .loops import LoopBuilder
from .shorthands import Shorthands
from .tile import TileBuilder


@explain_arguments
class IRBuilder(TileBuilder, Shorthands, LoopBuilder, InstructionBuilder):
    """Builds one `KernelDef`, op by op. The result is `kernel`.

    Wherever a method takes a `Value`, a Python number will do if another operand
    fixes its type; a tensor's indices and extents are i64. Ops on constants are
    folded. A bad call raises `BuildError`.
    """


__all__ = ["IRBuilder", "Index", "Operand"]
