"""Laws in two sizes: on a grid, along a path and under a budget, on made-up losses whose truth is known."""

import math

import numpy as np
import pytest

from slopecheck.verify import (
    BudgetSweep,
    Claim,
    ComputeOptimal,
    GridSweep,
    JointLaw,
    PowerLaw,
    Runner,
    Sweep,
    load_claims,
    run_claims,
)
from slopecheck.verify.claims.mutation import judge_mutants
from slopecheck.verify.claims.plan import plan_claim

SIZES = {"N": [4**k for k in range(2, 8)], "D": [4**k for k in range(2, 8)]}
BUDGETS = [10.0**k for k in range(4, 12)]


def noise(seed):
    return 1 + 0.005 * math.sin(seed)


def additive(N, D, seed, a=0.5, b=0.75):
    return (2 * N**-a + 7 * D**-b) * noise(seed)


def judged(check, **parameters):
    return run_claims(Claim("it", check, parameters={"a": 0.5, "b": 0.75} | parameters)).claims[0]


def on_grid(prediction, experiment=additive, **options):
    return JointLaw(prediction, GridSweep(experiment, SIZES, 8), **options)


@pytest.mark.parametrize(
    ("prediction", "status"),
    [
        ("N^-a + D^-b", "supported"),
        ("2*N^-a + 7*D^-b", "supported"),
        ("N^-a + D^-0.9", "refuted"),
        ("N^-0.4 + D^-b", "refuted"),
        ("3*N^-a + D^-b", "refuted"),
    ],
)
def test_each_exponent_and_each_stated_prefactor_is_judged_on_a_grid(prediction, status):
    assert judged(on_grid(prediction)).status == status


@pytest.mark.parametrize(
    ("prediction", "loss"),
    [
        ("N^-a + D^-b", lambda N, D: math.hypot(2 * N**-0.5 * (1 + 8 / N), 7 * D**-0.75)),
        ("0.01 + N^-a + D^-b", lambda N, D: 0.01 + 2 * N**-0.5 + 7 * D**-0.75),
        ("N^-a * D^-b", lambda N, D: N**-0.5 * D**-0.75),
        ("N^-a + log(D)*D^-b", lambda N, D: 2 * N**-0.5 + math.log(D) * D**-0.75),
    ],
)
def test_true_laws_of_other_forms_are_measured(prediction, loss):
    found = judged(on_grid(prediction, lambda N, D, seed: loss(N, D) * noise(seed)))
    assert found.status != "refuted"
    for (low, high), truth in [(found.interval, -0.5), (found.links[0].interval, -0.75)]:
        assert truth - 0.1 < low < truth + 1e-3
        assert truth - 1e-3 < high < truth + 0.1


def test_a_term_that_never_shows_is_not_judged_either_way():
    found = judged(on_grid("N^-a + D^-b", lambda N, D, seed: (N**-0.5 + 1e-6 * D**-0.3) * noise(seed)))
    assert found.status == "inconclusive"


def test_an_exact_value_in_two_sizes_gives_the_law_and_can_fail():
    assert judged(on_grid(None, exact="2*N^-a + 7*D^-b")).status == "supported"
    wrong = judged(on_grid(None, exact="2*N^-a + 9*D^-b"))
    assert (wrong.status, "exact value against measurement" in wrong.reason) == ("refuted", True)
    slip = judged(on_grid("N^-a + D^-0.76", exact="2*N^-a + 7*D^-b"))
    assert (slip.status, "asymptote against exact value" in slip.reason) == ("refuted", True)


@pytest.mark.parametrize(
    "experiment",
    [
        lambda first, second, own_seed, a: additive(first, second, own_seed, a),
        lambda size, own_seed, D, a: additive(size, D, own_seed, a),
        lambda seed, D, N, a: additive(N, D, seed, a),
    ],
)
def test_an_experiment_takes_its_sizes_by_position_or_by_name(experiment):
    law = PowerLaw("N^-a", Sweep(experiment, [4**k for k in range(2, 12)], 4), along={"D": "N^2"})
    assert judged(law, a=0.3).estimate == pytest.approx(-0.3, abs=0.01)


