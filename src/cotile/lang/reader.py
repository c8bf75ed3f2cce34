"""From a source to a `Program`: split, parse and lower, collecting every error."""

from __future__ import annotations

from pathlib import Path

from ..diagnostics import CompileError, Diagnostic, Location, Note
from ..ir import KernelDef
from .errors import Findings, give_up
from .lower.function import lower_function
from .program import CppText, Host, KernelSlot, Options, Program
from .syntax.statements import parse_function
from .text.cpp import CppFacts
from .text.source import Source, read_source
from .text.split import KernelText, SplitFile, split


def read_file(path: str | Path, options: Options | None = None) -> Program:
    """Read a `.co` file. Raises `CompileError` with all of its errors."""
    return _read(read_source(Path(path)), options or Options())


def read_text(
    text: str, name: str = "<text>", options: Options | None = None
) -> Program:
    """Read `.co` text, called `name` in diagnostics. It includes from the
    current folder.
    """
    return _read(Source(text, name), options or Options())


def _macros(options: Options) -> dict[str, str]:
    """The macros in force before the first line."""
    macros = {}
    if options.target is not None and options.target.startswith("gfx"):
        macros = {
            "__CHOREO_TARGET_AMDGPU__": "1",
            "__CHOREO_AMDGPU_ARCH__": options.target,
        }
    for name, value in options.defines.items():
        macros[name] = str(
            int(value) if isinstance(value, bool) else "1" if value is None else value
        )
    return macros


def preprocess_file(path: str | Path, options: Options | None = None) -> str:
    """A file with the macros of its kernels expanded, and its C++ as it was written."""
    findings = Findings()
    file = _split(read_source(Path(path)), options or Options(), findings)
    if findings.error_count:
        raise CompileError(findings.diagnostics)
    return "".join(f"{piece.text}\n" for piece in file.pieces)


def _split(source: Source, options: Options, findings: Findings) -> SplitFile:
    folders = [Path(folder) for folder in options.include_dirs]
    return split(source, _macros(options), folders, findings)


def _read(source: Source, options: Options) -> Program:
    findings = Findings()
    try:
        file = _split(source, options, findings)
        cpp = CppFacts(file.cpp_tokens, file.macros)
        pieces = [
            piece
            if isinstance(piece, CppText)
            else _read_kernel(piece, options, cpp, findings)
            for piece in file.pieces
        ]
    except CompileError as error:
        raise CompileError([*findings.diagnostics, *error.diagnostics]) from None
    except RecursionError:
        message = "the code nests too deep for Python's stack"
        hint = "name the inner parts with variables, or flatten the statements"
        give_up(Location(source.name), "limit", message, hint)
    kernels = tuple(piece.kernel for piece in pieces if isinstance(piece, KernelSlot))
    _check_names(kernels, findings)
    if findings.error_count:
        raise CompileError(findings.diagnostics)
    host = Host(tuple(piece for piece in pieces if piece is not None), _macros(options))
    paths = tuple(file.paths), tuple(file.absent)
    return Program(kernels, findings.diagnostics, cpp.has_main, host, *paths)


def _read_kernel(
    text: KernelText, options: Options, cpp: CppFacts, findings: Findings
) -> KernelSlot | None:
    function = parse_function(text.tokens, findings) if text.is_complete else None
    if function is None:
        return None
    return lower_function(function, options, cpp, text.intrinsics, findings)


def _check_names(kernels: tuple[KernelDef, ...], findings: Findings) -> None:
    firsts: dict[str, KernelDef] = {}
    for kernel in kernels:
        first = firsts.setdefault(kernel.name, kernel)
        if first is not kernel:
            message = f"there is already a kernel named '{kernel.name}'"
            note = Note("it was declared here", first.loc)
            findings.add(
                Diagnostic(
                    "redeclared-name", message, kernel.loc, "rename one", notes=(note,)
                )
            )
