"""The LNP decomposition δL = χ_loss · χ_net · χ_pos (Nikolaou et al., arXiv 2605.31244)."""

from functools import cache

import sympy

from slopecheck.theory.general.asymptotics.derivation import Solution, Step, equation

chi_loss, chi_net, chi_pos = sympy.symbols("chi_loss chi_net chi_pos", positive=True)
delta_L = sympy.Symbol(r"\delta L")
i, n = sympy.symbols("i n", positive=True, integer=True)
eigenvalue, r = sympy.IndexedBase("lambda", positive=True), sympy.IndexedBase("r", real=True)

MODES = 3
# The definitions, in the eigenvectors of the eNTK.
FACTORS = (
    Step(
        "Loss factor",
        equation(chi_loss, sympy.Sum(r[i] ** 2, (i, 1, n))),
        "r is the loss's gradient in the n outputs, along each eigenvector.",
    ),
    Step("Network factor", equation(chi_net, sympy.Sum(eigenvalue[i], (i, 1, n))), "The trace of the eNTK, Θ = JJᵀ."),
    Step(
        "Spectral position",
        equation(chi_pos, sympy.Sum(r[i] ** 2 / chi_loss * eigenvalue[i], (i, 1, n)) / chi_net),
        "Each eigenvalue is weighted by its share of the squared residual, so this lies between 0 and 1.",
    ),
)


@cache
def derive_identity() -> Solution:
    """The result is δL over the product of the three factors, each taken from its definition.

    δL is the squared gradient, from a Jacobian with three symbolic singular values in a rotated basis. The identity
    is exact, so no limit is taken.

    >>> derive_identity().result
    1
    """
    modes, normal = range(1, MODES + 1), sympy.Matrix(range(1, MODES + 1))
    rotation = sympy.eye(MODES) - 2 * normal * normal.T / normal.dot(normal)
    jacobian = rotation * sympy.diag(*(sympy.sqrt(eigenvalue[mode]) for mode in modes))
    gradient = jacobian.T * rotation * sympy.Matrix([r[mode] for mode in modes])
    product = chi_loss * chi_net * chi_pos
    for factor in FACTORS[::-1]:
        product = product.subs(factor.statement.lhs, factor.statement.rhs.subs(n, MODES).doit())
    ratio = sympy.cancel(sympy.expand(gradient.dot(gradient)) / product)
    decomposition = equation(delta_L, ratio * chi_loss * chi_net * chi_pos)
    return Solution((*FACTORS, Step("Decomposition", decomposition, "δL is the squared gradient, rᵀΘr.")), ratio)
