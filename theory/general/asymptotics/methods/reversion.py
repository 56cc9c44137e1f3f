"""Series reversion: the zero of an expansion whose coefficients depend on an unknown of order one."""

import sympy

from slopecheck.theory.general.asymptotics.expansions.analysis import Analysis
from slopecheck.theory.general.asymptotics.expansions.elementary import derivatives, taylor
from slopecheck.theory.general.asymptotics.expansions.expansion import Expansion, Term, total
from slopecheck.theory.general.asymptotics.expansions.monomial import Monomial
from slopecheck.theory.general.asymptotics.methods.scales import has_kink, zeros
from slopecheck.theory.general.asymptotics.parameters.failures import NotDerived


def frozen(run: Analysis, order: Monomial, x: sympy.Symbol, centre: sympy.Expr) -> Monomial:
    """A bound near x = centre on a small order whose exponent holds x."""
    return order.changed(lambda part: part.xreplace({x: centre})) ** sympy.S.Half if order.holds(x) else order


def near(run: Analysis, expansion: Expansion, x: sympy.Symbol, centre: sympy.Expr, shift: Expansion) -> Expansion:
    """The expansion at x = centre + shift, where the shift tends to zero."""
    steady = [term for term in expansion.terms if not term.order.holds(x)]
    bounds = (*(order for _, order in expansion.terms if order.holds(x)), *expansion.remainders)
    parts = [taylor(run, coefficient, x, centre, shift).scaled(1, order) for coefficient, order in steady]
    return run.trimmed(total([*parts, Expansion((), tuple(frozen(run, bound, x, centre) for bound in bounds))]))


def shift_of_zero(run: Analysis, leading: Term, rest: Expansion, x: sympy.Symbol, centre: sympy.Expr) -> Expansion:
    """How far the rest moves a simple zero of the leading coefficient. Each pass fixes one more order."""
    rest = rest.scaled(1, leading.order**-1)
    shift = near(run, rest, x, centre, Expansion()).bound
    if has_kink(leading.coefficient) or not shift:
        return shift
    coefficients = derivatives(leading.coefficient, x, centre)
    _, slope, *higher = (coefficient for coefficient, _ in zip(coefficients, range(run.length + 1), strict=False))
    if slope is None or not run.signs(slope := run.close(slope)):
        raise NotDerived("the leading terms have a double zero")
    for _ in range(run.length - 1):
        curvature = run.series([sympy.S.Zero, sympy.S.Zero, *higher], shift) if higher else Expansion()
        shift = run.trimmed(curvature + near(run, rest, x, centre, shift)).scaled(-1 / slope)
    return shift


def zero_of(run: Analysis, expansion: Expansion, x: sympy.Symbol) -> Expansion:
    """The first zero within the range of x."""
    found = run.leading(expansion)
    if found is None or found[0].order.holds(x) or not (centres := zeros(run, found[0].coefficient, x)):
        raise NotDerived("a sign changes at a place that was not found")
    return Expansion.of(centres[0]) + shift_of_zero(run, *found, x, centres[0])
