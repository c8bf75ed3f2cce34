"""What every check knows about a kernel, and where it reports."""

from __future__ import annotations

from collections import defaultdict
from typing import TYPE_CHECKING

from ..analysis.nesting import Nesting
from ..analysis.outset import Outset
from ..analysis.reach import Reach, Reaches
from ..analysis.scopes import scopes_of
from ..diagnostics import Diagnostic, Location, Note, Severity
from ..ir import IRBuilder, KernelDef, Op
from .spelling import Speller

if TYPE_CHECKING:
    from ..analysis.roles import Roles

_MOST_OF_A_KIND = 20


class Survey:
    """`draft` takes the ops that a check makes up to ask about their values."""

    def __init__(self, kernel: KernelDef) -> None:
        self.kernel = kernel
        self.scopes = scopes_of(kernel.body.ops)
        self.outset = Outset.of_kernel(kernel)
        self.draft = IRBuilder("draft", capture_loc=False, reuse=True)
        self.spell = Speller(kernel).spell
        self._reaches = Reaches(self.outset)
        self._named: dict[str, list[Op]] = defaultdict(list)
        for op in self.scopes:
            self._named[op.name].append(op)
        self.launches = [op for op in self.ops("parallel") if is_launch(op)]
        self._nestings: dict[Op, Nesting] = {}
        self._roles: dict[Op, Roles] = {}
        self._found: dict[str, dict[Location, Diagnostic]] = defaultdict(dict)

    def ops(self, *names: str) -> list[Op]:
        return [op for name in names for op in self._named.get(name, ())]

    def reach(self, op: Op) -> Reach:
        return self._reaches.of(self.scopes[op])

    def may_run(self, op: Op) -> bool:
        return op in self.scopes and not self.reach(op).is_dead

    def around(self, op: Op) -> list[Op]:
        """The loops and levels that hold `op`, innermost first."""
        return [c for c in self.scopes[op].controls() if isinstance(c, Op)]

    def nesting(self, launch: Op) -> Nesting:
        if launch not in self._nestings:
            self._nestings[launch] = Nesting(launch)
        return self._nestings[launch]

    def roles(self, launch: Op) -> Roles:
        """This imports NumPy, which takes longer than all the checks."""
        from ..analysis.roles import Roles

        if launch not in self._roles:
            self._roles[launch] = Roles(self.nesting(launch))
        return self._roles[launch]

    def error(self, op: Op, code: str, message: str, hint: str, *notes: Note) -> None:
        self.report("error", op, code, message, hint, *notes)

    def warn(self, op: Op, code: str, message: str, hint: str, *notes: Note) -> None:
        self.report("warning", op, code, message, hint, *notes)

    def report(
        self,
        severity: Severity,
        op: Op,
        code: str,
        message: str,
        hint: str,
        *notes: Note,
    ) -> None:
        """Keep the first finding of a kind at each place, unless `op` never runs."""
        found = self._found[f"{severity} {code}"]
        if len(found) < _MOST_OF_A_KIND and self.may_run(op):
            diagnostic = Diagnostic(code, message, op.loc, hint, severity, notes)
            found.setdefault(op.loc, diagnostic)

    def findings(self) -> list[Diagnostic]:
        """A line that has an error has no warnings, which would mostly repeat it."""
        found = [one for kind in self._found.values() for one in kind.values()]
        wrong = {one.location[:2] for one in found if one.severity == "error"}
        kept = [
            d for d in found if d.severity == "error" or d.location[:2] not in wrong
        ]
        return sorted(kept, key=lambda one: one.location[:3])


def is_launch(op: Op) -> bool:
    return op.name == "parallel" and op.text("level") == "block"
