"""Sums in closed form, continued analytically in their exponents as ζ is. A sum that no rule fits stays a sum."""

import sympy
from sympy import S, log, oo

from slopecheck.theory.general.asymptotics.methods.mellin import Integrand
from slopecheck.theory.general.asymptotics.parameters.algebra import Sign, exponential, logarithm, powers_of, raised
from slopecheck.theory.general.asymptotics.parameters.rational import factors, normal

_WRITTEN_OUT = 4


def _hurwitz(s: sympy.Expr, start: sympy.Expr) -> sympy.Expr:
    s = normal(s)
    if s == 1:
        return -sympy.digamma(start)
    if start.is_Integer and 1 <= start <= _WRITTEN_OUT:
        return sympy.zeta(s) - sympy.Add(*(sympy.Integer(k) ** -s for k in range(1, start)))
    return sympy.zeta(s, start)


def closed_sum(
    product: sympy.Expr, k: sympy.Symbol, low: sympy.Expr, high: sympy.Expr, sign: Sign
) -> sympy.Expr | None:
    if high != oo:
        tails = [closed_sum(product, k, start, oo, sign) for start in (low, high + 1)]
        return None if None in tails else tails[0] - tails[1]  # type: ignore[operator]
    f = Integrand(product, k, sign)
    power = normal(f.z - 1)
    if f.others:
        plain = len(f.others) == 1 and isinstance(f.others[0], log) and (power, f.exponent, f.binomials) == (0, 0, {})
        return f.constant * found if plain and (found := _logarithms(f.others[0].args[0], k, low, sign)) else None
    if f.exponent != 0:
        return None if f.binomials else _geometric(f, power, low)
    if not f.binomials:
        return f.constant * _hurwitz(-power, low)
    (((c, p), w), *others) = f.binomials.items()
    if others or p != 1 or power != 0 or sign(c) < 0:
        return None
    return f.constant * raised(c, w, sign) * _hurwitz(-w, normal(low + 1 / c))


def _geometric(f: Integrand, power: sympy.Expr, low: sympy.Expr) -> sympy.Expr | None:
    terms = powers_of(f.exponent, f.x)
    if terms is None or terms.keys() - {0, 1} or 1 not in terms or not f.sign(terms[1]):
        return None
    constant, rate = f.constant * exponential(terms.get(0, S.Zero)), terms[1]
    if power.is_Integer and power >= 0:
        r = sympy.Dummy(positive=True)
        series = r**low / (1 - r)
        for _ in range(power):
            series = r * series.diff(r)
        return constant * series.xreplace({r: exponential(rate)})
    if f.sign(rate) < 0 and low == 1:
        return constant * (-log(1 - exponential(rate)) if power == -1 else sympy.polylog(-power, exponential(rate)))
    return None


def _logarithms(argument: sympy.Expr, k: sympy.Symbol, low: sympy.Expr, sign: Sign) -> sympy.Expr | None:
    """Σ log of a product of linear factors, by Stirling's constant."""
    number, parts = factors(argument)
    found, scale = S.Zero, number
    for factor, power in parts:
        terms = powers_of(factor, k)
        if terms is None or terms.keys() - {0, 1}:
            return None
        scale *= terms.get(1, factor) ** power
        if 1 in terms:
            found += power * ((log(2) + log(sympy.pi)) / 2 - log(sympy.gamma(normal(low + terms.get(0, 0) / terms[1]))))
    return found + logarithm(scale, sign) * _hurwitz(S.Zero, low)
