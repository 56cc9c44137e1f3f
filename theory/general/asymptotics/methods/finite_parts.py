"""The constants that sums and integrals leave: in closed form if there is one, or else as a convergent sum or integral.

A factor x^ε makes every end converge for some ε. The finite part is then the constant term of the Laurent series in ε.
"""

from collections.abc import Callable
from dataclasses import replace

import sympy
from sympy import S, log, oo

from slopecheck.theory.general.asymptotics.expansions.analysis import Analysis
from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion
from slopecheck.theory.general.asymptotics.expansions.monomial import Monomial, generator
from slopecheck.theory.general.asymptotics.methods.dirichlet import closed_sum
from slopecheck.theory.general.asymptotics.methods.mellin import closed_integral, in_exponential, whole_line
from slopecheck.theory.general.asymptotics.methods.scales import has_kink, smoothed, toward_infinity
from slopecheck.theory.general.asymptotics.parameters.algebra import raised, split_power, terms_in
from slopecheck.theory.general.asymptotics.parameters.failures import NotDerived, TooFewTerms
from slopecheck.theory.general.asymptotics.parameters.inert import (
    FiniteIntegral,
    FiniteSum,
    Harmonics,
    Inert,
    Integrated,
    Ripple,
    Summed,
    Total,
    is_singular,
    outermost,
)
from slopecheck.theory.general.asymptotics.parameters.rational import normal


def worked_out(run: Analysis, coefficient: sympy.Expr) -> sympy.Expr:
    parts = outermost(coefficient, (FiniteIntegral, FiniteSum, Ripple))
    for part in parts:
        if part not in run.closed:
            with run.orders.unwatched(), run.orders.auxiliary(watched=False):
                run.closed[part] = _ripple(run, part) if isinstance(part, Ripple) else _finite_part(run, part)
    return coefficient.xreplace({part: run.closed[part] for part in parts})


def _finite_part(run: Analysis, part: Total) -> sympy.Expr:
    body, old, low, high = part.args
    x = run.signs.variable(low, high, part.lattice)
    body = worked_out(run, body.xreplace({old: x}))
    if low == -oo:
        return _two_sided(run, body, x)
    if not part.lattice and has_kink(body):
        return sympy.Add(*(_smooth(run, p.found, p.variable, p.low, p.high, False) for p in smoothed(run, body, x)))
    return _smooth(run, body, x, low, high, part.lattice)


def _smooth(
    run: Analysis, body: sympy.Expr, x: sympy.Symbol, low: sympy.Expr, high: sympy.Expr, lattice: bool
) -> sympy.Expr:
    found = _closed(run, body, x, low, high, lattice)
    if found is None and not lattice and low != 0 and not body.has(Inert):
        y = run.signs.variable(S.Zero, high - low)
        found = _closed(run, body.xreplace({x: low + y}), y, S.Zero, high - low, lattice)
    if found is None and (factored := run.close(body)) != body:
        body, found = factored, _closed(run, factored, x, low, high, lattice)
    return _subtracted(run, body, x, low, high, lattice) if found is None else found


def _transform(
    run: Analysis, product: sympy.Expr, x: sympy.Symbol, low: sympy.Expr, high: sympy.Expr, lattice: bool
) -> sympy.Expr | None:
    """One product in closed form. A sum inside it is done last."""
    run.spend(10)
    inner = [
        factor for factor in sympy.Mul.make_args(product) if isinstance(factor, Total) and x in factor.free_symbols
    ]
    if not inner:
        return (closed_sum if lattice else closed_integral)(product, x, low, high, run.signs)
    body, old, first, last = inner[0].args
    if len(inner) > 1 or any(x in end.free_symbols for end in (first, last)) or (low, high) != (0, oo):
        return None
    k = run.signs.variable(first, last, inner[0].lattice)
    each = [
        _transform(run, p, x, low, high, lattice) for p in terms_in(body.xreplace({old: k}) * product / inner[0], x)
    ]
    if None in each:
        return None if inner[0].lattice or (first, last) != (0, oo) else _along_rays(run, product, inner[0], x, k)
    totals = [_transform(run, p, k, first, last, inner[0].lattice) for p in terms_in(sympy.Add(*each), k)]
    return None if None in totals else sympy.Add(*totals)


