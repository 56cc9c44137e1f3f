"""Each link of the chain can break on its own, and the verdict names the one that did."""

import math
from dataclasses import replace

import numpy as np
import pytest
import sympy

from slopecheck.verify import (
    AllOf,
    Claim,
    ExponentGap,
    FiniteSize,
    InputError,
    PowerLaw,
    Runner,
    Study,
    Sweep,
    check_slope,
    run_claims,
)
from slopecheck.verify.checks.limit import extrapolate
from slopecheck.verify.claims.mutation import judge_mutants
from slopecheck.verify.claims.plan import plan_claim
from slopecheck.verify.core.exit_status import exit_status
from slopecheck.verify.core.results import ClaimResult

n, k = sympy.symbols("n k", positive=True)
SIZES = [4 * 2**step for step in range(10)]


def smallest_of_n(size, seed):
    """The least of n uniform numbers, averaged over 64 draws. Its mean is 1/(n + 1)."""
    return np.random.default_rng(seed).random((64, size)).min(1).mean()


def width_of_mean(size, seed):
    return np.abs(np.random.default_rng(seed).standard_normal((64, size)).mean(1)).mean()


LAW = PowerLaw(1.0 / n, Sweep(smallest_of_n, SIZES, 24), exact=lambda size: 1 / (size + 1), variable=n)
ROOT_LAW = PowerLaw(sympy.sqrt(2 / sympy.pi / n), Sweep(width_of_mean, SIZES, name="mean"), correction="none")


def judged(check, **claim):
    return run_claims(Claim("mine", check, **claim)).claims[0]


def links(result):
    return {link.name: link.status for link in result.links}


def test_a_true_law_is_supported_with_every_link_and_rival():
    result = judged(replace(LAW, rivals={"root": n**-0.5, "halved": 1 / (2 * n), "the same": 1 / n}))
    assert result.status == "supported"
    assert result.interval[0] < -1 < result.interval[1]
    assert list(links(result).values()) == ["holds"] * 3
    assert [rival.status for rival in result.rivals] == ["refuted"] * 4
    assert [[series.label for series in plot.series] for plot in result.plots] == [
        ["measured", "exact value", "asymptote"]
    ] * 2


@pytest.mark.parametrize("wrong", [n**-1.1, n**-0.99, 2 / n, 1.02 / n])
def test_wrong_algebra_breaks_the_first_link_alone_and_never_moves_the_estimate(wrong):
    result = judged(replace(LAW, prediction=wrong))
    assert result.status == "refuted"
    assert "asymptote against exact value" in result.reason
    assert links(result)["exact value against measurement"] == "holds"
    assert result.estimate == pytest.approx(judged(LAW).estimate, abs=1e-6)


def test_a_wrong_model_breaks_the_second_link_alone():
    result = judged(replace(LAW, exact=lambda size: 1 / (size + 9)))
    assert result.status == "refuted"
    assert links(result)["asymptote against exact value"] == "holds"
    assert links(result)["exact value against measurement"] == "fails"


def test_an_approximation_is_allowed_its_stated_error():
    assert judged(replace(LAW, exact=FiniteSize(lambda size: 1 / size, "approximation", (1, 2)))).status == "supported"
    assert judged(replace(LAW, exact=lambda size: 1 / size)).status != "supported"


def noisy(curve):
    sweep = Sweep(lambda size, seed: curve(size) * np.random.default_rng(seed).normal(1, 0.02), SIZES)
    return {"sweep": sweep, "exact": curve}


@pytest.mark.parametrize(
    ("prediction", "curve"),
    [
        (2 / sympy.sqrt(n), lambda size: 2 / size**0.5 + 3000 / size),
        (2 / n, lambda size: 2 / (size + 1e6)),
        (2 / n, lambda size: 2 / size * (1 + 30 * size**-0.1)),
    ],
)
def test_sizes_that_are_far_from_the_limit_do_not_refute_a_true_law(prediction, curve):
    result = judged(PowerLaw(prediction, **noisy(curve)))
    assert result.status == "inconclusive"
    assert links(result)["exact value against measurement"] == "holds"


@pytest.mark.parametrize(("scale", "status"), [(3, "supported"), (3000, "refuted")])
def test_a_prefactor_inside_a_power_is_judged(scale, status):
    law = PowerLaw((scale / n) ** k, **noisy(lambda size: (3 / size) ** 0.7))
    assert judged(law, parameters={"k": 0.7}).status == status


@pytest.mark.parametrize(("claimed", "true"), [(1, 0), (0, 1), (1, 1)])
def test_a_logarithm_must_be_right_even_with_no_prefactor(claimed, true):
    result = judged(PowerLaw(sympy.log(n) ** claimed / n**4, **noisy(lambda size: math.log(size) ** true / size**4)))
    assert (result.status == "supported") == (claimed == true)


def test_an_experiment_that_ignores_its_seed_is_not_taken_for_noise_free():
    result = judged(replace(LAW, sweep=Sweep(lambda size, seed: smallest_of_n(size, size), SIZES)))
    assert result.status == "inconclusive"
    assert "use its seed" in result.notes[-1]


