import math

import numpy as np
import pytest
import sympy
from sympy import Rational, gamma, pi, sin

from slopecheck.theory import Domain, TheoryError
from slopecheck.theory.general.asymptotics.regimes import confirmation
from slopecheck.theory.sparse import descent, exact, frontier, laws, surface
from slopecheck.theory.sparse.model import C, D, Model, N, alpha1, alpha2, eta, j, variance_when_active_model

a, b, s = alpha1 + alpha2 + 1, alpha1 + 1, alpha1 + alpha2 + 2
DEFAULTS = {alpha1: 1, alpha2: Rational(3, 10)}


def same(left, right):
    """Equal at two unremarkable points of the spike phase, to 25 digits."""
    points = [(Rational(17, 7), Rational(-23, 11)), (Rational(9, 13), Rational(-14, 11))]
    gaps = [sympy.sympify(left - right).subs({alpha1: u, alpha2: v, eta: Rational(3, 7)}) for u, v in points]
    return all(abs(gap.evalf(30, chop=True)) < 1e-25 for gap in gaps)


def parts(law):
    return law.prefactor, law.exponent, law.correction, law.correction_exponent


@pytest.mark.parametrize(
    ("derive", "expected"),
    [
        (laws.derive_seen_count, (gamma(1 - 1 / b), 1 / b, -1 / (2 * gamma(1 - 1 / b)), -1 / b)),
        (laws.derive_unseen_loss, (gamma(a / b) / b, -a / b, -(a / b) * (a / b + 1) / 2, -1)),
        (laws.derive_capacity_loss, ((pi / s / sin(pi / s)) ** s, -a, -s / 2, -1)),
        (surface.derive_peak, (gamma(1 - 1 / b), 1 / b, 1 / (2 * gamma(1 - 1 / b)), -1 / b)),
    ],
)
def test_the_laws(derive, expected):
    assert all(map(same, parts(derive().law), expected))


@pytest.mark.parametrize("at", [(1, Rational(3, 10)), (Rational(1, 5), -1), (6, 3)])
@pytest.mark.parametrize(
    ("derive", "quantity"),
    [
        (laws.derive_seen_count, exact.seen_count),
        (laws.derive_unseen_loss, exact.unseen_loss),
        (laws.derive_capacity_loss, exact.capacity_loss),
    ],
)
def test_the_correction_is_what_the_exact_sum_leaves(derive, quantity, at):
    law, size = derive().law, 10**24
    values = {alpha1: at[0], alpha2: at[1], law.variable: size}
    excess = sympy.Float(quantity(*map(float, at), size, digits=40), 40) / law.leading.subs(values).evalf(40) - 1
    assert float(excess / law.relative_correction.subs(values)) == pytest.approx(1, abs=1e-3)


def test_the_variance_when_active_reading_gives_other_exponents():
    model = variance_when_active_model()
    assert same(laws.derive_capacity_loss(model).law.exponent, -(2 * alpha1 + alpha2 + 2))
    assert same(laws.derive_unseen_loss(model).law.exponent, -(2 * alpha1 + alpha2 + 2) / b)


def test_a_constant_factor_in_the_frequencies_rescales_D():
    c = sympy.Symbol("c", positive=True)
    model = Model(frequency=c * j**-b, domain=Model().domain.assuming(c < 1))
    law = laws.derive_unseen_loss(model).law
    assert same(law.prefactor.subs(c, Rational(1, 3)), gamma(a / b) / b * 3 ** (a / b))


def test_shifted_frequencies_lose_the_first_coordinates():
    law = laws.derive_seen_count(Model(frequency=(j + 5) ** -b)).law
    assert same(law.prefactor * law.correction, Rational(-11, 2))


def test_a_mixture_needs_an_assumption_on_which_part_wins():
    c = sympy.Symbol("c", real=True)
    mixture = (j**-2 + j**-c) / 2
    assert laws.derive_seen_count(Model(mixture, j**-3, Domain((c > 1, c < 1.4)))).law.exponent == 1 / c
    with pytest.raises(TheoryError, match="cannot tell"):
        laws.derive_seen_count(Model(mixture, j**-3, Domain((c > 1,))))


def test_the_bayes_gap_against_a_sum_over_pairs():
    law, size = laws.derive_bayes_gap().law, 10**4
    index = np.arange(2.0, 3000)
    p, variance = index**-2, index**-3.3
    once, square = p * (1 - p) ** (size - 1), variance / p
    loss = (np.outer(variance, square) + np.outer(square, variance)) / np.add.outer(square, square)
    gap = size * (once @ loss @ once) / 2 / float(exact.unseen_loss(1, 0.3, size))
    assert same(law.exponent, 1 / b - 1)
    assert float(law.leading.subs({**DEFAULTS, D: size}).evalf(6)) == pytest.approx(gap, rel=0.005)


