"""The merged sampler and the nested solver, each against a plain twin."""

from collections import Counter
from itertools import product

import mpmath
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.sparse import merged, surface
from slopecheck.numerics.sparse.dense import bayes_loss_of_full_rows
from slopecheck.numerics.sparse.experiments import bayes_loss, student_loss
from slopecheck.numerics.sparse.model import SparseModel
from slopecheck.numerics.sparse.nested import narrow_losses, wide_losses
from slopecheck.numerics.sparse.sampler import draw_coverage, draw_mean_seen_count
from slopecheck.numerics.sparse.span import analyse_span
from slopecheck.numerics.sparse.student import normal_equations_losses


def distinct_rows(sample):
    rows = np.zeros((sample.rows.size, sample.rows.seen_count))
    rows[sample.rows.rows, sample.rows.columns] = sample.rows.values
    return rows


def plain_loss(data, embedding, variance, unseen):
    """Fit every teacher axis by least squares. An unseen coordinate costs its variance times 1 + ‖θ‖²/N."""
    fit = np.linalg.lstsq(data @ embedding, data, rcond=1e-11)[0]
    return variance @ np.square(embedding @ fit - np.eye(len(variance))).sum(1) + unseen * (1 + np.square(fit).sum())


@pytest.mark.parametrize("frequent", [0, 8000, 10**9], ids=["all split", "some split", "none split"])
def test_merged_rows_have_the_models_joint_distribution(monkeypatch, frequent):
    monkeypatch.setattr(merged, "FREQUENT", frequent)
    size, chances = 40_000, np.arange(1.0, 6.0) ** -1.5
    sample = merged.draw_merged_sample(SparseModel(0.5, 0.3, M=5), size, np.random.default_rng(0))
    counts = Counter()
    for row, repeats in zip(np.sign(distinct_rows(sample)).tolist(), sample.repeats.tolist(), strict=True):
        counts[tuple(row[0] * sign for sign in row)] += repeats
    patterns = list(product([1], *[[-1, 0, 1]] * 4))
    expected = [2 * size * np.where(pattern, chances / 2, 1 - chances).prod() for pattern in patterns]
    assert sum(counts[pattern] for pattern in patterns) == size
    assert stats.chisquare([counts[pattern] for pattern in patterns], expected).pvalue > 1e-3


def test_a_hundred_billion_rows_are_counted_and_factored_exactly():
    size = 10**11
    sample = merged.draw_merged_sample(SparseModel(4, 0.3), size, np.random.default_rng(0))
    rows, factor = distinct_rows(sample), sample.factor(analyse_span(sample.rows).rank)
    gram = rows.T @ (sample.repeats[:, None] * rows)
    scale = np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))
    assert sample.repeats.sum() == size
    np.testing.assert_allclose(factor.T @ factor / scale, gram / scale, atol=1e-10)


def test_too_many_rows_are_refused():
    with pytest.raises(ExperimentError, match="use D ≤"):
        merged.draw_merged_sample(SparseModel(4, 0.3), 10**13, np.random.default_rng(0))


