"""Integrals over a finite range to many digits, by flint's rigorous integrator. It needs the integrand off the axis."""

import operator
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import reduce

from flint import acb, arb

from slopecheck.theory.general.arithmetic.balls import Value, ball
from slopecheck.theory.general.arithmetic.outcomes import Budget
from slopecheck.theory.general.formulas.syntax import Node

MOST_EVALUATIONS = 3000
_TOLERANCE = 1e-40


def _meromorphic(name: str) -> Callable[..., acb]:
    return lambda analytic, z: getattr(z, name)()


_MEROMORPHIC = ("exp", "expm1", "sin", "cos", "tan", "cot", "sinh", "cosh", "tanh", "gamma", "digamma", "erf", "erfc")
# Asked for an analytic value, a function with a branch cut or a kink must give NaN wherever it meets one.
_RULES: dict[str, Callable[..., acb]] = {
    **{name: _meromorphic(name) for name in _MEROMORPHIC},
    "+": lambda analytic, *terms: reduce(operator.add, terms),
    "*": lambda analytic, *factors: reduce(operator.mul, factors),
    "negative": lambda analytic, z: -z,
    "reciprocal": lambda analytic, z: 1 / z,
    "^": lambda analytic, z, power: z.pow(power, analytic=analytic and not power.real.is_integer()),
    "sqrt": lambda analytic, z: z.sqrt(analytic=analytic),
    "log": lambda analytic, z, base=None: z.log(analytic=analytic) / (base.log(analytic=analytic) if base else 1),
    "abs": lambda analytic, z: z.real_abs(analytic=analytic),
    "min": lambda analytic, *args: reduce(lambda x, y: x.real_min(y, analytic=analytic), args),
    "max": lambda analytic, *args: reduce(lambda x, y: x.real_max(y, analytic=analytic), args),
}


def is_served(body: Node) -> bool:
    return body.kinds <= {"name", "number", *_RULES}


def rigorous_integral(node: Node, values: Mapping[str, Value], budget: Budget) -> arb:
    """A `hoisted` integral. The ball is NaN where the integrand is not real, or is singular."""
    body, variable, low, high = node.args
    constants = {name: acb(ball(value)) for name, value in values.items()}

    def at(part: Node, z: acb, analytic: bool) -> acb:
        if part.kind == "number":
            return acb(ball(part.number))
        if part.kind == "name":
            return z if part == variable else constants[part.name]
        return _RULES[part.kind](analytic, *(at(arg, z, analytic) for arg in part.args))

    evaluations = [0]

    def integrand(z: acb, analytic: bool) -> acb:
        evaluations[0] += 1
        return at(body, z, analytic)

    ends = at(low, acb(0), False), at(high, acb(0), False)
    size = max(at(body, ends[0] + (ends[1] - ends[0]) * ball(Fraction(k, 7)), False).abs_upper() for k in range(1, 7))
    floor = (size * (ends[1] - ends[0]).abs_upper() * _TOLERANCE).mid() if size.is_finite() else _TOLERANCE
    found = acb.integral(integrand, *ends, rel_tol=_TOLERANCE, abs_tol=floor, eval_limit=MOST_EVALUATIONS)
    budget.spend(3 * body.size * evaluations[0])
    return found.real if found.imag.contains(0) and found.imag.rad() <= 4 * found.real.rad() else arb.nan()
