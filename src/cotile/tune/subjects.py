"""What can be tuned: a file's kernel over macros, or a spec over its fields."""

from __future__ import annotations

import hashlib
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, is_dataclass, replace
from pathlib import Path
from typing import Any

from .. import kernels
from ..diagnostics import UNKNOWN, CompileError, Diagnostic, Error, Location
from ..ir import KernelDef, to_text, verify
from ..kernels.spec import SourceSpec, build_spec
from ..ops.tuned import field_names, spec_name, with_config
from ..runtime import Source
from ..runtime.build import check_built, cpp_of
from ..runtime.files import digest_file
from ..runtime.host import HostSource
from ..runtime.source import choose_kernel
from ..runtime.winners import Config
from .trials import Candidate

_COMMENT = re.compile(r'("(?:\\.|[^"\\\n])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


def bad_space(message: str, hint: str, location: Location = UNKNOWN) -> Error:
    return Error(Diagnostic("tuning-space", message, location, hint))


class Subject(ABC):
    """`name` and `source` are those of its `Winner`s."""

    name: str
    source = ""

    @abstractmethod
    def define(self, config: Config) -> tuple[KernelDef, HostSource | None]:
        """The kernel, checked against the target's limits. Raises `CompileError`."""

    @abstractmethod
    def check_names(self, names: Collection[str]) -> None:
        """Refuse a name that cannot have an effect."""

    def candidate(self, config: Config) -> Candidate:
        kernel, host = self.define(config)
        cpp = host.text if host and _has_calls(kernel) else ""
        code = to_text(kernel, locations=False) + cpp
        digest = hashlib.sha256(code.encode(errors="replace")).hexdigest()
        ir = zlib.compress(to_text(kernel).encode(), 1)
        return Candidate(config, ir, host if cpp else None, digest)


def _has_calls(kernel: KernelDef) -> bool:
    return any(op.name == "call" for op in kernel.body.walk())


def file_kernel_name(source: Source, kernel: str) -> str:
    """It has no folder, so that a winner follows its file to another place."""
    options = [f"-D {name}={value}" for name, value in sorted(source.defines.items())]
    options += ["--tf32"] * source.tf32
    options += [f"--prepack {source.prepack}"] * bool(source.prepack)
    return " ".join([f"{Path(source.name).name}:{kernel}", *options])


def with_macros(source: Source, config: Config) -> Source:
    return replace(source, defines={**source.defines, **config})


class FileSubject(Subject):
    """The kernel is sought in the first of `configs` with which the file compiles."""

    def __init__(
        self, source: Source, kernel: str | None, configs: Sequence[Config]
    ) -> None:
        self._source, self.source = source, digest_file(Path(source.name))
        self._files: set[Path] = set()
        errors = []
        for config in configs:
            try:
                program = with_macros(source, config).read()
                break
            except CompileError as error:
                errors.append(error)
        else:
            raise errors[min(1, len(errors) - 1)]
        names = [each.name for each in program.kernels]
        self.first = program.kernels[choose_kernel(names, kernel, source.name)]
        self.name = file_kernel_name(source, self.first.name)

    def define(self, config: Config) -> tuple[KernelDef, HostSource | None]:
        source = with_macros(self._source, config)
        program = source.read()
        self._files.update(program.dependencies)
        for kernel in program.kernels:
            if kernel.name == self.first.name:
                return kernel, cpp_of(program, source)
        message = f"the file has no kernel called '{self.first.name}'"
        raise CompileError(Diagnostic("kernel-choice", message))

    def check_names(self, names: Collection[str]) -> None:
        from difflib import get_close_matches

        texts = [path.read_text(errors="replace") for path in self._files]
        text = _COMMENT.sub(lambda found: found[1] or " ", "\n".join(texts))
        values = " ".join(map(str, self._source.defines.values()))
        words = set(re.findall(r"\w+", f"{text} {values}"))
        for name in (*names, *self._source.defines):
            if (bare := name.partition("(")[0]) not in words:
                close = get_close_matches(bare, words, 1)
                hint = f"did you mean {close[0]}?" if close else "leave it out"
                message = f"the source never uses the macro {bare}"
                raise bad_space(message, hint, Location(self._source.name))


Builder = Callable[[Any, str], KernelDef]


def builder_of(spec: object) -> Builder:
    """That of the library, where `UniversalGemmSpec` has `build_universal_gemm`."""
    kind = type(spec).__name__
    if not is_dataclass(spec) or isinstance(spec, type):
        raise bad_space(f"{spec!r} is not a spec", "pass an instance of a dataclass")
    if isinstance(spec, SourceSpec):
        return build_spec
    name = "build" + re.sub("([A-Z])", r"_\1", kind.removesuffix("Spec")).lower()
    if getattr(kernels, kind, None) is not type(spec) or not hasattr(kernels, name):
        hint = "pass `build`, a function of a spec and a target's name"
        raise bad_space(f"{kind} is not a spec of the library", hint)
    build: Builder = getattr(kernels, name)
    return build


@dataclass
class SpecSubject(Subject):
    spec: Any
    build: Builder
    target: str

    def __post_init__(self) -> None:
        if not is_dataclass(self.spec):
            builder_of(self.spec)
        self.name = spec_name(self.spec)

    def define(self, config: Config) -> tuple[KernelDef, HostSource | None]:
        try:
            kernel = self.build(with_config(self.spec, config), self.target)
        except Error as error:
            raise CompileError(error.diagnostics) from None
        except (ValueError, NotImplementedError) as error:
            raise CompileError(Diagnostic("bad-spec", str(error))) from None
        if self.build is not build_spec:
            verify(kernel)
            check_built(kernel, self.target)
        return kernel, None

    def check_names(self, names: Collection[str]) -> None:
        known = field_names(self.spec)
        for name in names:
            if name not in known:
                head = name.partition(".")[0]
                hint = f"choose from {', '.join(known)}"
                hint = f"state `{head}` in the spec" if head in known else hint
                raise bad_space(f"{self.name} has no field '{name}'", hint)
