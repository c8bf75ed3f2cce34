"""Specs whose kernel is a `.co` file of `sources/`, read with some macros."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ..diagnostics import CompileError
from ..runtime import Source
from ..runtime.targets import TARGETS

if TYPE_CHECKING:
    from ..ir import KernelDef

SOURCES = Path(__file__).parent / "sources"
FLOATS = ("f32", "f16", "bf16")

Pair = tuple[int, int]

_Spec = TypeVar("_Spec", bound="SourceSpec")


class Recipe(NamedTuple):
    """A file of `sources/` that holds one kernel, and its macros."""

    file: str
    defines: Mapping[str, object]


def tunable() -> Any:
    """Declare a *tile*: a positive int that changes speed, and no result.

    Left at None, it takes the target's default.
    """
    return field(default=None, kw_only=True, metadata={"tunable": True})


def is_gpu(arch: str) -> bool:
    """`sim` is not one: it checks the tiles that a CPU runs, unless given others."""
    return arch not in ("cpu", "sim")


def co_type(dtype: str) -> str:
    """The `.co` spelling of an element type, which specs name as the IR does."""
    if dtype.startswith("f8"):
        return f"f8_{dtype[2:]}"
    return "bool" if dtype == "i1" else dtype.replace("i", "s")


def require_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in tuple(choices):
        listed = ", ".join(map(str, choices))
        raise ValueError(f"{name} is {value!r}: choose one of {listed}")


def require_int(name: str, value: object, least: int = 1) -> None:
    if type(value) is not int or value < least:
        raise ValueError(f"{name} is {value!r}: give an int of at least {least}")


def require_pair(name: str, pair: object, least: int = 1) -> None:
    if not isinstance(pair, tuple) or len(pair) != 2:
        raise ValueError(f"{name} is {pair!r}: give a tuple of two ints")
    for axis, value in enumerate(pair):
        require_int(f"{name}[{axis}]", value, least)


@dataclass(frozen=True)
class SourceSpec(ABC):
    """What a family of the library states. Sizes are not part of a spec."""

    @abstractmethod
    def check(self, arch: str) -> None:
        """Raise `ValueError` with the values and the fix.

        Every tile is set, and every flag is a bool.
        """

    @abstractmethod
    def recipe(self, arch: str) -> Recipe:
        """The kernel of a spec that has passed `check`."""

    def defaults(self, arch: str) -> Mapping[str, int]:
        """A value for each tile that the target's kernel has."""
        return {}

    def candidates(self, arch: str) -> Mapping[str, Sequence[int]]:
        """The values of each tile that are worth timing."""
        return {}

    @property
    def tiles(self) -> dict[str, int | None]:
        tunables = (f.name for f in fields(self) if f.metadata.get("tunable"))
        return {name: getattr(self, name) for name in tunables}

    def with_tiles(self: _Spec, tiles: Mapping[str, int | None]) -> _Spec:
        return replace(self, **tiles)

    def resolved(self: _Spec, arch: str) -> _Spec:
        """This spec with the target's defaults. Raises `ValueError` if it is bad."""
        require_choice("arch", arch, TARGETS)
        for name in (f.name for f in fields(self) if type(f.default) is bool):
            if type(value := getattr(self, name)) is not bool:
                raise ValueError(f"{name} is {value!r}: give True or False")
        stated = {name: n for name, n in self.tiles.items() if n is not None}
        for name, value in stated.items():
            require_int(name, value)
        defaults = self.defaults(arch)
        for name in stated.keys() - defaults.keys():
            raise ValueError(f"this kernel has no {name} on {arch}: leave it out")
        spec = self.with_tiles({**defaults, **stated})
        spec.check(arch)
        return spec

    def source(self, arch: str) -> Source:
        """Raises `ValueError` for a bad spec."""
        file, defines = self.resolved(arch).recipe(arch)
        return Source(str(SOURCES / file), None, arch, defines)


def build_spec(spec: SourceSpec, arch: str = "cpu") -> KernelDef:
    """The kernel, checked against the target's limits. Raises `ValueError`."""
    try:
        (kernel,) = spec.source(str(arch)).read().kernels
    except CompileError as error:
        fault = next(d for d in error.diagnostics if d.severity == "error")
        raise ValueError(": ".join(filter(None, (fault.message, fault.hint)))) from None
    return kernel


def is_valid_spec(spec: SourceSpec, arch: str = "cpu") -> tuple[bool, str]:
    try:
        build_spec(spec, arch)
    except ValueError as error:
        return False, str(error)
    return True, "ok"
