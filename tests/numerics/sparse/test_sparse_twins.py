"""Each fast experiment against a dense twin that is written straight from the definition."""

import math
from functools import partial

import mpmath
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from slopecheck.numerics.general.projection import unexplained_shares, unexplained_variance
from slopecheck.numerics.general.wishart import draw_inverse_trace
from slopecheck.numerics.sparse import dense, experiments
from slopecheck.numerics.sparse.excess import COMMON_PAIRS, estimate_excess
from slopecheck.numerics.sparse.model import SparseModel
from slopecheck.numerics.sparse.readout import Spectrum, draw_readout_loss
from slopecheck.numerics.sparse.sampler import Layout, draw_sample
from slopecheck.numerics.sparse.span import analyse_span, draw_span
from slopecheck.numerics.sparse.student import data_factor, least_squares_loss

LEVEL = 1e-4  # of each test of a distribution
SIGMAS = 4


def variances(model):
    return np.arange(1.0, model.M + 1) ** (-model.alpha1 - model.alpha2 - 2)


def dense_sample(model, D, rng):
    j = np.arange(1.0, model.M + 1)
    active = rng.random((D, model.M)) < j ** (-model.alpha1 - 1)
    return active * rng.choice([-1, 1], (D, model.M)) * j ** (-(model.alpha2 + 1) / 2)


def gaussian_sample(model, D, rng):
    return rng.standard_normal((D, model.M)) * np.sqrt(variances(model))


def densified(sample, model):
    X = np.zeros((sample.size, model.M))
    X[sample.rows, np.rint(np.exp(sample.log_index)).astype(int)[sample.columns] - 1] = sample.values
    return X


def bayes_loss(X, model):
    return variances(model) @ (1 - np.diag(np.linalg.pinv(X, rcond=1e-11) @ X))


def readout_loss(model, N, rng):
    u, spectrum = rng.standard_normal((N, model.M)) / math.sqrt(N), variances(model)
    return spectrum.sum() - np.trace(np.linalg.solve((u * spectrum) @ u.T, (u * spectrum**2) @ u.T))


def trained_loss(X, u, model):
    """The teacher's average of the loss, for θ = (X uᵀ)⁺ X w."""
    error = u.T @ np.linalg.pinv(X @ u.T, rcond=1e-11) @ X - np.eye(model.M)
    return variances(model) @ np.square(error).sum(1)


def assert_same_distribution(fast, plain):
    # Rounding makes the atoms of a discrete loss coincide.
    assert stats.ks_2samp(np.round(fast, 11), np.round(plain, 11), method="asymp").pvalue > LEVEL


def assert_same_mean(fast, plain, resolves):
    error = math.hypot(stats.sem(fast), stats.sem(plain))
    assert abs(np.mean(fast) - np.mean(plain)) < SIGMAS * error
    assert SIGMAS * error < resolves * np.mean(plain), "too few trials for this comparison to mean anything"


MODELS = [SparseModel(1, 0.3, 120), SparseModel(0.25, 0.25, 150), SparseModel(2, -2, 60), SparseModel(0, 1, 200)]


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_unseen_loss_and_seen_count(model):
    rng = np.random.default_rng(0)
    seen = np.array([dense_sample(model, 20, rng).any(0) for _ in range(1500)])
    assert_same_distribution([experiments.seen_count(20, seed, model=model) for seed in range(1500)], seen.sum(1))
    fast = [experiments.unseen_loss(20, seed, model=model) for seed in range(1500)]
    assert_same_distribution(fast, ~seen @ variances(model))


@given(
    alpha1=st.sampled_from([-1, -0.5, 0, 0.25, 1, 2]),
    a=st.floats(0.3, 2.5),
    M=st.integers(1, 150),
    D=st.integers(1, 80),
    seed=st.integers(0, 2**32),
)
def test_peeling_gives_the_bayes_loss_and_rank_of_the_same_sample(alpha1, a, M, D, seed):
    model = SparseModel(alpha1, a - alpha1 - 1, M)
    sample = draw_sample(model, D, np.random.default_rng(seed))
    X, span = densified(sample, model), analyse_span(sample)
    assert span.rank == np.linalg.matrix_rank(np.sign(X))
    assert span.bayes_loss == pytest.approx(bayes_loss(X, model), abs=1e-9)
    assert span.unseen_loss == pytest.approx(variances(model) @ ~X.any(0), abs=1e-13)


