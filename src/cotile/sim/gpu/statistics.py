"""What a launch counts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ...diagnostics import Diagnostic, Location


class Line(NamedTuple):
    """One kind of instruction at one place. `executions` counts warps or waves.

    A bank conflict is one extra pass over the banks. `kind` is the class of the
    instruction, and `depth` the number of loops around it.
    """

    location: Location
    text: str
    executions: int
    bank_conflicts: int
    kind: str
    depth: int

    @property
    def number(self) -> int:
        return self.location.line


def summed(lines: Iterable[Line]) -> tuple[Line, ...]:
    """The lines that were executed, in source order, with like ones added up."""
    totals: dict[tuple[Location, str, str, int], list[int]] = {}
    for location, text, executions, conflicts, kind, depth in lines:
        if executions:
            total = totals.setdefault((location, text, kind, depth), [0, 0])
            total[0] += executions
            total[1] += conflicts
    found = (Line(k[0], k[1], n[0], n[1], k[2], k[3]) for k, n in totals.items())
    return tuple(sorted(found, key=lambda line: line.location[:3]))


@dataclass(frozen=True)
class Statistics:
    """What one launch of `kernel` executed, and the findings that are no errors."""

    kernel: str
    lines: tuple[Line, ...]
    warnings: tuple[Diagnostic, ...]

    @property
    def bank_conflicts(self) -> int:
        return sum(line.bank_conflicts for line in self.lines)

    @property
    def loop_conflicts(self) -> list[Line]:
        """The lines within loops that had bank conflicts."""
        return [line for line in self.lines if line.depth and line.bank_conflicts]

    @property
    def instructions(self) -> dict[str, int]:
        """The executions of each class, most first."""
        counts: Counter[str] = Counter()
        for line in self.lines:
            counts[line.kind] += line.executions
        return dict(counts.most_common())

    def matching(self, text: str) -> list[Line]:
        """The executed lines that contain `text`."""
        return [line for line in self.lines if text in line.text]

    def __str__(self) -> str:
        mix = ", ".join(f"{count} {kind}" for kind, count in self.instructions.items())
        rows = [f"{self.kernel}: {mix}; {self.bank_conflicts} bank conflicts"]
        for line in sorted(self.lines, key=lambda line: -line.bank_conflicts):
            if line.bank_conflicts:
                where = " in a loop" if line.depth else ""
                rows.append(
                    f"  {line.location}: {line.bank_conflicts} in {line.executions} "
                    f"executions of `{line.text.strip()}`{where}"
                )
        return "\n".join(rows)