@given(st.floats(0.2, 2), st.floats(-1, 1), st.integers(1, 60), st.integers(0, 2**32))
def test_one_factorisation_gives_least_squares_at_every_width(alpha1, alpha2, size, seed):
    rng = np.random.default_rng(seed)
    sample = merged.draw_merged_sample(SparseModel(alpha1, alpha2, M=80), size, rng)
    span, variance = analyse_span(sample.rows), sample.rows.variance
    data = np.repeat(distinct_rows(sample), sample.repeats, axis=0)
    factor, embedding = torch.tensor(sample.factor(span.rank)), rng.standard_normal((span.seen_count, 3 * span.rank))
    narrow = narrow_losses(factor, torch.tensor(embedding[:, : span.rank]), torch.tensor(variance), span.unseen_loss)
    plain = [plain_loss(data, embedding[:, : N + 1], variance, span.unseen_loss) for N in range(span.rank)]
    np.testing.assert_allclose(narrow, plain, rtol=1e-6)

    turned = np.linalg.qr(embedding[:, : (span.rank + 1) // 2].T).R.T
    arrays = map(torch.tensor, (sample.gram(), turned[None], variance))
    quick = float(normal_equations_losses(*arrays, span.unseen_loss))
    assert quick == pytest.approx(plain[turned.shape[1] - 1], rel=1e-6)

    # On the wide side, the part of the embedding outside the samples' span is averaged over.
    basis = np.linalg.svd(data)[2][: span.rank]
    bayes = span.unseen_loss + variance @ (1 - np.square(basis).sum(0))
    fits = [np.linalg.lstsq(data @ embedding[:, :N], data, rcond=1e-11)[0] for N in range(span.rank, 3 * span.rank + 1)]
    wide = wide_losses(factor, torch.tensor(embedding), span.bayes_loss)
    np.testing.assert_allclose(wide, [bayes * (1 + np.square(fit).sum()) for fit in fits], rtol=1e-6)


def test_a_steep_spectrum_keeps_its_digits():
    rng = np.random.default_rng(0)
    sample = merged.draw_merged_sample(SparseModel(6, 12), 10**9, rng)
    factor, variance = sample.factor(analyse_span(sample.rows).rank), sample.rows.variance
    embedding = rng.standard_normal((len(variance), 17))
    turned = np.linalg.qr(embedding[:, :15].T).R.T
    quick = normal_equations_losses(*map(torch.tensor, (sample.gram(), turned[None], variance)), 0.0)
    found = narrow_losses(*map(torch.tensor, (factor, embedding, variance)), 0.0)
    with mpmath.workdps(80):
        R, U = mpmath.matrix(factor.tolist()), mpmath.matrix(embedding[:, :15].tolist())
        features = R * U
        residual = U * (features.T * features) ** -1 * features.T * R - mpmath.eye(len(variance))
        exact = float(mpmath.mnorm(mpmath.diag(np.sqrt(variance).tolist()) * residual, "f") ** 2)
    assert exact < 1e-20
    assert [float(found[14]), float(quick)] == pytest.approx([exact] * 2, rel=1e-4, abs=0)


@pytest.mark.parametrize("widths", [[8, 60], [200]])
def test_losses_agree_with_students_trained_one_at_a_time(widths):
    model = SparseModel()
    ours = np.log([surface.losses_at_widths(300, k, widths={300: widths}, model=model)["loss"] for k in range(150)])
    for column, N in zip(ours.T, widths, strict=True):
        singly = np.log([student_loss(300, 1000 + k, N=N, model=model) for k in range(150)])
        assert stats.ks_2samp(column, singly).pvalue > 1e-3


def test_a_width_between_two_whole_ones_is_interpolated_in_logarithms():
    losses = surface.losses_at_widths(500, 0, widths={500: [4, 20**0.5, 5, 0.2, 1]}, model=SparseModel())["loss"]
    assert losses[1] == pytest.approx((losses[0] * losses[2]) ** 0.5)
    assert losses[3] == losses[4] > losses[0] > losses[2]


def test_the_peak_is_at_the_rank_of_sparse_data_and_at_D_on_dense_data():
    model = SparseModel()
    ranks = [surface.Students(model, 400, np.random.default_rng(seed)).span.rank for seed in range(15)]
    peaks = [surface.peak_width(400, seed, model=model) for seed in range(15)]
    assert np.median(np.subtract(peaks, ranks)) == 0
    assert np.median([surface.dense_peak_width(24, seed, model=SparseModel(M=100)) for seed in range(15)]) == 24


def test_full_rows_have_the_bayes_loss_of_the_sparse_sampler():
    model = SparseModel(-0.7, 0.5, M=250)
    ours, theirs = (
        [draw(10, seed, model=model) for seed in range(120)] for draw in (bayes_loss_of_full_rows, bayes_loss)
    )
    assert stats.ks_2samp(ours, theirs).pvalue > 1e-3
    with pytest.raises(ExperimentError, match="dependent"):
        bayes_loss_of_full_rows(10, 0, model=SparseModel(M=250))


def test_the_control_variate_keeps_the_mean_of_the_peak_and_lowers_its_noise():
    plain, steadied = (
        [peak(2000, seed + offset, model=SparseModel()) for seed in range(60)]
        for peak, offset in ((surface.peak_width, 0), (surface.mean_peak_width, 100))
    )
    assert stats.ttest_ind(plain, steadied, equal_var=False).pvalue > 1e-3
    assert np.std(steadied) < np.std(plain) / 2


@pytest.mark.parametrize(("model", "D", "N"), [(SparseModel(), 1200, 40.5), (SparseModel(1, 2, 500), 500, 90)], ids=str)
def test_the_control_variates_keep_the_means_of_the_loss_and_lower_its_noise(model, D, N):
    plain = [surface.losses_at_widths(D, k, widths={D: [N]}, model=model)["loss"][0] for k in range(150)]
    pairs = [(np.log(plain), np.log([surface.student_at(D, k, N=N, model=model)["loss"] for k in range(150, 210)]))]
    if N > 50:
        pairs.append((plain, [surface.mean_student_loss(N, D, k, model=model, work=1) for k in range(150, 210)]))
    for noisy, steadied in pairs:
        assert stats.ttest_ind(noisy, steadied, equal_var=False).pvalue > 1e-3
        assert np.std(steadied) < 0.7 * np.std(noisy)


@pytest.mark.parametrize("width", [20, 45])
def test_luck_has_a_mean_of_zero(width):
    lucks = [surface.Students(SparseModel(), 300, np.random.default_rng(seed)).luck() for seed in range(200)]
    assert stats.ttest_1samp([luck.in_logarithms(width) for luck in lucks], 0).pvalue > 1e-3
    assert stats.ttest_1samp([luck.in_loss(4 * width) for luck in lucks], 0).pvalue > 1e-3


def test_seen_counts_drawn_side_by_side_have_the_mean_of_single_ones():
    model, rng = SparseModel(0.5, 0), np.random.default_rng(0)
    singly = [draw_coverage(model, 200, rng)[0] for _ in range(600)]
    assert draw_mean_seen_count(model, 200, 5000, rng) == pytest.approx(np.mean(singly), abs=4 * stats.sem(singly))
