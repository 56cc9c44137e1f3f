"""How high the training loss of clipped gradient descent can rise, on half the mean squared error."""

from functools import cache

import sympy

from slopecheck.theory.general.arithmetic.precision import Real
from slopecheck.theory.general.asymptotics.checks import confirm_value, value_at
from slopecheck.theory.general.asymptotics.derivation import Solution, Step, equation
from slopecheck.theory.general.asymptotics.domain import Domain, Point
from slopecheck.theory.general.asymptotics.parameters.numeric import ctx
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.sparse.descent import derive_gd_stability, h, lambda_max
from slopecheck.theory.sparse.model import eta

c, k, first_loss = sympy.symbols("c k L_0", positive=True)
_error = sympy.Symbol("e_t", positive=True)


@cache
def derive_clipping_bound() -> Solution:
    """A bound at every step, for the clipping norm c and k unstable eigenvalues, if the loss can reach zero.

    Clipping only shortens a step. So a stable eigenvector's error never grows, and an unstable one's grows only by
    overshooting zero, which a step of bounded length limits.

    >>> derive_clipping_bound().result
    L_0 + c**2*k*(eta*lambda_max - 1)**2/(2*lambda_max)
    """
    unstable = sympy.Gt(h, derive_gd_stability().threshold)
    domain, free, clipped = Domain((unstable,)), h * _error, eta * c
    rising, falling = (domain.sign((move - _error).diff(_error)) for move in (free, clipped))
    (worst,) = sympy.solve(free - clipped, _error)
    overshoot = sympy.factor(clipped - worst)
    confirm_value("the largest overshoot", overshoot, _largest_overshoot, domain)
    energy = h / eta * overshoot**2 / 2
    if (rising, falling, domain.sign(energy.diff(h))) != (1, -1, 1):
        raise TheoryError("the overshoot is not largest where clipping begins: check the threshold of descent")
    bound = first_loss + k * energy.subs(h, eta * lambda_max)
    following = sympy.Abs(sympy.Symbol("e_{t+1}"))
    steps = (
        Step(
            "Clipped step",
            sympy.Le(sympy.Abs(sympy.Symbol("e_{t+1}") - _error), sympy.Min(free, clipped)),
            "The error along an eigenvector, taken positive, moves towards zero. Here h = ηλ.",
        ),
        Step("Unstable eigenvectors", unstable, "Only these can overshoot zero by more than they started from."),
        Step("Worst start", equation(_error, worst), "The overshoot rises until clipping begins, and then falls."),
        Step("Largest error", sympy.Le(following, sympy.Max(_error, overshoot))),
        Step(
            "Bound on the loss",
            sympy.Le(sympy.Symbol("L_t"), bound),
            "Each of k unstable eigenvectors adds at most λ/2 times its overshoot squared, which rises with λ.",
        ),
    )
    return Solution(steps, bound)


def _largest_overshoot(point: Point) -> Real:
    """By ternary search on the step itself."""
    gain, longest = value_at(h, point), value_at(eta * c, point)

    def overshoot(error: Real) -> Real:
        return min(gain * error, longest) - error

    low, high = ctx.zero, ctx.mpf(1000)
    for _ in range(100):
        left, right = (2 * low + high) / 3, (low + 2 * high) / 3
        low, high = (left, high) if overshoot(left) < overshoot(right) else (low, right)
    return overshoot(low)
