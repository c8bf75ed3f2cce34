"""Proofs of inequalities between integer values.

A value becomes a polynomial over the values that cannot be looked into. To prove that
a polynomial is not negative, its unknowns are replaced by their bounds, the latest
defined first. A failed proof says nothing: the caller then checks at run time.

Arithmetic in fewer than 64 bits is looked into only where it provably does not wrap.
In 64 bits it is looked into where it fits with sizes of `MODERATE` length, whose
product is moderate too unless one is repeated: an offset is, and a hash is not.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from ..ir.core import Op, Value, as_int
from ..ir.types import I1, I64, ScalarType, integer_range
from .polynomial import Polynomial

Term = Value | Polynomial | int

MODERATE = 1 << 31

_PROOF_STEPS = 48
_MAX_TERMS = 32
_NEGATED = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}


@dataclass
class _Unknown:
    """`facts` are never negative. With `cases`, the unknown equals one of them.

    Its magnitude is at most `scale`, times `MODERATE` if it `is_size`.
    """

    facts: list[Polynomial] = field(default_factory=list)
    cases: tuple[Polynomial, ...] = ()
    scale: int = 1
    is_size: bool = True

    @property
    def is_opaque(self) -> bool:
        """Whether it is a 64-bit value of unknown origin, which may be of any size."""
        return not self.facts and not self.cases


def _is_integer(value: Value) -> bool:
    return isinstance(value.type, ScalarType) and value.type.is_integer


class Bounds:
    """What is known at one point of a walk over a kernel, in program order."""

    def __init__(self) -> None:
        self._forms: dict[Value, Polynomial] = {}
        self._unknowns: list[_Unknown] = []
        self._assumed: list[_Unknown] = []
        # Assumptions about sides that may have wrapped. They imply only themselves.
        self._literal: dict[tuple[frozenset[Polynomial], Polynomial], None] = {}
        self._verdicts: dict[Polynomial, bool] = {}
        self._steps, self._most_steps = 0, _PROOF_STEPS

    @contextmanager
    def effort(self, steps: int) -> Iterator[None]:
        """Give up each proof inside after this many steps."""
        before, self._most_steps = self._most_steps, steps
        try:
            yield
        finally:
            self._most_steps = before

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Forget, on leaving, what was assumed inside."""
        assumed, forms = len(self._assumed), len(self._forms)
        literal = len(self._literal)
        try:
            yield
        finally:
            while len(self._assumed) > assumed:
                self._assumed.pop().facts.pop()
                self._verdicts.clear()
            while len(self._literal) > literal:
                self._literal.popitem()
            # A form may rest on an assumption, such as a positive dividend.
            while len(self._forms) > forms:
                self._forms.popitem()

    def enter(self, op: Op) -> None:
        """Learn the range of each counter of a `for`, or of an op over `extents`."""
        if op.name == "for":
            self.count(op.body.args[0], op.arg("start"), op.arg("stop"))
        elif "extents" in op.definition.positions:
            for index, extent in zip(op.body.args, op.args("extents"), strict=True):
                self.count(index, 0, extent)

    def count(self, value: Value, start: Term, stop: Term | None = None) -> None:
        """Learn that a value not seen before is at least `start`, and below `stop`."""
        low, high = self.form(start), None if stop is None else self.form(stop)
        form, unknown = self._fresh()
        unknown.facts += [form - low] + ([] if high is None else [high - form - 1])
        self._forms[value] = form
        if high is not None:
            most = max(self._magnitude(low), self._magnitude(high))
            if most < MODERATE:
                unknown.scale, unknown.is_size = most, False

    def assume_moderate(self) -> None:
        """Take the values met so far to be no larger than sizes, as opaque ones are."""
        for unknown in self._unknowns:
            if unknown.is_size:
                unknown.scale = 1

    def assume(self, cond: Value, truth: bool = True) -> None:
        """Learn that an i1 has this value, until the current `scope` ends."""
        op = cond.op
        if op is None:
            return
        if op.name == "not":
            self.assume(op.arg("a"), not truth)
        elif op.name == ("and" if truth else "or"):
            for operand in op.operands:
                self.assume(operand, truth)
        for fact in self._inequalities(op, truth):
            if wrapping := self._wrapping_sides(op):
                self._literal[wrapping, fact] = None
            elif fact.constant is None:
                unknown = self._unknowns[fact.last_unknown]
                if not unknown.is_opaque:
                    unknown.facts.append(fact)
                    self._assumed.append(unknown)
                    self._verdicts.clear()

    def holds(self, cond: Value, truth: bool = True) -> bool:
        """Whether an i1 provably has this value."""
        op = cond.op
        if op is None or cond.type is not I1:
            return as_int(cond) == truth
        if op.name == "not":
            return self.holds(op.arg("a"), not truth)
        if op.name in ("and", "or"):
            combine = all if truth == (op.name == "and") else any
            return combine(self.holds(operand, truth) for operand in op.operands)
        if op.name == ("ne" if truth else "eq") and _is_integer(op.arg("a")):
            a, b = op.operands
            return self.below(a, b) or self.below(b, a)
        goals = self._inequalities(op, truth)
        return bool(goals) and all(
            (self._literal and (self._wrapping_sides(op), goal) in self._literal)
            or self.at_most(0, goal)
            for goal in goals
        )

    def at_most(self, a: Term, b: Term) -> bool:
        goal = self.form(b) - self.form(a)
        self._steps = self._most_steps
        return self._prove(goal)

    def below(self, a: Term, b: Term) -> bool:
        return self.at_most(self.form(a) + 1, b)

    def equal(self, a: Term, b: Term) -> bool:
        return self.at_most(a, b) and self.at_most(b, a)

    def upper(self, value: Value, limit: int) -> int | None:
        """The least constant from 0 to `limit` that `value` provably stays within."""
        if not self.at_most(value, limit):
            return None
        return bisect_left(range(limit), True, key=lambda n: self.at_most(value, n))

    def form(self, term: Term) -> Polynomial:
        """An integer value as a polynomial."""
        if not isinstance(term, Value):
            return Polynomial.of(term)
        if (known := as_int(term)) is not None:
            return Polynomial.of(int(known))
        # Operands first, without recursion: a chain of sums may be very long.
        pending = [term]
        while term not in self._forms:
            op = pending[-1].op
            operands = op.operands if op is not None and op.is_pure else []
            missing = [
                operand
                for operand in operands
                if _is_integer(operand)
                and as_int(operand) is None
                and operand not in self._forms
            ]
            if missing:
                pending.append(missing[0])
            else:
                value = pending.pop()
                self._forms[value] = self._derive(value)
        return self._forms[term]

    def _inequalities(self, op: Op, truth: bool) -> list[Polynomial]:
        """Polynomials that are all at least 0 just when a comparison is `truth`."""
        if op.name not in _NEGATED or not _is_integer(op.arg("a")):
            return []
        gap = self.form(op.arg("b")) - self.form(op.arg("a"))
        name = op.name if truth else _NEGATED[op.name]
        by_name = {"lt": [gap - 1], "le": [gap], "gt": [-gap - 1], "ge": [-gap]}
        return [gap, -gap] if name == "eq" else by_name.get(name, [])

    def _wrapping_sides(self, comparison: Op) -> frozenset[Polynomial]:
        """The sides that do arithmetic on an opaque value."""
        return frozenset(
            form
            for form in map(self.form, comparison.operands)
            for monomial in form.terms
            if any(self._unknowns[n].is_opaque for n in monomial)
            and form != Polynomial.unknown(monomial[0])
        )

    def _fresh(self) -> tuple[Polynomial, _Unknown]:
        self._unknowns.append(_Unknown())
        return Polynomial.unknown(len(self._unknowns) - 1), self._unknowns[-1]

    def _derive(self, value: Value) -> Polynomial:
        low, high = integer_range(value.elem)
        exact = None if value.op is None else self._without_wrapping(value.op)
        if exact is not None and len(exact.terms) <= _MAX_TERMS:
            plain = value.type is I64 and not _casts_unsigned_64(value)
            if plain and self._magnitude(exact) <= high:
                return exact
            if self.at_most(low, exact) and self.at_most(exact, high):
                return exact
        form, unknown = self._fresh()
        # An s32 parameter is commonly a size.
        if value.elem.bits < 64 and (value.op is not None or low != -MODERATE):
            unknown.scale, unknown.is_size = max(high, -low), False
        if value.op is not None:
            self._describe(value.op, form, unknown)
        if value.elem.bits < 64:
            unknown.facts += [form - low, -form + high]
        return form

    def _magnitude(self, form: Polynomial) -> int:
        """A bound on the size of a polynomial. An opaque unknown counts as a size."""
        total = 0
        for monomial, n in form.terms.items():
            repeats = 0
            for number in monomial:
                unknown = self._unknowns[number]
                n *= unknown.scale
                if unknown.is_size:
                    repeats = max(repeats, monomial.count(number))
            total += abs(n) * MODERATE**repeats
        return total

    def _limit(self, unknown: _Unknown, forms: Sequence[Polynomial]) -> None:
        """Record that an unknown is no larger in size than the largest of `forms`."""
        parts = [self._unknowns[n] for form in forms for m in form.terms for n in m]
        most = max(map(self._magnitude, forms))
        if any(part.is_opaque for part in parts):
            most = 1 << 63
        unknown.is_size = any(part.is_size for part in parts)
        unknown.scale = -(-most // MODERATE) if unknown.is_size else most

    def _without_wrapping(self, op: Op) -> Polynomial | None:
        if not op.is_pure or not all(map(_is_integer, op.operands)):
            return None
        forms = [self.form(operand) for operand in op.operands]
        match op.name:
            case "cast":
                return forms[0]
            case "add":
                return forms[0] + forms[1]
            case "sub":
                return forms[0] - forms[1]
            case "neg":
                return -forms[0]
            case "mul":
                return forms[0] * forms[1]
            case "shl" if forms[1].constant in range(op.value.elem.bits):
                return forms[0] * (1 << (forms[1].constant or 0))
        return None

    def _describe(self, op: Op, form: Polynomial, unknown: _Unknown) -> None:
        """Record what the op that made an unknown says about it."""
        if op.name == "dim":
            unknown.facts.append(form)
        elif op.name in ("min", "max", "select"):
            unknown.cases = tuple(map(self.form, op.operands[-2:]))
            self._limit(unknown, unknown.cases)
            if op.name != "select":
                sign = 1 if op.name == "max" else -1
                unknown.facts += [(form - case) * sign for case in unknown.cases]
            if op.name == "min" and self.at_most(0, form):
                # It is then no larger in size than either side.
                self._limit(unknown, [min(unknown.cases, key=self._magnitude)])
        elif op.name == "and":
            for mask in op.operands:
                if self.at_most(0, mask):
                    unknown.facts += [form, self.form(mask) - form]
                    self._limit(unknown, [self.form(mask)])
        elif op.name in ("div", "mod", "shr"):
            a, b = map(self.form, op.operands)
            if op.name == "shr":
                if b.constant not in range(op.value.elem.bits):
                    return
                b = Polynomial.of(1 << (b.constant or 0))
            if not (self.at_most(0, a) and self.at_most(1, b)):
                return
            rest = form if op.name == "mod" else a - b * form
            unknown.facts += [form, rest, b - rest - 1, a - form]
            self._limit(unknown, [b if op.name == "mod" else a])
            if op.name != "mod" and b.constant:
                unknown.scale = -(-unknown.scale // b.constant)
            # A chunk of `n / cdiv(n, tile)` elements is no larger than the tile.
            tile = tile_counted_by(op.arg("b"))
            if op.name == "div" and tile and self.at_most(a, b * tile):
                unknown.facts.insert(-4, -form + tile)

    def _prove(self, goal: Polynomial) -> bool:
        """Whether `goal` is never negative."""
        if (known := goal.constant) is not None:
            return known >= 0
        verdict = self._verdicts.get(goal)
        if verdict is None:
            self._steps -= 1
            verdict = self._steps >= 0 and self._eliminate(goal)
            if verdict or self._steps >= 0:
                self._verdicts[goal] = verdict
        return verdict

    def _eliminate(self, goal: Polynomial) -> bool:
        """Prove `goal` from one without its last unknown."""
        last = goal.last_unknown
        factor, rest = goal.split(last)
        unknown = self._unknowns[last]
        if unknown.is_opaque:
            return False
        sign = 1 if self._prove(factor) else -1 if self._prove(-factor) else 0
        for fact in unknown.facts:
            weight, others = fact.split(last)
            scale = (weight.constant or 0) * sign
            if weight == factor:
                weaker = rest - others
            elif scale > 0:
                weaker = rest * scale + factor * (others * -sign) + (scale - 1)
            else:
                continue
            if self._prove(weaker):
                return True
        cases = unknown.cases
        return bool(cases) and all(self._prove(factor * c + rest) for c in cases)


def tile_counted_by(count: Value) -> int | None:
    """The constant divisor behind a count, seen through `max` and casts."""
    while count.op is not None and count.op.name in ("max", "cast"):
        count = count.op.operands[0]
    return as_int(count.op.arg("b")) if count.op and count.op.name == "div" else None


def _casts_unsigned_64(value: Value) -> bool:
    op = value.op
    return op is not None and op.name == "cast" and op.arg("a").elem.bits == 64
