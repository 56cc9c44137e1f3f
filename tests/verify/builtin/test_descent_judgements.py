"""Each judgement of the claims about descent and ReLU features can fail."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from slopecheck.verify import InputError
from slopecheck.verify.builtin.sparse import relu
from slopecheck.verify.builtin.sparse.descent import failure
from slopecheck.verify.builtin.sparse.descent.clipping import GD_CLIPPING, SWEEP
from slopecheck.verify.builtin.sparse.descent.stability import GD_STABILITY, ORDINARY, SPIKED
from slopecheck.verify.claims.plan import plan_claim
from slopecheck.verify.running.runner import Runner
from slopecheck.verify.running.sweep import Trials


def measured(sweep, sizes, trials):
    with Runner() as runner:
        return runner.run(replace(sweep, sizes=sizes, trials=trials), 0)


def altered(trials, output, change):
    return replace(trials, outputs={**trials.outputs, output: change(trials[output])})


def made_up(sizes, **outputs):
    return Trials(np.array(sizes, dtype=float), np.arange(len(sizes)), outputs)


def broken(finding):
    return [link.name for link in finding.links if link.status == "fails"]


@pytest.fixture(scope="module")
def stability():
    plan = plan_claim(GD_STABILITY, {})
    return plan, measured(plan.sweeps[0], [8], 8)


@pytest.mark.parametrize(
    ("output", "change", "link"),
    [
        ("GD critical step", lambda steps: 1.1 * steps, "GD: threshold"),
        ("GD rate", lambda rates: 1.3 * rates, "GD: rate of convergence"),
        ("GD distances", lambda path: np.maximum(path, 5e-8), "GD: minimum norm below the threshold"),
        ("Nesterov distances", lambda path: 1.001 * path, "Nesterov: closed-form path"),
        ("Nesterov diverges above", lambda flags: 0 * flags, "Nesterov: divergence above it"),
    ],
)
def test_each_link_of_stability_breaks_alone(stability, output, change, link):
    plan, trials = stability
    assert broken(plan.check.judge({ORDINARY: altered(trials, output, change)}, plan.settings)) == [link]


def test_the_population_rival_stands_where_it_is_right(stability):
    plan, trials = stability
    data = {SPIKED: altered(trials, "GD critical step", lambda steps: 2 + steps / 1000)}
    standing = [rival.name for rival in plan.check.judge(data, plan.settings).rivals if rival.status == "supported"]
    assert standing == ["the population's spectrum sets GD's threshold"]


def test_clipping_is_refuted_by_one_run_over_the_bound_and_undecided_if_nothing_escapes():
    plan = plan_claim(GD_CLIPPING, {})
    trials = measured(plan.sweeps[0], [200.0], 16)

    def status(output, change):
        return plan.check.judge({SWEEP: altered(trials, output, change)}, plan.settings).status

    assert status("first loss", lambda losses: losses) == "supported"
    assert status("clipped highest loss", lambda losses: np.where(losses == losses.max(), 3, 1) * losses) == "refuted"
    assert status("plain highest loss", lambda losses: 0 * losses) == "inconclusive"
    assert status("large eigenvalues", lambda counts: 2 * counts) == "inconclusive"


@pytest.mark.parametrize(("bias", "status"), [(1.0, "supported"), (1.3, "refuted")])
def test_a_biased_sampler_is_caught(bias, status):
    settings, rng = failure.NU.settings({}), np.random.default_rng(0)
    sizes = np.repeat(failure.PLAIN_SIZES, 50)
    data = {
        failure.PLAIN: made_up(sizes, value=rng.normal(1, 0.1, 150) / sizes),
        failure.WEIGHTED: made_up(sizes, value=rng.normal(bias, 0.02, 150) / sizes),
    }
    assert failure.sampler_check(settings).judge(data, settings).status == status


@pytest.mark.parametrize(
    ("eigenvalues", "diverges", "status"),
    [([1, 5], [0, 1], "supported"), ([1, 5], [0, 0], "refuted"), ([1, 3], [0, 0], "inconclusive")],
)
def test_real_runs_must_confirm_both_outcomes(eigenvalues, diverges, status):
    settings = failure.NU.settings({})
    runs = made_up([32], **{"largest eigenvalue": np.array([eigenvalues]), "diverges": np.array([diverges])})
    assert failure.outcome_check(settings).judge({failure.RUNS: runs}, settings).status == status


@pytest.mark.parametrize(("alpha1", "alpha2"), [("2", "-2"), ("3/2", "-2"), ("3", "-5/2")])
def test_the_sweep_of_nu_reaches_a_probability_of_1e_8(alpha1, alpha2):
    plan = plan_claim(failure.NU, {"alpha1": Fraction(alpha1), "alpha2": Fraction(alpha2)})
    assert plan.check.parts["Law"].exact.value(plan.sweeps[0].sizes[-1]) < 1e-8


def test_sizes_short_of_the_limit_refute_nothing():
    settings = failure.NU.settings({"D": Fraction(8)})
    assert failure.failure_law(settings).judge({}, settings).status == "inconclusive"


def test_a_step_of_zero_is_bad_input():
    with pytest.raises(InputError, match="eta > 0"):
        plan_claim(GD_CLIPPING, {"eta": Fraction(0)})


def test_nu_needs_growing_amplitudes():
    assert "alpha2 < -1" in plan_claim(failure.NU, {"alpha2": Fraction(3, 10)}).broken


@pytest.mark.parametrize(
    ("sparse", "linear", "status"),
    [
        (1.75, 2.3, "supported"),
        (1.0, 2.3, "refuted"),
        (2.5, 2.3, "refuted"),
        (1.0, 1.3, "inconclusive"),
        (2.28, 2.3, "inconclusive"),
    ],
)
def test_the_relu_gap_must_lie_between_none_and_the_linear_one(sparse, linear, status):
    plan, rng = plan_claim(relu.RELU, {}), np.random.default_rng(0)
    exponents = {f"{relu.SPARSE}, N": sparse, f"{relu.LINEAR}, N": linear}
    data = {}
    for sweep in plan.sweeps:
        slopes = rng.normal(exponents.get(sweep.name, 1.15), 0.05, (sweep.trials, 1))
        losses = np.array(sweep.arguments["sizes"], dtype=float) ** -slopes
        data[sweep.name] = made_up([1] * sweep.trials, **dict.fromkeys(["value", "minimum norm", "Nesterov"], losses))
    assert plan.check.judge(data, plan.settings).status == status
