"""What a C++ compiler, its assembler and its linker print, as diagnostics."""

from __future__ import annotations

import linecache
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...diagnostics import Diagnostic, Location, Note
from .source import HostSource
from .spelling import quote

_MOST_ERRORS = 10
_MOST_NOTES = 3
_MOST_LINES = 20

_REMARK = re.compile(
    r"(?:\S*ld\S*: )?(?P<file>[^\s:][^:]*):(?P<line>\d+):(?:(?P<column>\d+):)?"
    r"(?:\(\S+\):)? +(?P<kind>(?:fatal )?error: |Error: |note: |warning: |)(?P<text>.*)"
)
_NVCC_LINE = re.compile(
    r"(?P<file>\S.*)\((?P<line>\d+)\): (?:catastrophic )?(?P<text>.*)"
    r"| +.*instantiation of .* at line (?P<cause>\d+)(?: of (?P<other>.*?))? *"
)
_UNKNOWN_NAME = re.compile(
    r"'(?P<gcc>\w+)' (?:was not declared|has not been declared|does not name a type)"
    r"|(?:undeclared identifier|unknown type name) '(?P<clang>\w+)'"
    r"|^'?(?P<header>[\w/.]+)(?:: No such file|' file not found)"
)
_GPU_NAME = re.compile(
    r"__\w+|cuda.*|cu[A-Z].*|CU[A-Za-z_]+|cute\b.*|cutlass\b.*|cublas.*|cub\b.*|nvcuda"
    r"|wmma|mma\.h|cooperative_groups.*|hip[A-Z/].*|tops.*|make_cuda.*"
)
_ASSEMBLY = re.compile(r"'asm'|\basm constraint|in asm\b|^invalid instruction")

_GPU_HINT = (
    "write it in the kernel language or in plain C++, or put it under "
    "`#ifdef __CUDACC__` or `#ifdef __HIP__`"
)


class _Remark(NamedTuple):
    file: str
    line: int
    column: int
    kind: str
    text: str


@dataclass
class _Error:
    """An error, with the instantiations that led to it and the notes after it."""

    remark: _Remark
    causes: list[_Remark]
    notes: list[_Remark] = field(default_factory=list)

    @property
    def remarks(self) -> list[_Remark]:
        return [self.remark, *self.causes, *self.notes]


def _in_one_format(output: str) -> Iterator[str]:
    """The lines, with those of nvcc as GCC would write them."""
    file = ""
    for line in output.splitlines():
        match = _NVCC_LINE.fullmatch(line)
        if match is None or _REMARK.fullmatch(line):
            yield line
        elif match["cause"]:
            yield f"{match['other'] or file}:{match['cause']}: note: instantiated here"
        else:
            file = match["file"]
            yield f"{file}:{match['line']}: {match['text']}"


def _remarks(output: str) -> Iterator[_Remark]:
    for match in filter(None, map(_REMARK.fullmatch, _in_one_format(output))):
        place = match["file"], int(match["line"]), int(match["column"] or 0)
        yield _Remark(*place, match["kind"].strip(": "), match["text"].strip())


def _group(output: str) -> list[_Error]:
    errors: list[_Error] = []
    causes: list[_Remark] = []
    for remark in _remarks(output):
        if "error" in remark.kind.lower() or "undefined reference" in remark.text:
            errors.append(_Error(remark, causes))
            causes = []
        elif remark.kind == "note" and errors:
            errors[-1].notes.append(remark)
        elif "required from" in remark.text:
            causes.append(remark)
    return errors


class _Locator:
    """Finds the user's own line behind a compiler's position."""

    def __init__(self, source: HostSource, headers: Sequence[Path]) -> None:
        self._source = source
        self.has_gpu = bool(source.arch)
        self._foreign = ("/usr/include/", "/usr/lib/", *map(str, headers))

    def is_users(self, remark: _Remark) -> bool:
        return not remark.file.startswith(self._foreign)

    def locate(self, remark: _Remark) -> Location:
        # The linker gives whole paths.
        name = self._source.name
        same = os.path.realpath(remark.file) == os.path.realpath(name)
        file = name if same else remark.file
        for anchor in self._source.anchors:
            if (anchor.file, anchor.line) == (file, remark.line):
                return anchor
        return Location(file, remark.line, remark.column, self._text(file, remark.line))

    def _text(self, file: str, line: int) -> str:
        """From the C++ itself, as a `.co` source may be in any encoding, or no file."""
        marks = rf"^#line (\d+) {re.escape(quote(file))}\n((?:(?!#line ).*\n)*)"
        for first, text in re.findall(marks, self._source.text, re.MULTILINE):
            lines: list[str] = text.split("\n")[:-1]
            if 0 <= line - int(first) < len(lines) and lines[line - int(first)].strip():
                return lines[line - int(first)]
        linecache.checkcache(file)
        return linecache.getline(file, line).rstrip("\n")


def _gpu_feature(remark: _Remark, location: Location) -> str | None:
    """What only a GPU's compiler would understand, if that is the error's cause."""
    unknown = _UNKNOWN_NAME.search(remark.text)
    name = unknown and (unknown["gcc"] or unknown["clang"] or unknown["header"])
    if name and _GPU_NAME.fullmatch(name):
        return f"'{name}'"
    if "<<<" in location.text:
        return "a '<<<...>>>' launch"
    if remark.kind == "Error" or _ASSEMBLY.search(remark.text):
        return f"this inline assembly ({remark.text})"
    return None


def _describe(error: _Error, locator: _Locator) -> Diagnostic:
    first, *rest = list(filter(locator.is_users, error.remarks)) or [error.remark]
    location = locator.locate(first)
    if not locator.has_gpu and (feature := _gpu_feature(error.remark, location)):
        message = f"{feature} cannot run without a GPU"
        return Diagnostic("device-only", message, location, _GPU_HINT)
    notes = [Note(remark.text, locator.locate(remark)) for remark in rest]
    notes = [note for note in notes if note.location != location][:_MOST_NOTES]
    return Diagnostic("c++", error.remark.text, location, notes=tuple(notes))


def read_errors(
    output: str, status: int, source: HostSource, headers: Sequence[Path]
) -> list[Diagnostic]:
    """One diagnostic for each faulty line. An error in `headers` goes to its cause."""
    locator = _Locator(source, headers)
    found: dict[tuple[str, int], Diagnostic] = {}
    for error in _group(output):
        # Only the first error of an instantiation says what caused it.
        if found and not any(map(locator.is_users, error.remarks)):
            continue
        diagnostic = _describe(error, locator)
        found.setdefault(diagnostic.location[:2], diagnostic)
        if len(found) == _MOST_ERRORS:
            break
    if found:
        return list(found.values())
    said = "".join(f"\n  {line}" for line in output.splitlines()[-_MOST_LINES:])
    message = f"building the C++ failed with status {status}{said}"
    hint = "check CXX, CXXFLAGS and LDFLAGS, and that every function is defined"
    return [Diagnostic("c++", message, Location(source.name), hint)]
