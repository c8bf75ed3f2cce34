"""Polynomials with integer coefficients over numbered unknowns."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

Monomial = tuple[int, ...]


class Polynomial:
    """An immutable sum of monomials, each a sorted tuple of unknowns."""

    __slots__ = ("terms",)

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = {monomial: n for monomial, n in terms.items() if n}

    @staticmethod
    def of(value: Polynomial | int) -> Polynomial:
        return Polynomial({(): value}) if isinstance(value, int) else value

    @staticmethod
    def unknown(number: int) -> Polynomial:
        return Polynomial({(number,): 1})

    @staticmethod
    def _collect(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
        total: dict[Monomial, int] = {}
        for monomial, n in terms:
            total[monomial] = total.get(monomial, 0) + n
        return Polynomial(total)

    @property
    def constant(self) -> int | None:
        """The value, if no unknown is left."""
        return None if any(self.terms) else self.terms.get((), 0)

    @property
    def last_unknown(self) -> int:
        """The highest number among the unknowns. There must be one."""
        return max(monomial[-1] for monomial in self.terms if monomial)

    def split(self, unknown: int) -> tuple[Polynomial, Polynomial]:
        """`factor` and `rest`, such that this is `factor * unknown + rest`."""
        factor, rest = {}, {}
        for monomial, n in self.terms.items():
            if unknown in monomial:
                at = monomial.index(unknown)
                factor[monomial[:at] + monomial[at + 1 :]] = n
            else:
                rest[monomial] = n
        return Polynomial(factor), Polynomial(rest)

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return self._collect([*self.terms.items(), *self.of(other).terms.items()])

    def __neg__(self) -> Polynomial:
        return Polynomial({monomial: -n for monomial, n in self.terms.items()})

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        return self._collect(
            (tuple(sorted(left + right)), m * n)
            for left, m in self.terms.items()
            for right, n in self.of(other).terms.items()
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        return hash(frozenset(self.terms.items()))

    def __repr__(self) -> str:
        return f"Polynomial({self.terms})"
