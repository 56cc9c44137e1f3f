import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.stats.difference import check_difference
from slopecheck.verify.stats.judgement import EVERYTHING, judge_interval
from slopecheck.verify.stats.prefactor import check_prefactor
from slopecheck.verify.stats.slope import check_slope, fit_slope

SIZES = 2.0 ** np.arange(13)


def measure(law, sizes=SIZES, trials=24, noise=0.03, seed=0):
    x = np.tile(sizes, trials)
    return x, law(x) * (1 + noise * np.random.default_rng(seed).standard_normal(len(x)))


def holds(fit, truth):
    return fit.interval[0] <= truth <= fit.interval[1]


def bent(x):
    return 3 * x**-1.5 * (1 + 3 * x**-0.7)


@pytest.mark.parametrize(
    ("interval", "status"),
    [
        ((-2.1, -1.9), "supported"),
        ((-2.2, -2.0), "inconclusive"),
        ((-1.89, -1.0), "refuted"),
        ((-math.inf, -2.11), "refuted"),
        (EVERYTHING, "inconclusive"),
        (None, "inconclusive"),
    ],
)
def test_the_one_rule(interval, status):
    assert judge_interval(interval, -2, 0.05) == status


def test_a_correction_misleads_the_straight_line_but_not_the_verdict():
    x, y = measure(bent)
    verdict = check_slope(x, y, -1.5)
    assert verdict.status == "supported"
    assert verdict.straight_line < -1.5 * 1.08
    assert check_slope(x, y, verdict.straight_line).status == "refuted"
    assert verdict.interval == fit_slope(x, y).interval


@pytest.mark.parametrize(
    ("law", "slope"),
    [
        (lambda x: x**-2 + 600.0**-2, -2),
        (lambda x: x**-2 * np.exp(-x / 4000), -2),
        (lambda x: 1 / (x**-2 + 3000.0**-2), 2),
        (lambda x: (x**2 + 1) * (1 + 2 * x**-0.6), 2),
        (lambda x: x**3 * (1 - 0.7 * x**-0.5), 3),
    ],
)
def test_floors_cutoffs_and_constants(law, slope):
    x, y = measure(law)
    assert check_slope(x, y, slope).status == "supported"
    assert check_slope(x, y, 1.15 * slope).status == "refuted"


@settings(max_examples=12)
@given(st.floats(-30, 30), st.floats(-100, 100), st.randoms(use_true_random=False))
def test_units_and_order_do_not_matter(log_x, log_y, random):
    x, y = measure(bent, trials=6)
    order = random.sample(range(len(x)), len(x))
    moved = fit_slope(x[order] * math.exp(log_x), y[order] * math.exp(log_y), groups=np.arange(len(x)))
    assert moved.interval == pytest.approx(fit_slope(x, y, groups=np.arange(len(x))).interval, abs=1e-4)


def test_with_no_correction_and_single_values_it_is_at_least_the_textbook_interval():
    x, y = measure(lambda x: x**0.5, trials=1)
    line = stats.linregress(np.log(x), np.log(y))
    fit = fit_slope(x, y, correction="none")
    assert fit.estimate == pytest.approx(line.slope) == fit.straight_line
    assert 0.999 < (fit.interval[1] - fit.estimate) / (stats.t.ppf(0.995, len(x) - 2) * line.stderr) < 5


def test_given_error_bars_set_the_width():
    fit = fit_slope(SIZES, 1 / SIZES, errors=0.1 / SIZES, correction="none")
    assert fit.standard_error == pytest.approx(0.1 / np.std(np.log(SIZES)) / math.sqrt(len(SIZES)))


@pytest.mark.parametrize("trials", [1, 3])
def test_noise_free_data(trials):
    assert check_slope([1, 2, 4, 8] * trials, [1, 4, 16, 64] * trials, 2, 1e-6).status == "supported"
    assert check_slope(*measure(bent, trials=trials, noise=0), -1.5, 0.03).status == "supported"


def test_each_declaration_narrows_the_interval():
    x, y = measure(bent, SIZES[:7])
    fits = [fit_slope(x, y), fit_slope(x, y, correction=0.7)]
    fits.append(fit_slope(x, y, correction="none", shape=lambda size: 1 + 3 * size**-0.7))
    assert all(holds(fit, -1.5) for fit in fits)
    assert fits[0].standard_error > fits[1].standard_error > fits[2].standard_error


def test_several_orders_are_fitted_exactly():
    fit = fit_slope(SIZES, SIZES**2 * (1 + 2 / SIZES**0.5 - 1 / SIZES), correction=(0.5, 1))
    assert fit.estimate == pytest.approx(2, abs=1e-4)


def test_a_false_declaration_is_noticed_and_dropped():
    verdict = check_slope(*measure(bent), -1.5, correction="none")
    assert verdict.status == "supported"
    assert "contradicts" in verdict.notes[0]


