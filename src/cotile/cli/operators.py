"""A library operator and its arguments, as a command line gives them."""

from __future__ import annotations

import argparse
import ast
import inspect
import re
from collections.abc import Callable
from contextlib import suppress

from .. import ops
from ..diagnostics import Diagnostic, Error
from ..ir.types import SCALAR_TYPES
from .inputs import make_tensor, read_array
from .options import add_choice_options, add_input_options, add_source_options

_PREFIX = "ops."
_NO_OPERATORS = ("on_target", "register_torch_op")
_SHAPE = re.compile(r"(?:(\w+):)?(\d{1,18}(?:x\d{1,18})*)")
_TYPES = {elem.name: elem for elem in SCALAR_TYPES}
_WORDS = {"true": True, "false": False, "none": None}
_FILE_OPTIONS = {
    "include_dirs": "-I",
    "tf32": "--tf32",
    "prepack": "--prepack",
    "cpu": "--cpu",
    "kernel": "--kernel",
    "size": "--size",
}


def add_subject_options(parser: argparse.ArgumentParser, *, required: bool) -> None:
    """A file or an operator, and what to call it with."""
    parser.add_argument(
        "file",
        nargs=None if required else "?",
        metavar="FILE",
        help="a .co file, or an operator such as ops.matmul",
    )
    add_source_options(parser, "cpu", "results and diagnostics")
    add_choice_options(parser)
    add_input_options(parser)
    parser.epilog = (
        "An operator takes each argument from --input: a=512x768 or a=bf16:512x768 is "
        "a random tensor, bias=f32:768 one of one axis, and x=x.npy a given one."
    )


def is_operator(args: argparse.Namespace) -> bool:
    return bool(args.file.startswith(_PREFIX) and not args.file.endswith(".co"))


def _bad_input(message: str, hint: str) -> Error:
    return Error(Diagnostic("bad-input", message, hint=hint))


def _value(name: str, text: str, seed: list[int]) -> object:
    if text.endswith(".npy"):
        return read_array(text)
    if (shape := _SHAPE.fullmatch(text)) and not text.isdecimal():
        if (elem := _TYPES.get(shape[1] or "f32")) is None:
            hint = f"choose one of {', '.join(_TYPES)}"
            raise _bad_input(f"there is no element type '{shape[1]}'", hint)
        return make_tensor(name, elem, list(map(int, shape[2].split("x"))), seed)
    with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return ast.literal_eval(text)
    return _WORDS.get(text.lower(), text)


def operator_call(
    args: argparse.Namespace, **file_options: str
) -> tuple[Callable[..., object], tuple[object, ...], dict[str, object]]:
    """`file_options` are the command's further flags that no operator takes."""
    for attribute, flag in (_FILE_OPTIONS | file_options).items():
        if getattr(args, attribute):
            args.parser.error(f"{flag} is for a .co file, not for an operator")
    name = args.file.removeprefix(_PREFIX)
    known = [each for each in ops.__all__ if each not in _NO_OPERATORS]
    if name not in known:
        hint = f"choose one of {', '.join(known)}"
        raise _bad_input(f"there is no operator called '{name}'", hint)
    function = getattr(ops, name)
    values = {
        key: _value(key, text, [args.seed or 0, position])
        for position, (key, text) in enumerate(args.input)
    }
    signature = inspect.signature(function)
    try:
        bound = signature.bind(**values)
    except TypeError as error:
        hint = f"write --input NAME=VALUE for some of {', '.join(signature.parameters)}"
        raise _bad_input(f"cannot call {args.file}: {error}", hint) from None
    return function, bound.args, bound.kwargs
