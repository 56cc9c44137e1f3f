"""Every other function of an expansion. One that is regular there has its Taylor series.

At infinity, at zero and at its poles, a function has a row here: a formula for it, and a bound on what that omits.
"""

from collections.abc import Callable
from functools import partial

import sympy
from sympy import S, bernoulli, exp, factorial, gamma, log, pi, rf, sqrt

from slopecheck.theory.general.asymptotics.expansions.analysis import Analysis, Scope
from slopecheck.theory.general.asymptotics.expansions.elementary import parts, taylor
from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion, Term
from slopecheck.theory.general.asymptotics.parameters.failures import NotDerived, SignChange, TooFewTerms
from slopecheck.theory.general.asymptotics.parameters.inert import Integrated, Root, Summed

Form = tuple[sympy.Expr, sympy.Expr]
Row = Callable[..., Form]  # of the number of terms and the function's arguments

_t, _v = sympy.Symbol("`t", real=True), sympy.Symbol("`v", positive=True)


def _series(term: Callable[[int], sympy.Expr], length: int, start: sympy.Expr = S.Zero) -> Form:
    """The first terms, and the next one without its coefficient, which may happen to vanish."""
    omitted = term(length) or term(length + 1)
    return start + sympy.Add(*map(term, range(length))), omitted.as_independent(_t, as_Add=False)[1]


def _scaled(factor: sympy.Expr, form: Form) -> Form:
    return factor * form[0], factor * form[1]


