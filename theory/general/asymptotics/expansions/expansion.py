"""The one form of an asymptotic law: some terms, and bounds on what they leave out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import sympy

from slopecheck.theory.general.asymptotics.expansions.monomial import ONE, Monomial


class Term(NamedTuple):
    coefficient: sympy.Expr
    order: Monomial


@dataclass(frozen=True)
class Expansion:
    """Σ coefficient · order + Σ O(remainder).

    The terms are in no order, since which is largest may depend on the parameters, and a coefficient may turn out to
    be zero. A coefficient may hold the size, if it stays bounded as a periodic function does.
    """

    terms: tuple[Term, ...] = ()
    remainders: tuple[Monomial, ...] = ()

    @staticmethod
    def of(coefficient: sympy.Expr | int, order: Monomial = ONE) -> "Expansion":
        return collected([Term(sympy.sympify(coefficient), order)])

    def __add__(self, other: "Expansion") -> "Expansion":
        return collected(self.terms + other.terms, self.remainders + other.remainders)

    def __neg__(self) -> "Expansion":
        return self.scaled(-1)

    def __sub__(self, other: "Expansion") -> "Expansion":
        return self + -other

    def __bool__(self) -> bool:
        """False for an exact zero."""
        return bool(self.terms or self.remainders)

    def scaled(self, coefficient: sympy.Expr | int, order: Monomial = ONE) -> "Expansion":
        if coefficient == 0:
            return Expansion()
        terms = tuple(Term(term.coefficient * coefficient, term.order * order) for term in self.terms)
        return Expansion(terms, tuple(remainder * order for remainder in self.remainders))

    @property
    def orders(self) -> tuple[Monomial, ...]:
        return (*(term.order for term in self.terms), *self.remainders)

    @property
    def bound(self) -> "Expansion":
        """O(self)."""
        return Expansion((), self.orders)

    @property
    def constant(self) -> sympy.Expr | None:
        """The value, if it is exactly a constant."""
        if self.remainders or any(term.order != ONE for term in self.terms):
            return None
        return self.terms[0].coefficient if self.terms else sympy.S.Zero


def collected(terms: Iterable[Term], remainders: Iterable[Monomial] = ()) -> Expansion:
    totals: dict[Monomial, sympy.Expr] = {}
    for coefficient, order in terms:
        totals[order] = totals[order] + coefficient if order in totals else coefficient
    bounds = dict.fromkeys(remainders)
    return Expansion(
        tuple(Term(c, order) for order, c in totals.items() if c != 0 and order not in bounds), tuple(bounds)
    )


def total(parts: Iterable[Expansion]) -> Expansion:
    parts = list(parts)
    return collected((term for part in parts for term in part.terms), (r for part in parts for r in part.remainders))