@pytest.mark.parametrize(("path", "exponent"), [("N^(1/3)", -0.25), ("N^2", -0.5)])
def test_a_path_decides_which_term_rules(path, exponent):
    def whole(N, D, seed):
        return additive(N, range(D).stop, seed)

    sweep = Sweep(whole, [4**k for k in range(3, 9)], 8)
    found = judged(PowerLaw("2*N^-a + 7*D^-b", sweep, "2*N^-a + 7*D^-b", along={"D": path}))
    assert (found.status, found.predicted) == ("supported", pytest.approx(exponent))


FRONTIER = {"loss": "C^(-a*b/(a + b))", "N": "C^(b/(a + b))", "D": "C^(a/(a + b))"}


def under_budget(prediction=FRONTIER, experiment=additive, cost="6*N*D", **design):
    design = {"window": (1 / 100, 1), "trials": 16} | design
    return ComputeOptimal(prediction, BudgetSweep(experiment, cost, BUDGETS, **design), correction="none")


def test_both_sizes_and_the_loss_are_measured_under_a_budget():
    found = judged(under_budget())
    assert found.status == "supported"
    measured = [found.estimate, *(link.estimate for link in found.links[1:])]
    assert measured == pytest.approx([-0.3, 0.6, 0.4], abs=0.005)
    plan = plan_claim(Claim("it", under_budget(), parameters={"a": 0.5, "b": 0.75}), {})
    assert [mutant.status for mutant in judge_mutants(plan, Runner())] == ["refuted"] * 6


def test_windows_that_follow_a_wrong_law_do_not_bring_it_back():
    found = judged(under_budget(FRONTIER | {"N": "4*C^0.52"}))
    assert found.status == "refuted"
    assert found.links[1].estimate == pytest.approx(0.6, abs=0.01)


@pytest.mark.parametrize("wrong", ["C^0.35", "C^0.8"])
def test_a_law_whose_windows_miss_the_minima_is_refuted_where_they_are(wrong):
    found = judged(under_budget(FRONTIER | {"N": wrong}))
    assert (found.status, found.links[1].estimate) == ("refuted", pytest.approx(0.6, abs=0.01))
    assert all(", move " in sweep.name for sweep in found.sweeps)


def test_a_true_law_with_the_wrong_constant_is_supported_once_its_windows_have_moved():
    found = judged(under_budget(window=(1 / 2, 8)))
    assert (found.status, any("fresh seeds" in note for note in found.notes)) == ("supported", True)


def test_an_experiment_need_not_work_where_the_windows_move():
    def only_wide(N, D, seed):
        return additive(N, D, seed) if N / (6 * N * D) ** 0.6 > 1.9 else 1 / 0

    assert "towards smaller N" in judged(under_budget(experiment=only_wide, window=(2, 16))).advice


def test_a_window_that_misses_the_minimum_says_where_to_move():
    found = judged(under_budget(window=(2, 16), around=FRONTIER["N"]))
    assert (found.status, "towards smaller N" in found.advice) == ("inconclusive", True)


def test_budgets_at_which_the_cost_has_another_form_are_left_out():
    law = {"loss": "C^(-1/3)", "N": "464*C^(1/6)"}
    sweep = BudgetSweep(
        lambda N, D, seed: (5e7 / N**2 + D**-0.5) * noise(seed), "N*D*min(N, D)", [10.0**k for k in range(13, 33, 2)]
    )
    found = judged(ComputeOptimal(law, sweep, judged=["loss", "N"], correction="none"))
    assert found.status == "supported"
    assert any("another form" in note for note in found.notes)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: on_grid("N^-a"), "no power of D"),
        (lambda: on_grid("N^-a + D^-c"), "not a known name"),
        (lambda: on_grid("N^-a + D^-b", rivals={"product": "N^-a * D^-b"}), "other terms"),
        (lambda: on_grid("N^-a + D^-b", lambda N, seed: 1), "it gets N, D and a seed"),
        (lambda: on_grid("N^-a + D^-b", lambda N, D, seed: -1.0), "not positive"),
        (lambda: GridSweep(additive, {"N": [1, 2, 3]}), "name two"),
        (lambda: GridSweep(additive, {"N": [1, 2, 3], "D": [1, 2]}), "3 or more"),
        (lambda: under_budget(cost="6*N"), "does not depend on D"),
        (lambda: under_budget({"loss": "1/C"}), "no law for N"),
        (lambda: under_budget({"los": "1/C"}), "did you mean 'loss'"),
        (lambda: under_budget(window=(4, 1)), "rising"),
        (lambda: under_budget(window=(1e-9, 1e-8)), "larger ones"),
        (lambda: PowerLaw("1/N", Sweep(additive, [2, 4, 8]), along={"D": "4 - N"}), "not positive"),
    ],
)
def test_bad_input_names_its_cause(make, message):
    with pytest.raises(ValueError, match=message):
        judged(make())


