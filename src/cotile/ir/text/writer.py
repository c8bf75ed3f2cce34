"""Kernels to text. It writes ill-formed ones too, since they are what gets debugged."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence

from ...diagnostics import UNKNOWN, Location
from ..core import Const, KernelDef, Op, Param, Value
from ..file import LowFile, Machine
from .frame import KERNELS_VERSION, MAGIC, seal
from .tokens import quote

_PLAIN_NAME = re.compile(r"\w+", re.ASCII)


def _listed(items: Iterable[str], brackets: str = "()") -> str:
    return brackets[0] + ", ".join(items) + brackets[1]


def _literal(value: object) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, tuple):
        return _listed(map(_literal, value))
    return quote(value) if isinstance(value, str) else str(value)


def _attributes(attrs: Mapping[str, object], defaults: Mapping[str, object]) -> str:
    given = sorted(name for name in attrs if attrs[name] != defaults.get(name))
    pairs = [f"{name} = {_literal(attrs[name])}" for name in given]
    return f" {_listed(pairs, '[]')}" if pairs else ""


def _constant(constant: Const) -> str:
    value = constant.value
    if isinstance(value, tuple) and len(set(map(repr, value))) == 1:
        value = value[0]
    return f"{constant.type} {_literal(value)}"


class _Writer:
    def __init__(self, locations: bool) -> None:
        self.lines: list[str] = []
        self.sources: dict[str, int] | None = {} if locations else None
        self.places: dict[Location, str] = {UNKNOWN: ""}
        self.names: dict[Value, str] = {}

    def location(self, loc: Location) -> str:
        if self.sources is None:
            return ""
        if loc not in self.places:
            source = f"{quote(loc.file)} {loc.line} {quote(loc.text)}"
            if loc.via is not None:
                origin = self.location(loc.via.location)
                source += f" via {quote(loc.via.message)}{origin}"
            number = self.sources.setdefault(source, len(self.sources))
            self.places[loc] = f" @{number}:{loc.column}"
        return self.places[loc]

    def use(self, value: Value) -> str:
        if isinstance(value, Const):
            return _constant(value)
        if value not in self.names:
            suffix = f".{value.name}" if _PLAIN_NAME.fullmatch(value.name) else ""
            self.names[value] = f"%{len(self.names)}{suffix}"
        return self.names[value]

    def binding(self, value: Value) -> str:
        is_plain = not value.name or _PLAIN_NAME.fullmatch(value.name)
        name = "" if is_plain else f" {quote(value.name)}"
        return f"{self.use(value)}{name}: {value.type}"

    def kernel(self, kernel: KernelDef) -> None:
        result = "" if kernel.result_type is None else f": {kernel.result_type}"
        attrs, loc = _attributes(kernel.attrs, {}), self.location(kernel.loc)
        self.lines += ["", f"kernel {quote(kernel.name)}{result}{attrs}{loc} {{"]
        self.lines += [f"  {self.param(param)}" for param in kernel.params]
        self.ops(kernel.body.ops, "  ")
        self.lines.append("}")

    def param(self, param: Param) -> str:
        attrs = _attributes(
            {"name": param.name, "dims": param.dims, "host": param.host, **param.attrs},
            {"name": param.value.name, "dims": (), "host": False},
        )
        return f"param {self.binding(param.value)}{attrs}{self.location(param.loc)}"

    def operands(self, op: Op) -> str:
        groups = []
        for declared, group in zip(op.definition.operands, op.groups, strict=False):
            is_single = not declared.arity and len(group) == 1
            groups.append(
                self.use(*group) if is_single else _listed(map(self.use, group))
            )
        return f" {', '.join(groups)}" if groups else ""

    def ops(self, ops: Sequence[Op], indent: str) -> None:
        for op in ops:
            result = "" if op.result is None else f"{self.binding(op.result)} = "
            line = f"{indent}{result}{op.name}{self.operands(op)}"
            line += _attributes(op.attrs, op.definition.defaults) + self.location(
                op.loc
            )
            for region in op.regions:
                args = (
                    f" {_listed(map(self.binding, region.args))}" if region.args else ""
                )
                self.lines.append(f"{line} {{{args}")
                self.ops(region.ops, indent + "  ")
                line = f"{indent}}}"
            self.lines.append(line)

    def finish(self) -> str:
        """All but the first line."""
        sources = [f"@{n} = {text}" for text, n in (self.sources or {}).items()]
        return "\n".join([*self.lines, "", *sources, "end", ""])


def to_text(kernels: KernelDef | Sequence[KernelDef], *, locations: bool = True) -> str:
    """One kernel, or the functions of a module, as ASCII text."""
    writer = _Writer(locations)
    for kernel in [kernels] if isinstance(kernels, KernelDef) else kernels:
        writer.kernel(kernel)
    return f"{MAGIC} {KERNELS_VERSION}\n{writer.finish()}"


def file_to_text(file: LowFile) -> str:
    """A file of low IR, under its checksum."""
    writer = _Writer(locations=True)
    for name, type, size in file.constants:
        attrs = _attributes({"size": size}, {"size": False})
        writer.lines.append(f"open {quote(name)}: {type}{attrs}")
    for name, machine, functions in file.modules:
        attrs = _attributes(machine._asdict(), Machine._field_defaults)
        writer.lines += ["", f"module {quote(name)}{attrs}"]
        for function in functions:
            writer.kernel(function)
    return seal(writer.finish())
