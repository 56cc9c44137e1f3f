"""The whole path of full-batch descent on half the mean squared error, in closed form."""

from functools import cache

import sympy

from slopecheck.theory.general.asymptotics.derivation import Solution, Step, equation
from slopecheck.theory.general.asymptotics.stability import z
from slopecheck.theory.sparse.descent import derive_nesterov_stability

t = sympy.Symbol("t", integer=True)


@cache
def derive_descent_path() -> Solution:
    """The share of an eigenvector's error left after t steps from rest, in h = ηλ and β. Plain descent has β = 0.

    >>> path = derive_descent_path().result
    >>> path.subs({symbol: {"h": 0.5, "beta": 0, "t": 3}[symbol.name] for symbol in path.free_symbols})
    0.125000000000000
    """
    polynomial = next(step.statement.lhs for step in derive_nesterov_stability().steps if step.statement.has(z))
    roots, weights = sympy.symbols("z_1 z_2"), sympy.symbols("w_1 w_2")
    general = sympy.Add(*(weight * root ** (t + 1) for weight, root in zip(weights, roots, strict=True)))
    path = sympy.together(general.subs(sympy.solve([general.subs(t, -1) - 1, general.subs(t, 0) - 1], weights)))
    note = "The two z are the roots of the characteristic polynomial. Plain descent is the case β = 0."
    step = Step("Path", equation(sympy.Symbol("e_t") / sympy.Symbol("e_0"), path), note)
    return Solution((step,), path.subs(dict(zip(roots, sympy.solve(polynomial, z), strict=True))))
