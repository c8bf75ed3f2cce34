"""Polynomials with integer coefficients over numbered unknowns."""

from __future__ import annotations

from functools import lru_cache

Monomial = tuple[int, ...]


class Polynomial:
    """An immutable sum of monomials, each a sorted tuple of unknowns."""

    __slots__ = ("_hash", "_split", "constant", "terms")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        if 0 in terms.values():
            terms = {monomial: n for monomial, n in terms.items() if n}
        self.terms = terms
        # The value, if no unknown is left.
        self.constant = None if any(terms) else terms.get((), 0)
        self._hash: int | None = None
        # A fact is split by the same unknown in every proof that tries it.
        self._split: tuple[int, tuple[Polynomial, Polynomial]] | None = None

    @staticmethod
    def of(value: Polynomial | int) -> Polynomial:
        return _constant(value) if isinstance(value, int) else value

    @staticmethod
    def unknown(number: int) -> Polynomial:
        return Polynomial({(number,): 1})

    @property
    def last_unknown(self) -> int:
        """The highest number among the unknowns. There must be one."""
        return max(monomial[-1] for monomial in self.terms if monomial)

    def split(self, unknown: int) -> tuple[Polynomial, Polynomial]:
        """`factor` and `rest`, such that this is `factor * unknown + rest`."""
        if (known := self._split) is not None and known[0] == unknown:
            return known[1]
        factor, rest = {}, {}
        for monomial, n in self.terms.items():
            if unknown in monomial:
                at = monomial.index(unknown)
                factor[monomial[:at] + monomial[at + 1 :]] = n
            else:
                rest[monomial] = n
        parts = Polynomial(factor), Polynomial(rest)
        self._split = unknown, parts
        return parts

    def _plus(self, other: Polynomial | int, sign: int) -> Polynomial:
        if not (added := self.of(other).terms):
            return self
        total = self.terms.copy()
        for monomial, n in added.items():
            total[monomial] = total.get(monomial, 0) + sign * n
        return Polynomial(total)

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return self._plus(other, 1)

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self._plus(other, -1)

    def __neg__(self) -> Polynomial:
        return self * -1

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        if isinstance(other, int):
            if other == 1:
                return self
            return Polynomial({key: n * other for key, n in self.terms.items()})
        for constant, rest in ((other.constant, self), (self.constant, other)):
            if constant is not None:
                return rest * constant
        total: dict[Monomial, int] = {}
        for left, m in self.terms.items():
            for right, n in other.terms.items():
                monomial = tuple(sorted(left + right))
                total[monomial] = total.get(monomial, 0) + m * n
        return Polynomial(total)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __repr__(self) -> str:
        return f"Polynomial({self.terms})"


@lru_cache(maxsize=4096, typed=True)
def _constant(value: int) -> Polynomial:
    return Polynomial({(): value})
