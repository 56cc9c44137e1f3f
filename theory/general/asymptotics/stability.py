"""Stability of a linear iteration, from its characteristic polynomial."""

from dataclasses import dataclass

import sympy

from slopecheck.theory.general.arithmetic.precision import Real
from slopecheck.theory.general.asymptotics.checks import POINTS, disagreement, value_at
from slopecheck.theory.general.asymptotics.domain import Domain, Point
from slopecheck.theory.general.asymptotics.parameters.numeric import ctx
from slopecheck.theory.general.errors import TheoryError

z = sympy.Symbol("z")


@dataclass(frozen=True)
class Stability:
    """The iteration converges for 0 < step < threshold, and its error shrinks by `rate` each time."""

    polynomial: sympy.Expr
    threshold: sympy.Expr
    rate: sympy.Expr


def analyse_iteration(matrix: sympy.Matrix, step: sympy.Symbol, domain: Domain) -> Stability:
    """For state ← matrix · state, with one or two components. The result is checked by running the iteration.

    A root leaves the unit circle at 1, at -1, or as one of a complex pair whose product is 1.

    >>> h = sympy.Symbol("h", positive=True)
    >>> analyse_iteration(sympy.Matrix([[1 - h]]), h, Domain())
    Stability(polynomial=h + z - 1, threshold=2, rate=Abs(h - 1))
    """
    if matrix.shape not in ((1, 1), (2, 2)):
        raise TheoryError(f"the iteration's matrix has shape {matrix.shape}: use one mode, with one or two components")
    polynomial = sympy.collect(sympy.expand((z * sympy.eye(matrix.rows) - matrix).det()), z, sympy.factor)
    crossings = [polynomial.subs(z, 1), polynomial.subs(z, -1), *([matrix.det() - 1] if matrix.rows == 2 else [])]
    steps = [sympy.factor(root) for crossing in crossings for root in sympy.solve(crossing, step)]
    positive = [root for root in steps if domain.sign(root) not in (0, -1)]
    if not positive:
        raise TheoryError("the iteration's stability does not change with the step: check its matrix")
    rate = sympy.Max(*(sympy.Abs(root, evaluate=root.is_real) for root in sympy.roots(polynomial, z)), evaluate=False)
    stability = Stability(polynomial, -domain.largest(-root for root in positive), rate)
    confirm_stability(matrix, step, stability, domain)
    return stability


def confirm_stability(matrix: sympy.Matrix, step: sympy.Symbol, stability: Stability, domain: Domain) -> None:
    """Raise unless the iteration grows at the stated rate, and is unstable only above the threshold."""
    for point in domain.points(matrix.free_symbols - {step}, POINTS):
        threshold = stability.threshold.xreplace(point)
        for share in map(sympy.Rational, ("0.01", "0.3", "0.7", "0.999999", "1.000001")):
            there = {**point, step: share * threshold}
            measured = _growth(matrix, there)
            if (measured < 1) != (share < 1) or abs(measured - value_at(stability.rate, there)) > 1e-8:
                detail = f"growth {ctx.nstr(measured, 9)} at {float(share)} of the threshold"
                raise disagreement("the stability analysis", point, detail)


def _growth(matrix: sympy.Matrix, point: Point) -> Real:
    """The mean growth over 2^40 iterations, by repeated squaring."""
    entries = ctx.matrix([[value_at(entry, point) for entry in row] for row in matrix.tolist()])
    return ctx.mnorm(entries**2**40) ** ctx.ldexp(1, -40)
