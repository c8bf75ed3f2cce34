"""Text to kernels. Anything but a whole, well-formed text gets a located error."""

from __future__ import annotations

import re
from collections.abc import Collection

from ...diagnostics import UNKNOWN, CompileError, Diagnostic, Location, Note
from ..core import MAX_NESTING, KernelDef, Op, Param, Region, Value
from ..declare import OPS, OpDef
from ..file import OPEN_TYPES, LowFile, LowModule, Machine, OpenConstant
from ..ops.printed import OPEN_CONSTANT
from ..types import ScalarType
from ..verifier import verify
from .frame import KERNELS_VERSION, open_frame
from .literals import read_attributes, read_constant, read_type
from .tokens import Line

_VALUE = re.compile(r"%[0-9]{1,9}(\.\w+)?", re.ASCII)
_NAME = re.compile(r"\w+", re.ASCII)
_FLAG = re.compile(r"[-+=,.\w ]*", re.ASCII)


class _Reader:
    def __init__(self, lines: list[Line]) -> None:
        self.sources: dict[str, Location] = {}
        self.values: dict[str, Value] = {}
        self.constants: dict[str, OpenConstant] = {}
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
        if op.name == OPEN_CONSTANT and result is not None:
            constant = self.constants.get(op.text("name")) if "name" in attrs else None
            if constant is None or constant.type is not result.type:
                line.fail(f"the file has no such open constant of {result.type}")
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
        verify(kernel)
        return kernel

    def kernels(self) -> list[KernelDef]:
        kernels = []
        while self.lines[-1].peek() == "kernel":
            kernels.append(self.kernel(self.next_line()))
        return kernels

    # open = "open" string ":" type attributes
    def constant(self, line: Line) -> None:
        name = line.string()
        if not _NAME.fullmatch(name) or name in self.constants:
            line.fail("an open constant needs a word of its own for a name")
        line.expect(":")
        type = read_type(line)
        if not isinstance(type, ScalarType) or type not in OPEN_TYPES:
            line.fail(f"an open constant is an integer of 8 to 64 bits, not {type}")
        attrs = read_attributes(line)
        size = attrs.pop("size", False)
        if attrs or not isinstance(size, bool):
            line.fail("an open constant takes only the flag `size`")
        line.expect("")
        self.constants[name] = OpenConstant(name, type, size)

    # module = "module" string attributes kernel*
    def module(self, line: Line, taken: Collection[str]) -> LowModule:
        name = line.string()
        if not _NAME.fullmatch(name) or name in taken:
            line.fail("a module needs a word of its own for a name")
        attrs = read_attributes(line)
        words = {k: v for k, v in attrs.items() if isinstance(v, str)}
        if (
            attrs.keys() - (words.keys() & set(Machine._fields))
            or not all(map(_FLAG.fullmatch, words.values()))
            or not words.get("triple")
        ):
            line.fail("a module takes a `triple`, a `cpu`, `features` and `options`")
        line.expect("")
        return LowModule(name, Machine(**words), self.kernels())

    def file(self, version: int) -> LowFile:
        modules: dict[str, LowModule] = {}
        if version > KERNELS_VERSION:
            while self.lines[-1].accept("open"):
                self.constant(self.next_line())
            while self.lines[-1].accept("module"):
                module = self.module(self.next_line(), modules)
                modules[module.name] = module
        if not modules:
            modules["host"] = LowModule("host", Machine(), self.kernels())
        if len(self.lines) > 1:
            self.lines[-1].expected("'kernel'")
        return LowFile(tuple(modules.values()), tuple(self.constants.values()))


def file_from_text(text: str, file: str = "<ir>") -> LowFile:
    """The modules and the open constants of a text, with every kernel verified."""
    version, lines = open_frame(text, file)
    return _Reader(lines).file(version)


def functions_from_text(text: str, file: str = "<ir>") -> list[KernelDef]:
    """Every kernel of a text, verified. `file` names the text in diagnostics.

    An op that a back end declares can be read once that back end has been imported.
    """
    modules = file_from_text(text, file).modules
    return [kernel for module in modules for kernel in module.functions]


def from_text(text: str, file: str = "<ir>") -> KernelDef:
    """The kernel of a text that holds exactly one."""
    kernels = functions_from_text(text, file)
    if len(kernels) != 1:
        message = f"the text holds {len(kernels)} kernels, not one"
        hint = "read it with `functions_from_text`"
        raise CompileError(Diagnostic("ir-syntax", message, Location(file, 1), hint))
    return kernels[0]
