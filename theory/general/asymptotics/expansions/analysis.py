"""One attempt at an expansion, on one cell of the parameters: products, series and leading terms."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce

import sympy

from slopecheck.theory.general.asymptotics.derivation import Step
from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion, Term, collected, total
from slopecheck.theory.general.asymptotics.expansions.monomial import ONE, Monomial
from slopecheck.theory.general.asymptotics.expansions.orders import Orders
from slopecheck.theory.general.asymptotics.expansions.tidy import tidied
from slopecheck.theory.general.asymptotics.parameters.failures import SignChange, TooFewTerms
from slopecheck.theory.general.asymptotics.parameters.signs import Signs

MOST_TERMS = 14


@dataclass(frozen=True)
class Scope:
    """The expansion of each variable. With each goes a memory of the parts that hold it and no later variable."""

    values: Mapping[sympy.Symbol, Expansion] = field(default_factory=dict)
    memories: Mapping[sympy.Symbol | None, dict[sympy.Basic, object]] = field(default_factory=lambda: {None: {}})

    def binding(self, symbol: sympy.Symbol, value: Expansion) -> "Scope":
        others = {key: old for key, old in self.values.items() if key != symbol}
        return Scope(others | {symbol: value}, {**self.memories, symbol: {}})

    def moves(self, expression: sympy.Basic) -> bool:
        return not self.values.keys().isdisjoint(expression.free_symbols)

    def memory(self, expression: sympy.Basic) -> dict[sympy.Basic, object]:
        free = expression.free_symbols
        return self.memories[next((symbol for symbol in reversed(list(self.values)) if symbol in free), None)]


@dataclass
class Analysis:
    """`length` is the number of terms that a series keeps. Unless `thorough`, what is exponentially small is bounded.

    Sums expand their terms and terms hold sums, so the two rules that tie the methods together are passed in.
    """

    signs: Signs
    length: int
    thorough: bool
    spend: Callable[[float], None]
    expander: Callable[["Analysis", sympy.Expr, Scope], Expansion]
    closer: Callable[["Analysis", sympy.Expr], sympy.Expr]
    notes: list[Callable[[], Iterable[Step]]] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    optima: dict[sympy.Basic, dict[sympy.Symbol, Expansion]] = field(default_factory=dict)
    names: dict[sympy.Expr, sympy.Symbol] = field(default_factory=dict)
    closed: dict[sympy.Expr, sympy.Expr] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.orders = Orders(self.signs)

    def expand(self, expression: sympy.Expr, scope: Scope) -> Expansion:
        return self.expander(self, expression, scope)

    def close(self, coefficient: sympy.Expr) -> sympy.Expr:
        """A coefficient with its finite parts worked out, tidied. That is put off until it is needed."""
        if coefficient.is_Atom:
            return coefficient
        if coefficient not in self.closed:
            self.spend(20)
            self.closed[coefficient] = tidied(self.closer(self, coefficient), self.signs)
        return self.closed[coefficient]

    def note(self, steps: Callable[[], Iterable[Step]]) -> None:
        """Keep lines for the reader, to be written only if they are read. Surveys of scales leave none."""
        if not self.orders.depth:
            self.notes.append(steps)

    def as_expression(self, expansion: Expansion) -> sympy.Expr:
        return sympy.Add(*(self.close(c) * order.expression(self.orders.size) for c, order in expansion.terms))

    def times(self, *factors: Expansion) -> Expansion:
        return reduce(self._times, factors)

    def _times(self, one: Expansion, other: Expansion) -> Expansion:
        self.spend(len(one.orders) * len(other.orders))
        for single, rest in ((one, other), (other, one)):
            if len(single.terms) == 1 and not single.remainders:
                return rest.scaled(*single.terms[0])
        terms = (Term(c * d, m * n) for c, m in one.terms for d, n in other.terms)
        remainders = (r * m for a, b in ((one, other), (other, one)) for r in a.remainders for m in b.orders)
        return self.trimmed(collected(terms, remainders))

    def trimmed(self, expansion: Expansion) -> Expansion:
        """Move small terms to the remainder, which is right wherever the parameters are. So it adds no condition."""
        orders, kept, bounds = self.orders, list[Term](), list(expansion.remainders)
        for term in orders.descending(expansion):
            hidden = any(orders.covers(remainder, term.order) for remainder in expansion.remainders)
            behind = sum(orders.covers(other.order, term.order) for other in kept)
            if hidden or len(kept) >= MOST_TERMS or (behind >= self.length and orders.compared(term.order, ONE) < 0):
                bounds.append(term.order)
            else:
                kept.append(term)
        remainders: list[Monomial] = []
        for bound in sorted(dict.fromkeys(bounds), key=orders.key, reverse=True):
            self.spend(len(remainders))
            if not any(orders.proved(bound / other) in (-1, 0) for other in remainders):
                remainders.append(bound)
        return Expansion(tuple(kept), tuple(remainders))

    def series(self, coefficients: Iterable[sympy.Expr | None], small: Expansion) -> Expansion:
        """Σ coefficient_j · small^j. It is exact if the coefficients run out. None is one that is not known."""
        parts, power = [], Expansion.of(1)
        for index, coefficient in enumerate(coefficients):
            power = self.times(power, small) if index else power
            if not power:
                break
            if coefficient is None or index >= self.length:
                parts.append(power.bound)
                break
            parts.append(power.scaled(coefficient))
        return self.trimmed(total(parts))

    def leading(self, expansion: Expansion) -> tuple[Term, Expansion] | None:
        """The dominant term and the rest, or None for an exact zero. That it dominates becomes a condition."""
        orders, terms = self.orders, self.orders.descending(expansion)
        while terms:
            order = terms[0].order
            tied = [term for term in terms if orders.compared(term.order, order) == 0]
            terms = terms[len(tied) :]
            if any(orders.compared(remainder, order) >= 0 for remainder in expansion.remainders):
                break
            coefficient = self.close(sympy.Add(*(term.coefficient for term in tied)))
            if self.signs.is_zero(coefficient):
                continue
            for term in terms:
                orders.trend(term.order / order)
            with orders.unwatched():
                for remainder in sorted(expansion.remainders, key=orders.key, reverse=True):
                    orders.trend(remainder / order)
            return Term(coefficient, order), Expansion(tuple(terms), expansion.remainders)
        if expansion.remainders:
            raise TooFewTerms("the leading terms cancel more deeply than the series reach")
        return None

    def ordered(self, expansion: Expansion) -> Iterator[tuple[Term, Expansion]]:
        """Each term in turn, from the largest, with what is left after it."""
        while found := self.leading(expansion):
            yield found
            expansion = found[1]

    def sign(self, expansion: Expansion) -> int:
        """The sign that it has once the size is large."""
        if (found := self.leading(expansion)) is None:
            return 0
        try:
            return self.signs(found[0].coefficient)
        except SignChange as change:
            change.equation = change.equation or Expansion((found[0], *found[1].terms), found[1].remainders)
            raise

    def term(self, expansion: Expansion) -> Term:
        """The dominant term of something that is known not to be zero."""
        found = self.leading(expansion)
        return found[0] if found else Term(sympy.S.Zero, ONE)
