"""Powers, logarithms and exponentials of expansions, and any smooth function of one that stays bounded."""

from collections.abc import Iterator
from itertools import count

import sympy

from slopecheck.theory.general.asymptotics.expansions.analysis import Analysis
from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion, Term, collected
from slopecheck.theory.general.asymptotics.expansions.monomial import ONE, Monomial, generator, monomial
from slopecheck.theory.general.asymptotics.parameters.algebra import KINKS, exponential, logarithm, raised
from slopecheck.theory.general.asymptotics.parameters.failures import NoValue, SignChange, TooFewTerms
from slopecheck.theory.general.asymptotics.parameters.inert import is_singular
from slopecheck.theory.general.asymptotics.parameters.rational import normal

_MULTIPLIED_OUT = 4


def _factored_out(run: Analysis, expansion: Expansion) -> tuple[Term, Expansion] | None:
    """The dominant term, and δ for which the whole is that term times 1 + δ."""
    if (found := run.leading(expansion)) is None:
        return None
    term, rest = found
    return term, rest.scaled(1 / term.coefficient, term.order**-1)


def power(run: Analysis, base: Expansion, exponent: sympy.Expr) -> Expansion:
    if exponent.is_Integer and 0 <= exponent <= _MULTIPLIED_OUT:
        return run.times(Expansion.of(1), *[base] * int(exponent))
    if not base.terms and base.remainders and run.signs(exponent) > 0:
        return Expansion((), tuple(remainder**exponent for remainder in base.remainders))
    if (found := _factored_out(run, base)) is None:
        if run.signs(exponent) < 0:
            raise NoValue("the formula divides by zero")
        return Expansion.of(1 - run.signs(exponent))
    (coefficient, order), small = found
    try:
        run.sign(base)
    except SignChange as change:
        if not (exponent.is_Integer and run.signs.ranges[change.variable].lattice):  # It may skip over the zero.
            raise
    binomials = (normal(sympy.Mul(*(exponent - i for i in range(j))) / sympy.factorial(j)) for j in count())
    return run.series(binomials, small).scaled(raised(coefficient, exponent, run.signs), order**exponent)


def log(run: Analysis, argument: Expansion) -> Expansion:
    if run.sign(argument) <= 0 or (found := _factored_out(run, argument)) is None:
        raise NoValue("the formula takes the logarithm of a number that is not positive")
    (coefficient, order), small = found
    whole = [Term(logarithm(coefficient, run.signs), ONE), *(Term(c, part) for part, c in order.logarithm())]
    return collected(whole) + run.series(
        (sympy.Rational((-1) ** (j + 1), j) if j else sympy.S.Zero for j in count()), small
    )


def parts(run: Analysis, argument: Expansion) -> tuple[list[Term], sympy.Expr, Expansion]:
    """The terms that grow, the constant, and what tends to zero."""
    large, constant, small = [], sympy.S.Zero, []
    for coefficient, order in run.orders.descending(argument):
        if run.orders.glance(order) >= 0 and run.signs.is_zero(coefficient := run.close(coefficient)):
            continue
        trend = run.orders.trend(order)
        if trend > 0:
            large.append(Term(coefficient, order))
        elif trend < 0:
            small.append(Term(coefficient, order))
        else:
            constant += coefficient
    with run.orders.unwatched():
        if any(run.orders.trend(remainder) >= 0 for remainder in argument.remainders):
            raise TooFewTerms("an exponent or a phase is not known closely enough")
    return large, constant, Expansion(tuple(small), argument.remainders)


def _growth(terms: list[Term]) -> Monomial:
    return monomial((), ((order, coefficient) for coefficient, order in terms))


def exp(run: Analysis, argument: Expansion) -> Expansion:
    orders = run.orders
    if any(map(orders.is_watched, argument.orders)):
        argument = _without_faint_logarithms(run, argument)
        if found := _exp_between_scales(run, argument):
            return found
    vague = [remainder for remainder in argument.remainders if orders.glance(remainder) >= 0]
    if vague or (not run.thorough and any(orders.proved(order) is None for order in argument.orders)):
        if vague and all(orders.glance(remainder) == 0 for remainder in vague):  # Known up to a bounded factor.
            rest = tuple(remainder for remainder in argument.remainders if remainder not in vague)
            return exp(run, Expansion(argument.terms, rest)).bound
        if bound := _beyond_all_powers(run, argument):
            return bound
    large, constant, small = parts(run, argument)
    series = run.series((1 / sympy.factorial(j) for j in count()), small)
    return series.scaled(exponential(constant), _growth(large))