def test_the_branch_and_the_combined_law():
    assert sympy.cancel(surface.derive_student_branch().result - (N - 1) / (N - surface.K - 1)) == 0
    combined = surface.derive_combined_law().result.subs({**DEFAULTS, N: 10**5, D: 10**10})
    limits = exact.capacity_loss(1, 0.3, 10**5) + exact.unseen_loss(1, 0.3, 10**10)
    assert float(combined) == pytest.approx(float(limits), rel=1e-4, abs=0)


def test_the_phases():
    phases = surface.derive_phases()
    assert (phases.two_exponents, phases.spikes) == (alpha1 > 0, alpha2 < -1)
    assert [phases.data_exponent.subs({alpha1: u, alpha2: 2}) for u in (-1, 0, 1)] == [2, 3, 2]
    assert [bool(phases.defined.subs({alpha1: u, alpha2: v})) for u, v in ((-1, 1), (-2, 5), (1, -2))] == [1, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((), (1 / (alpha1 + 3), b / (alpha1 + 3), a / (alpha1 + 3))),
        ((6 * N * D,), (1 / (alpha1 + 2), b / (alpha1 + 2), a / (alpha1 + 2))),
        ((D * N**2 + N**3,), (1 / (alpha1 + 3), b / (alpha1 + 3), a / (alpha1 + 3))),
        ((frontier.LEAST_SQUARES_COST, Rational(-1, 2)), (Rational(1, 3), Rational(1, 3), (2 * alpha2 + 1) / 6)),
    ],
)
def test_the_frontier(arguments, expected):
    best = frontier.derive_frontier(*arguments)
    assert all(map(same, (best.features.exponent, best.samples.exponent, best.alpha_C), expected))


def test_the_combined_law_puts_its_optimum_on_the_peak():
    best = frontier.derive_frontier()
    ratio = best.features.leading / laws.derive_seen_count().law.leading.subs(D, best.samples.leading)
    assert float(ratio.subs({**DEFAULTS, C: 10**9})) == pytest.approx(0.98, abs=0.005)


def test_the_trend():
    trend = frontier.derive_frontier_trend()
    assert same(trend.derivative, (2 - alpha2) / (alpha1 + 3) ** 2)
    assert (trend.rises, trend.rises_at_fixed_alpha_N) == (alpha2 < 2, False)
    assert frontier.derive_frontier_trend(6 * N * D).rises == (alpha2 < 1)


def test_descent_thresholds_and_rates():
    gd, nesterov, beta, h = descent.derive_gd_stability(), descent.derive_nesterov_stability(), descent.beta, descent.h
    assert (gd.threshold, gd.rate) == (2, abs(1 - h))
    assert sympy.simplify(nesterov.threshold - (2 + 2 * beta) / (1 + 2 * beta)) == 0
    assert float(nesterov.rate.subs({beta: 0.9, h: 0.5})) == pytest.approx(math.sqrt(0.9 * 0.5))


def test_nu():
    law, g = descent.derive_spike_probability().law, -alpha2 - 1
    assert same(law.exponent, -a / g)
    assert same(law.prefactor, (eta / 2) ** (alpha1 / g) / alpha1)
    leading = law.leading.subs({alpha1: 3, alpha2: Rational(-5, 2), eta: Rational(1, 2), D: 10**12})
    assert float(exact.spike_probability(3, -2.5, 0.5, 10**12) / float(leading)) == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize("derive", [laws.derive_unseen_loss, descent.derive_spike_probability])
def test_a_law_that_its_direct_sum_contradicts_is_not_returned(monkeypatch, derive):
    honest = confirmation.estimate
    monkeypatch.setattr(confirmation, "estimate", lambda *arguments: [1.001 * x for x in honest(*arguments)])
    with pytest.raises(TheoryError, match="fails its numerical check"):
        derive.__wrapped__()


def test_steps_read_as_mathematics():
    step = next(step for step in laws.derive_seen_count().steps if step.name == "Leading term")
    assert step.text == "K(D) ~ gamma(alpha1/(alpha1 + 1)) * D^(1/(alpha1 + 1))"
    assert step.latex.startswith(r"K{\left(D \right)} \sim \Gamma")
    assert laws.derive_seen_count() is laws.derive_seen_count(model=Model())