def test_a_declared_logarithm():
    x, y = measure(lambda x: np.log(x) / x, 4 * SIZES)
    assert check_slope(x, y, -1, log_power=1).status == "supported"
    assert check_slope(x, y, -1).status != "supported"


@pytest.mark.parametrize("unit", [1 / 3, 1e6])
def test_a_declared_logarithm_may_be_in_another_unit(unit):
    x, y = measure(lambda x: np.log(x) / x**0.5, 4 * SIZES, noise=0.01)
    assert holds(fit_slope(unit * x, y, log_power=1), -0.5)
    assert check_prefactor(unit * x, y, -0.5, unit**0.5, 0.1, log_power=1).status != "refuted"


@pytest.mark.parametrize(("slope", "power"), [(-0.5, 1), (-1, 2), (-0.4, -1), (1, 1)])
def test_an_undeclared_logarithm_is_allowed_for_and_named_in_any_unit(slope, power):
    x, y = measure(lambda x: x**slope * np.log(x) ** power, 4 * SIZES, noise=0.01)
    fit, moved = fit_slope(x, y), fit_slope(1e-7 * x, y)
    assert holds(fit, slope)
    assert fit.undeclared_log_power == moved.undeclared_log_power == power
    assert moved.interval == pytest.approx(fit.interval)
    assert f"(log(x/x0))^{power} does" in fit.notes[0]
    assert not holds(fit_slope(x, y, correction="no-log"), slope)


def test_a_correction_is_not_named_a_logarithm():
    assert fit_slope(*measure(bent)).undeclared_log_power is None


def test_the_advice_on_a_possible_logarithm_settles_it():
    x, y = measure(lambda x: np.log(x) / x**0.5, 16 * SIZES)
    verdict = check_slope(x, y, -0.5)
    assert verdict.status == "inconclusive"
    assert "'no-log'" in verdict.advice
    assert check_slope(x, y, -0.5, log_power=verdict.undeclared_log_power).status == "supported"


def test_a_law_on_a_large_constant_is_not_refuted():
    x, y = measure(lambda x: 1 + 3 / x, noise=0.01)
    assert check_slope(x, y, -1).status == "inconclusive"
    assert "'floor'" in check_slope(x, y, -1).advice
    assert check_slope(x, y, -1, correction="floor").status == "supported"
    assert check_slope(x, y, -2).status == "refuted"


def test_shared_tilts_widen_the_interval_whether_declared_or_not():
    x, y = measure(lambda x: 1 / x, noise=0.01)
    seeds = np.repeat(np.arange(24), len(SIZES))
    tilts = 0.1 * np.random.default_rng(1).standard_normal(24)
    y = y * (1 + tilts[seeds] * np.log(x / 64))
    for fit in (fit_slope(x, y, groups=seeds, correction="none"), fit_slope(x, y, correction="none")):
        assert fit.standard_error == pytest.approx(tilts.std(ddof=1) / math.sqrt(24), rel=0.15)
    assert "share a seed" in fit.notes[0]


def test_copies_within_a_group_add_nothing():
    x, y = measure(bent, trials=4)
    seeds = np.repeat(np.arange(4), len(SIZES))
    copied = fit_slope(np.tile(x, 5), np.tile(y, 5), groups=np.tile(seeds, 5))
    assert copied.interval == pytest.approx(fit_slope(x, y, groups=seeds).interval)


def test_rare_events_with_zeros():
    x = np.tile(SIZES, 4000)
    fit = fit_slope(x, np.random.default_rng(0).random(len(x)) < 0.5 / x, correction="none")
    assert holds(fit, -1)
    assert fit.standard_error < 0.03
    assert "left out" in fit.notes[0]


@pytest.mark.parametrize("statistic", ["median", "log-mean"])
def test_a_quantity_with_no_mean(statistic):
    x = np.tile(SIZES, 200)
    y = x**-2 / np.random.default_rng(0).chisquare(1, len(x))
    assert check_slope(x, y, -2, statistic=statistic, correction="none").status == "supported"


def test_trials_with_no_variance_are_told_to_use_another_statistic():
    x = np.tile(SIZES, 200)
    y = (1 + np.random.default_rng(0).pareto(1.3, len(x))) / x
    mean, median = (check_slope(x, y, -1, statistic=each) for each in ("mean", "median"))
    assert "'median'" in mean.advice
    assert holds(median, -1) and median.standard_error < mean.standard_error / 1.5
    assert "'median'" not in check_slope(*measure(bent, noise=0.2), -1.5, 0.01).advice


def test_many_distinct_sizes_are_binned():
    assert check_slope(*measure(bent, np.geomspace(1, 1e4, 50_000), trials=1), -1.5).status == "supported"