def _beyond_all_powers(run: Analysis, argument: Expansion) -> Expansion | None:
    """exp(-x + o(x)) is O(exp(-x/2)). That needs no condition on the later terms."""
    if all(run.orders.glance(order) <= 0 for order in argument.orders):
        return None
    for _, order in run.orders.descending(argument):  # A range is split where a term becomes large, before all else.
        if any(map(run.signs.varies, order.coefficients())):
            run.orders.trend(order)
    coefficient, order = run.term(argument)
    logarithm = generator((min(order.levels, default=0), 2))
    if run.orders.trend(order) > 0 and run.orders.trend(order / logarithm) > 0 and run.sign(argument) < 0:
        return Expansion((), (_growth([Term(coefficient / 2, order)]),))
    return None


def _without_faint_logarithms(run: Analysis, argument: Expansion) -> Expansion:
    """An error of log(n)/k is large at the first k, but marks no scale. Between scales it counts as 1/k."""

    def faint(order: Monomial) -> Monomial:
        powers = Monomial(tuple(pair for pair in order.powers if pair[0][1] == 0), order.growth)
        return powers if run.orders.is_watched(powers) and run.orders.glance(powers) < 0 else order

    hidden = [remainder for remainder in argument.remainders if faint(remainder) != remainder]
    terms = (term for term in argument.terms if not any(run.orders.covers(r, term.order) for r in hidden))
    return Expansion(tuple(terms), tuple(map(faint, argument.remainders)))


def _exp_between_scales(run: Analysis, argument: Expansion) -> Expansion | None:
    """Between two scales, where the exponent is large, only each variable's largest term marks its next one."""
    orders = run.orders
    terms = tuple(term for term in argument.terms if orders.is_watched(term.order))
    moving = Expansion(terms, tuple(filter(orders.is_watched, argument.remainders)))
    large = [t for t in moving.terms if orders.glance(t.order) > 0 and not run.signs.is_zero(run.close(t.coefficient))]
    if not large:
        if any(orders.glance(remainder) > 0 for remainder in moving.remainders):  # as beside a peak
            raise TooFewTerms("an exponent is not known closely enough to find where it changes")
        return None
    for watch in orders.watches:
        if own := [term for term in large if watch.level in term.order.levels]:
            _mark_next_scale(run, own, tuple(r for r in moving.remainders if watch.level in r.levels))
            # n log k - k peaks where its slopes meet, at k = n, which is before its terms do.
            slopes = Expansion(tuple(Term(c, order.slope(watch.level)) for c, order in own))
            if slopes.terms != tuple(own):
                run.leading(slopes)
    with run.signs.mode("glance"), orders.unwatched():
        if all(orders.glance(remainder) < 0 for remainder in argument.remainders):
            return exp(run, argument)
        known = [t for t in argument.terms if all(orders.compared(t.order, r) > 0 for r in argument.remainders)]
        return Expansion.of(1, _growth([Term(run.close(c), order) for c, order in {*known, *large}]))


def _mark_next_scale(run: Analysis, large: list[Term], remainders: tuple[Monomial, ...]) -> None:
    largest = run.term(Expansion(tuple(large), remainders)).order
    run.orders.trend(largest)
    for key, power in largest.powers:  # k log n - k log k turns where k meets n, though their logarithms never do.
        if key[1] and power == 1:
            ratios = [(order * generator(key) / largest, c) for c, order in large]
            run.orders.trend(_growth([Term(run.close(c), r) for r, c in ratios if _growth([Term(c, r)]).powers]))


def derivatives(expression: sympy.Expr, x: sympy.Symbol, centre: sympy.Expr) -> Iterator[sympy.Expr | None]:
    """Taylor coefficients, which end if the expression is a polynomial."""
    for index in count(1):
        at_centre = expression.xreplace({x: centre})
        yield None if is_singular(at_centre) else at_centre
        if expression.has(*KINKS) or (expression := expression.diff(x) / index).has(sympy.Derivative, sympy.Subs):
            yield None
        if expression == 0:
            return


def taylor(run: Analysis, expression: sympy.Expr, x: sympy.Symbol, centre: sympy.Expr, small: Expansion) -> Expansion:
    if is_singular(expression.xreplace({x: centre})):
        raise NoValue("the formula is taken at a pole of one of its functions")
    return run.series(derivatives(expression, x, centre), small)
