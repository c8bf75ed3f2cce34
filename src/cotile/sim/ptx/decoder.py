"""Turns the modifiers and operands of one statement into readers and writers."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ..detect import Kind, Site
from ..gpu.faults import Fault
from .faults import malformed, unsupported
from .formats import PRED, S64, TYPES, U32, U64, Array, Type
from .lanes import Action, Company, Lanes, Reader, Writer
from .layout import Register
from .literals import integer, is_literal, literal_bits
from .specials import SPECIALS
from .syntax import Routine, Statement, Variable, split

if TYPE_CHECKING:
    from .program import Linker

_SUM = re.compile(r"(-?[^-+]+)([-+].+)?")
_SPACES = {
    "global": "global",
    "const": "const",
    "local": "local",
    "shared": "shared",
    "shared::cta": "shared",
    "shared::cluster": "cluster",
    "param": "param",
    "param::entry": "param",
    "param::func": "param",
}

Decode = Callable[["Decoder"], Action]
DECODERS: dict[str, Decode] = {}


def instruction(*names: str) -> Callable[[Decode], Decode]:
    """Register what decodes the instructions whose opcodes begin with `names`."""

    def register(decode: Decode) -> Decode:
        DECODERS.update(dict.fromkeys(names, decode))
        return decode

    return register


class Decoder:
    """One statement. Its decoder must take every modifier, or the statement is refused.

    A decoder also sets `company`, `steers` and `targets`, which `Step` explains.
    """

    def __init__(
        self, linker: Linker, routine: Routine, statement: Statement, pc: int
    ) -> None:
        self.linker, self.layout, self.routine = linker, linker.layout, routine
        self.statement, self.location, self.pc = statement, statement.location, pc
        self.name, self.modifiers = "", statement.opcode.split(".")
        self.company: Company | None = None
        self.steers = False
        self.targets: tuple[int, ...] = ()
        self.reads: list[Register] = []
        self.writes: list[Register] = []
        # The registers that the instruction keeps after it is issued.
        self.owned: list[Register] = []

    def decode(self) -> Action:
        words = self.modifiers
        for length in range(min(len(words), 5), 0, -1):
            if decode := DECODERS.get(name := ".".join(words[:length])):
                self.name, self.modifiers = name, words[length:]
                action = decode(self)
                if not self.modifiers:
                    return action
                break
        raise self.unknown()

    def unknown(self) -> Fault:
        return unsupported(f"the instruction `{self.statement.opcode}`")

    # Modifiers

    def take(self, *names: str) -> str:
        """Take the first modifier that is among `names`; empty if there is none."""
        for word in self.modifiers:
            if word in names:
                self.modifiers.remove(word)
                return word
        return ""

    def need(self, *names: str) -> str:
        if not (word := self.take(*names)):
            raise self.unknown()
        return word

    def type(self) -> Type:
        for word in self.modifiers:
            if word in TYPES:
                self.modifiers.remove(word)
                return TYPES[word]
        raise self.unknown()

    def integer_type(self) -> Type:
        if (found := self.type()).format or found is PRED:
            raise self.unknown()
        return found

    def space(self) -> str:
        """The state space, of which `cluster` is shared::cluster."""
        return _SPACES.get(self.take(*_SPACES), "generic")

    def aligned(self, company: Company) -> None:
        self.need("sync")
        self.need("aligned")
        self.company = company

    def needs_capability(self, capability: int, *, specific: bool = False) -> None:
        """Refuse the instruction unless the module's `.target` has it."""
        target = self.linker.source.target
        wanted = f"sm_{capability}{'a' if specific else ''}"
        if target != wanted if specific else self.linker.capability < capability:
            raise malformed(f"{self.name} needs .target {wanted}, not {target}")

    # Operands

    def operands(self, least: int, most: int | None = None) -> list[str]:
        operands = self.statement.operands
        if not least <= len(operands) <= (most or least):
            count = least if most is None else f"{least} to {most}"
            raise malformed(f"this takes {count} operands, not {len(operands)}")
        return operands

    def site(self, kind: Kind, operation: str = "") -> Site:
        """With `operation`, the site of an asynchronous one."""
        return Site(self.location, kind, 1, None, operation, bool(operation))

    def variable(self, text: str) -> Variable | None:
        """The variable that an operand such as `name` or `[name+4]` is based on."""
        parts = _SUM.fullmatch(text.strip("[]"))
        return self.statement.scope.variable(parts[1]) if parts else None

    def register(self, text: str, type_: Type) -> Register:
        """Where an operand is found. It may be a wider register than `type_` needs."""
        if is_literal(text):
            return self.layout.constant(literal_bits(text, type_), type_.bank)
        variable = self.statement.scope.variable(text)
        if variable and variable.space == "reg":
            held = variable.type
            if (held is PRED) != (type_ is PRED) or held.size < type_.size:
                raise malformed(f"{text} is .{held.name}, and .{type_.name} is needed")
            return self.layout.register(variable, held.bank)
        if text in SPECIALS:
            return self.layout.filled(text, type_.bank, SPECIALS[text])
        variable = self.variable(text)
        if variable is None or variable.space == "reg":
            raise unsupported(f"the operand {text}")
        return self.layout.address(variable, type_, self._base_and_offset(text)[1])

    def source(self, text: str, type_: Type) -> Reader:
        """What it reads may be a view, which the next write to the register changes."""
        if text[0] == "!" and type_ is PRED and text[1:]:
            plain = self.source(text[1:], PRED)
            return lambda lanes: ~plain(lanes)
        bank, row = register = self.register(text, type_)
        self.reads.append(register)
        code, narrow = type_.code, type_.bank
        if bank == narrow:
            return lambda lanes: lanes.files[code][row, lanes.at]
        return lambda lanes: lanes.files[bank][row, lanes.at].astype(narrow).view(code)

    def target(self, text: str, type_: Type) -> Writer:
        """It converts values to `type_`, and extends them to fill a wider register."""
        if text == "_":
            return lambda lanes, values: None
        bank, row = self._destination(text, type_)
        code = type_.code

        def write(lanes: Lanes, values: Array) -> None:
            lanes.files[code][row, lanes.at] = values

        def extend(lanes: Lanes, values: Array) -> None:
            bits = values.astype(code).view(type_.resized(type_.size).code)
            lanes.files[bank][row, lanes.at] = bits

        return write if bank == type_.bank else extend

    def targets_of(self, text: str, first: Type) -> tuple[Writer, Writer | None]:
        """The writers of `d` or `d|p`."""
        value, _, flag = text.partition("|")
        return self.target(value, first), self.target(flag, PRED) if flag else None

    def rows(
        self, text: str, count: int, type_: Type, *, written: bool = False
    ) -> Array:
        """The rows of a vector of `count` registers, each as wide as `type_`."""
        find = self._destination if written else self.register
        registers = [find(part, type_) for part in split(text)]
        if len(registers) != count or any(r.bank != type_.bank for r in registers):
            raise malformed(f"{text} must be {count} registers of {type_.bits} bits")
        if not written:
            self.reads += registers
        return np.array([register.row for register in registers])

    def address(self, text: str) -> Reader:
        """The reader of `[base+offset]`, as int64."""
        if text[0] != "[":
            raise malformed(f"{text} is not an address in brackets")
        base, offset = self._base_and_offset(text[1:-1])
        variable = self.statement.scope.variable(base)
        if variable and variable.space == "reg" and variable.type.size < U64.size:
            short, more = self.source(base, U32), np.uint32(offset % (1 << 32))
            return lambda lanes: (short(lanes) + more).astype(np.int64)
        read = self.source(base, S64)
        return lambda lanes: read(lanes) + offset

    def compute(
        self, function: Callable[..., Any], result: Type, *types: Type
    ) -> Action:
        """The action of `d, a, b, ...` that sets `d` to a function of the others."""
        destination, *operands = self.operands(len(types) + 1)
        readers = [self.source(*pair) for pair in zip(operands, types, strict=True)]
        return _apply(function, self.target(destination, result), readers)

    def _destination(self, text: str, type_: Type) -> Register:
        variable = self.statement.scope.variable(text)
        if variable is None or variable.space != "reg":
            raise malformed(f"{text} is not a register")
        self.writes.append(self.register(text, type_))
        return self.writes[-1]

    def _base_and_offset(self, text: str) -> tuple[str, int]:
        if not (parts := _SUM.fullmatch(text)):
            raise malformed(f"cannot read the address {text}")
        return parts[1], integer(parts[2] or "0")


def _apply(
    function: Callable[..., Any], write: Writer, readers: Sequence[Reader]
) -> Action:
    if len(readers) == 1:
        (a,) = readers
        return lambda lanes: write(lanes, function(a(lanes)))
    if len(readers) == 2:
        a, b = readers
        return lambda lanes: write(lanes, function(a(lanes), b(lanes)))
    return lambda lanes: write(lanes, function(*[read(lanes) for read in readers]))
