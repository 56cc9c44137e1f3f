"""Expansions in powers of a large variable, with symbolic exponents, ordered by dominant balance."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import permutations

import sympy

from slopecheck.theory.general.arithmetic.precision import Real
from slopecheck.theory.general.arithmetic.roots import increasing_root
from slopecheck.theory.general.asymptotics.checks import Curve, confirm_asymptote, ctx, numeric
from slopecheck.theory.general.asymptotics.derivation import Asymptote
from slopecheck.theory.general.asymptotics.domain import Domain, Point, without_floats
from slopecheck.theory.general.errors import TheoryError

Term = tuple[sympy.Expr, sympy.Expr]  # (exponent, coefficient)

# Enough for a leading term and a correction to survive one cancellation, as in log(1 - p).
_TAYLOR_TERMS = 3


@dataclass(frozen=True)
class Series:
    """Σ coefficient · x^exponent + Σ O(x^remainder). The exponents need only be partly ordered on the domain."""

    domain: Domain
    terms: tuple[Term, ...] = ()
    remainders: tuple[sympy.Expr, ...] = ()

    def __add__(self, other: "Series") -> "Series":
        return collect(self.domain, self.terms + other.terms, self.remainders + other.remainders)

    def __mul__(self, other: "Series") -> "Series":
        terms = [(e + f, c * d) for e, c in self.terms for f, d in other.terms]
        remainders = [r + e for one, two in ((self, other), (other, self)) for r in one.remainders for e in two.orders]
        return collect(self.domain, terms, remainders)

    @property
    def orders(self) -> list[sympy.Expr]:
        return [*(exponent for exponent, _ in self.terms), *self.remainders]

    def scaled(self, coefficient: sympy.Expr, exponent: sympy.Expr = sympy.S.Zero) -> "Series":
        return self * Series(self.domain, ((exponent, coefficient),))

    def split(self) -> tuple[Term, "Series"]:
        """The dominant term, and the rest divided by it."""
        if not self.terms:
            raise TheoryError("the expression cancels, or falls faster than any power: it has no leading power")
        exponent = self.domain.largest(self.orders)
        coefficients = dict(self.terms)
        if exponent not in coefficients:
            raise TheoryError("the leading terms cancel too deeply: simplify the expression first")
        coefficient = coefficients.pop(exponent)
        rest = Series(self.domain, tuple(coefficients.items()), self.remainders)
        return (exponent, coefficient), rest.scaled(1 / coefficient, -exponent)

    def asymptote(self, variable: sympy.Symbol) -> Asymptote:
        (exponent, prefactor), rest = self.split()
        order = self.domain.largest(rest.orders) if rest.orders else -sympy.oo
        correction = dict(rest.terms).get(order, sympy.S.Zero)
        prefactor, correction = (sympy.powsimp(tidy(c), combine="exp") for c in (prefactor, _cancel_gammas(correction)))
        return Asymptote(variable, tidy(prefactor), exponent, tidy(correction), order)


def tidy(expression: sympy.Expr) -> sympy.Expr:
    """Factor the rational parts of an expression, at every depth, and leave the rest as it is."""
    if expression.is_rational_function():
        return sympy.factor(expression)
    return expression.func(*map(tidy, expression.args)) if expression.args else expression


def _cancel_gammas(expression: sympy.Expr) -> sympy.Expr:
    """Γ(z + n)/Γ(z) is a polynomial, which `gammasimp` misses when z is a ratio of symbols."""
    gammas = sorted(expression.atoms(sympy.gamma), key=str)
    for one, other in permutations(gammas, 2):
        if (shift := sympy.factor(one.args[0] - other.args[0])).is_Integer and shift > 0:
            expression = expression.xreplace({one: other * sympy.rf(other.args[0], shift)})
    return sympy.factor_terms(expression) if len(gammas) > 1 else expression


def collect(domain: Domain, terms: Iterable[Term], remainders: Iterable[sympy.Expr] = ()) -> Series:
    """Merge equal powers, and drop what a remainder hides."""
    orders = list(dict.fromkeys(map(sympy.factor, remainders)))
    orders = [r for r in orders if all(domain.sign(other - r) != 1 for other in orders)]
    merged: dict[sympy.Expr, sympy.Expr] = {}
    for exponent, coefficient in terms:
        key = sympy.factor(exponent)
        merged[key] = sympy.factor(merged[key] + coefficient) if key in merged else coefficient
    kept = [(e, c) for e, c in merged.items() if c != 0 and all(domain.sign(r - e) not in (0, 1) for r in orders)]
    return Series(domain, tuple(kept), tuple(orders))


def expand(expression: sympy.Expr, x: sympy.Symbol, domain: Domain) -> Series:
    """The first terms of an expression as x → ∞. What falls faster than every power is left out."""
    expression = without_floats(expression)
    if not expression.has(x):
        return collect(domain, [(sympy.S.Zero, expression)])
    if expression == x:
        return Series(domain, ((sympy.S.One, sympy.S.One),))
    if expression.is_Add or expression.is_Mul:
        result, *others = (expand(part, x, domain) for part in expression.args)
        for other in others:
            result = result + other if expression.is_Add else result * other
        return result
    if expression.is_Pow and not expression.exp.has(x):
        (exponent, coefficient), rest = expand(expression.base, x, domain).split()
        power = expression.exp
        return _taylor(sympy.Lambda(x, x**power), sympy.S.One, rest).scaled(coefficient**power, exponent * power)
    if expression.is_Pow:
        return _apply(sympy.exp, expand(expression.exp * sympy.log(expression.base), x, domain), expression)
    if expression.is_Function and len(expression.args) == 1:
        return _apply(expression.func, expand(expression.args[0], x, domain), expression)
    raise TheoryError(f"cannot expand {expression} in powers of {x}: use sums, products, powers, exp and log")


def _apply(function: sympy.Function, argument: Series, whole: sympy.Expr) -> Series:
    domain = argument.domain
    centre = dict(argument.terms).get(0, sympy.S.Zero)
    small = argument + collect(domain, [(sympy.S.Zero, -centre)])
    if all(domain.sign(order) == -1 for order in small.orders):
        return _taylor(function, centre, small)
    (exponent, coefficient), _ = small.split()
    if function == sympy.exp and domain.sign(exponent) == 1 and domain.sign(coefficient) == -1:
        return Series(domain)
    raise TheoryError(f"{whole} does not expand in powers under these assumptions: only power laws are handled")


def _taylor(function: sympy.Function, centre: sympy.Expr, small: Series) -> Series:
    domain, u = small.domain, sympy.Dummy("u", positive=True)
    result, power = Series(domain), collect(domain, [(sympy.S.Zero, sympy.S.One)])
    for n in range(_TAYLOR_TERMS):
        coefficient = function(u).diff(u, n).subs(u, centre) / sympy.factorial(n)
        if coefficient.has(sympy.zoo, sympy.oo, -sympy.oo, sympy.nan) or isinstance(function(u), sympy.Abs):
            raise TheoryError(f"{function} is singular at {centre}: only power laws are handled, with no logarithms")
        result, power = result + power.scaled(sympy.factor(coefficient)), power * small
        if not power.orders:
            break
    return result + Series(domain, (), tuple(power.orders))


def dominant_balance(expression: sympy.Expr, x: sympy.Symbol, domain: Domain) -> Asymptote:
    """The leading power of an expression as x → ∞, and its first correction.

    >>> x, a, b = sympy.symbols("x a b", positive=True)
    >>> dominant_balance(x**-a + x**-b, x, Domain((b < a,))).exponent
    -b
    """
    law = expand(expression, x, domain).asymptote(x)
    what = f"the expansion of {expression}"
    confirm_asymptote(what, law, lambda point: numeric(expression, point, x), domain, expression.free_symbols - {x})
    return law


def invert(law: Asymptote, y: sympy.Symbol, domain: Domain) -> Asymptote:
    """Solve the implicit equation law(x) = y for x, as y → ∞.

    From y = A x^e (1 + c x^k), x = (y/A)^(1/e) · (1 - (c/e) (y/A)^(k/e)).
    """
    if domain.sign(law.exponent) != 1:
        raise TheoryError(f"cannot invert a law with exponent {law.exponent}: assume that it is positive")
    exponent, order = sympy.factor(1 / law.exponent), sympy.factor(law.correction_exponent / law.exponent)
    correction = -law.correction * exponent * law.prefactor**-order if law.correction != 0 else sympy.S.Zero
    inverse = Asymptote(y, law.prefactor**-exponent, exponent, tidy(correction), order)
    confirm_asymptote(f"the solution for {law.variable}", inverse, lambda point: _solver(law, point), domain)
    return inverse


def _solver(law: Asymptote, point: Point) -> Curve:
    curve, slope = numeric(law.expression, point, law.variable), numeric(law.exponent, point)()

    def solve(y: Real) -> Real:
        return ctx.exp(increasing_root(lambda u: ctx.ln(curve(ctx.exp(u)) / y), ctx.ln(y) / slope, slope, 1e-15))

    return solve
