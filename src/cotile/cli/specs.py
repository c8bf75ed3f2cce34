"""The library's specs, as a command line names them."""

from __future__ import annotations

import argparse
import ast
import re
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any

from .. import kernels
from ..diagnostics import Diagnostic, Error
from ..ops.dispatch import rehearsing
from ..runtime.winners import sizes_of, spell_sizes
from .operators import operator_call

_SPEC = re.compile(r"\w+Spec(\(.*)?", re.DOTALL)
_WORDS = {"true": True, "false": False, "none": None}


def is_spec(text: str) -> bool:
    return _SPEC.fullmatch(text) is not None and not text.endswith(".co")


def _bad_spec(message: str, hint: str) -> Error:
    return Error(Diagnostic("bad-input", message, hint=hint))


def _make(name: str, given: Sequence[ast.keyword]) -> object:
    known = [each for each in kernels.__all__ if each.endswith("Spec")]
    kind: Any = getattr(kernels, name) if name in known else None
    if not is_dataclass(kind) or not isinstance(kind, type):
        hint = f"choose one of {', '.join(known)}"
        raise _bad_spec(f"there is no spec called '{name}'", hint)
    values = {str(field.arg): _evaluate(field.value) for field in given}
    try:
        return kind(**values)
    except (TypeError, ValueError) as error:
        hint = f"its fields are {', '.join(field.name for field in fields(kind))}"
        raise _bad_spec(f"cannot make this {name}: {error}", hint) from None


def _evaluate(node: ast.expr) -> object:
    """A bare word is a text, which saves a level of quotes."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and not node.args:
        return _make(node.func.id, node.keywords)
    if isinstance(node, ast.Name) and is_spec(node.id):
        return _make(node.id, ())
    if isinstance(node, ast.Name):
        return _WORDS.get(node.id.lower(), node.id)
    if isinstance(node, ast.Tuple | ast.List):
        return tuple(map(_evaluate, node.elts))
    return ast.literal_eval(node)


def parse_spec(text: str) -> object:
    """As `cotile tune --list` prints one."""
    try:
        return _evaluate(ast.parse(text, mode="eval").body)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        hint = "write it as 'AttentionSpec(dtype=bf16, head_size=128)'"
        raise _bad_spec(f"cannot read the spec {text!r}", hint) from None


def specs_of_operator(args: argparse.Namespace, target: str) -> dict[object, str]:
    """The specs that it would launch on `target`, each with its class of shapes."""
    function, positional, named = operator_call(args)
    with rehearsing(target) as launches:
        function(*positional, **named)
    if not launches:
        hint = "give it tensors that are not empty"
        raise _bad_spec(f"{args.file} launches no kernel for these inputs", hint)
    return {
        spec: spell_sizes(sizes_of(given), rounded=True) for spec, given in launches
    }
