"""Turns a kernel into a list of steps with jumps, so that lanes can part anywhere."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ..analysis.nesting import Place
from ..diagnostics import CompileError, Diagnostic
from ..ir import I1, Const, KernelDef, Op, Region, Type, Value
from .detect import Kind, Site
from .launches import Launch
from .storage import Storage
from .strands import Program, Scope, Step, Strand
from .values import constant, dtype_for, zero

Handler = Callable[["Assembler", Op], None]
HANDLERS: dict[str, Handler] = {}

_HOST = Place()


def handles(*names: str) -> Callable[[Handler], Handler]:
    """Declare the function that emits the steps of these ops."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


def unsupported(op: Op, what: str, hint: str) -> CompileError:
    message = f"the simulator cannot run {what}"
    return CompileError(Diagnostic("not-simulated", message, op.loc, hint))


def _refuse(asm: Assembler, op: Op) -> None:
    """Stands for the handler of an op that only some machine can run."""
    what = f"`{op.name}`"
    if op.name in ("intrinsic", "invoke"):
        what = f"`{op.name} {op.text('name')}`"
    elif op.name in ("verbatim", "asm"):
        what = f"this inline code: {' '.join(op.text('text').split())}"
    raise unsupported(
        op, what, "leave it out with `#if`, or use the language's own ops"
    )


@dataclass
class Label:
    """An instruction that may not have been emitted yet."""

    pc: int = 0


@dataclass(frozen=True)
class Loop:
    """Where `continue` and `break` go."""

    next: Label
    end: Label


class Assembler:
    """`launch` is the one that the current op is in, and `exits` where `exit` goes."""

    def __init__(self, kernel: KernelDef) -> None:
        self.kernel = kernel
        self.storage = Storage(kernel)
        self.program = Program([], [], {}, [])
        self.launch: Launch | None = None
        self.loops: list[Loop] = []
        self.exits: list[Label] = []
        self.unset: dict[Value, int] = {}
        self.following: Op | None = None
        self._scope: Scope | None = None

    def slot(self, value: Value) -> int:
        """The register of a constant, or of a value that has been defined."""
        slots, registers = self.program.slots, self.program.registers
        if isinstance(value, Const) and value not in slots:
            slots[value] = len(registers)
            registers.append(constant(value))
        return slots[value]

    def define(self, value: Value) -> int:
        """A register for `value`. Every lane must set it before it can wait or part."""
        self.program.slots[value] = slot = self.temporary(value.type)
        return slot

    def temporary(self, type: Type) -> int:
        slot = len(self.program.registers)
        self.program.registers.append(zero(type))
        self._scope = Scope(slot, dtype_for(type), self._scope)
        return slot

    def emit(self, step: Step) -> None:
        self.program.steps.append(step)
        self.program.scopes.append(self._scope)

    def jump(self, label: Label) -> None:
        def step(strand: Strand) -> int:
            return label.pc

        self.emit(step)

    def mark(self, label: Label) -> None:
        label.pc = len(self.program.steps)

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer = self._scope
        yield
        self._scope = outer

    @contextmanager
    def inside(self, loop: Loop) -> Iterator[None]:
        self.loops.append(loop)
        yield
        self.loops.pop()

    def region(self, region: Region) -> None:
        with self.scope():
            for op, following in zip(region.ops, [*region.ops[1:], None], strict=False):
                self.following = following
                for operand in op.operands:
                    if isinstance(operand, Const):
                        self.slot(operand)
                HANDLERS.get(op.name, _refuse)(self, op)

    def cells_set(self, op: Op) -> list[tuple[int, Type]]:
        """The registers of the cells that `op` sets and does not declare."""
        cells = (inner.arg("var") for inner in op.walk() if inner.name == "set")
        outer = [cell for cell in dict.fromkeys(cells) if cell in self.program.slots]
        flags = [(self.unset[cell], I1) for cell in outer if cell in self.unset]
        return [*((self.slot(cell), cell.type) for cell in outer), *flags]

    def place(self, op: Op) -> Place:
        return self.launch.nesting.places[op] if self.launch else _HOST

    def site(self, op: Op, kind: Kind = Kind.READ, **fields: Any) -> Site:
        """How a report describes what `op` does."""
        if self.launch is None:
            return Site(op.loc, kind, 0, **fields)
        return Site(op.loc, kind, self.launch.span(op), self.launch.role(op), **fields)