def test_a_crash_is_never_the_expected_verdict():
    result = judged(replace(LAW, sweep=Sweep(lambda size, seed: 1 / 0, SIZES)), expected="inconclusive")
    assert exit_status([result]) == 3


def test_a_tolerance_in_percent_is_refused():
    with pytest.raises(InputError, match="500% of the slope"):
        check_slope(SIZES, SIZES, slope=5, tolerance=5)


def test_a_rival_that_is_not_refuted_leaves_the_claim_inconclusive():
    result = judged(replace(LAW, rivals={"too near": n**-1.01}))
    assert result.status == "inconclusive"
    assert "too near" in result.reason


def test_too_little_data_is_inconclusive_with_advice():
    result = judged(replace(LAW, sweep=Sweep(smallest_of_n, SIZES[:4], 3)))
    assert result.status == "inconclusive"
    assert result.advice


def test_a_failed_trial_gives_no_verdict():
    result = judged(replace(LAW, sweep=Sweep(lambda size, seed: math.nan if size == 64 else 1 / size, SIZES)))
    assert result.status == "inconclusive"
    assert "at size 64 with seed" in result.reason


def test_parameters_reach_the_prediction_the_experiment_and_the_assumptions():
    sweep = Sweep(lambda size, seed, k: smallest_of_n(size, seed) * size ** (1 - k), SIZES)
    claim = Claim("mine", PowerLaw(n**-k, sweep, correction=(1, 2)), parameters={"k": "1"}, assumptions=[k < 3])
    inside, outside = (run_claims(claim, {"k": value}).claims[0] for value in ("5/2", 3))
    assert (inside.status, inside.predicted, inside.parameters) == ("supported", -2.5, {"k": "5/2"})
    assert outside.status == "out-of-domain"
    assert "k < 3" in outside.reason
    with pytest.raises(InputError, match="unknown parameter 'kk'"):
        run_claims(claim, {"kk": 1})


def test_an_assumption_that_sympy_takes_for_granted_still_bounds_the_domain():
    claim = Claim("mine", PowerLaw(n**-k, Sweep(smallest_of_n, SIZES)), parameters={"k": 1}, assumptions=[k > 0])
    (outside,) = run_claims(claim, {"k": -1}).claims
    assert (outside.status, [each.text for each in outside.assumptions]) == ("out-of-domain", ["k > 0"])
    assert plan_claim(replace(claim, check=lambda settings: claim.check), {"k": 0}).broken  # as from a Python file
    assert not plan_claim(claim, {}).broken
    assert not plan_claim(replace(claim, parameters={"k": -1}, assumptions=[k > 0]), {}).broken


@pytest.mark.parametrize(("gap", "status"), [(0.5, "supported"), (0.6, "refuted")])
def test_the_gap_between_two_exponents(gap, status):
    assert judged(ExponentGap(ROOT_LAW, LAW, gap, rivals={"none": 0})).status == status


def test_a_study_may_return_a_verdict_and_its_numbers_are_mutated():
    def decide(data, predicted):
        return check_slope(data["mean"].sizes, data["mean"]["value"], predicted["slope"], correction="none")

    claim = Claim("mine", Study([ROOT_LAW.sweep], decide, exponents={"slope": -0.5}))
    assert run_claims(claim).claims[0].status == "supported"
    assert [mutant.status for mutant in judge_mutants(plan_claim(claim, {}), Runner())] == ["refuted"] * 2
    with pytest.raises(InputError, match="returned None"):
        judged(Study([], lambda data, predicted: None))


def test_all_of_needs_every_part():
    assert judged(AllOf({"least": LAW, "mean": ROOT_LAW})).status == "supported"
    result = judged(AllOf({"least": LAW, "mean": replace(ROOT_LAW, prediction=n**-0.7)}))
    assert result.status == "refuted"
    assert "mean" in result.reason


@pytest.mark.parametrize(
    "sequence",
    [
        [1 + 1 / step for step in range(3, 10)],
        [1 + 0.97**step for step in range(7)],
        [1 + (-0.5) ** s for s in range(7)],
    ],
    ids=["like a logarithm", "slowly", "alternating"],
)
def test_a_slow_limit_is_never_mistaken_for_another(sequence):
    limit = extrapolate(sequence)
    assert abs(limit.value - 1) < 2 * limit.error < math.inf


@pytest.mark.parametrize(
    ("verdicts", "named", "code"),
    [
        ([("supported", "supported"), ("refuted", "refuted"), ("out-of-domain", "supported")], [], 0),
        ([("supported", "refuted")], [], 1),
        ([("inconclusive", "supported")], [], 3),
        ([("inconclusive", "supported"), ("refuted", "supported")], [], 1),
        ([("out-of-domain", "supported"), ("refuted", "supported")], ["0"], 2),
    ],
)
def test_exit_status(verdicts, named, code):
    claims = [ClaimResult(id=str(i), status=got, expected=want, reason="") for i, (got, want) in enumerate(verdicts)]
    assert exit_status(claims, named) == code
