"""Links a kernel and the functions that it calls into one list of steps."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ..gpu.faults import Fault
from . import ops  # noqa: F401 (it registers the instructions)
from .census import class_of, loop_depths
from .decoder import Decoder
from .faults import unsupported
from .formats import PRED
from .hazards import guard_registers
from .lanes import Step
from .layout import Layout
from .syntax import Routine, Source, Variable

_RELEASE = re.compile(r"membar|fence(?!.proxy|.mbarrier)|(st|atom|red)\..*rel(ease|\.)")


@dataclass(frozen=True, eq=False)
class Function:
    """A kernel that can be launched.

    Of threads that have parted, those at the step of lowest `priority` go first, so
    that they meet again.
    """

    name: str
    directives: Mapping[str, tuple[int, ...]]
    layout: Layout
    steps: list[Step]
    priority: list[int]
    opcodes: frozenset[str]
    # Whether it can order the accesses of one block before those of another.
    releases: bool
    # For each step, its class and the number of loops around it.
    census: list[tuple[str, int]]

    @property
    def param_sizes(self) -> tuple[int, ...]:
        return tuple(param.size for param in self.layout.params)

    @property
    def static_shared_bytes(self) -> int:
        return self.layout.size_of("shared")


class Linker:
    def __init__(
        self, source: Source, kernel: Routine, addresses: Mapping[Variable, int]
    ) -> None:
        self.source, self.layout = source, Layout(kernel, addresses)
        self.capability = int(re.sub(r"\D", "", source.target) or 0)
        self.starts = {kernel: 0}
        # For each call: where its caller and its callee keep each result.
        self.results: dict[int, list[tuple[slice, slice]]] = {}
        self._kernel, self._routines = kernel, [kernel]
        self._callees: dict[Routine, set[Routine]] = {}

    def callee(self, caller: Routine, name: str) -> Routine:
        """The function `name`, which from now on has a place in `starts`."""
        routine = self.source.routines.get(name)
        if routine is None or routine.is_kernel:
            raise unsupported(f"the function {name}, which the module does not define")
        if self._reaches(routine, caller):
            raise unsupported(f"recursive calls, such as this one of {name}")
        self._callees.setdefault(caller, set()).add(routine)
        if routine not in self.starts:
            self.starts[routine] = sum(len(r.statements) for r in self._routines)
            self._routines.append(routine)
        return routine

    def link(self) -> Function:
        steps: list[Step] = []
        decoders: list[Decoder] = []
        for routine in self._routines:  # It grows as calls are decoded.
            for statement in routine.statements:
                decoders.append(Decoder(self, routine, statement, len(steps)))
                steps.append(_decode(decoders[-1]))
        guard_registers(decoders, steps)
        for step in steps:
            step.plain = not (step.guard or step.company or step.steers)
            for target in step.targets:
                steps[target].joins = True
        kernel, opcodes = self._kernel, frozenset(d.name for d in decoders)
        priority = _reverse_postorder(steps)
        releases = any(_RELEASE.match(d.statement.opcode) for d in decoders)
        classes = [class_of(d.statement.opcode) for d in decoders]
        return Function(
            kernel.name,
            kernel.directives,
            self.layout,
            steps,
            priority,
            opcodes,
            releases,
            list(zip(classes, loop_depths(steps, priority), strict=True)),
        )

    def _reaches(self, start: Routine, goal: Routine) -> bool:
        callees = self._callees.get(start, ())
        return start is goal or any(self._reaches(callee, goal) for callee in callees)


def _decode(decoder: Decoder) -> Step:
    try:
        action, guard = decoder.decode(), decoder.statement.guard
        reader = decoder.source(guard, PRED) if guard else None
    except Fault as fault:
        raise fault.at(decoder.location) from None
    ends = decoder.name in ("bra", "brx.idx", "ret", "exit", "trap") and not guard
    company, steers, targets = decoder.company, decoder.steers, decoder.targets
    return Step(decoder.location, action, reader, company, steers, targets, not ends)


def _reverse_postorder(steps: list[Step]) -> list[int]:
    """A number for each step that rises along every edge but a loop's way back."""
    numbers, left = [0] * len(steps), len(steps)
    seen, stack = set(), [(0, False)]
    while stack:
        pc, finished = stack.pop()
        if finished:
            numbers[pc] = left = left - 1
        elif pc not in seen:
            seen.add(pc)
            stack.append((pc, True))
            step = steps[pc]
            after = [pc + 1] if step.falls_through else []
            stack += [(next_, False) for next_ in sorted([*step.targets, *after])]
    return numbers
