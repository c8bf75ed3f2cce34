"""What the front end takes, and what it gives."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..diagnostics import Diagnostic, Location
from ..ir.core import KernelDef
from ..ir.types import ScalarType

Prepack = Literal["v1", "v2"]


@dataclass(frozen=True)
class Options:
    """How a source is read.

    `defines` are macros, as `-D` gives them: a value stands as its text, and a truth
    value as 1 or 0. `target` adds that target's macros and limits to the language's
    rules. `tf32` rounds the f32 operands of `mma` to tf32. `prepack` names the layout
    of u32 sparsity metadata, which is otherwise taken from the host's prepack call.
    """

    defines: Mapping[str, object] = field(default_factory=dict)
    include_dirs: tuple[str | Path, ...] = ()
    target: str | None = None
    tf32: bool = False
    prepack: Prepack | None = None


@dataclass(frozen=True)
class CppText:
    """C++ as it was written, directives and macros included.

    `location` is that of its first character, for a `#line`. The braces of a `__cok__`
    block are gone, and its text is marked `device`.
    """

    text: str
    location: Location
    device: bool = False


@dataclass(frozen=True)
class CallArgument:
    """What a thunk receives: a scalar of `elem`, or with `pointer` an address of one.

    `nullptr` has no `elem`. `cast` is a C++ type to cast to before the call, or "".
    """

    elem: ScalarType | None
    pointer: bool = False
    cast: str = ""


@dataclass(frozen=True)
class CallSite:
    """One `call`. The thunk `symbol` takes `arguments` and passes them to `callee`.

    `callee` includes any template arguments. The thunk returns a `result`, or nothing.
    """

    symbol: str
    callee: str
    arguments: tuple[CallArgument, ...]
    result: ScalarType | None
    location: Location


@dataclass(frozen=True)
class KernelSlot:
    """The place of a `__co__` function among the C++.

    The kernel's `params` and `result_type` are its signature. `references` names the
    parameters that are marked `&`.
    """

    kernel: KernelDef
    calls: tuple[CallSite, ...] = ()
    references: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Host:
    """The whole file in order, for a C++ compiler that is also given `defines`."""

    pieces: tuple[CppText | KernelSlot, ...] = ()
    defines: Mapping[str, str] = field(default_factory=dict)

    @property
    def calls(self) -> list[CallSite]:
        slots = (piece for piece in self.pieces if isinstance(piece, KernelSlot))
        return [call for slot in slots for call in slot.calls]


@dataclass(frozen=True)
class Program:
    """A source file that was read without error.

    `dependencies` are the files that were read, the source itself first if it is one.
    `absent` are the paths where an included file was looked for in vain.
    """

    kernels: tuple[KernelDef, ...]
    warnings: tuple[Diagnostic, ...] = ()
    has_main: bool = False
    host: Host = field(default_factory=Host)
    dependencies: tuple[Path, ...] = ()
    absent: tuple[Path, ...] = ()
