"""The large-size laws of the sparse-feature model, derived from its p_j and λ_j."""

from dataclasses import replace

import numpy as np
import sympy

from slopecheck.theory.general.arithmetic.precision import Real
from slopecheck.theory.general.asymptotics.checks import (
    Curve,
    confirm_asymptote,
    ctx,
    numeric,
    summation_rule,
    value_at,
)
from slopecheck.theory.general.asymptotics.derivation import (
    Asymptote,
    Asymptotic,
    Derivation,
    Step,
    derived_once,
    equation,
)
from slopecheck.theory.general.asymptotics.domain import Point
from slopecheck.theory.general.asymptotics.series import dominant_balance, invert, tidy
from slopecheck.theory.general.asymptotics.sums import PowerSum, continuum_limit, pair_asymptote, sum_asymptote, t
from slopecheck.theory.sparse.model import PAPER_MODEL, D, Model, N, j

K, L_U, L_N, L_B = (sympy.Function(name) for name in ("K", "L_U", "L_N", "L_B"))
alpha_N, alpha_D, kappa = sympy.symbols("alpha_N alpha_D kappa", positive=True)
_CORRECTION_NOTE = "The largest of the terms left out, with c₀ for the prefactor above."


def _over_coordinates(summand: sympy.Expr) -> sympy.Sum:
    return sympy.Sum(summand, (j, 1, sympy.oo))


def _sampling_sum(weight: sympy.Expr, kernel: sympy.Expr, model: Model) -> PowerSum:
    """(1 - p_j)^D is exactly exp(-t) with t = -D log(1 - p_j)."""
    return PowerSum(j, D, weight, -sympy.log(1 - model.frequency), sympy.Lambda(t, kernel))


def _sampling_steps(name: sympy.Expr, total: PowerSum, law: Asymptote, model: Model) -> tuple[Step, ...]:
    continuum = Asymptotic(name, *continuum_limit(total, model.domain))
    return (
        Step("Continuum limit", continuum, "The sum becomes an integral over t, the mean number of sightings."),
        Step("Leading term", law.statement(name), "The integral is a Mellin transform."),
        Step("First correction", law.corrected_statement(name), _CORRECTION_NOTE),
    )


@derived_once
def derive_seen_count(model: Model = PAPER_MODEL) -> Derivation:
    """K(D) = Σ 1 - (1 - p_j)^D, the mean number of coordinates that are active in some sample.

    >>> derive_seen_count().law.leading
    D**(1/(alpha1 + 1))*gamma(alpha1/(alpha1 + 1))
    """
    total = _sampling_sum(sympy.S.One, 1 - sympy.exp(-t), model)
    law = sum_asymptote(total, model.domain)
    definition = equation(K(D), _over_coordinates(1 - (1 - model.frequency) ** D))
    first = Step("Coordinates seen", definition, "A coordinate is seen if it is active in one of D samples or more.")
    return Derivation((first, *_sampling_steps(K(D), total, law, model)), law)


@derived_once
def derive_unseen_loss(model: Model = PAPER_MODEL) -> Derivation:
    """L_U(D) = Σ λ_j (1 - p_j)^D, the variance of the coordinates that no sample shows.

    >>> derive_unseen_loss().law.exponent
    -(alpha1 + alpha2 + 1)/(alpha1 + 1)
    """
    total = _sampling_sum(model.variance, sympy.exp(-t), model)
    law = sum_asymptote(total, model.domain)
    definition = equation(L_U(D), _over_coordinates(model.variance * (1 - model.frequency) ** D))
    first = Step("Unseen loss", definition, "Nothing is learnt about a coordinate that is never active.")
    last = Step("Data exponent", equation(alpha_D, -law.exponent))
    return Derivation((first, *_sampling_steps(L_U(D), total, law, model), last), law)


@derived_once
def derive_capacity_loss(model: Model = PAPER_MODEL) -> Derivation:
    """L_N = Nκ, where Σ λ_j/(λ_j + κ) = N: the deterministic equivalent of the best readout of N random features.

    >>> -derive_capacity_loss().law.exponent
    alpha1 + alpha2 + 1
    """
    x = sympy.Symbol("x", positive=True)  # 1/κ, the large parameter
    total = PowerSum(j, x, sympy.S.One, model.variance, sympy.Lambda(t, t / (1 + t)))
    count = sum_asymptote(total, model.domain)
    inverse = invert(count, N, model.domain)
    law = dominant_balance(N / inverse.expression, N, model.domain)
    law = replace(law, correction_exponent=inverse.correction_exponent)
    constant, _, integral = continuum_limit(total, model.domain)
    steps = (
        Step(
            "Resolution",
            equation(N, _over_coordinates(model.variance / (model.variance + kappa))),
            "N random features resolve the variances above κ, and leave a loss of Nκ, up to O(1/N).",
        ),
        Step("Continuum limit", Asymptotic(N, constant, kappa**-count.exponent, integral), "With t = λ_j / κ."),
        Step("Mellin transform", Asymptotic(N, count.prefactor, kappa**-count.exponent)),
        Step("Leading term", law.statement(L_N(N)), "Solve for κ and multiply by N."),
        Step("First correction", law.corrected_statement(L_N(N)), _CORRECTION_NOTE),
        Step("Capacity exponent", equation(alpha_N, -law.exponent)),
    )
    return Derivation(steps, law)


