"""A library's C header, and the typed functions that it declares."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from string import Template
from textwrap import indent
from typing import NamedTuple

from ..backends.cpu.abi import dtype_number
from ..ir import I1, PtrType, ScalarType, TensorType, Type
from ..ir.lanes import UNSTATED
from .compiling import Compiled
from .names import c_names

SOURCES = Path(__file__).parent / "c"

_FLOATS = {"float32": "float", "float64": "double"}
_GRID = ("grid", "block")


def c_type(elem: ScalarType) -> str:
    """A type that C lacks travels as its bits."""
    if elem is I1:
        return "bool"
    signed = elem.kind == "int" and elem.numpy_name == f"int{8 * elem.size}"
    return _FLOATS.get(elem.numpy_name, f"{'' if signed else 'u'}int{8 * elem.size}_t")


class _Tensor(NamedTuple):
    """The structure in which one kind of tensor is passed."""

    elem: ScalarType
    rank: int
    written: bool

    @property
    def name(self) -> str:
        return f"cotile_{'' if self.written else 'const_'}{self.elem}_{self.rank}d"

    def definition(self) -> str:
        fields = [f"{'' if self.written else 'const '}{c_type(self.elem)} *data;"]
        if self.rank:
            fields += [f"int64_t shape[{self.rank}];", "const int64_t *strides;"]
        guard = f"{self.name.upper()}_DEFINED"
        return (
            f"#ifndef {guard}\n#define {guard}\n"
            f"typedef struct {self.name} {{ {' '.join(fields)} }} {self.name};\n#endif"
        )


class _Param(NamedTuple):
    """`form` has {} for the name."""

    name: str
    form: str
    note: str = ""
    tensor: _Tensor | None = None


def _param_of(name: str, type: Type, dims: Sequence[object], written: bool) -> _Param:
    if isinstance(type, TensorType):
        tensor = _Tensor(type.elem, type.rank, written)
        extents = ", ".join(
            str("?" if n in ("", None) else n) for n in dims or type.shape
        )
        return _Param(name, f"{tensor.name} {{}}", f"[{extents}]", tensor)
    if isinstance(type, ScalarType):
        is_plain = type.numpy_name in (*_FLOATS, "bool", c_type(type)[:-2])
        note = "" if is_plain else f"the bits of {type}"
        return _Param(name, f"{c_type(type)} {{}}", note)
    note = "an address" if isinstance(type, PtrType) else "a stream, or null"
    return _Param(name, "void *{}", note)


def _arguments(kernel: Compiled) -> list[_Param]:
    """Those of a kernel's own parameters."""
    pairs = zip(kernel.entry.params, kernel.signature.written, strict=False)
    return [_param_of(p.name, p.type, p.dims, written) for p, written in pairs]


def _extras(kernel: Compiled) -> list[_Param]:
    """The parameters that follow the kernel's own."""
    signature, extras = kernel.signature, []
    if signature.is_lane:
        note = "x, y, z" + ", or null" * signature.states_launch
        extras += [_Param(name, "const int64_t {}[3]", note) for name in _GRID]
    if (type := signature.definition.result_type) is not None:
        given = _param_of("result", type, (), written=True)
        extras.append(given._replace(form=given.form.replace("{}", "*{}")))
    return [*extras, _Param("options", "const cotile_options *{}", "or null")]


def _comment(text: str) -> str:
    safe = re.sub(r"[^ -~\n]|\\(?=\n)", "?", text)
    safe = re.sub(r"\*(?=/)|/(?=\*)|\?(?=\?)", r"\g<0> ", safe)
    return f"/* {indent(safe, '   ').lstrip()} */"


def declare(kernel: Compiled) -> str:
    arguments, extras = _arguments(kernel), _extras(kernel)
    own = [each.name for each in extras]
    names = [*c_names((each.name for each in arguments), own), *own]
    lines = [_comment(kernel.manual)] if kernel.manual else []
    lines.append(f"cotile_status {kernel.signature.function}(")
    for name, param in zip(names, (*arguments, *extras), strict=True):
        ending = ");" if name == names[-1] else ","
        note = param.note and f" {_comment(param.note)}"
        lines.append(f"    {param.form.format(name)}{ending}{note}")
    return "\n".join(lines)


def write_header(library: str, kernels: Sequence[Compiled], held: str) -> str:
    params = (p for kernel in kernels for p in (*_arguments(kernel), *_extras(kernel)))
    tensors = dict.fromkeys(param.tensor for param in params if param.tensor)
    return Template((SOURCES / "public.h.in").read_text()).substitute(
        name=library,
        held=held,
        abi=(SOURCES / "abi.h").read_text().strip(),
        tensors="\n".join(tensor.definition() for tensor in tensors),
        kernels="\n\n".join(map(declare, kernels)),
    )


def _put(position: int, param: _Param) -> str:
    place, name, tensor = f"&args[{position}]", f"p{position}", param.tensor
    if tensor is None:
        return f"cotile_put_scalar({place}, {name});"
    facts = f"{dtype_number(tensor.elem)}, {tensor.elem.size}, {tensor.rank}"
    axes = f"{name}.shape, {name}.strides" if tensor.rank else "0, 0"
    return f"cotile_put_tensor({place}, {facts}, {name}.data, {axes});"


def _take(result: _Param) -> list[str]:
    """A call that fails leaves zeros."""
    if result.tensor is None:
        return ["__builtin_memcpy(result, &value.data, sizeof *result);"]
    lines = [f"*result = ({result.tensor.name}){{.data = value.data}};"]
    if result.tensor.rank:
        lines += ["__builtin_memcpy(result->shape, value.shape, sizeof result->shape);"]
    return lines


def _define(library: str, position: int, kernel: Compiled) -> str:
    arguments, extras = _arguments(kernel), _extras(kernel)
    params = [param.form.format(f"p{n}") for n, param in enumerate(arguments)]
    params += [param.form.format(param.name) for param in extras]
    count = len(kernel.entry.params)
    lines = [f"cotile_value value, args[{count or 1}]{' = {{0}}' * (not count)};"]
    lines += [_put(*pair) for pair in enumerate(arguments)]
    for n, name in enumerate(_GRID if kernel.signature.is_lane else ()):
        place = f"&args[{len(arguments) + 3 * n}]"
        lines.append(f"cotile_put_extents({place}, {name}, {UNSTATED});")
    result = next((param for param in extras if param.name == "result"), None)
    wanted = "result ? &value : 0" if result else "&value"
    call = f"{library}_call({position}, args, {count}, {wanted}, options)"
    lines.append(f"const cotile_status status = {call};")
    if result:
        lines += ["if (!result) return status;", *_take(result)]
    head = f"cotile_status {kernel.signature.function}({', '.join(params)}) {{"
    return "\n  ".join([head, *lines, "return status;\n}"])


def write_functions(library: str, kernels: Sequence[Compiled]) -> str:
    """C that includes the library's header as public.h."""
    bodies = (_define(library, *pair) for pair in enumerate(kernels))
    return "\n\n".join(['#include "public.h"\n#include "values.h"', *bodies]) + "\n"