def _along_rays(
    run: Analysis, product: sympy.Expr, inner: Total, x: sympy.Symbol, ratio: sympy.Symbol
) -> sympy.Expr | None:
    """A double integral over a quadrant, first along each ray from the corner."""
    on_ray = sympy.expand_power_base(inner.body.xreplace({inner.variable: x * ratio})) * x * product / inner
    radial = _transform(run, run.close(on_ray), x, S.Zero, oo, False)
    if radial is None or is_singular(radial):
        return None
    return _smooth(run, run.close(radial), ratio, S.Zero, oo, False)


def _closed(
    run: Analysis, body: sympy.Expr, x: sympy.Symbol, low: sympy.Expr, high: sympy.Expr, lattice: bool
) -> sympy.Expr | None:
    found = S.Zero
    for product in terms_in(body, x):
        plain = _transform(run, product, x, low, high, lattice)
        # The finite part of an inner sum would hide the pole that this one needs.
        hides_pole = any(x in inner.free_symbols for inner in outermost(product, Summed))
        if plain is None or is_singular(plain) or hides_pole:
            logs = product.as_powers_dict().get(log(x), S.Zero)
            if not (logs.is_Integer and logs >= 0) or (plain is None and not logs):
                return None
            plain = _regulated(run, product / log(x) ** logs, int(logs), x, low, high, lattice)
        if plain is None:
            return None
        found += plain
    return found


def _regulated(
    run: Analysis, product: sympy.Expr, logs: int, x: sympy.Symbol, low: sympy.Expr, high: sympy.Expr, lattice: bool
) -> sympy.Expr | None:
    """A factor log(x)^j picks the term in ε^j. A finite upper end that is singular gets an ε of its own."""
    first, second = (run.signs.variable(S.Zero, sympy.Rational(1, 1000)) for _ in range(2))
    for regulator in (x**first, *([x**first * (high - x) ** second] if high != oo and not lattice else [])):
        transform = _transform(run, product * regulator, x, low, high, lattice)
        if transform is not None and not is_singular(transform):
            found = _laurent(run, transform, first, logs)
            return None if found is None else _laurent(run, found * sympy.factorial(logs), second, 0)
    return None


def _laurent(run: Analysis, expression: sympy.Expr, epsilon: sympy.Symbol, power: int) -> sympy.Expr | None:
    longer = replace(run, length=power + 3)
    longer.orders = run.orders
    series, level = toward_infinity(longer, expression, epsilon, lambda size: Expansion.of(1, size.orders[0] ** -1))
    wanted = generator((level, 0)) ** -power
    if any(run.orders.compared(remainder, wanted) >= 0 for remainder in series.remainders):
        return None
    return sympy.Add(*(coefficient for coefficient, order in series.terms if order == wanted))


def converges(run: Analysis, order: Monomial, level: int, direction: int) -> bool:
    """Whether an order in an auxiliary size has a finite integral, over a variable that is that size or its inverse."""
    measure = generator((level, 0), direction) * generator((level, 2)) * generator((level, 4))
    with run.orders.unwatched():
        return run.orders.trend(order.at_level(level) * measure) < 0


def _divergent_terms(
    run: Analysis,
    body: sympy.Expr,
    x: sympy.Symbol,
    value: Callable[[Expansion], Expansion],
    direction: int,
    size: sympy.Expr,
) -> sympy.Expr:
    series, level = toward_infinity(run, body, x, value)
    terms = [term for term in series.terms if not converges(run, term.order, level, direction)]
    if not all(converges(run, remainder, level, direction) for remainder in series.remainders):
        raise TooFewTerms("a constant is the finite part of a sum or integral that diverges too fast")
    return sympy.Add(*(run.close(c) * order.expression(lambda _: size) for c, order in terms))


