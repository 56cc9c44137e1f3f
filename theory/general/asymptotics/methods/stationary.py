"""Where a function with exponentials in it is level, such as exp(-n y) + y at y = log(n)/n.

Such a valley is too thin to show on any one scale. But at its bottom two terms of the derivative balance, and their
logarithms cross gently.
"""

from collections.abc import Iterator
from itertools import combinations

import sympy

from slopecheck.theory.general.asymptotics.expansions.analysis import Analysis, Scope
from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion
from slopecheck.theory.general.asymptotics.methods.roots import crossings
from slopecheck.theory.general.asymptotics.parameters.algebra import KINKS, between, terms_in
from slopecheck.theory.general.asymptotics.parameters.failures import NotDerived
from slopecheck.theory.general.asymptotics.parameters.inert import Least, outermost

MOST_TERMS = 6


def is_steep(objective: sympy.Expr, y: sympy.Symbol, scope: Scope) -> bool:
    """Whether it is smooth, and y is in an exponent or under one that moves, outside any sum."""
    if objective.has(Least, *KINKS):
        return False
    outside = objective.xreplace({part: sympy.Dummy() for part in outermost(objective)})
    powers = (power.as_base_exp() for power in outside.atoms(sympy.exp, sympy.Pow))
    return any(exponent.has(y) or (base.has(y) and scope.moves(exponent)) for base, exponent in powers)


def _sign_and_logarithm(run: Analysis, term: sympy.Expr, y: sympy.Symbol, scope: Scope) -> tuple[int, sympy.Expr]:
    """Exponents are taken down first, since an exponential that is too small keeps only a bound."""
    powers = [factor.as_base_exp() for factor in sympy.Mul.make_args(term)]
    steep = [(base, exponent) for base, exponent in powers if exponent.has(y) or scope.moves(exponent)]
    rest = sympy.Mul(*(base**exponent for base, exponent in powers if (base, exponent) not in steep))
    with run.orders.auxiliary(watched=False) as small:
        sign = run.sign(run.expand(rest, scope.binding(y, Expansion.of(1, small.size**-1))))
    return sign, sympy.Add(sympy.log(sign * rest), *(exponent * sympy.log(base) for base, exponent in steep))


def stationary_points(
    run: Analysis, objective: sympy.Expr, y: sympy.Symbol, high: Expansion | None, scope: Scope
) -> Iterator[Expansion]:
    """Every place below `high` where a steep term of the derivative cancels another, and the rest are smaller."""
    terms = terms_in(objective.diff(y), y)
    if len(terms) > MOST_TERMS:
        raise NotDerived(f"the objective is steep, and its derivative has more than {MOST_TERMS} terms")
    parts = {term: _sign_and_logarithm(run, term, y, scope) for term in terms}
    end = sympy.Symbol(f"{y.name}'", positive=True)
    inside, scope = (between(sympy.S.Zero, end, y), scope.binding(end, high)) if high else (y, scope)
    for one, other in combinations(terms, 2):
        if parts[one][0] * parts[other][0] >= 0 or not any(is_steep(term, y, scope) for term in (one, other)):
            continue
        balance = (parts[one][1] - parts[other][1]).xreplace({y: inside})
        for root in crossings(run, balance, y, scope, beyond_powers=False)[1]:
            place = run.expand(inside, scope.binding(y, root))
            there = scope.binding(y, place)
            size = run.term(run.expand(one, there)).order
            shares = [run.term(run.expand(term, there)).order / size for term in terms if term not in (one, other)]
            if (largest := max(map(run.orders.trend, shares), default=-1)) == 0:
                raise NotDerived("three terms of a steep objective balance at once")
            if largest < 0:
                yield run.trimmed(place + Expansion((), tuple(run.term(place).order * share for share in shares)))
