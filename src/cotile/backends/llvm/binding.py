"""From a file of low IR and values for its open constants to LLVM text."""

from __future__ import annotations

import operator
import re
from collections.abc import Mapping
from typing import NoReturn, SupportsIndex

from ...diagnostics import UNKNOWN, CompileError, Diagnostic, Location
from ...ir.core import KernelDef
from ...ir.file import LowFile, LowModule
from ...ir.verifier import ATTRIBUTE_KINDS
from .printer import PRINTED_OPS, print_module
from .spelling import DIALECTS

# Those that the printer reads, by kind.
FUNCTION_ATTRIBUTES = {
    **dict.fromkeys(("exported", "noinline"), "bool"),
    **dict.fromkeys(("attributes", "promises"), "strs"),
    "maps": "ints",
    "lds_bytes": "int",
    **{name: "int" for dialect in DIALECTS.values() for name in dialect.limits},
}

_TRIPLE = re.compile(r"[-.\w]+", re.ASCII)
_LOW_IR_HINT = "pass what `cotile compile --emit low-ir` wrote"


def _refuse(code: str, message: str, hint: str, loc: Location = UNKNOWN) -> NoReturn:
    raise CompileError(Diagnostic(code, message, loc, hint))


def _checked(file: LowFile, values: Mapping[str, SupportsIndex]) -> dict[str, int]:
    constants, bound = file.open, {}
    for name, value in values.items():
        if name not in constants:
            hint = f"its open constants are: {', '.join(constants) or 'none'}"
            _refuse("unknown-constant", f"the file has no open constant {name}", hint)
        least, most = constants[name].range
        is_integer = isinstance(value, SupportsIndex) and not isinstance(value, bool)
        if not is_integer or not least <= operator.index(value) <= most:
            message = f"{name} cannot be {value!r}"
            _refuse("constant-range", message, f"give an integer, {least} to {most}")
        bound[name] = operator.index(value)
    if unbound := [name for name in constants if name not in bound]:
        message = f"no value is bound to {', '.join(unbound)}"
        _refuse("unbound-constant", message, "bind every open constant")
    return bound


def choose_module(file: LowFile, name: str | None) -> LowModule:
    """The module of that name, or else the first."""
    for module in file.modules:
        if name in (None, module.name):
            return module
    hint = f"choose one of {', '.join(module.name for module in file.modules)}"
    _refuse("bad-option", f"the file has no module {name}", hint)


def _triple(stated: str, given: str | None) -> str:
    if stated and given is not None:
        _refuse("bad-option", f"the file is for {stated}", "give no triple")
    triple = stated or given
    if not triple:
        hint = "give a triple, such as x86_64-unknown-linux-gnu"
        _refuse("bad-option", "the file does not name its target", hint)
    if not _TRIPLE.fullmatch(triple) or triple.partition("-")[0] not in DIALECTS:
        hint = f"a triple starts with one of {', '.join(DIALECTS)}"
        _refuse("bad-option", f"there is no dialect for the triple {triple}", hint)
    return triple


def _check_printable(function: KernelDef) -> None:
    for name, value in function.attrs.items():
        kind = FUNCTION_ATTRIBUTES.get(name)
        if kind is not None and not ATTRIBUTE_KINDS[kind](value):
            message = f"`{name}` of '{function.name}' must be {kind}, not {value!r}"
            _refuse("invalid-ir", message, _LOW_IR_HINT, function.loc)
    promises = function.attrs.get("promises")
    if isinstance(promises, tuple) and len(promises) not in (0, len(function.params)):
        message = f"'{function.name}' needs one of its `promises` for each parameter"
        _refuse("invalid-ir", message, _LOW_IR_HINT, function.loc)
    for op in function.body.walk():
        if op.name not in PRINTED_OPS:
            message = f"'{op.name}' has no LLVM form"
            _refuse("invalid-ir", message, _LOW_IR_HINT, op.loc)


def print_file(
    file: LowFile,
    values: Mapping[str, SupportsIndex],
    module: str | None = None,
    triple: str | None = None,
) -> str:
    """The LLVM text of one module. `triple` is for a file that names no target."""
    chosen = choose_module(file, module)
    triple = _triple(chosen.machine.triple, triple)
    bound = _checked(file, values)
    for function in chosen.functions:
        _check_printable(function)
    try:
        return print_module(chosen.functions, triple, bound)
    except NotImplementedError as error:
        _refuse("invalid-ir", str(error), _LOW_IR_HINT)
