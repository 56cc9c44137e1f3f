"""Full-batch gradient descent on half the mean squared error: when it converges, and how often it does not."""

from dataclasses import dataclass, replace

import sympy

from slopecheck.theory.general.asymptotics.derivation import (
    Derivation,
    Step,
    derived_once,
    equation,
)
from slopecheck.theory.general.asymptotics.domain import Domain
from slopecheck.theory.general.asymptotics.power_laws import dominant_balance
from slopecheck.theory.general.asymptotics.stability import analyse_iteration
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.sparse.laws import law_of
from slopecheck.theory.sparse.model import PAPER_MODEL, D, Model, eta, j

beta, h, nu, lambda_max = sympy.symbols("beta h nu lambda_max", positive=True)

SPIKE = "1 - exp(D * sum(log(1 - p), j, solve(step * a2 / D = threshold, j), oo))"


@dataclass(frozen=True)
class Descent:
    """It converges if η·λ_max < threshold. An eigenvector's error shrinks by `rate` a step, at h = ηλ."""

    steps: tuple[Step, ...]
    threshold: sympy.Expr
    rate: sympy.Expr


def _analyse(update: sympy.Expr, state: tuple[sympy.Symbol, ...], domain: Domain) -> Descent:
    stability = analyse_iteration(sympy.Matrix([update, *state[:-1]]).jacobian(state), h, domain)
    note = "The error along an eigenvector of the Hessian, with h = ηλ."
    steps = [
        Step("Iteration", equation(sympy.Symbol("e_{t+1}"), update), note),
        Step("Characteristic polynomial", equation(stability.polynomial, 0)),
        Step(
            "Threshold", sympy.Lt(eta * lambda_max, stability.threshold), "Here every root is inside the unit circle."
        ),
    ]
    # Two roots written out would overflow a line.
    rate = stability.rate if len(state) == 1 else sympy.Abs(sympy.Symbol("z_max"))
    note = "The error shrinks by this factor a step. The slowest nonzero eigenvalue sets the rate of convergence."
    steps.append(Step("Rate", equation(sympy.Symbol("rho"), rate), note))
    return Descent(tuple(steps), stability.threshold, stability.rate)


@derived_once
def derive_gd_stability() -> Descent:
    """Plain gradient descent.

    >>> derive_gd_stability().threshold
    2
    """
    error = sympy.Symbol("e_t")
    return _analyse((1 - h) * error, (error,), Domain())


@derived_once
def derive_nesterov_stability() -> Descent:
    """Nesterov's method with momentum 0 < β < 1: a gradient step from the point that the momentum leads to.

    >>> derive_nesterov_stability().threshold
    2*(beta + 1)/(2*beta + 1)
    """
    error, earlier = sympy.Symbol("e_t"), sympy.Symbol("e_{t-1}")
    return _analyse((1 - h) * (error + beta * (error - earlier)), (error, earlier), Domain((beta < 1,)))


@derived_once
def derive_spike_probability(model: Model = PAPER_MODEL) -> Derivation:
    """The chance, ~ D^-ν, that one entry alone makes gradient descent diverge. Amplitudes must grow with j.

    Only the order of the correction is derived: 1/j* from rounding j*, or the probability itself from second spikes.

    >>> -derive_spike_probability().law.exponent
    (alpha1 + alpha2 + 1)/(-alpha2 - 1)
    """
    threshold = derive_gd_stability().threshold
    growth = dominant_balance(model.squared_amplitude, j, model.domain)
    if (spikes := model.domain.where_positive(growth.exponent)) == sympy.false:
        raise TheoryError("amplitudes do not grow with j in this model, so nothing spikes: use another model")
    spiking = replace(model, domain=model.domain.assuming(spikes))
    found = law_of(sympy.Function("P")(D), SPIKE, spiking, terms=1, step=eta, threshold=threshold)
    law = replace(found.law, exponent=spiking.domain.oriented(found.law.exponent))
    note = (
        "One entry gives the Hessian an eigenvalue of at least its square over D. So descent fails if one of D samples "
        "holds a coordinate beyond the first that passes the threshold. It assumes that η is below the threshold."
    )
    return replace(found, law=law).told(
        "Chance of a spike", note, Step("Failure exponent", equation(nu, -law.exponent))
    )
