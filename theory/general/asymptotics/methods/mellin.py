"""Integrals in closed form, continued analytically in their exponents: ∫ x^(z-1) f(x) dx is a Mellin transform.

This only shortens a constant. An integral that no rule here fits stays in the law as an integral.
"""

from collections.abc import Callable

import sympy
from sympy import S, exp, gamma, log, oo, pi

from slopecheck.theory.general.asymptotics.parameters.algebra import (
    Sign,
    logarithm,
    powers_of,
    raised,
    split_power,
    terms_in,
)
from slopecheck.theory.general.asymptotics.parameters.rational import normal

# ∫ t^(z-1) f(t) dt from 0 to ∞, from z and the function's other arguments.
_TRANSFORMS: dict[type, Callable[..., sympy.Expr]] = {
    sympy.uppergamma: lambda z, s: gamma(normal(s + z)) / z,
    sympy.lowergamma: lambda z, s: -gamma(normal(s + z)) / z,
    sympy.erfc: lambda z: gamma(normal((z + 1) / 2)) / (z * sympy.sqrt(pi)),
    sympy.erf: lambda z: -gamma(normal((z + 1) / 2)) / (z * sympy.sqrt(pi)),
    sympy.expint: lambda z, n: gamma(z) / (z + n - 1),
    sympy.atan: lambda z: -gamma(normal((1 + z) / 2)) * gamma(normal((1 - z) / 2)) / (2 * z),
    sympy.besselk: lambda z, n: 2 ** (z - 2) * gamma(normal((z - n) / 2)) * gamma(normal((z + n) / 2)),
}

Monomial = tuple[sympy.Expr, sympy.Expr]  # c, p in c x^p


