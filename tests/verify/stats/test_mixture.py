import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from slopecheck.verify.stats.curves.departures import end_cells
from slopecheck.verify.stats.curves.mixture import fit_pairs, mixture_quantiles


def dense_fit(design, values, variance, directions):
    """Generalised least squares, with the cells' parameters as part of the noise."""
    covariance = np.diag(variance) + directions.T @ directions
    precision = np.linalg.inv(covariance)
    information = design.T @ precision @ design
    coefficients = np.linalg.solve(information, design.T @ precision @ values)
    left = values - design @ coefficients
    plain = np.linalg.slogdet(design.T / variance @ design)[1] + np.log(variance).sum()
    volume = np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(information)[1] - plain
    return coefficients[0], np.linalg.inv(information)[0, 0], left @ precision @ left, volume


@pytest.mark.parametrize(("count", "slope"), [(4, -1.0), (13, 0.4), (30, 3.0)])
def test_all_pairs_at_once_match_one_pair_at_a_time(count, slope):
    rng = np.random.default_rng(0)
    t = np.sort(rng.uniform(0, 8, count))
    m, variance = slope * t + 0.1 * rng.standard_normal(count), rng.uniform(0.01, 0.05, count) ** 2
    design = np.column_stack([t, np.ones(count)])
    small, large = end_cells(t, m, None)
    pairs = fit_pairs(design, m, variance, small, large)
    for i, j in rng.integers(pairs.mean.shape, size=(40, 2)):
        directions = np.vstack([small.directions[i], large.directions[j]])
        expected = dense_fit(design, m - small.centre[i] - large.centre[j], variance, directions)
        assert [each[i, j] for each in vars(pairs).values()] == pytest.approx(expected, rel=1e-6, abs=1e-7)


@given(st.lists(st.tuples(st.floats(1e-3, 1), st.floats(-5, 5), st.floats(1e-4, 3)), min_size=1, max_size=6))
def test_quantiles_invert_the_mixture(components):
    weights, means, deviations = np.array(components).T
    levels = np.array([0.005, 0.5, 0.995])
    found = mixture_quantiles(weights, means, deviations, levels)
    reached = stats.norm.cdf(found[:, None], means, deviations) @ weights / weights.sum()
    assert stats.norm.ppf(reached) == pytest.approx(stats.norm.ppf(levels), abs=3e-3)
