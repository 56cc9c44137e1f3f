"""Large-parameter asymptotics of sums over power laws, by the Mellin transform."""

from dataclasses import dataclass
from functools import cache

import sympy

from slopecheck.theory.general.asymptotics.checks import Curve, confirm_asymptote, direct_sum, numeric
from slopecheck.theory.general.asymptotics.derivation import Asymptote
from slopecheck.theory.general.asymptotics.domain import Domain, Point, without_floats
from slopecheck.theory.general.asymptotics.series import Series, collect, expand, tidy
from slopecheck.theory.general.errors import TheoryError

t = sympy.Symbol("t", positive=True)
_z = sympy.Dummy("z")


@dataclass(frozen=True)
class PowerSum:
    """S(x) = Σ_{j ≥ 1} weight(j) · kernel(x · rate(j)), where weight and rate expand in powers of j."""

    index: sympy.Symbol
    variable: sympy.Symbol
    weight: sympy.Expr
    rate: sympy.Expr
    kernel: sympy.Lambda

    def __post_init__(self) -> None:
        if not isinstance(self.kernel, sympy.Lambda):
            raise TheoryError("the kernel is not a function: write it like sympy.Lambda(t, sympy.exp(-t))")
        for name in ("weight", "rate", "kernel"):
            object.__setattr__(self, name, without_floats(getattr(self, name)))
        if any(part.has(self.variable) for part in (self.weight, self.rate, self.kernel(t))):
            raise TheoryError(
                f"{self.variable} may enter the sum only as the factor of its rate: take it out elsewhere"
            )

    @property
    def summand(self) -> sympy.Expr:
        return self.weight * self.kernel(self.variable * self.rate)


def sum_asymptote(total: PowerSum, domain: Domain) -> Asymptote:
    """The leading term and first correction of the sum as x → ∞.

    The terms with x · rate(j) of order one give an integral, and those with j of order one give zeta values.
    Dominant balance then orders the two families. The result is checked against the sum itself.

    >>> j, x = sympy.symbols("j x", positive=True)
    >>> sum_asymptote(PowerSum(j, x, j**-3, j**-2, sympy.Lambda(t, sympy.exp(-t))), Domain()).leading
    1/(2*x)
    """
    law = (_bulk(total, domain) + _head(total, domain)).asymptote(total.variable)
    confirm_sum(total, law, domain)
    return law


def confirm_sum(total: PowerSum, law: Asymptote, domain: Domain) -> None:
    """Raise unless the sum, added up numerically, approaches the law."""
    (decay, amplitude), _ = expand(total.rate, total.index, domain).split()

    def truth(point: Point) -> Curve:
        term = numeric(total.summand, point, total.index, total.variable)
        b, c = (numeric(part, point)() for part in (-decay, amplitude))
        return lambda x: direct_sum(lambda j: term(j, x), (c * x) ** (1 / b), b)

    parameters = total.summand.free_symbols - {total.index, total.variable}
    confirm_asymptote(f"the asymptote {law.leading}", law, truth, domain, parameters)


def continuum_limit(total: PowerSum, domain: Domain) -> tuple[sympy.Expr, sympy.Expr, sympy.Integral]:
    """The factors (constant, power of x, integral over t = x · rate) of the leading term of the bulk."""
    (decay, amplitude), _ = expand(total.rate, total.index, domain).split()
    (growth, coefficient), _ = expand(total.weight, total.index, domain).split()
    z = sympy.factor((growth + 1) / decay)
    integral = sympy.Integral(tidy(sympy.powsimp(t ** (z - 1) * total.kernel(t))), (t, 0, sympy.oo))
    return tidy(-coefficient * amplitude**-z / decay), total.variable**-z, integral


def _bulk(total: PowerSum, domain: Domain) -> Series:
    """With rate = c j^-b (1 + δ), a term j^g of the weight gives (cx)^-z φ*(z) / b, where z = -(g + 1)/b.

    φ* is the Mellin transform of the kernel. A term of weight · δ gives the same with t φ'(t) for φ.
    """
    (decay, amplitude), deviation = expand(total.rate, total.index, domain).split()
    if domain.sign(decay) != -1:
        raise TheoryError(
            f"the rate {total.rate} must fall as a power of {total.index}: add an assumption that it does"
        )
    weight = expand(total.weight, total.index, domain)
    _require_convergence(total, weight, decay, domain)
    first_order = weight * deviation
    terms = []
    for series, of_slope in ((weight, False), (first_order, True)):
        for growth, coefficient in series.terms:
            z = sympy.factor((growth + 1) / decay)
            terms.append((-z, _mellin(total.kernel, z, of_slope, -1 / decay) * coefficient * amplitude**-z))
    neglected = [*weight.remainders, *first_order.remainders, *(first_order * deviation).orders]
    return collect(domain, terms, [-(growth + 1) / decay for growth in neglected])


