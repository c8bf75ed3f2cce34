"""Text to kernels. Anything but a whole, well-formed text gets a located error."""

from __future__ import annotations

import re

from ...diagnostics import UNKNOWN, CompileError, Diagnostic, Location, Note
from ..core import MAX_NESTING, KernelDef, Op, Param, Region, Value
from ..declare import OPS, OpDef
from ..verifier import verify
from .literals import read_attributes, read_constant, read_type
from .tokens import MAGIC, VERSION, Line

_VALUE = re.compile(r"%[0-9]{1,9}(\.\w+)?", re.ASCII)


def _check_frame(lines: list[Line], file: str) -> None:
    """Refuse a text of another kind or version, or one that stops early."""
    if not lines or not lines[0].accept(MAGIC):
        message = f"this is not IR text: it does not start with '{MAGIC}'"
        hint = "pass what `to_text` or `cotile compile --emit ir` wrote"
        raise CompileError(Diagnostic("ir-syntax", message, Location(file, 1), hint))
    if (version := lines[0].integer()) != VERSION:
        message = f"the IR has version {version}, and this cotile reads {VERSION}"
        hint = "upgrade cotile, or write the IR again with this one"
        raise CompileError(Diagnostic("ir-version", message, lines[0].location, hint))
    lines[0].expect("")
    if lines[-1].location.text.strip() != "end":
        lines[-1].fail("the text is cut short: its last line is not 'end'")


class _Reader:
    def __init__(self, lines: list[Line]) -> None:
        self.sources: dict[str, Location] = {}
        self.values: dict[str, Value] = {}
        self.lines: list[Line] = []
        for line in lines:
            if line.peek().startswith("@"):
                self.source(line)
            else:
                self.lines.append(line)
        self.lines.reverse()

    def next_line(self) -> Line:
        if len(self.lines) == 1:
            self.lines[0].expected("'}'")
        return self.lines.pop()

    # source = "@" number "=" file line text ["via" message location]
    def source(self, line: Line) -> None:
        if line.peek() in self.sources:
            line.fail(f"{line.peek()} is defined twice")
        label = line.take()
        line.expect("=")
        file, number, text = line.string(), line.integer(), line.string()
        via = Note(line.string(), self.location(line)) if line.accept("via") else None
        line.expect("")
        self.sources[label] = Location(file, number, 0, text, via)

    # location = ["@" number ":" column]
    def location(self, line: Line) -> Location:
        if not line.peek().startswith("@"):
            return UNKNOWN
        if line.peek() not in self.sources:
            line.fail(f"the source line {line.peek()} is not defined")
        source = self.sources[line.take()]
        line.expect(":")
        return source._replace(column=line.integer())

    # binding = "%" number ["." name | string] ":" type
    def binding(self, line: Line) -> Value:
        if line.peek().partition(".")[0] in self.values:
            line.fail(f"{line.peek()} is defined twice")
        number, _, name = line.match(_VALUE, "a value").partition(".")
        if line.peek().startswith('"'):
            name = line.string()
        line.expect(":")
        value = self.values[number] = Value(read_type(line), name=name)
        return value

    # operand = "%" number ["." name] | constant
    def operand(self, line: Line) -> Value:
        if not line.peek().startswith("%"):
            return read_constant(line)
        value = self.values.get(line.peek().partition(".")[0])
        if value is None:
            line.fail(f"{line.peek()} is not defined")
        line.take()
        return value

    # groups = (operand | "(" operand, ... ")"), ...
    def groups(self, line: Line, definition: OpDef) -> tuple[tuple[Value, ...], ...]:
        groups: list[tuple[Value, ...]] = []
        for declared in definition.operands:
            if groups:
                line.expect(",")
            if declared.arity:
                groups.append(line.listed("()", lambda: self.operand(line)))
            else:
                groups.append((self.operand(line),))
        return tuple(groups)

    # op = [binding "="] name groups attributes location region*
    def op(self, line: Line, depth: int) -> Op:
        result = None
        if line.peek().startswith("%"):
            result = self.binding(line)
            line.expect("=")
        if line.peek() not in OPS:
            line.expected("the name of an op")
        definition = OPS[line.take()]
        groups = self.groups(line, definition)
        attrs = {**definition.defaults, **read_attributes(line)}
        op = Op(definition, groups, attrs, self.location(line))
        if result is not None:
            op.result, result.op = result, op
        while line.accept("{"):
            if depth == MAX_NESTING:
                line.fail(f"regions nest more than {MAX_NESTING} deep")
            has_args = line.peek() == "("
            region = Region(self.arguments(line) if has_args else ())
            line.expect("")
            line = self.fill(region, depth + 1)
            op.regions += (region,)
        line.expect("")
        return op

    def arguments(self, line: Line) -> tuple[Value, ...]:
        return line.listed("()", lambda: self.binding(line))

    def fill(self, region: Region, depth: int) -> Line:
        """Read ops up to a closing brace, and give the rest of that line."""
        while not (line := self.next_line()).accept("}"):
            region.ops.append(self.op(line, depth))
        return line

    # param = "param" binding attributes location
    def param(self, line: Line) -> Param:
        value, attrs = self.binding(line), read_attributes(line)
        name, dims = attrs.pop("name", value.name), attrs.pop("dims", ())
        host = attrs.pop("host", False)
        if not (
            isinstance(name, str) and isinstance(dims, tuple) and isinstance(host, bool)
        ):
            line.fail("a parameter takes a string `name`, a list `dims`, a flag `host`")
        param = Param(name, value, dims, host, self.location(line), attrs)
        line.expect("")
        return param

    # kernel = "kernel" string [":" type] attributes location "{" param* op* "}"
    def kernel(self, line: Line) -> KernelDef:
        self.values.clear()
        line.expect("kernel")
        kernel = KernelDef(line.string())
        kernel.result_type = read_type(line) if line.accept(":") else None
        kernel.attrs, kernel.loc = read_attributes(line), self.location(line)
        line.expect("{")
        line.expect("")
        while self.lines[-1].accept("param"):
            kernel.params.append(self.param(self.next_line()))
        self.fill(kernel.body, 0).expect("")
        return kernel


def functions_from_text(text: str, file: str = "<ir>") -> list[KernelDef]:
    """Every kernel of a text, verified. `file` names the text in diagnostics.

    An op that a back end declares can be read once that back end has been imported.
    """
    numbered = enumerate(text.split("\n"), 1)
    lines = [Line(Location(file, n, 0, line)) for n, line in numbered if line.strip()]
    _check_frame(lines, file)
    reader, kernels = _Reader(lines[1:]), []
    while len(reader.lines) > 1:
        kernels.append(reader.kernel(reader.next_line()))
        verify(kernels[-1])
    return kernels


def from_text(text: str, file: str = "<ir>") -> KernelDef:
    """The kernel of a text that holds exactly one."""
    kernels = functions_from_text(text, file)
    if len(kernels) != 1:
        message = f"the text holds {len(kernels)} kernels, not one"
        hint = "read it with `functions_from_text`"
        raise CompileError(Diagnostic("ir-syntax", message, Location(file, 1), hint))
    return kernels[0]
