"""The judgements of the claims on the trained student, on made-up losses whose truth is known."""

import math
from fractions import Fraction

import numpy as np
import pytest

from slopecheck.verify import Settings, Study, run_claims, unless_early
from slopecheck.verify.builtin.sparse import phases
from slopecheck.verify.builtin.sparse.scales import Scales, at_point
from slopecheck.verify.builtin.sparse.student import combined_law, double_descent, frontier, frontier_trend
from slopecheck.verify.builtin.sparse.student.fixed_compute import NARROW, WIDE, CurveLayout
from slopecheck.verify.builtin.sparse.student.surface import plan_surface
from slopecheck.verify.claims.plan import plan_claim
from slopecheck.verify.core.results import Finding, Link
from slopecheck.verify.running.sweep import Trials

DEFAULT = Settings({"alpha1": Fraction(1), "alpha2": Fraction(3, 10), "M": math.inf})


@pytest.fixture(scope="module")
def scales():
    return Scales.at(DEFAULT)


def made_up(sweeps, loss, rank=lambda D: D):
    """Trials of students in which the loss is a formula, with 2% of noise."""
    rng, data = np.random.default_rng(0), {}
    for sweep in sweeps:
        if sweep.name.startswith("students"):
            rows = np.array([loss(N, sweep.arguments["seconds"][N]) for N in sweep.sizes])
        else:
            widths = sweep.arguments.get("widths") or sweep.arguments["seconds"]
            rows = np.array([np.vectorize(loss)(widths[D], D) for D in sweep.sizes])
        losses, sizes = np.repeat(rows, sweep.counts, 0), np.repeat(np.array(sweep.sizes, dtype=float), sweep.counts)
        outputs = {"loss": losses * rng.lognormal(0, 0.02, losses.shape), "rank": np.array(list(map(rank, sizes)))}
        data[sweep.name] = Trials(sizes, np.arange(len(sizes)), outputs | {"value": outputs["loss"]})
    return data


def two_valleys(scales, alpha_C, narrow=1.0, wide=1.5, drift=0.0, at=0.7):
    """A loss whose curve at fixed compute has minima of these heights, at |log K/N| = at · (C/1e7)^drift."""

    def loss(N, D):
        u, budget = math.log(scales.seen(D) / N), N * D * min(N, D)
        x = min(max(abs(u), 0.01), 3) / (at * (budget / 1e7) ** drift)
        return (narrow if u > 0 else wide) * budget**-alpha_C * math.exp(x - 1) / x

    return loss


def judged(claim, loss, **parameters):
    plan = plan_claim(claim, {name: Fraction(value) for name, value in parameters.items()})
    return plan.check.judge(made_up(plan.sweeps, loss), plan.settings)


@pytest.mark.parametrize("alpha2", ["3/10", "-13/10", "-3/2", "-19/10"])
def test_every_point_spends_its_budget_and_the_judged_ones_have_fewer_features_than_samples(alpha2):
    settings = at_point(DEFAULT, Fraction(1), Fraction(alpha2))
    valleys = frontier.main_design(settings).check("loss", -1)(settings).plans
    for curve in (curve for valley in valleys for curve in valley.curves):
        assert [N * D * min(N, D) for D, N in curve.seconds.items()] == pytest.approx([curve.budget] * 5)
    assert all(N < D for curve in valleys[0].curves for D, N in curve.seconds.items())


@pytest.mark.parametrize(("wide", "side", "u"), [(1.5, NARROW, 0.7), (0.8, WIDE, -0.7)])
def test_the_lower_of_the_two_minima_is_found(scales, wide, side, u):
    check = frontier.main_design(DEFAULT).check("loss", -0.575)(DEFAULT)
    lower = check.valleys(made_up(check.sweeps(), two_valleys(scales, 0.575, wide=wide)))[0]
    assert lower.plan.design.name.endswith(side)
    for minimum in lower.optima:
        assert math.log(scales.seen(minimum.sizes[0][0]) / minimum.sizes[1][0]) == pytest.approx(u, abs=0.04)
        assert minimum.loss[0] == pytest.approx(min(wide, 1) * minimum.budget**-0.575, rel=0.03)


def test_the_width_that_was_once_refuted_where_small_budgets_have_another_cost():
    (found,) = run_claims(frontier.FRONTIER_N, {"alpha2": "-3/2"}, seed=1).claims
    assert found.status == "supported"
    assert found.interval[0] < 0.25 < found.interval[1]


def test_each_frontier_claim_follows_the_data(scales):
    assert judged(frontier.FRONTIER_LOSS, two_valleys(scales, 0.575)).status == "supported"
    assert judged(frontier.FRONTIER_LOSS, two_valleys(scales, 0.63)).status == "refuted"
    for claim in (frontier.FRONTIER_N, frontier.FRONTIER_D):
        assert judged(claim, two_valleys(scales, 0.575)).status == "supported"
        assert judged(claim, two_valleys(scales, 0.575, drift=0.065)).status == "refuted"


def test_a_curve_with_no_minimum_settles_nothing():
    finding = judged(frontier.FRONTIER_LOSS, lambda N, D: 1 / D)
    assert finding.status == "inconclusive" and "no minimum" in finding.reason


