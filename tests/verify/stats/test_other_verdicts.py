import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.stats.centres.summary import summarise
from slopecheck.verify.stats.collapse import check_collapse
from slopecheck.verify.stats.location import check_location
from slopecheck.verify.stats.ordering import check_ordering
from slopecheck.verify.stats.slope import fit_slope
from slopecheck.verify.stats.value import check_value


def noisy(mean, noise=0.02, seed=0):
    return mean * (1 + noise * np.random.default_rng(seed).standard_normal(np.shape(mean)))


@given(st.lists(st.tuples(st.integers(1, 4), st.floats(1e-3, 1e3)), min_size=1, max_size=30))
def test_summaries_match_a_loop_over_sizes(points):
    x, y = np.array(points).T
    for statistic, centre in (("median", np.median), ("log-mean", stats.gmean), ("mean", np.mean)):
        summary = summarise(x, y, statistic=statistic)
        assert summary.centre == pytest.approx([centre(y[x == size]) for size in np.unique(x)])
    errors = [
        np.std(own, ddof=1) / len(own) ** 0.5 if len(own := y[x == size]) > 1 else np.nan for size in np.unique(x)
    ]
    assert summary.standard_error == pytest.approx(errors, nan_ok=True, abs=1e-9)


def test_the_error_of_a_median():
    values = np.random.default_rng(0).standard_normal(40_000)
    summary = summarise(np.ones(len(values)), values, statistic="median")
    assert summary.standard_error[0] == pytest.approx(math.sqrt(math.pi / 2) / 200, rel=0.15)


def test_a_symmetric_sample_gets_students_interval():
    values = [-3, -1, 0, 1, 3]
    expected = stats.t.interval(0.99, 4, scale=stats.sem(values))
    assert check_value(values, 0, 1, absolute=True).interval == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("events", [0, 3, 50])
def test_yes_or_no_trials_get_the_exact_interval(events):
    expected = stats.binomtest(events, 100).proportion_ci(0.99)
    assert check_value(np.arange(100) < events, 0.5).interval == pytest.approx(tuple(expected))


def test_one_value_needs_an_error():
    assert check_value([2.0], 2).status == "inconclusive"
    assert check_value([2.0], 2, errors=0).status == "supported"


def test_a_values_advice_settles_it():
    verdict = check_value(noisy(np.ones(10), 0.2), 1)
    assert verdict.status == "inconclusive"
    assert check_value(noisy(np.ones(verdict.trials_needed), 0.2, seed=1), 1).status == "supported"


@pytest.mark.parametrize(("kind", "power"), [("peak", -1), ("minimum", 1)])
def test_locations(kind, power):
    x = np.tile(np.arange(60.0, 140, 2), 12)
    y = noisy((3 + np.abs(x - 101)) ** power)
    assert [check_location(x, y, claim, kind=kind).status for claim in (100, 120)] == ["supported", "refuted"]


def test_a_peak_at_the_edge_is_no_estimate():
    x = np.tile(np.arange(1.0, 11), 12)
    verdict = check_location(x, noisy(x), 10)
    assert (verdict.status, verdict.estimate, verdict.interval[1]) == ("inconclusive", None, math.inf)
    assert verdict.sizes_needed[1] > 10
    assert check_location(x, noisy(x), 5).status == "refuted"


def test_a_locations_advice_settles_it():
    def run(sizes, trials, seed):
        x = np.tile(sizes, trials)
        return check_location(x, noisy(np.exp(-(((x - 100) / 40) ** 2)), seed=seed), 100, 0.1)

    verdict = run(np.arange(40.0, 170, 15), 6, 0)
    assert verdict.status == "inconclusive"
    assert run(np.arange(*verdict.sizes_needed, 2.5), verdict.trials_needed, 1).status == "supported"


def test_orderings():
    low, middle, high = (noisy(np.full(12, level), seed=seed) for seed, level in enumerate((1, 1.2, 1.4)))
    assert check_ordering([low, middle, high]).status == "supported"
    assert "item 3 is not above item 2" in check_ordering([low, high, middle]).reason
    assert check_ordering([low, low[::-1]]).status == "inconclusive"
    assert check_ordering([low, high], statistic="log-mean").estimate == pytest.approx(math.log(1.4), abs=0.03)


def test_pairing_removes_what_seeds_share():
    seeds = noisy(np.ones(12), 0.3)
    items = [seeds, noisy(seeds + 0.05, 0.005, seed=1)]
    assert [check_ordering(items, paired=paired).status for paired in (False, True)] == ["inconclusive", "supported"]


def test_an_ordering_of_slopes():
    x = np.tile(2.0 ** np.arange(13), 8)
    fits = [fit_slope(x, noisy(x**slope, seed=seed)) for seed, slope in enumerate((1, 1.3))]
    assert [check_ordering(each).status for each in (fits, fits[::-1])] == ["supported", "refuted"]
    assert check_ordering([fits[0], fit_slope([1], [1])]).status == "inconclusive"


def collapse(factor, shift=1.1, noise=0.01, trials=12):
    grid = np.geomspace(0.1, 10, 20)
    x, second = np.tile(np.append(grid, shift * grid), trials), np.tile(np.arange(40) >= 20, trials)
    return check_collapse(x, noisy(x / (1 + x**2) * np.where(second, factor(x), 1), noise), second)


def test_collapses():
    assert collapse(np.ones_like).status == "supported"
    assert collapse(lambda x: 1 + 0.2 * (x > 3)).status == "refuted"
    assert collapse(lambda x: 1.1, noise=0).estimate == pytest.approx(0.1, abs=0.002)
    assert "do not all overlap" in collapse(np.ones_like, shift=1e3).advice


def test_a_collapses_advice_settles_it():
    verdict = collapse(np.ones_like, noise=0.1)
    assert verdict.status == "inconclusive"
    assert collapse(np.ones_like, noise=0.1, trials=verdict.trials_needed).status == "supported"


@pytest.mark.parametrize(
    "call",
    [
        lambda: check_ordering([[1, 2]]),
        lambda: check_ordering([[1, 2], [1, 2, 3]], paired=True),
        lambda: check_collapse([1, 2], [1, 2], ["a", "a"]),
        lambda: check_collapse([1, 1], [-1, 2], ["a", "b"]),
        lambda: check_location([1, 2], [1, 2], 1, kind="top"),
        lambda: check_location(range(5000), range(5000), 1),
    ],
)
def test_bad_input(call):
    with pytest.raises(InputError):
        call()


@pytest.mark.parametrize("events", [1, 7, 40])
def test_a_rate_in_percent_has_the_limits_of_the_rate(events):
    y = 1.0 * (np.arange(200) < events)
    as_share, as_percent = check_value(y, 0.1), check_value(100 * y, 10)
    assert np.multiply(as_share.interval, 100) == pytest.approx(as_percent.interval)
