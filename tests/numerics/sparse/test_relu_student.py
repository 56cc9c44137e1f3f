import numpy as np
import pytest
from scipy import stats

from slopecheck.numerics.sparse import relu
from slopecheck.numerics.sparse.model import SparseModel

SMALL = SparseModel(1, 0.3, 12)
J = np.arange(1, 13)


def plain_rows(count, rng, dense=False):
    if dense:
        return rng.standard_normal((count, 12)) * J**-1.65
    return (rng.random((count, 12)) < J**-2.0) * rng.choice([-1, 1], (count, 12)) * J**-0.65


def naive_loss(width, size, rng, dense):
    """Explicit features, least squares for every teacher at once, and a plain test set."""
    embedding, train, test = (
        rng.standard_normal((12, width)),
        plain_rows(size, rng, dense),
        plain_rows(800, rng, dense),
    )
    fit = np.linalg.lstsq(np.maximum(train @ embedding, 0), train)[0]
    return np.square(np.maximum(test @ embedding, 0) @ fit - test).sum(1).mean()


def assert_same_mean_log(first, second):
    first, second = np.log(first), np.log(second)
    error = np.sqrt(first.var() / len(first) + second.var() / len(second))
    assert abs(first.mean() - second.mean()) < 4 * error < 0.4


def test_importance_weights_restore_rare_variances_and_pairs():
    points = relu.draw_sparse_points(SparseModel(1, 0.3, 2000), 100_000, np.random.default_rng(0), relu.TILT)
    variance = (points.rows * points.rows).T @ points.weights
    assert points.weights.sum() == pytest.approx(1, rel=0.02)
    assert variance[1000:].sum() == pytest.approx(np.sum(np.arange(1001, 2001) ** -3.3), rel=0.06)
    both = (points.rows[:, [1, 2]].toarray() != 0).all(1)
    assert points.weights @ both == pytest.approx(1 / 36, rel=0.08)


def test_merging_keeps_every_second_moment():
    points = relu.draw_sparse_points(SMALL, 500, np.random.default_rng(1), relu.TILT)
    fewer = relu.merged(points)
    moments = [(each.rows.T * each.weights) @ each.rows for each in (points, fewer)]
    assert len(fewer.weights) < 400
    assert np.allclose(moments[0].toarray(), moments[1].toarray())


def test_the_kernel_is_the_limit_of_many_features():
    rng = np.random.default_rng(2)
    rows = relu.draw_sparse_points(SMALL, 6, rng, relu.TILT).rows
    features = np.maximum(rows @ rng.standard_normal((12, 200_000)), 0)
    assert np.allclose(relu.arc_cosine_kernel(rows, rows), features @ features.T / 200_000, atol=0.015)


@pytest.mark.parametrize("dense", [False, True])
def test_width_curves_match_a_plain_student(dense):
    rng = np.random.default_rng(3)
    options = {"model": SMALL, "sizes": [12], "doublings": 20} | ({} if dense else {"rows_a_feature": 256})
    curves = relu.dense_width_curves if dense else relu.sparse_width_curves
    ours = [curves(12, seed, **options)["minimum norm"][0] for seed in range(80)]
    assert_same_mean_log(ours, [naive_loss(12, 2000, rng, dense) for _ in range(80)])


@pytest.mark.parametrize("dense", [False, True])
def test_data_curves_match_a_wide_student(dense):
    rng = np.random.default_rng(4)
    ours = [relu.data_curves(8, seed, model=SMALL, sizes=[8], doublings=20, dense=dense) for seed in range(150)]
    assert_same_mean_log(
        [each["minimum norm"][0] for each in ours], [naive_loss(200, 8, rng, dense) for _ in range(150)]
    )


def test_nesterov_lags_with_few_steps_and_arrives_with_many():
    few, many = (relu.dense_width_curves(32, 0, model=SMALL, sizes=[32], doublings=k) for k in (3, 24))
    assert few["Nesterov"][0] > 2 * few["minimum norm"][0]
    assert many["Nesterov"] == pytest.approx(many["minimum norm"], rel=1e-6)


@pytest.mark.parametrize(
    ("curves", "options"),
    [(relu.sparse_width_curves, {}), (relu.dense_width_curves, {}), (relu.data_curves, {"dense": False})],
)
def test_groups_of_students_keep_the_geometric_mean_and_lower_its_noise(curves, options):
    options = {"model": SparseModel(1, 0.3, 40), "sizes": [4], "doublings": 4} | options
    alone, grouped = (
        [curves(4 * groups, 100 * groups + seed, groups=groups, **options)["minimum norm"][0] for seed in range(trials)]
        for groups, trials in ((1, 120), (6, 24))
    )
    assert abs(np.log(alone).mean() - np.log(grouped).mean()) < 3 * np.hypot(
        *map(stats.sem, map(np.log, (alone, grouped)))
    )
    assert np.log(grouped).std() < 0.75 * np.log(alone).std()


def test_the_teachers_have_the_second_moments_of_a_standard_gaussian():
    rng = np.random.default_rng(0)
    teachers = np.hstack([relu._draw_teachers(SparseModel(M=30), rng) for _ in range(400)])
    assert teachers @ teachers.T / 400 == pytest.approx(np.eye(30), abs=0.08)