def _stirling(n: int, t: sympy.Expr) -> Form:
    start = (t - S.Half) * log(t) - t + log(2 * pi) / 2
    return _series(lambda j: bernoulli(2 * j + 2) / ((2 * j + 2) * (2 * j + 1) * t ** (2 * j + 1)), n // 2, start)


def _polygamma(n: int, order: sympy.Expr, t: sympy.Expr) -> Form:
    value, bound = _stirling(n, t)
    return value.diff(t, order + 1), bound / t ** (order + 1)


def _hurwitz(n: int, s: sympy.Expr, t: sympy.Expr) -> Form:
    start = t ** (1 - s) / (s - 1) + t**-s / 2
    terms = (bernoulli(2 * j) * rf(s, 2 * j - 1) / factorial(2 * j) * t ** (1 - s - 2 * j) for j in range(1, n // 2))
    return start + sympy.Add(*terms), t ** (1 - s - 2 * max(n // 2, 1))


def _zeta_far(n: int, s: sympy.Expr, start: sympy.Expr | None = None) -> Form:
    return _series(lambda j: S(j + 1) ** -s, n) if start is None else _hurwitz(n, s, start)


def _upper_tail(n: int, s: sympy.Expr, t: sympy.Expr) -> Form:
    series = sympy.Add(*(sympy.ff(s - 1, j) / t**j for j in range(n)))
    return _scaled(t ** (s - 1) * exp(-t), (series, t**-n))


def _lower_head(n: int, s: sympy.Expr, t: sympy.Expr) -> Form:
    return _series(lambda j: (-1) ** j * t ** (s + j) / (factorial(j) * (s + j)), n)


def _upper_head(n: int, s: sympy.Expr, t: sympy.Expr) -> Form:
    if s.is_Integer and s <= 0:  # Two poles meet in a logarithm.
        return Integrated(_v ** (s - 1) * exp(-_v), _v, t, sympy.oo), S.Zero
    return _complement(gamma(s), _lower_head(n, s, t))


def _complement(whole: sympy.Expr, form: Form) -> Form:
    return whole - form[0], form[1]


def _erfc(n: int, t: sympy.Expr) -> Form:
    return _scaled(1 / sqrt(pi), _upper_tail(n, S.Half, t**2))


def _hankel(side: int, n: int, order: sympy.Expr, t: sympy.Expr) -> Form:
    terms = (side**j * rf(S.Half - order, j) * rf(S.Half + order, j) / (factorial(j) * (2 * t) ** j) for j in range(n))
    return _scaled(exp(side * t) / sqrt(2 * t) * sqrt(pi) ** -side, (sympy.Add(*terms), t**-n))


def _bessel_head(side: int, n: int, order: sympy.Expr, t: sympy.Expr) -> Form:
    return _series(lambda j: side**j * (t / 2) ** (order + 2 * j) / (factorial(j) * gamma(order + j + 1)), n)


def _besselk_integral(n: int, order: sympy.Expr, t: sympy.Expr) -> Form:
    return Integrated(_v ** (order - 1) * exp(-t * (_v + 1 / _v) / 2), _v, 0, sympy.oo) / 2, S.Zero


AT_INFINITY: dict[type, Row] = {
    sympy.loggamma: _stirling,
    sympy.gamma: lambda n, t: (exp(sympy.loggamma(t, evaluate=False)), S.Zero),
    sympy.polygamma: _polygamma,
    sympy.zeta: _zeta_far,
    sympy.uppergamma: _upper_tail,
    sympy.lowergamma: lambda n, s, t: _complement(gamma(s), _upper_tail(n, s, t)),
    sympy.expint: lambda n, order, t: _scaled(t ** (order - 1), _upper_tail(n, 1 - order, t)),
    sympy.erfc: _erfc,
    sympy.erf: lambda n, t: _complement(S.One, _erfc(n, t)),
    sympy.atan: lambda n, t: (pi / 2 - sympy.atan(1 / t), S.Zero),
    sympy.tanh: lambda n, t: (1 - 2 / (exp(2 * t) + 1), S.Zero),
    sympy.sinh: lambda n, t: ((exp(t) - exp(-t)) / 2, S.Zero),
    sympy.cosh: lambda n, t: ((exp(t) + exp(-t)) / 2, S.Zero),
    sympy.asinh: lambda n, t: (log(t + sqrt(t**2 + 1)), S.Zero),
    sympy.acosh: lambda n, t: (log(t + sqrt(t**2 - 1)), S.Zero),
    sympy.LambertW: lambda n, t: (Root(_v + log(_v) - log(t), _v, 0, sympy.oo), S.Zero),
    sympy.besseli: partial(_hankel, 1),
    sympy.besselk: partial(_hankel, -1),
    sympy.floor: lambda n, t: (t, S.One),
    sympy.ceiling: lambda n, t: (t, S.One),
}

AT_ZERO: dict[type, Row] = {
    sympy.uppergamma: _upper_head,
    sympy.lowergamma: _lower_head,
    sympy.expint: lambda n, order, t: _scaled(t ** (order - 1), _upper_head(n, 1 - order, t)),
    sympy.besselj: partial(_bessel_head, -1),
    sympy.besseli: partial(_bessel_head, 1),
    sympy.besselk: _besselk_integral,
    sympy.polylog: lambda n, s, t: _series(lambda j: t ** (j + 1) / S(j + 1) ** s, n),
    sympy.floor: lambda n, t: (S.Zero, S.Zero),
    sympy.ceiling: lambda n, t: (S.One, S.Zero),
}

# For where the first argument moves with the size.
DEFINITIONS: dict[type, Callable[..., sympy.Expr]] = {
    sympy.uppergamma: lambda s, t: Integrated(_v ** (s - 1) * exp(-_v), _v, t, sympy.oo),
    sympy.lowergamma: lambda s, t: Integrated(_v ** (s - 1) * exp(-_v), _v, 0, t),
    sympy.expint: lambda order, t: Integrated(_v**-order * exp(-t * _v), _v, 1, sympy.oo),
    sympy.zeta: lambda s, t: Summed((_v - 1 + t) ** -s, _v, 1, sympy.oo),
    sympy.polylog: lambda s, t: Summed(t**_v * _v**-s, _v, 1, sympy.oo),
}

REFLECTIONS: dict[type, Callable[[sympy.Expr], sympy.Expr]] = {
    sympy.floor: lambda t: -sympy.ceiling(t),
    sympy.ceiling: lambda t: -sympy.floor(t),
}


def _near_singularity(function: type, orders: list[sympy.Expr], centre: sympy.Expr) -> Form | None:
    """The function at centre + t, in terms of functions that are regular there."""
    if centre.is_Integer and centre <= 0 and function in (sympy.gamma, sympy.loggamma, sympy.polygamma):
        factors = [centre + j + _t for j in range(1 - centre)]
        if function is sympy.gamma:
            return gamma(1 + _t) / sympy.Mul(*factors), S.Zero
        return (sympy.loggamma(1 + _t) - sympy.Add(*map(log, factors))).diff(_t, (orders or [-1])[0] + 1), S.Zero
    if centre == 1 and function is sympy.zeta and not orders:
        return 1 / _t + sympy.EulerGamma, _t
    if centre == 1 and function is sympy.polylog:
        return DEFINITIONS[function](*orders, 1 + _t), S.Zero
    if abs(centre) == 1 and function in (sympy.asin, sympy.acos):
        angle = centre * (pi / 2 - 2 * sympy.asin(sqrt(-centre * _t / 2)))
        return (angle if function is sympy.asin else pi / 2 - angle), S.Zero
    if centre == 1 and function is sympy.acosh:
        return 2 * sympy.asinh(sqrt(_t / 2)), S.Zero
    if abs(centre) == 1 and function is sympy.atanh:
        return (log(1 + centre + _t) - log(1 - centre - _t)) / 2, S.Zero
    if function in (sympy.floor, sympy.ceiling):
        return function(centre) if not centre.is_Integer else centre + function(_t), S.Zero
    return None


def _from_form(run: Analysis, form: Form, argument: Expansion) -> Expansion:
    scope = Scope().binding(_t, argument)
    return run.trimmed(run.expand(form[0], scope) + run.expand(form[1], scope).bound)


def special(run: Analysis, call: sympy.Expr, scope: Scope) -> Expansion:
    function, last = call.func, call.args[-1]
    orders = [run.expand(arg, scope).constant for arg in call.args[:-1]]
    if None in orders:
        if function not in DEFINITIONS:
            raise NotDerived(f"the order of {function} moves with the size")
        return run.expand(DEFINITIONS[function](*call.args).xreplace({_v: sympy.Dummy(positive=True)}), scope)
    argument = run.expand(last, scope)
    if (constant := argument.constant) is not None:
        return Expansion.of(function(*orders, run.close(constant)))
    if function in (sympy.sin, sympy.cos):
        large, constant, small = parts(run, argument)
        return taylor(run, function(_t), _t, run.as_expression(Expansion(tuple(large))) + constant, small)
    if argument.terms or any(run.orders.glance(remainder) >= 0 for remainder in argument.remainders):
        trend = run.orders.trend(run.term(argument).order)
    else:
        trend = max(map(run.orders.trend, argument.remainders))
    if trend > 0 or (trend < 0 and function in AT_ZERO):
        return _at_an_end(run, function, orders, argument, AT_INFINITY if trend > 0 else AT_ZERO)
    _, centre, small = parts(run, argument)
    if form := _near_singularity(function, orders, centre := run.close(centre)):
        return _from_form(run, form, small)
    return taylor(run, function(*orders, _t), _t, centre, small)


def _at_an_end(
    run: Analysis, function: type, orders: list[sympy.Expr], argument: Expansion, rows: dict[type, Row]
) -> Expansion:
    if argument.terms and run.sign(argument) < 0:
        mirrored = REFLECTIONS[function](_t) if function in REFLECTIONS else function(*orders, -_t)
        if function is sympy.erfc:
            mirrored = 2 - sympy.erfc(_t)
        if any(part.args[-1] != _t for part in mirrored.atoms(sympy.Function)):
            raise NotDerived(f"no expansion of {function} is known at negative arguments")
        return _from_form(run, (mirrored, S.Zero), -argument)
    if function not in rows:
        raise NotDerived(f"no expansion of {function} is known at large arguments")
    return _from_form(run, rows[function](run.length, *orders, _t), argument)


def kinked(run: Analysis, call: sympy.Expr, scope: Scope) -> Expansion:
    """min, max, abs, sign and heaviside. A switch inside the range of a variable stays in the coefficient."""
    if isinstance(call, sympy.Min | sympy.Max):
        first, *others = (run.expand(arg, scope) for arg in call.args)
        for other in others:
            first = _extreme(run, call.func, first, other)
        return first
    argument = run.expand(call.args[0], scope)
    if isinstance(call, sympy.Abs):
        return _extreme(run, sympy.Max, argument, -argument) if argument.terms else argument
    try:
        return Expansion.of(call.func(run.sign(argument)))
    except SignChange as change:
        (coefficient, order), rest = _switch(run, argument, change)
        return Expansion.of(call.func(coefficient)) + rest.scaled(1, order**-1).bound


def _extreme(run: Analysis, function: type, one: Expansion, other: Expansion) -> Expansion:
    side = 1 if function is sympy.Max else -1
    try:
        return one if side * run.sign(one - other) >= 0 else other
    except TooFewTerms:  # Whichever it is, it lies within their difference of either.
        return one + (one - other).bound
    except SignChange as change:
        (_, order), _ = _switch(run, one - other, change)
    shares = [sympy.Add(*(c for c, m in part.terms if run.orders.compared(m, order) == 0)) for part in (one, other)]
    larger = tuple(term for term in one.terms if run.orders.compared(term.order, order) > 0)
    smaller = tuple(m for part in (one, other) for m in part.orders if run.orders.compared(m, order) < 0)
    return Expansion(larger, smaller) + Expansion.of(function(*map(run.close, shares), evaluate=False), order)


def _switch(run: Analysis, argument: Expansion, change: SignChange) -> tuple[Term, Expansion]:
    """The leading term, if only its coefficient changes sign. Otherwise this raises the change again."""
    found = run.leading(argument)
    if found is None or run.orders.oscillates(found[0].coefficient):
        raise change
    return found