@pytest.mark.parametrize("trials", [1, 24])
@pytest.mark.parametrize(
    ("law", "word"),
    [
        (lambda x: np.exp(-x / 300), "exponential"),
        (lambda x: np.minimum(1 / x, 64 / x**2), "breaks near x = 6"),
        (lambda x: x / (1 + (x / 64) ** 2), "peak"),
    ],
)
def test_no_power_law(law, word, trials):
    verdict = check_slope(*measure(law, trials=trials, noise=0.01), -1)
    assert (verdict.status, verdict.estimate, verdict.problem) == ("inconclusive", None, "no-power-law")
    assert word in verdict.reason


def test_a_fit_on_its_bound_gives_no_estimate_and_names_a_usable_range():
    x, y = measure(lambda x: (1 + 20 / x**1.2) / x**2)
    verdict = check_slope(x, y, -2)
    assert (verdict.estimate, verdict.interval, verdict.problem) == (None, EVERYTHING, "on-a-bound")
    inside = x >= 0.99 * verdict.sizes_needed[0]
    assert check_slope(x[inside], y[inside], -2).status == "supported"


@pytest.mark.parametrize(("sizes", "trials", "noise"), [(SIZES[:4], 3, 0.03), (SIZES[:2], 1, 0.03), (SIZES, 4, 0.2)])
def test_following_the_advice_settles_it(sizes, trials, noise):
    verdict = check_slope(*measure(bent, sizes, trials, noise), -1.5)
    assert verdict.status == "inconclusive"
    if verdict.sizes_needed:
        sizes = 2.0 ** np.arange(round(math.log2(verdict.sizes_needed[1])) + 1)
    again = measure(bent, sizes, verdict.trials_needed or trials, noise, seed=1)
    assert check_slope(*again, -1.5).status == "supported"


def test_a_slope_of_zero_takes_an_absolute_tolerance():
    x, y = measure(np.ones_like)
    assert check_slope(x, y, 0, 0.03, absolute=True).status == "supported"
    with pytest.raises(InputError, match="absolute"):
        check_slope(x, y, 0)


def test_prefactors():
    x, y = measure(bent)
    statuses = [check_prefactor(x, y, -1.5, claim, 0.1).status for claim in (3, 3 * 0.75, 3 * 1.25)]
    assert statuses == ["supported", "refuted", "refuted"]
    assert check_prefactor(x, y, -1.35, 3, 0.1).status != "supported"


def test_differences():
    first, second = fit_slope(*measure(lambda x: x**-1)), fit_slope(*measure(lambda x: x**-2, seed=1))
    assert [check_difference(first, second, claim, 0.05).status for claim in (1, -1)] == ["supported", "refuted"]
    spread = math.hypot(first.standard_error, second.standard_error)
    assert check_difference(first, second, 1).standard_error == pytest.approx(spread, rel=0.05)
    assert check_difference(first, fit_slope([1], [1]), 1).status == "inconclusive"


def test_a_verdict_shows_itself():
    verdict = check_slope(SIZES, SIZES**0.5, Fraction(1, 2))
    assert str(verdict).startswith("supported: ")
    assert "supported</td>" in verdict._repr_html_()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": [0, 1, 2]}, "positive sizes"),
        ({"x": [[1, 2, 4]]}, "flat list"),
        ({"y": [1, 2]}, "3 entries"),
        ({"y": []}, "empty"),
        ({"y": [1, math.nan, 2]}, r"y\[1\] is nan"),
        ({"y": ["a", "b", "c"]}, "real numbers"),
        ({"y": [1, -2, 4]}, "pass -y"),
        ({"y": [1, 0, 4], "statistic": "log-mean"}, "no logarithm"),
        ({"slope": math.inf}, "finite"),
        ({"tolerance": 0}, "positive"),
        ({"errors": [1, -1, 1]}, "not negative"),
        ({"groups": [1, None, 2]}, "missing"),
        ({"statistic": "meen"}, "did you mean 'mean'"),
        ({"correction": "nome"}, "did you mean 'none'"),
        ({"correction": (1, -1)}, "positive orders"),
        ({"shape": lambda size: 0}, "positive ratio"),
        ({"shape": 3}, "not a function"),
        ({"log_power": 1}, "x > 1"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(InputError, match=message):
        check_slope(**{"x": [1, 2, 4], "y": [1, 2, 4], "slope": 1, **change})


@pytest.mark.parametrize("unit", [1e-6, 1 / 3, 100])
@pytest.mark.parametrize("kind", ["parameters", "counts", "counts to zero", "trials to zero"])
def test_the_unit_of_y_changes_nothing(kind, unit):
    random = np.random.default_rng(0)
    x = np.tile(2.0 ** np.arange(14), 6 if kind == "trials to zero" else 1)
    if kind == "parameters":
        y = np.round(3e7 * x**0.5 * np.exp(0.03 * random.normal(size=len(x))))
    else:
        y = random.poisson((1e6 if kind == "counts" else 2e3) / x).astype(float)
    whole, scaled = (check_slope(x, values, 0.73) for values in (y, y * unit))
    assert (whole.status, whole.notes) == ("refuted", scaled.notes)
    assert whole.interval == pytest.approx(scaled.interval, rel=1e-6)