@pytest.mark.parametrize("first_entries", [0, 16], ids=["in stages", "at once"])
def test_leaving_out_the_surely_determined_gives_the_span_of_a_whole_sample(monkeypatch, first_entries):
    monkeypatch.setattr("slopecheck.numerics.sparse.span.FIRST_ROWS", 30)
    monkeypatch.setattr("slopecheck.numerics.sparse.span.FIRST_ENTRIES", first_entries)
    model, rng = SparseModel(0.8, 0), np.random.default_rng(0)
    assert Layout(model, 1000).surely_determined > 3
    short = [draw_span(model, 1000, rng) for _ in range(400)]
    whole = [analyse_span(draw_sample(model, 1000, rng)) for _ in range(400)]
    for name in ("bayes_loss", "excess_loss", "rank"):
        assert_same_distribution(*([getattr(span, name) for span in each] for each in (short, whole)))


def test_drawing_in_stages_gives_the_span_of_a_whole_sample(monkeypatch):
    monkeypatch.setattr("slopecheck.numerics.sparse.span.FIRST_ROWS", 2)
    monkeypatch.setattr("slopecheck.numerics.sparse.span.FIRST_ENTRIES", 0)
    model, rng = SparseModel(0.5, 0, 300), np.random.default_rng(0)
    staged = [draw_span(model, 40, rng) for _ in range(700)]
    whole = [dense_sample(model, 40, rng) for _ in range(700)]
    assert_same_distribution([span.bayes_loss for span in staged], [bayes_loss(X, model) for X in whole])
    deficits = [X.any(0).sum() - np.linalg.matrix_rank(X) for X in whole]
    assert_same_mean([span.seen_count - span.rank for span in staged], deficits, resolves=0.15)


@pytest.mark.parametrize(("model", "D"), [(SparseModel(1, -1.7, 30), 20), (SparseModel(0.6, -1.2, 30), 6)], ids=str)
def test_importance_sampled_excess_is_unbiased(model, D):
    rng = np.random.default_rng(0)
    assert 0 < D * Layout(model, D).tail_rate ** 2 < COMMON_PAIRS, "plain sampling would be used here"
    X = dense_sample(model, 40_000 * D, rng).reshape(-1, D, model.M)
    unexplained = 1 - np.einsum("tjd,tdj->tj", np.linalg.pinv(X, rcond=1e-11), X)
    plain = (unexplained - ~X.any(1)) @ variances(model)
    assert_same_mean([estimate_excess(model, D, rng) for _ in range(600)], plain, resolves=0.25)


@pytest.mark.parametrize("model", [SparseModel(1, 0.3, 100), SparseModel(0.75, -1.25, 1500)], ids=str)
def test_best_readout(model):
    rng = np.random.default_rng(0)
    fast = [experiments.capacity_loss(8, seed, model=model) for seed in range(1500)]
    assert_same_distribution(fast, [readout_loss(model, 8, rng) for _ in range(1500)])


def test_drawing_more_of_the_embedding_changes_nothing():
    # The slowest decay in use, where the tail holds a third of the loss.
    model, rng = SparseModel(0.75, -1.25), np.random.default_rng(0)
    usual, more = ([draw_readout_loss(model, 16, rng, drawn=drawn) for _ in range(800)] for drawn in (None, 1024))
    assert_same_mean(usual, more, resolves=0.01)


@pytest.mark.parametrize(("N", "D"), [(5, 60), (60, 20), (200, 10), (4, 18)])
@pytest.mark.parametrize(
    ("experiment", "draw"),
    [(experiments.student_loss, dense_sample), (experiments.dense_student_loss, gaussian_sample)],
)
def test_trained_student(experiment, draw, N, D):
    model, rng = SparseModel(0.5, 0, 70), np.random.default_rng(0)
    plain = [trained_loss(draw(model, D, rng), rng.standard_normal((N, model.M)), model) for _ in range(1200)]
    assert_same_mean([experiment(D, seed, N=N, model=model) for seed in range(1200)], plain, resolves=0.12)


@pytest.mark.parametrize(("N", "D"), [(4, 14), (14, 4)])
def test_the_dense_student_with_a_heavy_tail_of_coordinates(N, D):
    model, rng = SparseModel(0, -0.7, 200), np.random.default_rng(0)
    plain = [trained_loss(gaussian_sample(model, D, rng), rng.standard_normal((N, 200)), model) for _ in range(500)]
    drawn = [experiments.dense_student_loss(D, seed, N=N, model=model) for seed in range(500)]
    assert_same_mean(drawn, plain, resolves=0.06)


@pytest.mark.parametrize(("N", "D"), [(3, 9), (9, 3)])
def test_the_dense_student_is_trained_on_what_is_drawn(N, D, monkeypatch):
    model, root = SparseModel(M=12), np.sqrt(variances(SparseModel(M=12)))
    white, embedding = (np.random.default_rng(n).standard_normal((n, 12)) for n in (D, N))
    few, many = (white, embedding) if D < N else (embedding, white)
    monkeypatch.setattr(Spectrum, "draw", lambda *arguments: torch.tensor(few.T)[None])
    monkeypatch.setattr(dense, "_gaussian_rows", lambda *arguments: many)
    found = experiments.dense_student_loss(D, 0, N=N, model=model)
    assert found == pytest.approx(trained_loss(white * root, embedding, model))


