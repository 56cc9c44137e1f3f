"""A part of the domain on which some signs are fixed, and points inside it."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice

import sympy

from slopecheck.theory.general.asymptotics.parameters.failures import NotDerived
from slopecheck.theory.general.asymptotics.parameters.numeric import Point, as_fraction, sign_at, value
from slopecheck.theory.general.asymptotics.parameters.rational import atoms, factors, linear_in, normal
from slopecheck.theory.general.asymptotics.parameters.solver import NEGATIVE, POSITIVE, ZERO, Literal, example, possible

# Each parameter has its own prime denominator, so that no relation holds between them by accident.
_PRIMES = tuple(islice(sympy.primerange(100_000, 101_000), 50))
_TRIES = 300


@dataclass(frozen=True)
class Cell:
    """`literals` describe it. On a border, `fixed` gives some parameters in terms of the `free` ones."""

    free: tuple[sympy.Symbol, ...]
    literals: tuple[Literal, ...] = ()
    fixed: tuple[tuple[sympy.Symbol, sympy.Expr], ...] = ()

    def where(self, expression: sympy.Expr, signs: frozenset[int]) -> "Cell":
        return replace(self, literals=(*self.literals, (expression, signs)))

    def allows(self, expression: sympy.Expr, signs: frozenset[int]) -> bool:
        return possible((*self.literals, (expression, signs)))

    def restricted(self, expression: sympy.Basic) -> sympy.Basic:
        """The expression in the free parameters."""
        return expression.xreplace(dict(self.fixed))

    def borders(self, expression: sympy.Expr) -> list["Cell"]:
        """The parts of the cell on which an expression vanishes, each with one free parameter fewer."""
        if not self.allows(expression, ZERO):
            return []
        expression = normal(self.restricted(expression))
        if expression == 0:
            return [self]
        found, rest = [], self
        for factor, power in factors(expression)[1]:
            if power > 0 and factor.free_symbols and rest.allows(factor, ZERO):
                found += rest._zeros(factor)
                rest = rest.where(factor, NEGATIVE | POSITIVE)
        return found

    def _zeros(self, factor: sympy.Expr) -> list["Cell"]:
        lines = [(symbol, line) for symbol in self.free[::-1] if (line := linear_in(factor, symbol))]
        for symbol, (slope, intercept) in sorted(
            lines, key=lambda entry: (not entry[1][0].is_number, abs(entry[1][0]) != 1)
        ):
            level = [cell for flat in self.borders(slope) for cell in flat.borders(intercept)]
            sloped = self if slope.is_number else self.where(slope, NEGATIVE | POSITIVE)
            return [*sloped.where(factor, ZERO)._with(symbol, -intercept / slope), *level]
        for symbol in self.free[::-1]:
            slope = normal(factor.diff(symbol))
            bare = all(atom == symbol or symbol not in atom.free_symbols for atom in atoms(factor))
            if bare and (line := linear_in(slope, symbol)) and not self.allows(line[0], ZERO):
                return self.where(factor, ZERO)._quadratic(factor, symbol, slope, *line)
        raise NotDerived("this border has no closed form")

    def _quadratic(
        self, factor: sympy.Expr, symbol: sympy.Symbol, slope: sympy.Expr, twice_a: sympy.Expr, b: sympy.Expr
    ) -> list["Cell"]:
        root = sympy.sqrt(normal(b**2 - 2 * twice_a * factor.xreplace({symbol: 0})))
        sides = {side: self.where(slope, frozenset({side})) for side in (-1, 0, 1)}
        found = [cell for side in (-1, 1) for cell in sides[side]._with(symbol, (side * root - b) / twice_a)]
        return found + [cell for double in sides[0]._with(symbol, -b / twice_a) for cell in double.borders(factor)]

    def _with(self, symbol: sympy.Symbol, expression: sympy.Expr) -> list["Cell"]:
        if not possible(self.literals):
            return []
        change = {symbol: normal(expression)}
        fixed = (*((other, normal(old.xreplace(change))) for other, old in self.fixed), *change.items())
        return [Cell(tuple(other for other in self.free if other != symbol), self.literals, fixed)]

    def completed(self, point: Point) -> dict[str, Fraction] | None:
        """The point with the fixed parameters too, if it lies in the cell."""
        for expression, signs in self.literals[::-1]:
            if signs != ZERO and sign_at(self.restricted(expression), point) not in signs:
                return None
        whole = {symbol.name: point[symbol.name] for symbol in self.free}
        for symbol, expression in self.fixed:
            exact = expression.xreplace({free: sympy.Rational(whole[free.name]) for free in self.free})
            if (found := value(expression, point)) is None:
                return None
            whole[symbol.name] = Fraction(exact.p, exact.q) if exact.is_Rational else as_fraction(found)
        return whole

    def points(self, reach: float = 4.0) -> Iterator[dict[str, Fraction]]:
        """Points in general position, always the same ones: a random walk from one that the solver gives."""
        near = [(reach**2 - symbol**2, POSITIVE) for symbol in self.free]
        start = example([*self.literals, *near], self.free) or example(self.literals, self.free)
        if not self.free:
            yield from [] if (only := self.completed({})) is None else [only]
            return
        here = start or {symbol.name: Fraction(1) for symbol in self.free}
        limit = max(reach, *(2 * abs(float(x)) for x in here.values()))
        generator, misses = random.Random(0), 0
        while misses < _TRIES:
            stride = reach * 0.7 ** (misses % 75)
            finer = max(1, int(0.01 / stride))
            moved = {
                name: Fraction(round((old + generator.uniform(-0.5, 0.5) * stride) * prime * finer), prime * finer)
                for (name, old), prime in zip(here.items(), _PRIMES, strict=False)
            }
            generic = all(x.denominator >= _PRIMES[0] and abs(x) < limit for x in moved.values())
            if generic and (whole := self.completed(moved)):
                yield whole
                here, misses = moved, 0
            else:
                misses += 1
