"""A numerical check of a closed form, because SymPy can be silently wrong.

It compares a result with a direct evaluation that shares none of its algebra, at a few points of the domain.
"""

from collections.abc import Callable, Iterable

import sympy

from slopecheck.theory.general.arithmetic.precision import Real
from slopecheck.theory.general.asymptotics.domain import Domain, Point
from slopecheck.theory.general.asymptotics.parameters.numeric import ctx
from slopecheck.theory.general.errors import TheoryError

POINTS = 2


def value_at(expression: sympy.Expr, point: Point) -> Real:
    """By SymPy, since the roots of a characteristic polynomial may be complex on the way."""
    return ctx.mpf(sympy.sympify(expression).xreplace(point).evalf(ctx.dps, chop=True))


def disagreement(what: str, point: Point, detail: str) -> TheoryError:
    where = ", ".join(f"{symbol} = {float(value):.3g}" for symbol, value in point.items()) or "its only point"
    return TheoryError(f"{what} fails its numerical check at {where} ({detail}): do not use it; check the assumptions")


def confirm_value(
    what: str, result: sympy.Expr, truth: Callable[[Point], Real], domain: Domain, symbols: Iterable[sympy.Symbol] = ()
) -> None:
    """Raise unless the result equals `truth` to 8 digits."""
    for point in domain.points({*result.free_symbols, *symbols}, POINTS):
        derived, direct = value_at(result, point), truth(point)
        if not abs(derived - direct) <= 1e-8 * abs(direct) + 1e-20:
            raise disagreement(what, point, f"{ctx.nstr(derived, 9)} against {ctx.nstr(direct, 9)}")
