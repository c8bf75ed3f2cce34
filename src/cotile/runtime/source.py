"""A source and the options that it is read with."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..diagnostics import CompileError, Diagnostic, Error, Location
from .targets import find_target

if TYPE_CHECKING:
    from ..ir import KernelDef
    from ..lang import Options, Program


def _resolve(place: str) -> str:
    try:
        return os.path.realpath(place)
    except (OSError, ValueError):
        return place


def run_checks(
    kernels: Iterable[KernelDef], target: str | None, earlier: Iterable[Diagnostic] = ()
) -> tuple[Diagnostic, ...]:
    """The `earlier` warnings and those of the checks. Any error raises them all."""
    from ..checks import check_kernel

    found = (*earlier, *(d for kernel in kernels for d in check_kernel(kernel, target)))
    if any(diagnostic.severity == "error" for diagnostic in found):
        raise CompileError(found)
    return found


def choose_kernel(names: Sequence[str], wanted: str | None, file: str) -> int:
    """The position of the `wanted` kernel, or of the file's only one."""
    if wanted in names:
        return names.index(wanted)
    if wanted is None and len(names) == 1:
        return 0
    hint = f"choose one with --kernel: {', '.join(names)}"
    if not names:
        message, hint = "the file has no kernel", "write a __co__ function"
    elif wanted is None:
        message = f"the file has {len(names)} kernels"
    else:
        message = f"the file has no kernel called '{wanted}'"
    raise Error(Diagnostic("kernel-choice", message, Location(file), hint))


@dataclass(frozen=True)
class Source:
    """The file `name`, or `text` under that name. The rest is as in `lang.Options`."""

    name: str
    text: str | None = None
    target: str | None = None
    defines: Mapping[str, object] = field(default_factory=dict)
    include_dirs: tuple[str | Path, ...] = ()
    tf32: bool = False
    prepack: Literal["v1", "v2"] | None = None

    def options(self) -> Options:
        from ..lang import Options

        if self.target is not None:
            find_target(self.target)
        return Options(
            self.defines, self.include_dirs, self.target, self.tf32, self.prepack
        )

    def parse(self) -> Program:
        """Run the front end alone. Raises `CompileError`."""
        from .. import lang

        if self.text is None:
            return lang.read_file(self.name, self.options())
        return lang.read_text(self.text, self.name, self.options())

    def read(self) -> Program:
        """Run the front end and the checks. Raises `CompileError` with every error."""
        program = self.parse()
        warnings = run_checks(program.kernels, self.target, program.warnings)
        return replace(program, warnings=warnings)

    def identity(self) -> str:
        """All that `read` depends on, except the contents of files."""
        defines = [(name, repr(v), str(v)) for name, v in self.defines.items()]
        places = [os.fspath(place) for place in (self.name, *self.include_dirs)]
        found = [_resolve(place) for place in places]
        options = self.target, self.tf32, self.prepack
        return repr((self.text, places, found, defines, options))
