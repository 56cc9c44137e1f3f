"""Sums, integrals, roots and minima as SymPy objects that SymPy leaves alone.

Its own `Sum` and `Integral` are evaluated whenever a sign is asked for, which can hang or be silently wrong.
"""

from typing import Any

import sympy


class Inert(sympy.Expr):  # type: ignore[misc]
    """The arguments are a body, the variable that is bound in it, and the rest."""

    is_commutative = True
    is_number = False
    is_real = True

    def __new__(cls, *args: Any) -> "Inert":
        return super().__new__(cls, *map(sympy.sympify, args))  # type: ignore[no-any-return]

    @property
    def body(self) -> sympy.Expr:
        return self.args[0]

    @property
    def variable(self) -> sympy.Symbol:
        return self.args[1]

    @property
    def free_symbols(self) -> set[sympy.Symbol]:
        return {symbol for arg in self.args for symbol in arg.free_symbols} - set(self.args[1].free_symbols)


class Total(Inert):
    """(body, variable, low, high)"""

    lattice = False
    regularised = False

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        body, variable, low, high = self.args
        moving = [(end, side) for end, side in ((high, 1), (low, -1)) if symbol in end.free_symbols]
        inside = self.func(slope, variable, low, high) if (slope := body.diff(symbol)) != 0 else sympy.S.Zero
        return inside + sum(side * end.diff(symbol) * body.xreplace({variable: end}) for end, side in moving)


class Integrated(Total):
    pass


class Summed(Total):
    lattice = True


class FiniteIntegral(Total):
    """Hadamard's finite part: what is left of the integral once powers and logarithms of the cutoffs are dropped."""

    regularised = True


class FiniteSum(Total):
    """The same for a sum, as ζ(s) is for Σ k^-s."""

    lattice = regularised = True


class Root(Inert):
    """(body, variable, low, high): the one zero of the body between the two ends."""

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        return (-self.body.diff(symbol) / self.body.diff(self.variable)).xreplace({self.variable: self})


class Least(Inert):
    """(objective, variables, constraints, which): the least value if `which` is -1, or else that variable there.

    A constraint is (smaller, larger, 1 if they must be equal).
    """


class Ripple(Inert):
    """(body, variable, phase): Σ body(k - phase) over all integers, less the integral. Its period in phase is 1."""


class Harmonics(Inert):
    """(body, variable): the real part of a Fourier series, from the first harmonic on."""


def outermost(expression: sympy.Basic, kinds: Any = Inert) -> list[Any]:
    """The parts of these kinds that lie inside no other."""
    if isinstance(expression, kinds):
        return [expression]
    return list(dict.fromkeys(part for arg in expression.args for part in outermost(arg, kinds)))


def is_singular(expression: sympy.Basic) -> bool:
    """Whether SymPy has written an infinity into it, other than as the end of a range."""
    if expression.is_Atom:
        return expression in (sympy.zoo, sympy.nan, sympy.oo, -sympy.oo)
    return any(map(is_singular, expression.args[:1] if isinstance(expression, Inert) else expression.args))