def _unlearned(variances: tuple[sympy.Expr, ...], squares: tuple[sympy.Expr, ...]) -> sympy.Expr:
    """tr Λ(I - P) for two coordinates, where P projects on the one sample that holds both."""
    sample = sympy.Matrix([sympy.sqrt(square) for square in squares])
    projector = sample * sample.T / sample.dot(sample)
    return sympy.factor((sympy.diag(*variances) * (sympy.eye(2) - projector)).trace())


def _pair_sum(model: Model, frequency: Asymptote, point: Point) -> Curve:
    """The mean loss on confounded pairs, added up from the model's own p_j and λ_j, in logarithms."""
    p, variance = numeric(model.frequency, point, j), numeric(model.variance, point, j)
    c, b = value_at(frequency.prefactor, point), value_at(-frequency.exponent, point)

    def total(samples: Real) -> Real:
        rule = [(w, p(node), variance(node)) for node, w in summation_rule((c * samples) ** (1 / b), b) if w > 0]
        rows = [(w * q * ctx.exp((samples - 1) * ctx.log1p(-q)), q, v) for w, q, v in rule if q < 1]
        once, rate, marginal = np.array([[float(ctx.ln(value)) for value in row] for row in rows]).T
        square = marginal - rate
        terms = once[:, None] + once + marginal[:, None] + square - np.logaddexp(square[:, None], square)
        return samples * ctx.exp(np.logaddexp.reduce(terms, axis=None))

    return total


@derived_once
def derive_bayes_gap(model: Model = PAPER_MODEL) -> Derivation:
    """(L_B - L_U)/L_U, the Bayes loss's relative excess over the unseen loss.

    It comes from pairs of coordinates that are each seen once, in the same sample. Only the order of the correction
    is derived: K/D from larger clusters, or 1/K from the pairs i = j that the integral counts, whichever is larger.

    >>> derive_bayes_gap().law.exponent
    -alpha1/(alpha1 + 1)
    """
    unseen, seen = derive_unseen_loss(model).law, derive_seen_count(model).law
    frequency = dominant_balance(model.frequency, j, model.domain)
    variance = dominant_balance(model.variance, j, model.domain)
    rates = p_i, p_j = sympy.symbols("p_i p_j", positive=True)
    lambdas, amplitudes = sympy.symbols("lambda_i lambda_j", positive=True), sympy.symbols("a_i a_j", positive=True)
    left = _unlearned(lambdas, tuple(a**2 for a in amplitudes))

    # To leading order a_j² = λ_j / p_j is a power of p_j.
    steepness = sympy.Dummy("c", real=True)
    squares = {a: sympy.sqrt(p**steepness) for a, p in zip(amplitudes, rates, strict=True)}
    in_rates = left.xreplace(squares | {v: p ** (steepness + 1) for v, p in zip(lambdas, rates, strict=True)})
    constant, exponent, integral = pair_asymptote(p_i * p_j * in_rates, rates, D, frequency)
    ratio = sympy.factor(variance.exponent / frequency.exponent)
    scale = variance.prefactor * frequency.prefactor**-ratio
    constant, exponent = (tidy(part.subs(steepness, ratio - 1)) for part in (scale * constant, exponent + 1))
    integral = sympy.Integral(tidy(integral.function.subs(steepness, ratio - 1)), *integral.limits)

    relative = tidy(constant / unseen.prefactor)
    order = sympy.Max(sympy.factor(seen.exponent - 1), -seen.exponent)
    law = Asymptote(D, relative * integral, sympy.factor(exponent - unseen.exponent), sympy.S.Zero, order)
    unrelative = replace(law, prefactor=constant * integral, exponent=exponent)
    parameters = (model.frequency * model.squared_amplitude).free_symbols - {j}
    confirm_asymptote("the Bayes gap", unrelative, lambda at: _pair_sum(model, frequency, at), model.domain, parameters)
    loss, chance, shape = sympy.symbols("l_ij P_ij I")
    steps = (
        Step("Confounded pair", equation(loss, left), "The loss left on two coordinates seen only in one sample."),
        Step("Its probability", Asymptotic(chance, D * p_i * p_j, sympy.exp(-D * (p_i + p_j)))),
        Step("Sum over pairs", Asymptotic(L_B(D) - L_U(D), constant, shape, D**exponent)),
        Step("Shape integral", equation(shape, integral), "Over y, the logarithm of the ratio of the two frequencies."),
        Step("Relative excess", Asymptotic(L_B(D) / L_U(D) - 1, relative, shape, D**law.exponent)),
    )
    return Derivation(steps, law)