class Integrand:
    """constant · x^(z-1) · exp(Σ c x^p) · Π (1 + c x^p)^w · others, with p > 0 in each binomial."""

    def __init__(self, product: sympy.Expr, x: sympy.Symbol, sign: Sign) -> None:
        self.x, self.sign = x, sign
        self.constant, power, factors = split_power(product, x)
        self.z, self.exponent = power + 1, S.Zero
        self.binomials: dict[Monomial, sympy.Expr] = {}
        self.others: list[sympy.Expr] = []
        for factor in factors:
            self._take(factor)
        self.z = normal(self.z)
        self.binomials = {key: w for key, total in self.binomials.items() if (w := normal(total)) != 0}

    def _take(self, factor: sympy.Expr) -> None:
        base, power = factor.as_base_exp()
        if self.x not in base.free_symbols:
            self.exponent += power * log(base)
        elif self.x not in power.free_symbols and len(terms := powers_of(base, self.x) or {}) == 2:
            (p, c), (q, d) = terms.items()
            if self.sign(q - p) < 0:
                (p, c), (q, d) = (q, d), (p, c)
            if not power.is_Integer and self.sign(c) < 0:  # (x - 1)^w: the larger power carries the sign.
                (p, c), (q, d) = (q, d), (p, c)
            self.constant *= raised(c, power, self.sign)
            self.z += p * power
            key = normal(d / c), normal(q - p)
            self.binomials[key] = self.binomials.get(key, S.Zero) + power
        else:
            self.others.append(factor)

    def single(self, expression: sympy.Expr) -> Monomial | None:
        terms = powers_of(expression, self.x) or {}
        return next(((c, p) for p, c in terms.items() if p != 0), None) if len(terms) == 1 else None

    def rescaled(self, c: sympy.Expr, p: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
        """The factor and the new z, after the change to t = c x^p."""
        z = normal(self.z / p)
        return self.constant * raised(c, -z, self.sign) / (p * self.sign(p)), z


def closed_integral(
    product: sympy.Expr, x: sympy.Symbol, low: sympy.Expr, high: sympy.Expr, sign: Sign
) -> sympy.Expr | None:
    f = Integrand(product, x, sign)
    if f.others:
        whole = (low, high) == (0, oo) and len(f.others) == 1 and not f.binomials
        return _special(f, f.others[0]) if whole else None
    if f.exponent != 0:
        return None if f.binomials else _exponential(f, low, high)
    if len(f.binomials) == 1:
        return _binomial(f, low, high)
    if f.binomials:
        return None
    ends = (raised(end, f.z, sign) if end not in (0, oo) else S.Zero for end in (high, low))
    return S.Zero if (low, high) == (0, oo) else f.constant * (next(ends) - next(ends)) / f.z


def _exponential(f: Integrand, low: sympy.Expr, high: sympy.Expr) -> sympy.Expr | None:
    terms = powers_of(f.exponent, f.x) or {}
    f.constant *= exp(terms.pop(S.Zero, S.Zero))
    if len(terms) == 2 and (low, high) == (0, oo):
        (p, c), (q, d) = terms.items()
        if normal(p + q) == 0 and f.sign(c) < 0 and f.sign(d) < 0:
            factor, z = f.rescaled(raised(c / d, S.Half, f.sign), p)
            return 2 * factor * sympy.besselk(z, 2 * raised(c * d, S.Half, f.sign))
    if len(terms) != 1:
        return None
    ((p, c),) = terms.items()
    if f.sign(c) > 0:  # It grows, so this is a finite part.
        whole = (low, high) == (0, oo) and p == 1 and f.z.is_Integer and f.z > 0
        return f.constant * gamma(f.z) / (-c) ** f.z if whole else None
    factor, z = f.rescaled(-c, p)
    start, end = (_image(-c, p, x, f.sign) for x in (low, high)[:: f.sign(p)])
    if start == 0:
        return factor * (gamma(z) if end == oo else sympy.lowergamma(z, end))
    return factor * (_upper(z, start) - (0 if end == oo else _upper(z, end)))


def _upper(s: sympy.Expr, x: sympy.Expr) -> sympy.Expr:
    return sympy.expint(1, x) if s == 0 else sympy.uppergamma(s, x)


def _image(c: sympy.Expr, p: sympy.Expr, x: sympy.Expr, sign: Sign) -> sympy.Expr:
    if x in (0, oo):
        return oo if (x == oo) == (sign(p) > 0) else S.Zero
    return normal(c * raised(x, p, sign))


def _beta(z: sympy.Expr, w: sympy.Expr) -> sympy.Expr:
    return gamma(normal(z)) * gamma(normal(w)) / gamma(normal(z + w))


def _binomial(f: Integrand, low: sympy.Expr, high: sympy.Expr) -> sympy.Expr | None:
    (((c, p), w),) = f.binomials.items()
    side = f.sign(c)
    factor, z = f.rescaled(side * c, p)
    start, end = (_image(side * c, p, x, f.sign) for x in (low, high)[:: f.sign(p)])
    if (side, start, end) == (1, 0, oo):
        return factor * _beta(z, -w - z)
    if (side, start, end) == (-1, 0, 1):
        return factor * _beta(z, w + 1)
    if (side, start, end) == (-1, 1, oo) and w.is_Integer:
        return (-1) ** w * factor * _beta(-z - w, w + 1)
    if z == 1 and end != oo and f.sign(1 + side * end) > 0:
        ends = [1 + side * t for t in (end, start)]
        if w == -1:
            return side * factor * (logarithm(ends[0], f.sign) - logarithm(ends[1], f.sign))
        return side * factor * (raised(ends[0], w + 1, f.sign) - raised(ends[1], w + 1, f.sign)) / (w + 1)
    return None


def _special(f: Integrand, kernel: sympy.Expr) -> sympy.Expr | None:
    if f.exponent == 0 and kernel.func in _TRANSFORMS and (inner := f.single(kernel.args[-1])) and f.sign(inner[0]) > 0:
        factor, z = f.rescaled(*inner)
        return factor * _TRANSFORMS[kernel.func](z, *kernel.args[:-1])
    if f.exponent == 0 and isinstance(kernel, log) and len(terms := powers_of(kernel.args[0], f.x) or {}) == 2:
        (_, c), (p, d) = sorted(terms.items(), key=lambda pair: pair[0] != 0)
        if f.sign(c) > 0 and f.sign(d) > 0:  # What is left over is a sum of powers and logarithms, with no finite part.
            factor, z = f.rescaled(d / c, normal(p - next(q for q in terms if q != p)))
            return factor * _beta(z, 1 - z) / z
    return _geometric(f, kernel)


def _geometric(f: Integrand, kernel: sympy.Expr) -> sympy.Expr | None:
    """1/(e^t ∓ 1) is a sum of exponentials, so its transform holds ζ."""
    base, power = kernel.as_base_exp()
    constant, rest = base.as_independent(f.x, as_Add=True)
    scale, growing = rest.as_independent(f.x, as_Add=False)
    if (
        power != -1
        or rest.is_Add
        or normal(constant / scale) not in (1, -1)
        or f.x in growing.as_base_exp()[0].free_symbols
    ):
        return None
    rate = growing.as_base_exp()[1] * log(growing.as_base_exp()[0])
    if (inner := f.single(rate)) is None:
        return None
    side = f.sign(inner[0])
    if normal(f.exponent - (rate if side < 0 else 0)) != 0 and (side > 0 or f.exponent != 0):
        return None
    factor, z = f.rescaled(side * inner[0], inner[1])
    alternating = 1 - 2 ** (1 - z) if normal(constant / scale) == 1 else S.One
    weight = 1 / scale if side > 0 else 1 / constant if f.exponent != 0 else -scale / constant**2
    return factor * weight * gamma(z) * sympy.zeta(z) * alternating


def whole_line(body: sympy.Expr, v: sympy.Symbol, sign: Sign) -> sympy.Expr | None:
    """∫ over all v of a polynomial times a Gaussian."""
    found = S.Zero
    for product in terms_in(body, v):
        f = Integrand(product, v, sign)
        terms = powers_of(f.exponent, v)
        if f.others or f.binomials or terms is None or not (f.z.is_Integer and f.z > 0):
            return None
        if not terms:
            continue
        if 2 not in terms or terms.keys() - {0, 1, 2} or sign(terms[2]) >= 0:
            return None
        tilt = sympy.Dummy(real=True)
        moment = exp(-(tilt**2) / (4 * terms[2])).diff(tilt, f.z - 1).xreplace({tilt: terms.get(1, S.Zero)})
        found += f.constant * exp(terms.get(0, 0)) * raised(-pi / terms[2], S.Half, sign) * moment
    return found


def in_exponential(body: sympy.Expr, v: sympy.Symbol, t: sympy.Symbol) -> sympy.Expr:
    """The body at v = log t, with each exp(c v) as a power of t."""
    if v not in body.free_symbols or body == v:
        return log(t) if body == v else body
    base, power = body.as_base_exp()
    if v in base.free_symbols:
        return body.func(*(in_exponential(arg, v, t) for arg in body.args))
    terms = terms_in(power, v)
    linear = [term for term in terms if split_power(term, v)[1:] == (1, [])]
    rest = sympy.Add(*(in_exponential(term, v, t) for term in terms if term not in linear))
    return t ** normal(sympy.Add(*linear) / v * log(base)) * base**rest
