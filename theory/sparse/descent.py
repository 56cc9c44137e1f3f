"""Full-batch gradient descent on half the mean squared error: when it converges, and how often it does not."""

from dataclasses import dataclass

import sympy

from slopecheck.theory.general.arithmetic.precision import Real
from slopecheck.theory.general.arithmetic.roots import increasing_root
from slopecheck.theory.general.asymptotics.checks import Curve, confirm_asymptote, ctx, direct_sum, numeric, value_at
from slopecheck.theory.general.asymptotics.derivation import (
    Asymptote,
    Asymptotic,
    Derivation,
    Step,
    derived_once,
    equation,
)
from slopecheck.theory.general.asymptotics.domain import Domain, Point
from slopecheck.theory.general.asymptotics.minimise import starred
from slopecheck.theory.general.asymptotics.series import dominant_balance, invert, tidy
from slopecheck.theory.general.asymptotics.stability import analyse_iteration
from slopecheck.theory.general.errors import TheoryError
from slopecheck.theory.sparse.model import PAPER_MODEL, D, Model, eta, j

beta, h, nu, lambda_max = sympy.symbols("beta h nu lambda_max", positive=True)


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
    square, threshold = model.squared_amplitude, derive_gd_stability().threshold
    growth = dominant_balance(square, j, model.domain)
    if (spikes := model.domain.where_positive(growth.exponent)) == sympy.false:
        raise TheoryError("amplitudes do not grow with j in this model, so nothing spikes: use another model")
    domain, level = model.domain.assuming(spikes), sympy.Symbol("y", positive=True)
    index = invert(growth, level, domain)
    frequency = dominant_balance(model.frequency, j, domain)
    # The antiderivative of p_j vanishes at infinity, so the tail from j is its negative.
    power = sympy.Dummy(positive=True)
    tail = -sympy.integrate(frequency.prefactor * j ** (-power - 1), j).subs(power, -frequency.exponent - 1)
    scale = index.prefactor * (threshold * D / eta) ** domain.oriented(index.exponent)
    exponent = domain.oriented(1 + index.exponent * (frequency.exponent + 1))
    prefactor = tail.subs(j, 1) * index.prefactor ** (frequency.exponent + 1)
    prefactor = tidy(prefactor) * (eta / threshold) ** domain.oriented(1 - exponent)
    orders = [exponent, *(index.exponent * k for k in (-1, frequency.correction_exponent, growth.correction_exponent))]
    order = sympy.Max(*(tidy(k) for k in orders if not k.has(-sympy.oo, sympy.oo)))
    law = Asymptote(D, prefactor, exponent, sympy.S.Zero, order)
    parameters = (model.frequency * square).free_symbols - {j}
    confirm_asymptote("the spike probability", law, lambda at: _mean_spikes(model, threshold, at), domain, parameters)
    chance, first = sympy.Function("P")(D), starred(j)
    tail_sum = sympy.Sum(model.frequency, (j, first, sympy.oo))
    steps = (
        Step(
            "Spike condition",
            sympy.Gt(eta * square / D, threshold),
            "One entry gives the Hessian an eigenvalue of at least its square over D.",
        ),
        Step("First coordinate that spikes", Asymptotic(first, scale)),
        Step("Chance of a spike", Asymptotic(chance, D, tail_sum), "One of D samples holds a coordinate beyond it."),
        Step("Leading term", law.statement(chance), "It assumes that η is below the threshold."),
        Step("Failure exponent", equation(nu, -exponent)),
    )
    return Derivation(steps, law)


def _mean_spikes(model: Model, threshold: sympy.Expr, point: Point) -> Curve:
    """The mean number of entries that spike, added up from the model's own p_j and amplitudes."""
    p, square = numeric(model.frequency, point, j), numeric(model.squared_amplitude, point, j)
    limit = value_at(threshold / eta, point)

    def mean(samples: Real) -> Real:
        root = increasing_root(lambda u: ctx.ln(square(ctx.exp(u)) / (limit * samples)), ctx.one, ctx.one, 1e-15)
        first = int(ctx.exp(root)) + 1
        return samples * direct_sum(p, first, 1, first)

    return mean
