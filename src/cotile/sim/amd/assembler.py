"""Turns a function, and all that it calls, into straight runs of steps."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from ...arch import ArchTarget
from ...diagnostics import UNKNOWN, Diagnostic, Location, SimulationError
from ...ir import Const, KernelDef, Op, Region, Type, Value
from ..assembler import Label, Loop
from ..strands import Scope
from ..values import Register, constant, dtype_for

if TYPE_CHECKING:
    from .gangs import Gang

Step = Callable[["Gang"], None]
# Gives the run that the active lanes go to, or None if it has seen to them.
Exit = Callable[["Gang"], int | None]
Handler = Callable[["Assembler", Op], None]

# Keyed by an op's name, or by an intrinsic's without `llvm.`. A key that ends in `*`
# stands for all that start so. Each has its class in the statistics, or "" for none.
HANDLERS: dict[str, tuple[Handler, str]] = {}


def handles(*names: str, kind: str = "arithmetic") -> Callable[[Handler], Handler]:
    """Declare the function that emits the steps of these ops or intrinsics."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, (handler, kind)))
        return handler

    return register


def unknown(op: Op, what: str) -> SimulationError:
    message = f"the emulator does not know {what}"
    return SimulationError(Diagnostic("unknown-instruction", message, op.loc))


class Entry(NamedTuple):
    """An instruction, as the statistics describe it. It is part of the run `pc`."""

    location: Location
    text: str
    kind: str
    depth: int
    pc: int


@dataclass(eq=False)
class Run:
    """Steps that lanes enter only at the first, and leave together by `exit`.

    `scope` has the registers that are defined before it.
    """

    scope: Scope | None
    steps: list[Step] = field(default_factory=list)
    locations: list[Location] = field(default_factory=list)
    exit: Exit | None = None
    end: Location | None = None


@dataclass(eq=False)
class Program:
    """Runs are in the order of the text. Lanes end at the one past the last.

    `memories` has the name of each private or constant memory, with its size or its
    contents. A program that `observes` uses the result of an atomic, and one that
    `spins_far` may wait in a loop for another block.
    """

    name: str
    gpu: ArchTarget
    runs: list[Run] = field(default_factory=list)
    registers: list[Register] = field(default_factory=list)
    params: list[tuple[str, int, Type]] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    memories: list[tuple[str, int | bytes]] = field(default_factory=list)
    observes: bool = False
    spins_far: bool = False
    # Whether it calls C++, whose effects cannot be undone.
    calls_out: bool = False


class Call(NamedTuple):
    """A function that is being inlined: where `return` goes, and puts its value."""

    function: KernelDef
    end: Label
    result: int | None


class Assembler:
    """Each value has a register, which holds it for all the threads of a unit."""

    def __init__(
        self,
        gpu: ArchTarget,
        functions: Mapping[str, KernelDef],
        thunks: Mapping[str, Op],
    ) -> None:
        self.gpu, self.functions, self.thunks = gpu, functions, thunks
        self.program = Program("", gpu, [Run(None)])
        self.loops: list[Loop] = []
        self.calls: list[Call] = []
        self.used: set[Value] = set()
        # What ops that are alike can share.
        self.memo: dict[Hashable, Any] = {}
        self._slots: dict[Value, int] = {}
        self._scope: Scope | None = None
        self._location = UNKNOWN
        # How many runs there were when an instruction was last counted.
        self._counted = 0

    def assemble(self, kernel: KernelDef) -> Program:
        self.program.name, self._location = kernel.name, kernel.loc
        for param in kernel.params:
            self.program.params.append(
                (param.name, self.define(param.value), param.type)
            )
        self.inline(kernel, None)
        self.program.runs.pop()
        return self.program

    def inline(self, function: KernelDef, result: int | None) -> None:
        for op in function.body.walk():
            for group in op.groups:
                self.used.update(group)
        self.calls.append(Call(function, Label(), result))
        self.region(function.body)
        self.mark(self.calls.pop().end)

    def slot(self, value: Value) -> int:
        """The register of a constant, or of a value that has been defined."""
        if (slot := self._slots.get(value)) is None:
            assert isinstance(value, Const)
            slot = self._slots[value] = len(self.program.registers)
            self.program.registers.append(constant(value))
        return slot

    def define(self, value: Value) -> int:
        slot = self._slots[value] = self.temporary(value.type)
        return slot

    def alias(self, value: Value, slot: int) -> None:
        self._slots[value] = slot

    def temporary(self, type: Type) -> int:
        slot = len(self.program.registers)
        self.program.registers.append(None)
        self._scope = Scope(slot, dtype_for(type), self._scope)
        return slot

    def emit(self, step: Step) -> None:
        run = self.program.runs[-1]
        run.steps.append(step)
        run.locations.append(self._location)

    def leave(self, exit: Exit | None) -> None:
        """End the current run. Without an `exit`, lanes go on to the next."""
        run = self.program.runs[-1]
        run.exit, run.end = exit, self._location
        self.program.runs.append(Run(self._scope))

    def jump(self, label: Label) -> None:
        self.leave(lambda gang: label.pc)

    def mark(self, label: Label) -> None:
        runs = self.program.runs
        if runs[-1].steps or len(runs) == 1 or self._counted == len(runs):
            self.leave(None)
        runs[-1].scope, label.pc = self._scope, len(runs) - 1

    def count(self, op: Op, text: str, kind: str) -> int:
        """Enter an instruction of the current run in the statistics."""
        program = self.program
        self._counted = len(program.runs)
        entry = Entry(op.loc, text, kind, len(self.loops), len(program.runs) - 1)
        program.entries.append(entry)
        return len(program.entries) - 1

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer = self._scope
        yield
        self._scope = outer

    def region(self, region: Region) -> None:
        outer, location = self._scope, self._location
        for op in region.ops:
            self._location, name = op.loc, name_of(op)
            handler, kind = HANDLERS.get(name) or self._family(op, name)
            if kind:
                self.count(op, name, kind)
            handler(self, op)
        self._scope, self._location = outer, location

    def _family(self, op: Op, name: str) -> tuple[Handler, str]:
        for key, found in HANDLERS.items():
            if key.endswith("*") and name.startswith(key[:-1]):
                return found
        if op.name == "asm":
            raise unknown(op, f"inline assembly: {op.text('text')}")
        raise unknown(op, f"`{name}`" if name == op.name else f"`llvm.{name}`")


def name_of(op: Op) -> str:
    """The key of `op` in `HANDLERS`."""
    if op.name == "intrinsic":
        return op.text("name")
    if op.name == "invoke" and op.text("name").startswith("llvm."):
        return op.text("name").removeprefix("llvm.")
    return f"atomic {op.name}" if op.attrs.get("atomic") else op.name
