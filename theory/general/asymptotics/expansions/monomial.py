"""Orders of growth: products of powers of a size, of its logarithms, and of exponentials of such products.

Level 0 is the size itself. A higher level is an auxiliary size, large but smaller than any growing function of the
levels below it. It stands for a variable of summation on its way from one scale to the next.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeVar

import sympy

from slopecheck.theory.general.asymptotics.parameters.rational import factored, normal

# (level, rank). Rank 0 is the size, 2 its logarithm, 4 the logarithm of that. An odd rank stands for an unknown power
# of the next logarithm, and is found only in remainders.
Generator = tuple[int, int]

_Key = TypeVar("_Key")


@dataclass(frozen=True)
class Monomial:
    """Π generator^power · exp(Σ coefficient · monomial), where each monomial in `growth` tends to infinity."""

    powers: tuple[tuple[Generator, sympy.Expr], ...] = ()
    growth: tuple[tuple["Monomial", sympy.Expr], ...] = ()
    _hash: int = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_hash", hash((self.powers, self.growth)))

    def __hash__(self) -> int:
        return self._hash

    def __mul__(self, other: "Monomial") -> "Monomial":
        return _product(self, other)

    def __pow__(self, exponent: sympy.Expr | int) -> "Monomial":
        return _mapped(self, sympy.sympify(exponent))

    def __truediv__(self, other: "Monomial") -> "Monomial":
        return self * other**-1

    def power_of(self, generator: Generator) -> sympy.Expr:
        return dict(self.powers).get(generator, sympy.S.Zero)

    def logarithm(self) -> list[tuple["Monomial", sympy.Expr]]:
        """The terms of the logarithm, each a monomial and its coefficient."""
        return [*self.growth, *((generator((level, rank + 2)), power) for (level, rank), power in self.powers)]

    def coefficients(self) -> Iterator[sympy.Expr]:
        for part, coefficient in (*self.powers, *self.growth):
            yield coefficient
            yield from part.coefficients() if isinstance(part, Monomial) else ()

    def holds(self, symbol: sympy.Symbol) -> bool:
        return any(symbol in coefficient.free_symbols for coefficient in self.coefficients())

    @property
    def levels(self) -> set[int]:
        return {level for (level, _), _ in self.powers}.union(*(part.levels for part, _ in self.growth))

    def at_level(self, level: int) -> "Monomial":
        """The factors that change with one auxiliary size."""
        powers = tuple(pair for pair in self.powers if pair[0][0] == level)
        return Monomial(powers, tuple(pair for pair in self.growth if level in pair[0].levels))

    def slope(self, level: int) -> "Monomial":
        """The order of U d/dU for that level's size U, which takes one off a bare power of log U."""
        own = self.at_level(level)
        return self if own.growth or own.power_of((level, 0)) != 0 else self / generator((level, 2))

    def changed(self, change: Callable[[sympy.Expr], sympy.Expr]) -> "Monomial":
        growth = [(part.changed(change), change(coefficient)) for part, coefficient in self.growth]
        return monomial(((key, change(power)) for key, power in self.powers), growth)

    def expression(self, size: Callable[[int], sympy.Expr]) -> sympy.Expr:
        """`size` gives the variable of each level. Unknown powers of logarithms are left out."""
        factors = []
        for (level, rank), power in self.powers:
            base = size(level)
            for _ in range(rank // 2):
                base = sympy.log(base)
            factors += [] if rank % 2 else [base ** factored(power)]
        return sympy.Mul(*factors, sympy.exp(sympy.Add(*(c * part.expression(size) for part, c in self.growth))))


ONE = Monomial()


def generator(key: Generator, power: sympy.Expr | int = 1) -> Monomial:
    return Monomial(((key, sympy.sympify(power)),))


def _merged(pairs: Iterable[tuple[_Key, sympy.Expr]]) -> list[tuple[_Key, sympy.Expr]]:
    totals: dict[_Key, sympy.Expr] = {}
    for key, amount in pairs:
        totals[key] = totals[key] + amount if key in totals else amount
    return [(key, amount) for key, total in totals.items() if (amount := normal(total)) != 0]


_spelling = lru_cache(5000)(repr)


def monomial(
    powers: Iterable[tuple[Generator, sympy.Expr]], growth: Iterable[tuple[Monomial, sympy.Expr]] = ()
) -> Monomial:
    powers, exponentials = list(powers), []
    for part, coefficient in growth:
        ((level, rank), power), *others = part.powers or [((0, 0), None)]
        if power == 1 and rank >= 2 and not others and not part.growth:  # exp(c log x) is a power of x.
            powers.append(((level, rank - 2), coefficient))
        else:
            exponentials.append((part, coefficient))
    ordered = sorted(_merged(exponentials), key=lambda pair: _spelling(pair[0]))
    return Monomial(tuple(sorted(_merged(powers), key=lambda pair: pair[0])), tuple(ordered))


@lru_cache(100_000)
def _product(one: Monomial, other: Monomial) -> Monomial:
    return (
        one if other == ONE else other if one == ONE else monomial(one.powers + other.powers, one.growth + other.growth)
    )


@lru_cache(100_000)
def _mapped(base: Monomial, exponent: sympy.Expr) -> Monomial:
    return monomial(((key, p * exponent) for key, p in base.powers), ((part, c * exponent) for part, c in base.growth))
