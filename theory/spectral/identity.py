"""The LNP decomposition δL = χ_loss · χ_net · χ_pos (Nikolaou et al., arXiv 2605.31244)."""

from functools import cache

import sympy

from slopecheck.theory.general.asymptotics.derivation import Solution, Step, equation
from slopecheck.theory.general.errors import TheoryError

chi_loss, chi_net, chi_pos = sympy.symbols("chi_loss chi_net chi_pos", positive=True)
delta_L = sympy.Symbol(r"\delta L")

MODES = 3


@cache
def derive_identity() -> Solution:
    """The result is δL over the product of the three factors, each taken from its own definition.

    SymPy expands both for a kernel with three symbolic eigenvalues, in a rotated basis, and a symbolic residual.

    >>> derive_identity().result
    1
    """
    eigenvalues = sympy.symbols(f"lambda:{MODES}", positive=True)
    residual = sympy.Matrix(sympy.symbols(f"r:{MODES}", real=True))
    normal = sympy.Matrix(range(1, MODES + 1))
    modes = sympy.eye(MODES) - 2 * normal * normal.T / normal.dot(normal)
    jacobian = modes * sympy.diag(*map(sympy.sqrt, eigenvalues))
    gradient, norm, trace = jacobian.T * residual, residual.dot(residual), (jacobian * jacobian.T).trace()
    shares = [projection**2 / norm for projection in modes.T * residual]
    if sympy.cancel(sum(shares)) != 1:
        raise TheoryError("the shares of the residual do not add up to 1: do not use this derivation")
    position = sum(share * value for share, value in zip(shares, eigenvalues, strict=True)) / sum(eigenvalues)
    return Solution(_steps(), sympy.cancel(sympy.expand(gradient.dot(gradient)) / (norm * trace * position)))


def _steps() -> tuple[Step, ...]:
    i, n = sympy.symbols("i n", positive=True, integer=True)
    q, value, r = sympy.IndexedBase("q"), sympy.IndexedBase("lambda"), sympy.IndexedBase("r")
    weighted = sympy.Sum(q[i] * value[i], (i, 1, n))
    product = sympy.Mul(chi_loss, chi_net, chi_pos, evaluate=False)
    return (
        Step(
            "Loss factor",
            equation(chi_loss, sympy.Sum(r[i] ** 2, (i, 1, n))),
            "r is the loss's gradient in the n outputs.",
        ),
        Step("Network factor", equation(chi_net, sympy.Sum(value[i], (i, 1, n))), "The trace of the eNTK, Θ = JJᵀ."),
        Step(
            "Spectral position",
            equation(chi_pos, weighted / chi_net),
            "q_i is the share of the squared residual on the eigenvector i, so this lies between 0 and 1.",
        ),
        Step("Rate of decrease", equation(delta_L, chi_loss * weighted), "The squared gradient is rᵀΘr."),
        Step("Decomposition", equation(delta_L, product)),
    )
