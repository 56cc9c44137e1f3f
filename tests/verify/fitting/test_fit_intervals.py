"""Intervals, predictions and optimal sizes, against cases that have a formula."""

import numpy as np
import pytest
from scipy import stats

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.fitting import bootstrap
from slopecheck.verify.fitting.bootstrap import Draws
from slopecheck.verify.fitting.fit import fit_law

TWO_SIZES = "loss = E + A/N^alpha + B/D^beta"


def line(count, seed=0):
    x = np.linspace(0, 1, count)
    return {"x": x, "y": 3 + 2 * x + 0.1 * np.random.default_rng(seed).normal(size=count)}


def half_width(interval):
    return (interval[1] - interval[0]) / 2


def grid(scatter):
    n, d = (values.ravel() for values in np.meshgrid(np.geomspace(1e7, 1e10, 7), np.geomspace(1e9, 1e12, 7)))
    noise = np.exp(scatter * np.random.default_rng(0).normal(size=len(n)))
    return {"N": n, "D": d, "loss": (1.7 + 400 / n**0.34 + 2e5 / d**0.56) * noise}


@pytest.mark.parametrize("count", [6, 200, 5000])
def test_a_straight_line_gets_students_intervals(count):
    runs = line(count)
    fit = fit_law(runs, "y = a + b*x", objective="plain", predict=[{"x": 1.5}], resamples=8000)
    exact, t = stats.linregress(runs["x"], runs["y"]), stats.t.ppf(0.995, count - 2)
    assert fit.parameters["b"].standard_error == pytest.approx(exact.stderr)
    assert half_width(fit.parameters["b"].interval) == pytest.approx(t * exact.stderr, rel=0.15)
    variance = exact.stderr**2 * count * np.var(runs["x"])
    of_law = variance / count + exact.stderr**2
    assert half_width(fit.predictions[0].interval) == pytest.approx(t * np.sqrt(of_law), rel=0.15)
    assert half_width(fit.predictions[0].run_interval) == pytest.approx(t * np.sqrt(of_law + variance), rel=0.15)


def test_the_linearised_bootstrap_agrees_with_refitting(monkeypatch):
    runs = line(1500)
    refitted = fit_law(runs, "y = a*(1 + x)^b", resamples=600)
    monkeypatch.setattr(bootstrap, "MOST_RUNS", 1000)
    linearised = fit_law(runs, "y = a*(1 + x)^b", resamples=600)
    assert linearised.interval_method != refitted.interval_method
    assert linearised.parameters["b"].standard_error == pytest.approx(refitted.parameters["b"].standard_error, rel=0.25)


@pytest.mark.parametrize("copies", [9, 100])
def test_copies_of_a_run_add_nothing_once_they_are_grouped(copies):
    runs = line(30)
    copied = {name: np.repeat(column, copies) for name, column in {**runs, "run": np.arange(30)}.items()}
    once, grouped, ungrouped = (
        half_width(fit_law(data, "y = a + b*x", objective="plain", groups=groups).parameters["b"].interval)
        for data, groups in [(runs, None), (copied, "run"), (copied, None)]
    )
    assert grouped == pytest.approx(once, rel=0.3) and ungrouped < once / 2


def test_intervals_hold_the_true_exponent(monkeypatch):
    """At 99%, three misses in 40 have a chance of under 1%. benchmarks/fit.py measures the rate."""
    # No interval depends on the search for diverged runs or on the plots, and they are a third of the time.
    monkeypatch.setattr("slopecheck.verify.fitting.diagnosis.far_from_law", lambda *_: np.zeros(10, dtype=bool))
    monkeypatch.setattr("slopecheck.verify.fitting.fit.fit_plots", lambda *_: ())
    n, misses = np.geomspace(1e6, 1e10, 10), 0
    for seed in range(40):
        loss = (1.7 + 400 / n**0.34) * np.exp(0.005 * np.random.default_rng(seed).normal(size=len(n)))
        low, high = (
            fit_law({"N": n, "loss": loss}, "loss = E + A/N^a", resamples=400, seed=seed).parameters["a"].interval
        )
        misses += not low <= 0.34 <= high
        assert high - low < 0.15
    assert misses < 3


def test_optimal_sizes_follow_the_closed_form():
    fit = fit_law(grid(0.003), TWO_SIZES, budgets=[1e21, "1e25"], resamples=400)
    e, a, alpha, b, beta = (found.value for found in fit.parameters.values())
    for best, budget in zip(fit.optima, [1e21, 1e25], strict=True):
        n = (alpha * a / (beta * b)) ** (1 / (alpha + beta)) * (budget / 6) ** (beta / (alpha + beta))
        assert [size.value for size in best.sizes.values()] == pytest.approx([n, budget / 6 / n], rel=1e-5)
        assert best.lowest.value == pytest.approx(e + a / n**alpha + b / (budget / 6 / n) ** beta)
        assert best.exponents["N"].value == pytest.approx(beta / (alpha + beta), abs=2e-4)
        low, high = best.exponents["N"].interval
        assert low < 0.56 / 0.9 < high < low + 0.1
    assert any("beyond the data" in text for text in fit.warnings)


def test_optimal_sizes_under_a_cost_with_inference_match_a_scan():
    fit = fit_law(grid(0), TWO_SIZES, budgets=[1e22], cost="C = 6*N*D + 2*N*1e12", resamples=0)
    n = np.geomspace(1e8, 4.9e9, 200_000)
    d = (1e22 - 2e12 * n) / (6 * n)
    best = np.argmin(400 / n**0.34 + 2e5 / d**0.56)
    assert [size.value for size in fit.optima[0].sizes.values()] == pytest.approx([n[best], d[best]], rel=1e-3)


def test_a_law_with_no_inner_minimum_has_no_optimal_sizes():
    fit = fit_law(grid(0), "loss = A * N^-a * D^-b", budgets=[1e21], resamples=0)
    assert not fit.optima and any("No sizes are best" in text for text in fit.warnings)


def test_a_third_size_must_be_given():
    runs, law = {**grid(0), "U": np.arange(1, 50)}, f"{TWO_SIZES} + 0*U"
    with pytest.raises(InputError, match="--given U"):
        fit_law(runs, law, budgets=[1e21])
    assert fit_law(runs, law, budgets=[1e21], given={"U": "25B"}, resamples=0).optima


@pytest.mark.parametrize("count", [50, 400, 2001])
def test_an_interval_is_numpys_weibull_quantiles_and_counts_draws_with_no_value(count):
    values = np.random.default_rng(count).normal(size=count)
    draws = Draws("", ((values, 1.0),))
    assert draws.interval_of(0, [values]) == pytest.approx(np.quantile(values, [0.005, 0.995], method="weibull"))
    assert draws.interval_of(0, [np.where(np.arange(count) < count / 50, np.nan, values)]) is None
