import mpmath
import numpy as np
import pytest
import torch
from scipy.stats import ks_2samp
from torch import nn

from slopecheck.numerics import entk
from slopecheck.numerics.sparse.model import SparseModel
from slopecheck.numerics.sparse.sampler import draw_sample
from slopecheck.numerics.spectral import sparse_kernel
from slopecheck.numerics.spectral.random_features import descend, draw_problem, half_squared_error, trained_readout
from slopecheck.numerics.spectral.sparse_kernel import kernel_spectrum, nonzero_eigenvalues


def dense(sample):
    matrix = np.zeros((sample.size, sample.seen_count))
    matrix[sample.rows, sample.columns] = sample.values
    return matrix


def test_descent_and_its_measurement_equal_plain_sgd_and_the_eigenmodes():
    features, targets = draw_problem(2.0, 12, 90, seed=3)
    readout = nn.Linear(12, 1, bias=False, dtype=torch.float64)
    nn.init.zeros_(readout.weight)
    optimiser = torch.optim.SGD(readout.parameters(), lr=0.4)
    for _ in range(30):
        optimiser.zero_grad()
        half_squared_error(readout(features), targets).backward()
        optimiser.step()
    assert torch.allclose(descend(features, targets, 0.4, 30), readout.weight, rtol=1e-10, atol=1e-14)
    found = trained_readout(30, 3, spectrum_decay=2.0, eta=0.4, M=12, first_width=3)
    assert found["loss"] == pytest.approx((readout(features) - targets).square().mean().item(), rel=1e-10)
    modes = entk(readout, half_squared_error, features, targets).spectrum()
    assert found["position"] == pytest.approx(modes.chi_pos, rel=1e-10)


@pytest.mark.parametrize("N", [3, 9])
def test_features_drawn_in_their_span_learn_as_all_of_them_do(N):
    def loss_and_trace(features, targets):
        error = half_squared_error(features @ descend(features, targets, 0.4, 10).T, targets)
        return error.item(), features.square().sum().item()

    rng, lengths = np.random.default_rng(0), np.sqrt(6 / np.arange(1.0, 7) ** 2)[:, None]
    whole = [(lengths * rng.normal(0, N**-0.5, (6, N)), lengths * rng.choice([-1, 1], (6, 1))) for _ in range(600)]
    naive = [loss_and_trace(*map(torch.as_tensor, problem)) for problem in whole]
    fast = [loss_and_trace(*draw_problem(2.0, 6, N, seed)) for seed in range(600)]
    assert ks_2samp(naive, fast).pvalue.min() > 0.01


@pytest.mark.parametrize("resolved", [0, 2])
@pytest.mark.parametrize("seed", range(3))
def test_sparse_spectrum_is_that_of_the_entk(monkeypatch, seed, resolved):
    monkeypatch.setattr(sparse_kernel, "RESOLVED", resolved)
    sample = draw_sample(SparseModel(0.7, -0.5), 180, np.random.default_rng(seed))
    model = nn.Linear(sample.seen_count, 1, bias=False, dtype=torch.float64)
    for rows, found in zip(torch.as_tensor(dense(sample)).split(60), nonzero_eigenvalues(sample, 60), strict=True):
        expected = torch.linalg.eigvalsh(entk(model, None, rows).matrix).flip(0).numpy() / 60
        assert found == pytest.approx(expected[expected > 1e-13], rel=1e-7)


@pytest.mark.parametrize("rows_at_once", [1, 100, 2**16])
def test_samples_drawn_together_are_like_those_drawn_apart(monkeypatch, rows_at_once):
    monkeypatch.setattr(sparse_kernel, "ROWS_AT_ONCE", rows_at_once)
    model, rng = SparseModel(1, 0.3), np.random.default_rng(0)
    spectra = [next(nonzero_eigenvalues(draw_sample(model, 20, rng), 20)) for _ in range(256)]
    apart = np.array([(len(each), np.log(np.median(each)), np.log(each[-1])) for each in spectra])
    found = [kernel_spectrum(20, seed, model=model) for seed in range(8)]
    together = np.mean([(each["rank"], np.log(each["median"]), np.log(each["smallest"])) for each in found], axis=0)
    assert (abs(together - apart.mean(0)) < 4 * apart.std(0) * (2 / 256) ** 0.5).all()


def test_eigenvalues_far_below_rounding_keep_their_digits():
    sample = draw_sample(SparseModel(0.3, 9), 16, np.random.default_rng(1))
    with mpmath.workdps(220):
        rows = mpmath.matrix(dense(sample).tolist())
        expected = sorted(float(v) for v in mpmath.eigsy(rows * rows.T / 16, eigvals_only=True) if v > 1e-200)
    assert expected[0] < 1e-17
    assert next(nonzero_eigenvalues(sample, 16))[::-1] == pytest.approx(expected, rel=1e-9, abs=0)
