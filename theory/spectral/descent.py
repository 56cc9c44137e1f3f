"""Gradient descent on half the population squared error of infinitely many random features.

The eNTK then has the data's spectrum λ_j. The teacher is isotropic, and t counts steps of size η.
"""

from dataclasses import replace
from functools import cache

import sympy

from slopecheck.theory.general.asymptotics import sums
from slopecheck.theory.general.asymptotics.derivation import Asymptote, Asymptotic, Derivation, Step, equation
from slopecheck.theory.general.asymptotics.domain import Domain
from slopecheck.theory.general.asymptotics.series import tidy
from slopecheck.theory.sparse.model import FINITE_VARIANCE, alpha1, eta, j, lambda_j

t = sympy.Symbol("t", positive=True)
alpha_t, alpha_chi = sympy.symbols("alpha_t alpha_chi", positive=True)
L, delta_L, chi_pos = sympy.Function("L"), sympy.Function(r"\delta L"), sympy.Function("chi_pos")

DOMAIN = Domain((FINITE_VARIANCE, eta < 1))
_steps_taken, _u = sympy.Dummy("t", positive=True), sympy.Symbol("u", positive=True)


def _moment(power: int) -> tuple[sympy.Sum, tuple[sympy.Expr, ...], Asymptote]:
    """Σ λ_j^power (1 - ηλ_j)^(2t): the sum, the factors of its continuum limit, and its asymptote."""
    kernel = sympy.Lambda(sums.t, sympy.exp(-2 * sums.t))
    total = sums.PowerSum(j, _steps_taken, lambda_j**power, -sympy.log(1 - eta * lambda_j), kernel)
    names = {_steps_taken: t, sums.t: _u}
    continuum = tuple(factor.xreplace(names) for factor in sums.continuum_limit(total, DOMAIN))
    definition = sympy.Sum(lambda_j**power * (1 - eta * lambda_j) ** (2 * t), (j, 1, sympy.oo))
    return definition, continuum, replace(sums.sum_asymptote(total, DOMAIN), variable=t)


def _without_gammas(ratio: sympy.Expr) -> sympy.Expr:
    """Γ(z + 1)/Γ(z) = z. SymPy sees it only once the whole part of each argument stands alone."""
    split = ratio.replace(sympy.gamma, lambda z: sympy.gamma(sympy.apart(z, alpha1)))
    return sympy.factor(tidy(sympy.powsimp(sympy.expand_func(split))))


@cache
def derive_loss() -> Derivation:
    """L(t) = Σ λ_j (1 - ηλ_j)^(2t), the mean squared error after t steps.

    >>> derive_loss().law.exponent
    -(alpha1 + alpha2 + 1)/(alpha1 + alpha2 + 2)
    """
    definition, continuum, law = _moment(1)
    steps = (
        Step("Loss", equation(L(t), definition), "Each step shrinks the error on the mode j by 1 − η λ_j."),
        Step("Continuum limit", Asymptotic(L(t), *continuum), "With u = η t λ_j. Gradient flow has the same limit."),
        Step("Leading term", law.statement(L(t))),
        Step("Loss exponent", equation(alpha_t, -law.exponent)),
    )
    return Derivation(steps, law)


@cache
def derive_position() -> Derivation:
    """χ_pos(t) = δL / (L · tr Θ), which falls as 1/t whatever the spectrum.

    >>> derive_position().law.exponent
    -1
    """
    loss, (definition, _, rate) = derive_loss().law, _moment(2)
    trace = sympy.zeta(-lambda_j.as_base_exp()[1])
    law = Asymptote(
        t,
        _without_gammas(rate.prefactor / loss.prefactor) / trace,
        sympy.cancel(rate.exponent - loss.exponent),
        tidy(rate.correction - loss.correction),
        DOMAIN.largest([rate.correction_exponent, loss.correction_exponent]),
    )
    steps = (
        Step("Rate of decrease", equation(delta_L(t), definition), "The squared gradient of half the loss."),
        Step("Its leading term", rate.statement(delta_L(t)), "By the Mellin transform, as for the loss."),
        Step("Loss", loss.statement(L(t)), "For the squared error this is χ_loss."),
        Step("Spectral position", equation(chi_pos(t), delta_L(t) / (L(t) * trace)), "The zeta value is χ_net."),
        Step("Leading term", law.statement(chi_pos(t))),
        Step("Position exponent", equation(alpha_chi, -law.exponent), "It does not depend on the spectrum."),
    )
    return Derivation(steps, law)
