"""Gradient descent on half the population squared error of infinitely many random features.

The eNTK then has the data's spectrum λ_j. The teacher is isotropic, and t counts steps of size η.
"""

from functools import cache

import sympy

from slopecheck.theory.general.asymptotics.derivation import Derivation, Step, equation
from slopecheck.theory.general.asymptotics.domain import Domain
from slopecheck.theory.general.asymptotics.power_laws import model_law
from slopecheck.theory.sparse.model import FINITE_VARIANCE, eta, lambda_j

t = sympy.Symbol("t", positive=True)
alpha_t, alpha_chi = sympy.symbols("alpha_t alpha_chi", positive=True)
L, chi_pos = sympy.Function("L"), sympy.Function("chi_pos")

DOMAIN = Domain((FINITE_VARIANCE, eta < 1))
LOSS = "sum(v * (1 - step*v)^(2*t), j, 1, oo)"
POSITION = f"sum(v^2 * (1 - step*v)^(2*t), j, 1, oo) / ({LOSS} * sum(v, j, 1, oo))"


@cache
def derive_loss() -> Derivation:
    """L(t) = Σ λ_j (1 - ηλ_j)^(2t), the mean squared error after t steps.

    >>> derive_loss().law.exponent
    -(alpha1 + alpha2 + 1)/(alpha1 + alpha2 + 2)
    """
    found = model_law(L(t), LOSS, t, DOMAIN, v=lambda_j, step=eta)
    note = "Each step shrinks the error on the mode j by 1 − η λ_j. Gradient flow has the same limit."
    return found.told("Loss", note, Step("Loss exponent", equation(alpha_t, -found.law.exponent)))


@cache
def derive_position() -> Derivation:
    """χ_pos(t) = δL / (L · tr Θ), which falls as 1/t whatever the spectrum.

    >>> derive_position().law.exponent
    -1
    """
    found = model_law(chi_pos(t), POSITION, t, DOMAIN, v=lambda_j, step=eta)
    note = "The squared gradient of half the loss, over χ_loss, which is the loss, and χ_net, the sum of the λ_j."
    last = Step("Position exponent", equation(alpha_chi, -found.law.exponent), "It does not depend on the spectrum.")
    return found.told("Spectral position", note, last)
