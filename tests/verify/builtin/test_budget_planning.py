import runpy
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from slopecheck.numerics.sparse.experiments import student_loss
from slopecheck.numerics.sparse.model import SparseModel
from slopecheck.theory.sparse.model import D, N
from slopecheck.verify.builtin.sparse.commands import planning
from slopecheck.verify.core.errors import InputError


@pytest.fixture(autouse=True)
def small_sweep(monkeypatch):
    monkeypatch.setattr(planning, "MOST_SEEN", 120)
    monkeypatch.setattr(planning, "EFFORT", 200)


def trained(N, D, trials=20, model=SparseModel()):  # noqa: B008
    return np.exp(np.mean([np.log(student_loss(D, seed, N=N, model=model)) for seed in range(trials)]))


def test_a_plan_beyond_the_sweep_gets_its_loss_and_beats_its_neighbours():
    plan = planning.plan_budget(Fraction(10**8), {})
    N, D = plan.best.N, plan.best.D
    assert plan.measured_budget < 1e7
    assert 0.999e8 < N * N * D <= 1e8
    loss = trained(N, D)
    assert plan.best.loss == pytest.approx(loss, rel=0.1)
    for width in (round(0.7 * N), round(1.4 * N), plan.other.N):
        assert trained(width, 10**8 // width**2, trials=8) > 1.1 * loss


def test_the_wide_side_is_chosen_where_it_is_lower_and_the_cost_is_respected():
    plan = planning.plan_budget(Fraction(10**40), {"alpha1": Fraction(3)}, 6 * N * D)
    assert 1.2 * plan.best.peak_N < plan.best.N
    assert plan.other.peak_N > plan.other.N
    assert 0.999e40 < 6 * plan.best.N * plan.best.D <= 10**40


def test_the_command_takes_the_budget_either_way(cli):
    plan = cli("derive", "sparse", "--budget", "1e6", "--json").json["plan"]
    assert plan["measured_budget"] == plan["budget"] == 1e6
    assert plan["N"] < 0.7 * plan["peak_N"]
    text = cli("derive", "sparse", "--set", "C=1e6")
    assert f"N*   = {plan['N']}\n  D*   = {plan['D']:,}\n" in text.out
    assert not text.err
    assert "plan" not in cli("derive", "sparse", "--json").json


def test_a_plan_as_latex():
    best, other = planning.Allocation(50, 10**12, 2e-9, 100), planning.Allocation(90, 10**11, 3e-9, 45)
    latex = planning.BudgetPlan(1e15, "1", "3/10", best, other, 1e8, 300, 0, "Off by 3%.").as_latex()
    assert r"N^* = 50, \quad D^* = 1.0 \cdot 10^{12}" in latex
    assert r"3\%" in latex


@pytest.mark.parametrize(
    ("budget", "given", "message"),
    [
        (0, {}, "positive"),
        (float("inf"), {}, "at most"),
        (100, {}, "too small"),
        (10**9, {"alpha1": Fraction(-1, 2)}, "above 0"),
        (10**9, {"alpha1": Fraction(1, 20)}, "no quick sweep"),
        (10**9, {"alpha2": Fraction(-3)}, "set both"),
    ],
)
def test_a_plan_that_cannot_be_measured_is_refused(budget, given, message):
    with pytest.raises(InputError, match=message):
        planning.plan_budget(budget, given)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sparse", "--budget", "lots"], "not a number"),
        (["sparse", "--budget", "1e6", "--set", "C=1e7"], "use one"),
        (["spectral", "--budget", "1e6"], "no compute frontier"),
        (["sparse", "--budget", "1e6", "--cost", "max(N*N, D)", "--set", "alpha1=1"], "use a product"),
    ],
)
def test_bad_budgets_exit_with_one_line(cli, arguments, message):
    outcome = cli("derive", *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_the_reduced_protocol_shows_the_peak_flattening_the_fit(capsys):
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "authors_protocol.py"))["main"](["--reduced"])
    rows = {
        line[:44].strip(): float(line[44:].split()[0])
        for line in capsys.readouterr().out.splitlines()
        if line[:2] == "  "
    }
    assert rows["dense N"] == pytest.approx(2.3, abs=0.2)
    assert rows["sparse N"] < rows["α_N shared by three sweeps"] < rows["measured, sparse N ≤ K/5 only"] - 0.1
    assert rows["α_D on sparse data"] == pytest.approx(1.15, abs=0.2)