def _subtracted(
    run: Analysis, body: sympy.Expr, x: sympy.Symbol, low: sympy.Expr, high: sympy.Expr, lattice: bool
) -> sympy.Expr:
    """Take the divergent terms off each end, where their finite parts are known."""

    def from_end(end: sympy.Expr, side: int) -> sympy.Expr:
        def near(size: Expansion) -> Expansion:
            return Expansion.of(end) + Expansion.of(side, size.orders[0] ** -1)

        return S.Zero if lattice else _divergent_terms(run, body, x, near, -1, 1 / (side * (x - end)))

    lower = from_end(low, 1)
    upper = _divergent_terms(run, body, x, lambda size: size, 1, x) if high == oo else from_end(high, -1)
    if lower == 0 and upper == 0:
        return _left_as_it_is(run, body, x, low, high, lattice)
    middle = low if lattice else low + 1 if high == oo else (low + high) / 2
    found = S.Zero
    for singular, start, end in ((upper, middle, high), *([] if lattice else [(lower, low, middle)])):
        if (known := _closed(run, singular, x, start, end, lattice)) is None:
            raise NotDerived("a constant is the finite part of a sum or integral, and has no form that converges")
        found += known + (Summed if lattice else Integrated)(body - singular, x, start, end)
    return found


def _left_as_it_is(
    run: Analysis, body: sympy.Expr, x: sympy.Symbol, low: sympy.Expr, high: sympy.Expr, lattice: bool
) -> sympy.Expr:
    """With what does not depend on x in front, and over all positive x, in the unit that the integrand sets."""
    factor = S.One
    if (low, high) == (0, oo) and (unit := _unit(run, body, x)) is not None:
        factor, body = unit, _joined_powers(body.xreplace({x: unit * x}))
    constant, rest = body.as_independent(x, as_Add=False)
    return factor * constant * (Summed if lattice else Integrated)(rest, x, low, high)


def _unit(run: Analysis, body: sympy.Expr, x: sympy.Symbol) -> sympy.Expr | None:
    for part in sympy.preorder_traversal(body):
        if part.is_Mul and part is not body and x in part.free_symbols:
            constant, power, others = split_power(part, x)
            outer = [f for f in sympy.Mul.make_args(constant) if f.as_base_exp()[0] in run.signs.ranges]
            if outer and not others and power != 0:
                return raised(sympy.Mul(*outer), normal(-1 / power), run.signs)
    return None


def _joined_powers(body: sympy.Expr) -> sympy.Expr:
    return sympy.powsimp(sympy.expand_power_base(body), deep=True, combine="exp").replace(
        lambda part: part.is_Pow, lambda part: part.base ** normal(part.exp)
    )


def _two_sided(run: Analysis, body: sympy.Expr, v: sympy.Symbol) -> sympy.Expr:
    if (gaussian := whole_line(body, v, run.signs)) is not None:
        return gaussian
    t = run.signs.variable(S.Zero, oo)
    if (found := _closed(run, in_exponential(body, v, t) / t, t, S.Zero, oo, False)) is not None:
        return found
    return sympy.Add(*(_finite_part(run, FiniteIntegral(body.xreplace({v: side * t}), t, 0, oo)) for side in (1, -1)))


def _ripple(run: Analysis, ripple: Ripple) -> sympy.Expr:
    """By Poisson's formula, the harmonics are the Mellin transform along the imaginary axis."""
    body, v, phase = ripple.args
    t, epsilon = run.signs.variable(S.Zero, oo), run.signs.variable(S.Zero, sympy.Rational(1, 1000))
    products = terms_in(in_exponential(worked_out(run, body), v, t) * t ** (epsilon - 1), t)
    transforms = [_shifted_transform(run, product, t, epsilon) for product in products]
    if None not in transforms:
        j = sympy.Symbol("`j", positive=True, integer=True)
        harmonic = sympy.Add(*transforms).xreplace({epsilon: 2 * sympy.pi * sympy.I * j})
        return 2 * Harmonics(harmonic * sympy.exp(2 * sympy.pi * sympy.I * j * phase), j) if harmonic != 0 else S.Zero
    for side in (1, -1):
        if _divergent_terms(run, body, v, lambda size, side=side: size.scaled(side), 1, v) != 0:  # type: ignore[misc]
            raise NotDerived("a prefactor oscillates, and no formula for it was found")
    lattice = Summed(body.xreplace({v: v + sympy.floor(phase) - phase}), v, -oo, oo)
    return lattice - _two_sided(run, body, v)


def _shifted_transform(run: Analysis, product: sympy.Expr, t: sympy.Symbol, epsilon: sympy.Symbol) -> sympy.Expr | None:
    logs = product.as_powers_dict().get(log(t), S.Zero)
    found = _transform(run, product / log(t) ** logs, t, S.Zero, oo, False) if logs.is_Integer and logs >= 0 else None
    return None if found is None else found.diff(epsilon, logs)