def test_the_trend_is_refuted_if_the_exponent_always_rises():
    plan, data, layouts = plan_claim(frontier_trend.FRONTIER_TREND, {}), {}, {}
    for sweep in plan.sweeps:
        model = sweep.arguments["function"].keywords["model"]
        if model not in layouts:
            layouts[model] = CurveLayout.at(
                Scales.at(at_point(DEFAULT, Fraction(model.alpha1), Fraction(model.alpha2)))
            )
        rising, layout = (model.alpha1 + 1.3) / (model.alpha1 + 3), layouts[model]
        loss = two_valleys(layout.scales, rising, 1, 1, at=abs(layout.window(layout.sides[0])[2]))
        data |= made_up([sweep], loss)
    links = {link.name: link.status for link in plan.check.judge(data, plan.settings).links}
    assert links["α_C rises with α₁ at α₂ = 0.3"] == "holds"
    assert links["α_C falls with α₁ at α₂ = 4"] == "fails"


def test_the_combined_law_needs_both_regions_and_a_peak(scales):
    def law(N, D, A=scales.A, B=scales.B):
        return A * N**-2.3 + B * D**-1.15

    def peaked(**constants):
        return lambda N, D: law(N, D, **constants) * (10 if 0.9 < N / scales.seen(D) < 1.1 else 1)

    losses = (peaked(), law, peaked(A=1.1 * scales.A), peaked(B=0.9 * scales.B))
    found = [judged(combined_law.COMBINED_LAW, loss).status for loss in losses]
    assert found == ["supported", "inconclusive", "refuted", "refuted"]


@pytest.mark.parametrize(("alpha_D", "status"), [(1.15, "supported"), (1.25, "refuted")])
def test_the_collapse_can_fail(scales, alpha_D, status):
    study = double_descent.collapse_study(plan_surface(scales))
    assert study.judge(made_up(study.sweeps(), lambda N, D: N**-2.3 + D**-alpha_D), DEFAULT).status == status


@pytest.mark.parametrize(("share", "status"), [(1, "supported"), (0.5, "refuted")])
def test_the_dense_control_and_the_branch_can_fail(scales, share, status):
    sizes, noise = np.repeat([32.0, 64.0], 20), np.random.default_rng(0).lognormal(0, 0.01, (40, 1))
    peaks = Trials(sizes, sizes, {"value": share * sizes * noise[:, 0]})
    assert double_descent.dense_study(scales).judge({double_descent.DENSE: peaks}, DEFAULT).status == status
    widths = np.tile([40.0, 60.0], (40, 1))
    loss = noise * (widths - 1) / (widths - share * 20 - 1)
    branch = Trials(sizes, sizes, {"loss": loss, "N": widths, "K": np.full(40, 20.0), "unseen": np.ones(40)})
    assert double_descent.branch_study(scales).judge({double_descent.BRANCH: branch}, DEFAULT).status == status


def test_a_dense_point_tells_one_exponent_from_two():
    point = phases.PhasePoint.at(at_point(DEFAULT, Fraction(-1, 2), Fraction(3, 10)))
    predicted, rng = {f"{name} at {point.label}": 0.8 for name in ("α_N", "α_D")}, np.random.default_rng(0)

    def trials(law, tilt):
        sizes = np.repeat(law.sweep.sizes, 20)
        values = [float(law.exact.value(int(size))) * size**tilt * rng.lognormal(0, 0.005) for size in sizes]
        return {law.sweep.name: Trials(sizes.astype(float), sizes, {"value": np.array(values)})}

    for tilt, status in ((0, "supported"), (-0.8, "refuted")):
        assert (
            phases.Judged.of(point, trials(point.width, 0) | trials(point.data, tilt), predicted).gap.status == status
        )


@pytest.mark.parametrize("parameters", [{"alpha1": "1/100"}, {"alpha1": 30}, {"alpha2": 60}, {"M": 5}])
@pytest.mark.parametrize("claim", [double_descent.DOUBLE_DESCENT, combined_law.COMBINED_LAW, frontier.FRONTIER_N])
def test_nothing_is_run_where_no_size_would_test_the_law(claim, parameters):
    plan = plan_claim(claim, {name: Fraction(value) for name, value in parameters.items()})
    assert not plan.sweeps
    assert plan.check.judge({}, plan.settings).status == "inconclusive"


def test_only_a_miss_short_of_the_limit_is_withheld(scales):
    link = Link(name="it", status="fails", detail="")
    miss = Study((), lambda data, predicted: Finding(status="refuted", reason="", links=(link,)))
    assert unless_early(miss, scales.why_early(1e5)).judge({}, DEFAULT).status == "refuted"
    for alpha1, alpha2, M in ((0.5, 0.3, math.inf), (1, 6, math.inf), (1, 0.3, Fraction(1000))):
        early = Scales.at(at_point(DEFAULT, Fraction(alpha1), Fraction(alpha2), M))
        finding = unless_early(miss, early.why_early(1e5)).judge({}, DEFAULT)
        assert (finding.status, finding.links[0].status) == ("inconclusive", "undecided")


def test_the_phase_diagram_has_its_border_derived():
    plan = plan_claim(phases.PHASE_DIAGRAM, {"alpha1": Fraction(2)})
    areas = plan.check.asymptotics.borders(plan.settings, ("alpha1", "alpha2"), ((-1, 2), (0.5, 1)))
    spans = sorted((min(area.x), max(area.x)) for area in areas)
    assert [spans[0], spans[-1]] == [pytest.approx(ends, abs=0.03) for ends in ((-1, 0), (0, 2))]
