"""The line of Python that is building a kernel, and the error for a bad call there."""

from __future__ import annotations

import linecache
import opcode
import sys
from types import FrameType

from ..diagnostics import CompileError, Diagnostic, Location


class BuildError(CompileError, TypeError, ValueError):
    """A builder was given something that it cannot use."""


class _Helpers(dict[str, bool]):
    """Whether a module only emits ops for its caller. A library kernel is an author."""

    def __missing__(self, module: str) -> bool:
        is_ours = module.startswith("cotile.") or module == "contextlib"
        self[module] = is_ours and not module.startswith("cotile.kernels.")
        return self[module]


_IS_HELPER = _Helpers()


def author_frame() -> FrameType:
    """The innermost call that is in neither the builder nor a helper."""
    frame = sys._getframe(1)
    while _IS_HELPER[frame.f_globals.get("__name__", "")] and frame.f_back:
        frame = frame.f_back
    return frame


def is_author(frame: FrameType) -> bool:
    return not _IS_HELPER[frame.f_globals.get("__name__", "")]


def is_comparing(frame: FrameType) -> bool:
    """Whether it is at an operator such as `==`, and not at `in` or `list.index`."""
    return frame.f_code.co_code[frame.f_lasti] == opcode.opmap["COMPARE_OP"]


def line_of(frame: FrameType) -> Location:
    file, line = frame.f_code.co_filename, frame.f_lineno
    return Location(file, line, 0, linecache.getline(file, line).rstrip("\n"))


def bad_call(message: str, hint: str = "", loc: Location | None = None) -> BuildError:
    """The error to raise. It stands at the author's line, unless at `loc`."""
    where = loc or line_of(author_frame())
    return BuildError(Diagnostic("bad-call", message, where, hint))
