"""The sums and integrals that every table opens with. SymPy's general methods take a hundred times as long on them."""

from collections.abc import Callable
from typing import NamedTuple

import sympy
from sympy import Expr, gamma, oo

IsPositive = Callable[[Expr], bool]
Form = tuple[Expr, list[Expr]]  # a value, and what must be positive for it to hold


class _Body(NamedTuple):
    """constant · x^power, times each base^exponent of `growing`, whose bases are free of x, and of `others`."""

    constant: Expr
    power: Expr
    growing: list[tuple[Expr, Expr]]
    others: list[tuple[Expr, Expr]]


def looked_up(expression: Expr, is_positive: IsPositive) -> Expr | None:
    """The expression without its sums and integrals, if each has a standard form and is shown to converge."""
    values = {}
    for operator in expression.atoms(sympy.Sum, sympy.Integral, sympy.Product):
        if len(operator.limits) > 1 or operator.function.has(sympy.Sum, sympy.Integral, sympy.Product):
            return None
        if not (form := _form(operator)) or not all(map(is_positive, form[1])):
            return None
        values[operator] = form[0]
    return expression.xreplace(values)


def _form(operator: Expr) -> Form | None:
    x, low, high = operator.limits[0]
    is_finite = not (low.is_infinite or high.is_infinite)
    if is_finite and (not isinstance(operator, sympy.Integral) or operator.function.is_polynomial(x)):
        return operator.doit(), []
    if isinstance(operator, sympy.Product) or not (body := _body(operator.function, x)):
        return None
    form = (_series if isinstance(operator, sympy.Sum) else _integral)(body, x, low, high)
    return form and (body.constant * form[0], form[1])


def _body(function: Expr, x: Expr) -> _Body | None:
    constant, rest = function.as_independent(x, as_Add=False)
    pairs = [factor.as_base_exp() for factor in sympy.Mul.make_args(rest)]
    if any(base.has(x) and exponent.has(x) for base, exponent in pairs):
        return None
    power = sympy.Add(*(exponent for base, exponent in pairs if base == x))
    others = [(base, exponent) for base, exponent in pairs if base != x and base.has(x)]
    return _Body(constant, power, [pair for pair in pairs if pair[1].has(x)], others)


def _series(body: _Body, x: Expr, low: Expr, high: Expr) -> Form | None:
    if body.others or high != oo or not low.is_integer:
        return None
    if not body.growing:
        return sympy.zeta(-body.power) if low == 1 else sympy.zeta(-body.power, low), [-body.power - 1, low]
    if body.power != 0 or any(exponent.diff(x).has(x) for _, exponent in body.growing):
        return None
    first = sympy.Mul(*(base ** exponent.subs(x, low) for base, exponent in body.growing))
    ratio = sympy.Mul(*(base ** exponent.diff(x) for base, exponent in body.growing))
    return first / (1 - ratio), [1 - ratio, 1 + ratio]


def _binomial(expression: Expr, x: Expr) -> tuple[Expr, Expr, Expr] | None:
    """a, k and q in a + k x^q."""
    a, rest = expression.as_independent(x, as_Add=True)
    k, power = rest.as_independent(x, as_Add=False)
    base, q = power.as_base_exp()
    return (a, k, q) if base == x and not q.has(x) else None


def _integral(body: _Body, x: Expr, low: Expr, high: Expr) -> Form | None:
    if any(base != sympy.E for base, _ in body.growing):
        return None
    exponent = sympy.expand_mul(sympy.Add(*(part for _, part in body.growing)))
    if (low, high, body.power, body.others) == (-oo, oo, 0, []):
        if not (polynomial := exponent.as_poly(x)) or polynomial.degree() != 2:
            return None
        a, b, c = polynomial.all_coeffs()
        return sympy.sqrt(sympy.pi / -a) * sympy.exp(c - b**2 / (4 * a)), [-a]
    inner = body.others[0][0] if body.others else exponent
    if low != 0 or len(body.others) + bool(body.growing) != 1 or not (parts := _binomial(inner, x)):
        return None
    a, k, q = parts
    s = (body.power + 1) / q
    if body.growing:
        return (sympy.exp(a) * gamma(s) / (q * (-k) ** s), [s, q, -k]) if high == oo else None
    r = body.others[0][1]
    if high == oo:
        return a**r * (a / k) ** s * gamma(s) * gamma(-r - s) / (q * gamma(-r)), [s, q, a, k, -r - s]
    return (gamma(s) * gamma(r + 1) / (q * gamma(s + r + 1)), [s, q, r + 1]) if (high, a, k) == (1, 1, -1) else None
