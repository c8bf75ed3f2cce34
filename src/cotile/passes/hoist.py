"""Run-time checks that sizes alone decide, made once before anything is written.

A check moves only if some instance of its op is sure to fail whenever the moved check
does. An op whose every check has moved, or always holds, is marked `proved`.
"""

from __future__ import annotations

from collections.abc import Sequence

from ..analysis.demands import Demand, demands_of
from ..analysis.outset import Outset, split_preamble, taken_by
from ..analysis.reach import Clause, Reaches
from ..analysis.scopes import scopes_of
from ..ir import IRBuilder, KernelDef, Op, ScalarType, Value, remove_dead
from .patch import Patcher


def hoist_checks(kernel: KernelDef) -> KernelDef:
    """`kernel`, which has no dead ops, with its checks as early as they can be.

    They go to its start or, where they depend on what the host does first, in front
    of their launch.
    """
    rest = split_preamble(kernel)[1]
    if not rest:
        return kernel
    settled: set[Op] = set()
    start = _Hoister(Outset.of_kernel(kernel), rest, settled)
    checks = {rest[0]: start.checks}
    for op in start.scopes:
        if op.attrs.get("level") == "block" and start.misses_some_of(op):
            later = _Hoister(Outset.of_launch(op), [op], settled).checks
            checks[op] = checks.get(op, []) + later
    if not settled and not any(checks.values()):
        return kernel
    return remove_dead(_Marker(kernel, checks, settled).run())


class _Hoister:
    """Emits the checks of `ops` at an outset, and adds to the `settled` ops."""

    def __init__(self, outset: Outset, ops: Sequence[Op], settled: set[Op]) -> None:
        self.outset, self.scopes = outset, scopes_of(ops)
        self._made: set[tuple[Value, bool]] = set()
        self._reaches = Reaches(outset)
        draft = IRBuilder("draft", capture_loc=False, reuse=True)
        for op in self.scopes:
            demands = [] if op in settled else demands_of(draft, op)
            verdicts = [self._hoist(op, demand) for demand in demands]
            if verdicts and all(verdicts) and "proved" in op.definition.attrs:
                settled.add(op)

    @property
    def checks(self) -> list[Op]:
        return self.outset.b.region.ops if self._made else []

    def misses_some_of(self, launch: Op) -> bool:
        """Whether a launch depends on what the host does between the outset and it."""
        reach = self._reaches.of(self.scopes[launch])
        return not reach.exact or any(
            isinstance(value.type, ScalarType) and self.outset.lift(value) is None
            for value in taken_by(launch)
        )

    def _hoist(self, op: Op, demand: Demand) -> bool:
        """Gives whether the op no longer needs this check."""
        reach = self._reaches.of(self.scopes[op])
        if reach.is_dead:
            return self.outset.proves(reach.fits)
        clauses = reach.clauses(demand.cond)
        verdicts = [c is not None and self._check(op, demand, c) for c in clauses]
        return all(verdicts)

    def _check(self, op: Op, demand: Demand, clause: Clause) -> bool:
        b, reach = self.outset.b, clause.reach
        if not reach.is_dead and not reach.proves(clause.every):
            message = self._message(demand, clause)
            if message is None or not reach.exact:
                return False
            excused = b.arith("not", b.arith("and", reach.entered, clause.fits))
            cond = b.arith("or", excused, clause.every)
            if (cond, demand.warning) not in self._made:
                self._made.add((cond, demand.warning))
                b.loc = op.loc
                code, hint = demand.code, demand.hint
                b.require(cond, *message, code=code, hint=hint, warning=demand.warning)
        return self.outset.proves(clause.fits)

    def _message(self, demand: Demand, clause: Clause) -> list[str | Value] | None:
        """The message for an instance that fails, if the outset can know its values."""
        message: list[str | Value] = []
        for part in demand.message:
            known = part if isinstance(part, str) else clause.shown(part)
            if known is None and not demand.stand_in:
                return None
            message.append(demand.stand_in if known is None else known)
        return message


class _Marker(Patcher):
    def __init__(
        self, kernel: KernelDef, checks: dict[Op, list[Op]], settled: set[Op]
    ) -> None:
        super().__init__(kernel)
        self._checks, self._settled = checks, settled

    def rewrite(self, op: Op) -> None:
        self.rewrite_ops(self._checks.get(op, ()))
        self.b.loc = op.loc
        if op not in self._settled:
            self.clone(op)
        elif not op.attrs.get("warning"):
            groups = tuple(tuple(self.mapped(group)) for group in op.groups)
            marked = Op(op.definition, groups, {**op.attrs, "proved": True}, op.loc)
            if (result := self.b.append(marked, None)) is not None:
                self.values[op.value], result.name = result, op.value.name