def test_a_steep_dense_student_keeps_its_digits():
    rng, root = np.random.default_rng(0), np.arange(1.0, 31) ** -14
    samples, u = np.triu(rng.standard_normal((12, 30))) * root, rng.standard_normal((40, 30))
    fit = dense.minimum_norm_fit(torch.tensor(samples)[None], torch.tensor(u))[0][0].numpy()
    with mpmath.workdps(80):
        X, U = mpmath.matrix(samples.tolist()), mpmath.matrix(u.tolist())
        exact = np.array((U.T * U * X.T * (X * U.T * U * X.T) ** -1 * X - mpmath.eye(30)).tolist(), dtype=float)
    found, exact = (root**2 @ np.square(error).sum(1) for error in (fit - np.eye(30), exact))
    assert exact < 1e-20 and found == pytest.approx(exact, rel=1e-4, abs=0)


@pytest.mark.parametrize("N", [None, 40])
def test_draws_side_by_side_have_the_mean_of_single_ones(N):
    one, several = experiments.capacity_loss, experiments.mean_capacity_loss
    if N:
        one, several = (partial(f, N=N) for f in (experiments.dense_student_loss, experiments.mean_dense_student_loss))
    singly = [one(6, seed, model=SparseModel(0.5, 0)) for seed in range(500)]
    assert_same_mean([several(6, seed, model=SparseModel(0.5, 0), work=160) for seed in range(50)], singly, 0.08)


@given(decay=st.floats(1.1, 12), rank=st.integers(1, 40), seed=st.integers(0, 2**32))
def test_the_normal_equations_are_used_only_where_they_keep_the_digits(decay, rank, seed):
    variance = torch.arange(1.0, 101, dtype=torch.float64) ** -decay
    vectors = variance.sqrt()[:, None] * torch.tensor(np.random.default_rng(seed).standard_normal((100, rank)))
    plain = float(variance @ unexplained_shares(vectors))
    assert float(unexplained_variance(vectors, variance)) == pytest.approx(plain, rel=1e-5, abs=0)


@pytest.mark.parametrize(("model", "D"), [(SparseModel(0, 0.5, 12), 400), (SparseModel(-0.8, 1, 30), 20)], ids=str)
def test_least_squares_on_the_same_sample_and_embedding(model, D):
    rng = np.random.default_rng(0)
    sample, u = draw_sample(model, D, rng), rng.standard_normal((5, model.M))
    assert sample.seen_count == model.M
    factor = torch.as_tensor(data_factor(sample, analyse_span(sample).rank))
    found = least_squares_loss(sample, factor, torch.as_tensor(u.T))
    assert found == pytest.approx(trained_loss(densified(sample, model), u, model), rel=1e-10)


@pytest.mark.parametrize(("N", "mean", "error"), [(16, 3.537e-3, 0.013e-3), (200, 4.537e-4, 0.032e-4)])
def test_trained_student_matches_an_independent_dense_run(N, mean, error):
    losses = [experiments.student_loss(500, seed, N=N, model=SparseModel(1, 0.3, 1000)) for seed in range(1500)]
    assert abs(np.mean(losses) - mean) < SIGMAS * math.hypot(stats.sem(losses), error)


@pytest.mark.parametrize(("rows", "columns"), [(6, 6), (12, 5), (3, 1)])
def test_inverse_trace(rows, columns):
    rng = np.random.default_rng(0)
    matrices = rng.standard_normal((3000, rows, columns))
    plain = np.trace(np.linalg.inv(matrices.mT @ matrices), axis1=1, axis2=2)
    assert_same_distribution([draw_inverse_trace(rows, columns, rng) for _ in range(3000)], plain)


def test_a_steep_spectrum_loses_no_digits():
    spectrum = np.arange(1.0, 25) ** -40
    vectors = np.sqrt(spectrum)[:, None] * np.random.default_rng(0).standard_normal((24, 10))
    with mpmath.workdps(150):
        exact = mpmath.matrix(vectors.tolist())
        projector = exact * (exact.T * exact) ** -1 * exact.T
        expected = [float(1 - projector[j, j]) for j in range(24)]
    assert expected[0] < 1e-35
    assert unexplained_shares(torch.as_tensor(vectors)).tolist() == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
@pytest.mark.parametrize("experiment", [experiments.student_loss, experiments.dense_student_loss])
@pytest.mark.parametrize("N", [8, 400])
def test_cuda_gives_the_numbers_of_the_cpu(experiment, N):
    on = {device: experiment(200, 0, N=N, model=SparseModel(0.5, 0), device=device) for device in ("cpu", "cuda")}
    assert on["cuda"] == pytest.approx(on["cpu"], rel=1e-9)
