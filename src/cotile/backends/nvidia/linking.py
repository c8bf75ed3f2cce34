"""Joins a kernel's PTX with that of the CUDA functions that it calls.

`ptxas`, the driver and the emulator all take the one text as it is.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from ...diagnostics import CompileError, Diagnostic, Location
from .inlining import inline_calls

_VERSION = re.compile(r"^\.version (\d+)\.(\d+)", re.MULTILINE)
_HEAD = re.compile(r"^\.address_size.*\n", re.MULTILINE)
_WORD = re.compile(r"[A-Za-z_$][\w$]*")
# A function's name follows its result, and a variable's comes last before any size.
_NAME = re.compile(
    r"\.(?:func|entry)\s+(?:\.attribute\(.*?\)\s*)?(?:\([^)]*\)\s*)?([\w$]+)"
    r"|([\w$]+)\s*(?:\[\d*\]\s*)*[=;]"
)
_DECLARATION = re.compile(r"^\.extern \.func[^;]*;\n", re.MULTILINE)
# The driver supplies these.
_SYSTEM_CALLS = frozenset(("vprintf", "malloc", "free", "__assertfail"))


def _name(item: str) -> str:
    match = _NAME.search(item)
    return (match[1] or match[2]) if match else ""


def _items(ptx: str) -> Iterator[str]:
    """The declarations and definitions of a module, without comments."""
    body = re.sub(r'("[^"\n]*")|//.*', r"\1", _HEAD.split(ptx, 1)[1])
    start = depth = 0
    for mark in re.finditer(r'"[^"\n]*"|[{};]', body):
        depth += (mark[0] == "{") - (mark[0] == "}")
        item = body[start : mark.end()].strip() if not depth else ""
        is_function = mark[0] == "}" and "=" not in item.partition("{")[0]
        if item and (mark[0] == ";" or is_function):
            yield item
            start = mark.end()


def _reachable(items: list[str], roots: list[str]) -> list[str]:
    by_name: dict[str, list[str]] = {}
    for item in items:
        by_name.setdefault(_name(item), []).append(item)
    found = list(roots)
    for name in found:
        words = {word for item in by_name.get(name, ()) for word in _WORD.findall(item)}
        found += (words & by_name.keys()).difference(found)
    return [item for item in items if _name(item) in found]


def _check_defined(items: list[str], place: Location) -> None:
    for item in items:
        if item.startswith(".extern") and _name(item) not in _SYSTEM_CALLS:
            message = f"this file does not define '{_name(item)}' for the device"
            hint = "define it in the file, or in a header that the file includes"
            if ".shared" in item:
                message = "device code declares `extern __shared__` memory"
                hint = "declare a `shared` buffer in the kernel, and pass it"
            raise CompileError(Diagnostic("missing-function", message, place, hint))


def link_ptx(kernel: str, library: str, place: Location) -> str:
    """`kernel` with all of `library` that it reaches. Errors lie at `place`."""
    items = [re.sub(r"^\.(visible|weak|common)\s+", "", i) for i in _items(library)]
    thunks = list(map(_name, _DECLARATION.findall(kernel)))
    reachable = _reachable(items, thunks)
    _check_defined(reachable, place)
    kernel = inline_calls(_DECLARATION.sub("", kernel), {_name(i): i for i in items})
    # An inlined body may still name the library's variables.
    words = set(_WORD.findall(kernel))
    needed = _reachable(items, [n for n in map(_name, reachable) if n in words])
    versions = _VERSION.findall(kernel) + _VERSION.findall(library)
    newest = max(versions, key=lambda version: tuple(map(int, version)))
    text = _VERSION.sub(f".version {'.'.join(newest)}", kernel)
    return _HEAD.sub(lambda head: "\n".join([head[0], *needed, ""]), text, 1)
