"""Runs a launch, and runs it again where that is the cheapest way to know more.

Undefined values are not traced. If there were any, the launch is repeated with other
bits for them, and they have reached a result if it then writes anything else.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...diagnostics import Diagnostic, Location, SimulationError
from ..gpu.memory import GlobalMemory
from ..gpu.statistics import Statistics
from ..ops.calls import Caller
from .assembler import Program
from .launch import Launch, Precautions, Restart, Shape

_RACES = ("race", "in-flight")

Choice = Callable[[Location], bool]
# The digest of all that a launch has written, or the finding that ended it.
Outcome = int | Diagnostic


def run_launch(
    memory: GlobalMemory,
    program: Program,
    shape: Shape,
    params: Sequence[bytes],
    caller: Caller | None,
) -> Statistics:
    precautions = Precautions()
    if program.calls_out:
        precautions = Precautions(set(memory.regions), linked=True)

    def attempt(is_poisoned: Choice) -> tuple[Launch, Outcome]:
        while True:
            launch = Launch(memory, program, shape, precautions, is_poisoned, caller)
            try:
                launch.run(params)
            except Restart:
                launch.undo()
            except SimulationError as error:
                if error.diagnostics[0].code in _RACES:
                    raise
                return launch, error.diagnostics[0]
            else:
                return launch, launch.digest

    launch, outcome = attempt(lambda location: True)
    if (suspects := launch.undefined) and not program.calls_out:
        launch.undo()
        launch, clean = attempt(lambda location: False)
        if clean != outcome:
            *others, culprit = suspects
            for suspect in others:
                launch.undo()
                launch, outcome = attempt(suspect.__eq__)
                if outcome != clean:
                    culprit = suspect
                    break
            found = suspects[culprit]
            message = f"{found.message}, and a result depends on it"
            raise SimulationError(replace(found, message=message))
    if isinstance(outcome, Diagnostic):
        raise SimulationError(outcome)
    return launch.statistics()
