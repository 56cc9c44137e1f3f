"""Signs, read off at one point of the parameters and kept as conditions.

An expansion is made at a point in general position, but with symbols. Each sign that it asks for and that the
conditions so far do not prove becomes a new condition. So the result holds on a whole cell, and what was cut off is
left for another run. No dominant term is ever guessed.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice

import sympy

from slopecheck.theory.general.arithmetic.precision import Real
from slopecheck.theory.general.asymptotics.parameters.algebra import KINKS, positive_roots, unwrapped
from slopecheck.theory.general.asymptotics.parameters.cell import Cell
from slopecheck.theory.general.asymptotics.parameters.failures import NotDerived, NoValue, SignChange, Unproved
from slopecheck.theory.general.asymptotics.parameters.inert import Inert, Root, Total, is_singular
from slopecheck.theory.general.asymptotics.parameters.numeric import as_fraction, sign_at, value
from slopecheck.theory.general.asymptotics.parameters.rational import atoms, factors, linear_in, normal
from slopecheck.theory.general.asymptotics.parameters.solver import SIGNS

# Where a variable of integration is tried: log-odds within its range.
_PLACES = (0.379, -1.13, 1.71, -0.47, 0.93, -2.3, 2.9, -4.1, 4.7, -7.3, 7.9, -0.05, -12.1, 12.7)
_SURVEY = ((4.0, 10), (40.0, 8), (400.0, 4))  # reach and number of points, for a sign that is not algebraic
_UNEVALUATED = "a constant in the law could not be evaluated"


@dataclass(frozen=True)
class Range:
    low: sympy.Expr
    high: sympy.Expr
    lattice: bool = False


class Signs:
    """`cell` shrinks with each new condition, and `forks` holds the cell that each was added to."""

    def __init__(self, cell: Cell, witness: dict[str, Fraction]) -> None:
        self.cell, self.witness = cell, witness
        self.forks: list[tuple[Cell, sympy.Expr, int]] = []
        self.ranges: dict[sympy.Symbol, Range] = {}
        self.sampled = False  # whether a sign in the parameters rests on sample points alone
        self._samples = [dict(witness) for _ in _PLACES]
        self._known: dict[sympy.Expr, int] = {}
        self._values: dict[tuple[sympy.Expr, int], Real | None] = {}
        self._mode = "decide"

    @contextmanager
    def mode(self, mode: str) -> Iterator[None]:
        """With `prove`, a new condition is an error. With `glance`, the sign at the point is taken on trust."""
        before, known = self._mode, self._known
        self._mode, self._known = mode if before != "glance" else before, dict(known) if mode == "glance" else known
        try:
            yield
        finally:
            self._mode, self._known = before, known

    def variable(self, low: sympy.Expr, high: sympy.Expr, lattice: bool = False) -> sympy.Symbol:
        """A new variable. What is said of its sign must hold over its whole range."""
        kind = {"real": True} if low == -sympy.oo else {"positive": True}
        symbol = sympy.Symbol(f"`u{len(self.ranges)}", **kind)  # No typed name holds a backtick.
        shift = 5 * sum(other in low.free_symbols | high.free_symbols for other in self.ranges) + len(self.ranges)
        for index, sample in enumerate(self._samples):
            place = _PLACES[0] + 0.0137 * shift if index == 0 else _PLACES[1 + (index + shift) % (len(_PLACES) - 1)]
            start, stop = (float(end) if end.is_infinite else self.value(end, index) for end in (low, high))
            if start is None or stop is None:
                raise NotDerived(_UNEVALUATED)
            sample[symbol.name] = _within(start, stop, place, lattice and index > 0)
        self.ranges[symbol] = Range(low, high, lattice)
        return symbol

    def value(self, expression: sympy.Expr, sample: int = 0) -> Real | None:
        if (expression, sample) not in self._values:
            self._values[expression, sample] = value(expression, self._samples[sample])
        return self._values[expression, sample]

    def glance(self, expression: sympy.Expr) -> int:
        """The sign at the point alone."""
        if expression.is_Rational:
            return int(expression.p > 0) - int(expression.p < 0)
        if (found := self.value(expression)) is None:
            raise NotDerived(_UNEVALUATED)
        return int(found > 0) - int(found < 0)

    def is_zero(self, expression: sympy.Expr) -> bool:
        """The point is in general position, so what vanishes there vanishes on the whole cell."""
        others = range(1, len(_PLACES)) if expression.has(*KINKS) else (1,)
        return not self.glance(expression) and not (
            self.varies(expression) and any(self.value(expression, i) for i in others)
        )

    def vanishes_somewhere(self, expression: sympy.Expr) -> bool:
        return any(self.value(expression, index) == 0 for index in range(len(_PLACES)))

    def varies(self, expression: sympy.Basic) -> bool:
        return not self.ranges.keys().isdisjoint(expression.free_symbols)

    def proved(self, expression: sympy.Expr) -> int | None:
        try:
            with self.mode("prove"):
                return self(expression)
        except NotDerived:
            return None

    def avoid_poles(self, expression: sympy.Expr) -> None:
        if isinstance(expression, sympy.gamma | sympy.polygamma):
            self(sympy.gamma(expression.args[-1]))
        elif isinstance(expression, sympy.zeta):
            self(expression.args[0] - 1)
        elif isinstance(expression, sympy.log) or (expression.is_Pow and not _is_natural(expression.exp)):
            self(expression.args[0])
        for arg in () if isinstance(expression, Inert) else expression.args:
            self.avoid_poles(arg)

    def __call__(self, expression: sympy.Expr) -> int:
        if expression.is_Rational:
            return self.glance(expression)
        if expression not in self._known:
            self._known[expression] = self._sign(expression)
        return self._known[expression]

    def _sign(self, expression: sympy.Expr) -> int:
        if not expression.free_symbols or (self._mode == "glance" and not self.varies(expression)):
            return self.glance(expression)
        if expression.is_Mul:
            return math.prod(map(self, expression.args))
        if expression.is_Pow:
            return self._of_power(self(expression.base), expression.exp)
        if not expression.is_Add:
            return self._of_function(expression)
        number, parts = factors(expression)
        if len(parts) != 1 or parts[0][1] != 1 or (parts[0][0] != expression and expression.is_rational_function()):
            return self(number) * math.prod(self._of_power(self(factor), sympy.Integer(n)) for factor, n in parts)
        if self.is_zero(expression):
            return 0
        if self.varies(expression) or not all(atom.is_Symbol or atom.is_number for atom in atoms(expression)):
            # Even where the terms differ in sign, this finds the poles of each.
            with suppress(SignChange):
                if len(signs := set(map(self, expression.args)) - {0}) == 1:
                    return signs.pop()
        return self._irreducible(expression)

    def _of_power(self, base: int, exponent: sympy.Expr) -> int:
        if base == 0 and self(exponent) < 0:
            raise NoValue("the formula divides by zero")
        if base < 0 and not exponent.is_Integer:
            raise NoValue("the formula takes a fractional power of a negative number")
        return -1 if base < 0 and exponent.is_odd else abs(base)

    def _of_function(self, expression: sympy.Expr) -> int:
        argument = expression.args[0] if expression.args else expression
        if isinstance(expression, sympy.exp | sympy.erfc | sympy.cosh | sympy.uppergamma | sympy.besselk):
            return 1
        if expression.is_Symbol and expression.is_positive:
            return 1
        if isinstance(expression, Root) and expression.args[2] != -sympy.oo:
            return 1
        if isinstance(expression, Total) and not expression.regularised and expression.variable in self.ranges:
            with suppress(SignChange):
                return self(expression.body)
        if isinstance(expression, sympy.Min | sympy.Max):
            with suppress(SignChange):
                return (min if isinstance(expression, sympy.Min) else max)(map(self, expression.args))
        if isinstance(expression, sympy.tanh | sympy.erf | sympy.atan | sympy.sinh | sympy.asinh):
            return self(argument)
        if isinstance(expression, sympy.log) and self(argument) > 0:
            return self(argument - 1)
        return self._of_special(expression, argument)

    def _of_special(self, expression: sympy.Expr, argument: sympy.Expr) -> int:
        """Functions with a zero or a pole at each of many whole numbers."""
        if isinstance(expression, sympy.gamma | sympy.lowergamma) and self(argument) > 0:
            return 1
        if isinstance(expression, sympy.zeta) and (side := self(argument - 1)):
            if side > 0 or (len(expression.args) == 1 and self(argument + 2) > 0):
                return side
            if len(expression.args) == 1 and not self.varies(argument):  # It vanishes at -2, -4, ...
                return self._between_integers(normal(argument / 2))
        elif isinstance(expression, sympy.gamma) and not self.varies(argument):
            return self._between_integers(argument)
        elif isinstance(expression, sympy.sin) and not (turns := normal(argument / sympy.pi)).has(sympy.pi):
            return self._irreducible(expression) if self.varies(turns) else self._between_integers(turns)
        return self._irreducible(expression)

    def _between_integers(self, argument: sympy.Expr) -> int:
        below = math.floor(self.value(argument) or 0)
        return self(argument - below) * self(below + 1 - argument) * (-1 if below % 2 else 1)

    def _irreducible(self, factor: sympy.Expr) -> int:
        if self.varies(factor):
            return self._over_range(factor)
        if not (sign := self.glance(factor)):
            return 0
        if not self.cell.allows(factor, SIGNS - {sign}):
            return sign
        if self._mode == "prove":
            raise Unproved("the next term depends on the parameters")
        others = [atom for atom in atoms(factor) if not (atom.is_Symbol or atom.is_number)]
        direct = not others or any(linear_in(factor, symbol) for symbol in factor.free_symbols)
        algebraic = all(atom.is_Pow and atom.exp.is_Rational for atom in others)
        if direct or (not self._located(factor) and (algebraic or self._changes_sign(factor, sign))):
            self.forks.append((self.cell, factor, sign))
            self.cell = self.cell.where(factor, frozenset({sign}))
        return sign

    def _located(self, factor: sympy.Expr) -> bool:
        """Where 2^a - 3 has its zero in closed form, the condition is put on a - log 3/log 2."""
        for symbol in sorted(factor.free_symbols, key=str):
            if not factor.has(Inert) and (simpler := unwrapped(factor, symbol, self)) is not None:
                self(simpler)
                return True
            if (
                symbol.is_positive
                and not factor.has(Inert)
                and (roots := positive_roots(factor, symbol, self)) is not None
            ):
                for root in roots:
                    self(symbol - root)
                return True
        return False

    def _changes_sign(self, factor: sympy.Expr, sign: int) -> bool:
        self.sampled = True
        survey = _SURVEY[:1] if factor.has(Inert) else _SURVEY
        points = (point for reach, count in survey for point in islice(self.cell.points(reach), count))
        return any(sign_at(factor, point) == -sign for point in points)

    def _over_range(self, factor: sympy.Expr) -> int:
        variables = [symbol for symbol in self.ranges if symbol in factor.free_symbols]
        variable, span = variables[-1], self.ranges[variables[-1]]
        closed = variable.is_positive and not factor.has(Inert, *KINKS)
        if closed and (roots := positive_roots(factor, variable, self)) is not None:
            for root in roots:
                if self(root - span.low) > 0 and (span.high.is_infinite or self(span.high - root) > 0):
                    raise SignChange(variable, factor)
            if len(variables) == 1:
                return self.glance(factor)
        values = [self.value(factor, index) for index in range(len(_PLACES))]
        signs = {1 if found > 0 else -1 for found in values if found}
        for end in (span.low, span.high) if len(signs) == 1 and not factor.has(Inert) else ():
            try:
                at_end = factor.xreplace({variable: end}) if end.is_finite is not False else sympy.nan
            except ValueError:  # SymPy's Max refuses a pole.
                continue
            if not is_singular(at_end) and self.value(at_end) is not None:
                signs |= {self(at_end)} - {0}
        if len(signs) > 1:
            raise SignChange(variable, factor)
        return signs.pop() if signs else self.glance(factor)


def _is_natural(exponent: sympy.Expr) -> bool:
    return bool(exponent.is_Integer and exponent > 0)


def _within(low: Real, high: Real, place: float, whole: bool) -> Fraction:
    odds = Fraction(math.exp(place)).limit_denominator(10**7)
    if low == -math.inf:
        return Fraction(place).limit_denominator(10**7)
    start = as_fraction(low)
    step = odds if high == math.inf else (as_fraction(high) - start) * odds / (1 + odds)
    return start + (math.floor(step) if whole else step)
