"""Which of two orders of growth is the larger, and at which scale of an auxiliary size that would change."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import cmp_to_key
from typing import Any

import sympy

from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion, Term, collected
from slopecheck.theory.general.asymptotics.expansions.monomial import ONE, Generator, Monomial, generator
from slopecheck.theory.general.asymptotics.parameters.failures import NotDerived, SignChange
from slopecheck.theory.general.asymptotics.parameters.signs import Signs

_SMALLEST_SIZE = sympy.Integer(17)


@dataclass
class Watch:
    """An auxiliary size, and the values of it at which a comparison that was made would come out the other way."""

    level: int
    turns: list[Monomial] = field(default_factory=list)
    logarithmic: bool = False  # whether one turns only where the size's logarithm is large

    @property
    def size(self) -> Monomial:
        return generator((self.level, 0))


def _is_power_of(powers: tuple[tuple[Generator, sympy.Expr], ...], base: Monomial) -> bool:
    if not powers or not base.powers or base.growth:
        return False
    return bool(Monomial(powers) == base ** (powers[0][1] / base.powers[0][1]))


class Orders:
    def __init__(self, signs: Signs) -> None:
        self.signs = signs
        self.depth = 0
        self.watches: list[Watch] = []
        self._sizes: dict[int, sympy.Symbol] = {}
        self._glances: dict[Monomial, int] = {}
        self._exponents: dict[Monomial, dict[Generator, float]] = {}
        self.key: Callable[[Monomial], Any] = cmp_to_key(self.compared)

    def size(self, level: int) -> sympy.Symbol:
        """A level's size as a symbol, for coefficients that oscillate."""
        if level not in self._sizes:
            self._sizes[level] = self.signs.variable(_SMALLEST_SIZE, sympy.oo)
        return self._sizes[level]

    def oscillates(self, coefficient: sympy.Expr) -> bool:
        return not coefficient.free_symbols.isdisjoint(self._sizes.values())

    @contextmanager
    def auxiliary(self, *, watched: bool) -> Iterator[Watch]:
        self.depth += 1
        watch, before = Watch(self.depth), self.watches
        self.watches = [*before, watch] if watched else before
        try:
            yield watch
        finally:
            self.depth, self.watches = self.depth - 1, before

    @contextmanager
    def unwatched(self) -> Iterator[None]:
        before, self.watches = self.watches, []
        try:
            yield
        finally:
            self.watches = before

    def is_watched(self, order: Monomial) -> bool:
        return bool(self.watches) and any(watch.level in order.levels for watch in self.watches)

    def trend(self, order: Monomial) -> int:
        """1 if it tends to infinity, -1 if to zero, and 0 if it is constant, over the whole cell."""
        try:
            return self._trend(order, self.signs, self.trend, watch=True)
        except SignChange as change:
            if change.equation is None and order.holds(change.variable):
                change.equation = collected(Term(c, part) for part, c in order.logarithm())
            raise

    def glance(self, order: Monomial) -> int:
        """The same at the witness alone."""
        if order not in self._glances:
            self._glances[order] = self._trend(order, self.signs.glance, self.glance, watch=False)
        return self._glances[order]

    def proved(self, order: Monomial) -> int | None:
        """The same if the conditions so far fix it."""
        try:
            with self.signs.mode("prove"), self.unwatched():
                return self.trend(order)
        except NotDerived:
            return None

    def _trend(
        self, order: Monomial, sign: Callable[[sympy.Expr], int], trend: Callable[[Monomial], int], *, watch: bool
    ) -> int:
        """The sign of the largest term of the logarithm."""
        powers = [pair for pair in order.powers if not self.signs.is_zero(pair[1])]
        terms = [pair for pair in order.growth if not self.signs.is_zero(pair[1])]
        first = [(generator((level, rank + 2)), power) for (level, rank), power in powers[:1]]
        if not terms + first:
            return 0
        largest, coefficient = max(terms + first, key=lambda pair: self.key(pair[0])) if terms else first[0]
        for other, rival in terms + first:
            if other != largest:  # Nothing turns if the term has the same sign, or is the logarithm of the largest.
                idle = self.signs.glance(rival) == self.signs.glance(coefficient)
                with self.unwatched() if idle or _is_power_of(order.powers, largest) else nullcontext():
                    trend(other / largest)
        found = sign(coefficient)
        if watch and first and largest == first[0][0]:
            self._note_turns(powers)
        return found

    def _note_turns(self, powers: list[tuple[Generator, sympy.Expr]]) -> None:
        for watch in self.watches:
            below = Monomial(tuple(pair for pair in powers if pair[0][0] < watch.level and pair[0][1] % 2 == 0))
            own = [pair for pair in powers if pair[0][0] == watch.level]
            if below == ONE or not own or self.signs(own[0][1]) == self.signs(below.powers[0][1]):
                continue
            if own[0][0][1]:
                watch.logarithmic = True
                continue
            scale = below ** (-1 / own[0][1])
            (level, rank), _ = scale.powers[0]
            for (_, depth), power in own[1:]:  # Near that scale, the logarithm of the size is the scale's.
                scale *= generator((level, rank + depth)) ** (-power / own[0][1])
            watch.turns.append(scale)

    def _numbers(self, order: Monomial) -> dict[Generator, float]:
        if order not in self._exponents:
            self._exponents[order] = {key: float(self.signs.value(power) or 0) for key, power in order.powers}
        return self._exponents[order]

    def compared(self, one: Monomial, other: Monomial, level: int | None = None) -> int:
        """The sign of log(one/other) at the witness, or of its part at one level."""
        if one.growth != other.growth:
            return self.glance(one / other if level is None else (one / other).at_level(level))
        first, second = self._numbers(one), self._numbers(other)
        for key in sorted(first.keys() | second.keys()):
            if level in (None, key[0]) and abs(gap := first.get(key, 0) - second.get(key, 0)) > 1e-12:
                return 1 if gap > 0 else -1
        return 0

    def covers(self, one: Monomial, other: Monomial) -> bool:
        """Whether `one` is at least `other` at the witness, and stays so as the watched sizes grow."""
        levels = (watch.level for watch in self.watches)
        return self.compared(one, other) >= 0 and all(self.compared(one, other, level) >= 0 for level in levels)

    def descending(self, expansion: Expansion) -> list[Term]:
        return sorted(expansion.terms, key=lambda term: self.key(term.order), reverse=True)