def _require_convergence(total: PowerSum, weight: Series, decay: sympy.Expr, domain: Domain) -> None:
    near_zero = expand(total.kernel(1 / t), t, domain)
    tails = [growth - decay * order + 1 for growth in weight.orders for order in near_zero.orders]
    for tail in tails:
        if domain.sign(tail) != -1:
            raise TheoryError(f"the sum converges only if {sympy.factor(-tail)} > 0: add that assumption")


def _head(total: PowerSum, domain: Domain) -> Series:
    """Each power t^m of the kernel at infinity gives x^m Σ weight · rate^m, continued analytically."""
    at_infinity = expand(total.kernel(t), t, domain)
    terms, remainders = [], list(at_infinity.remainders)
    for power, coefficient in at_infinity.terms:
        summand = expand(total.weight * total.rate**power, total.index, domain)
        if summand.remainders or any(growth == -1 for growth, _ in summand.terms):
            remainders.append(power)
        else:
            terms.append((power, coefficient * sum(c * sympy.zeta(-growth) for growth, c in summand.terms)))
    return collect(domain, terms, remainders)


def _mellin(kernel: sympy.Lambda, z: sympy.Expr, of_slope: bool, factor: sympy.Expr) -> sympy.Expr:
    """factor · ∫ t^(z-1) f(t) dt, for f the kernel φ or else t φ'(t), in the shortest of its forms."""
    forms = _transforms(kernel)[of_slope]
    values = [tidy(factor * form.subs(_z, z)) for form in forms]
    finite = [value for value in values if not value.has(sympy.zoo, sympy.nan)]
    if finite:
        return min(finite, key=sympy.count_ops)
    limit = sympy.limit(forms[0], _z, z)
    if not limit.is_finite:
        raise TheoryError("two terms of the sum have the same order and give a logarithm: only power laws are handled")
    return factor * limit


@cache
def _transforms(kernel: sympy.Lambda) -> tuple[list[sympy.Expr], list[sympy.Expr]]:
    # t φ'(t) vanishes at both ends even where φ does not, so its transform exists; φ's follows by parts.
    result = sympy.mellin_transform(sympy.factor(t * kernel(t).diff(t)), t, _z)
    if not isinstance(result, tuple | sympy.Tuple) or result[0].has(sympy.Integral):
        raise TheoryError(f"SymPy finds no Mellin transform of the kernel {kernel(t)}: try a simpler kernel")
    slope = result[0]
    return [-slope / _z, sympy.gammasimp(-slope / _z)], [slope, sympy.gammasimp(slope)]


def pair_asymptote(
    weight: sympy.Expr, rates: tuple[sympy.Symbol, sympy.Symbol], x: sympy.Symbol, rate: Asymptote
) -> tuple[sympy.Expr, sympy.Expr, sympy.Integral]:
    """Σ_{i<j} weight(p_i, p_j) exp(-x (p_i + p_j)) ~ constant · x^exponent · integral, returned in that order.

    p_j follows the power law `rate`, and the weight is symmetric and homogeneous. With p_j = p_i e^-y, the integral
    over p_i is a gamma function, and the one over y is left.
    """
    p, ratio, y = sympy.Dummy("p", positive=True), sympy.Dummy("r", positive=True), sympy.Symbol("y", positive=True)
    along_ray = sympy.expand_power_base(weight.xreplace(dict(zip(rates, (p, p * ratio), strict=True))))
    profile = along_ray.subs(p, 1)
    degree = sympy.factor(sympy.simplify(along_ray.diff(p).subs(p, 1) / profile))
    if degree.has(ratio):
        raise TheoryError(f"the weight {weight} of a pair is not homogeneous: keep only its leading powers")
    inverse = 1 / rate.exponent  # |dj| = |inverse| · (p / prefactor)^inverse · dp / p
    z = sympy.factor(degree + 2 * inverse)
    constant = inverse**2 * rate.prefactor ** (-2 * inverse) * sympy.gamma(z)
    integrand = tidy(sympy.powsimp(profile * ratio**inverse * (1 + ratio) ** -z))
    return tidy(constant), -z, sympy.Integral(integrand.subs(ratio, sympy.exp(-y)), (y, 0, sympy.oo))