def test_the_three_kinds_in_a_claim_file(tmp_path):
    (tmp_path / "sim.py").write_text(
        "import math\ndef loss(N, D, seed, a):\n    return (2 * N**-a + 7 * D**-0.75) * (1 + 0.005 * math.sin(seed))\n"
    )
    shared = 'experiment = "sim.py:loss"\nx = ["N", "D"]\ntrials = 8\n'
    (tmp_path / "laws.toml").write_text(
        f"""[parameters]\na = 0.5
[[claim]]\nid = "grid"\n{shared}prediction = "N^-a + D^(-3/4)"\nsizes = {{ D = {SIZES["D"]}, N = {SIZES["N"]} }}
[[claim]]\nid = "path"\n{shared}slope = "-a"\nsizes = {{ N = {SIZES["N"]} }}\nalong = {{ D = "N^2" }}\ncorrection = 1
[[claim]]\nid = "budget"\n{shared}prediction = {{ loss = "C^-0.3" }}\njudged = "loss"\naround = "C^0.6/10"
cost = "6*N*D"\nbudgets = {BUDGETS}
[[claim]]\nid = "built-in"\nexperiment = "sparse.student-loss"\nx = "D"\nalong = {{ N = "4*D" }}\nslope = -2
sizes = [16, 64, 256, 1024, 4096]\ncorrection = "none"\nexpected = "refuted"
"""
    )
    found = run_claims(load_claims(tmp_path / "laws.toml")).claims
    assert [claim.status for claim in found] == ["supported"] * 3 + ["refuted"]
    assert np.isclose(found[0].predicted, -0.5)


def off_near_the_diagonal(N, D, seed):
    return additive(N, D, seed) * (1.5 if N == D else 1)


@pytest.mark.parametrize(
    ("prediction", "where", "status"),
    [
        ("2*N^-a + 7*D^-b", lambda N, D: N != D, "supported"),
        ("2*N^-a + 7*D^-b", None, "refuted"),
        ("2*N^-a + 8*D^-b", lambda N, D: N != D, "refuted"),
        ("N^-a + 7*D^-b", lambda N, D: N != D, "refuted"),
    ],
)
def test_a_law_is_judged_as_it_is_written_at_each_point_that_is_kept(prediction, where, status):
    sweep = GridSweep(off_near_the_diagonal, SIZES, 8, where=where)
    found = judged(JointLaw(prediction, sweep, pointwise=True, rivals={"slower": "2*N^-0.4 + 7*D^-b"}))
    assert (found.status, found.predicted, [rival.status for rival in found.rivals]) == (status, 1, ["refuted"])
    assert sum(len(sweep.sizes) for sweep in found.sweeps) == (30 if where else 36)
    if where is None:
        assert found.estimate == pytest.approx(1.5, rel=0.01)


def test_a_fit_uses_only_the_points_that_are_kept():
    found = judged(JointLaw("N^-a + D^-b", GridSweep(off_near_the_diagonal, SIZES, 8, where=lambda N, D: N != D)))
    assert found.status == "supported"


@pytest.mark.parametrize(("where", "message"), [("N < D", "not a function"), (lambda N, D: False, "keeps no pair")])
def test_a_bad_choice_of_points_is_refused(where, message):
    with pytest.raises(ValueError, match=message):
        GridSweep(additive, SIZES, where=where)
