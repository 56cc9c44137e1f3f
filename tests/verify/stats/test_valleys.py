import numpy as np
import pytest

from slopecheck.verify.stats.valleys import find_valleys


def test_valleys_have_the_errors_that_they_state():
    rng, z = np.random.default_rng(0), np.tile(np.linspace(0.3, 1.1, 5), (6, 1))
    error = np.outer(np.linspace(0.02, 0.005, 6), [2, 1.5, 1, 1, 1])
    truth = 3 * z - 2.1 * np.log(z)
    runs = [find_valleys(z, truth + error * rng.standard_normal(error.shape), error) for _ in range(200)]
    for name, value in (("position", 0.7), ("height", 2.1 - 2.1 * np.log(0.7))):
        values, errors = (np.array([[getattr(v, key) for v in run] for run in runs]) for key in (name, f"{name}_error"))
        assert values.mean() == pytest.approx(value, rel=0.03)
        # What an exponent depends on is the difference between curves.
        assert np.std((values[:, 0] - values[:, -1]) / np.hypot(errors[:, 0], errors[:, -1])) == pytest.approx(1, 0.15)


def test_curves_that_clearly_differ_keep_their_own_curvature():
    z = np.tile(np.linspace(-1, 1, 7), (2, 1))
    found = find_valleys(z, [[1], [3]] * (z - 0.4) ** 2, np.full(z.shape, 0.01))
    assert [valley.position for valley in found] == pytest.approx([0.4, 0.4], abs=1e-3)


@pytest.mark.parametrize(("heights", "lowest"), [([5, 4, 3, 2, 1], 5), ([0.01, 0.003, 0, 0.002, 0.01], 3)])
def test_a_curve_that_only_falls_or_is_flat_within_its_noise_has_no_valley(heights, lowest):
    (valley,) = find_valleys([np.arange(1.0, 6)], [np.array(heights, float)], [np.full(5, 0.01)])
    assert (valley.inside, valley.position) == (False, lowest)


def test_a_shape_has_no_more_terms_than_a_curve_has_points():
    z, error = (
        np.tile(np.linspace(-1.2856, -0.3385, 5), (8, 1)),
        np.outer(0.02 * 0.75 ** np.arange(8), [1, 1, 1.5, 2, 3]),
    )
    for seed in range(40):
        heights = [0.225, 0.09, 0, 0, 0.17] + error * np.random.default_rng(seed).standard_t(5, z.shape)
        assert all(valley.inside for valley in find_valleys(z, heights, error)[4:])
