"""The loops of machine code, from its branches."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from .model import Loop, Mix


@dataclass(eq=False)
class _Run:
    """Instructions that run one after the other."""

    label: str
    instructions: list[tuple[str, str]] = field(default_factory=list)
    target: str | None = None
    goes_on: bool = True


class Flow:
    """Takes one function's labels and instructions in order.

    `classes` has a pattern for the start of each class's mnemonics. The first to match
    decides.
    """

    def __init__(self, classes: Mapping[str, str]) -> None:
        choices = (f"(?P<{kind}>{form})" for kind, form in classes.items())
        self._classes = re.compile("|".join(choices))
        self._runs = [_Run("")]

    def label(self, name: str) -> None:
        self._runs.append(_Run(name))

    def add(
        self, mnemonic: str, target: str | None, *, goes_on: bool, kind: str = ""
    ) -> None:
        """An instruction, which may branch to `target`, and may go on to the next.

        `kind` is its class, where the mnemonic does not tell.
        """
        match, run = self._classes.match(mnemonic), self._runs[-1]
        kind = kind or (match and match.lastgroup) or "vector"
        run.instructions.append((kind, mnemonic))
        if target is not None or not goes_on:
            run.target, run.goes_on = target, goes_on
            self._runs.append(_Run(""))

    def mix(self) -> Mix:
        return self._mix(range(len(self._runs)))

    def _mix(self, runs: Iterable[int]) -> Mix:
        return Mix.of(x for n in sorted(runs) for x in self._runs[n].instructions)

    def _successors(self) -> list[list[int]]:
        places = {run.label: n for n, run in enumerate(self._runs) if run.label}
        return [
            [n + 1] * (run.goes_on and n + 1 < len(self._runs))
            + ([places[run.target]] if run.target in places else [])
            for n, run in enumerate(self._runs)
        ]

    def loops(self) -> tuple[Loop, ...]:
        """Each loop before those inside it."""
        bodies = _find_loops(self._successors())
        nests = {
            head: sorted(
                (outer for outer, body in bodies.items() if head in body),
                key=lambda outer: -len(bodies[outer]),
            )
            for head in bodies
        }
        return tuple(
            Loop(self._name(bodies[head], head), len(nest), self._mix(bodies[head]))
            for head, nest in sorted(nests.items(), key=lambda item: item[1])
        )

    def _name(self, body: set[int], head: int) -> str:
        """A loop whose first run has no label is entered by falling through."""
        return next(filter(None, (self._runs[n].label for n in (head, *sorted(body)))))


def _find_loops(successors: list[list[int]]) -> dict[int, set[int]]:
    """The runs of each loop, by its head: where a depth-first search comes back to."""
    entered, left = {0: 0}, dict[int, int]()
    sources: dict[int, list[int]] = {}
    tails: dict[int, list[int]] = {}
    path = [(0, iter(successors[0]))]
    while path:
        run, pending = path[-1]
        if (after := next(pending, None)) is None:
            left[path.pop()[0]] = len(entered)
            continue
        sources.setdefault(after, []).append(run)
        if after not in entered:
            entered[after] = len(entered)
            path.append((after, iter(successors[after])))
        elif after not in left:
            tails.setdefault(after, []).append(run)
    bodies = {head: {head} for head in tails}
    for head, waiting in tails.items():
        while waiting:
            run = waiting.pop()
            if run not in bodies[head] and entered[head] < entered[run] < left[head]:
                bodies[head].add(run)
                waiting += sources[run]
    return bodies
