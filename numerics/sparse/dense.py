"""Samples that are drawn as a dense matrix: Gaussian ones, and sparse ones with many nonzeros, as for α1 < 0."""

import math

import numpy as np
import torch

from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.general.projection import unexplained_shares
from slopecheck.numerics.general.resources import require_device, require_memory
from slopecheck.numerics.general.wishart import draw_triangular_factor
from slopecheck.numerics.sparse.model import Floats, SparseModel, log_indices

FEWEST_ENTRIES = 50  # a row, on average; with these and M ≥ 2D, the rows are independent beyond all doubt
DRAWN_A_ROW, DRAWN_BESIDES = 4, 64
SMALLEST_LOSS = 1e-26  # a residual's entries are rounded at 1e-16, and the loss adds their squares


def bayes_loss_of_full_rows(D: int, seed: int, *, model: SparseModel, device: str = "cpu") -> float:
    """tr Λ(I - P), where P projects on the span of D samples."""
    require_memory(56.0 * D * model.M, f"D = {D} dense rows of M = {model.M:g}", "use a smaller D or M")
    log_index = log_indices(int(model.M))
    chance = model.probability(log_index)[:, None]
    if chance.sum() < FEWEST_ENTRIES or model.M < 2 * D:
        raise ExperimentError("these samples may be linearly dependent: lower alpha1 or raise M")
    coins = np.random.default_rng(seed).random((len(chance), D))
    columns = np.sign(coins - chance / 2) * (coins < chance) * np.exp(model.log_amplitude(log_index))[:, None]
    variance = torch.as_tensor(model.variance(log_index), device=require_device(device))
    return float(variance @ unexplained_shares(torch.as_tensor(columns, device=variance.device)))


def minimum_norm_fit(samples: torch.Tensor, embedding: torch.Tensor) -> torch.Tensor:
    """T with θ = T w: the minimum-norm least-squares readout of the features u x, for labels w·x. Rows are x and u."""
    features = samples @ embedding.T
    tall = features.shape[0] >= features.shape[1]
    orthogonal, triangle = torch.linalg.qr(features if tall else features.T)
    if tall:
        fit: torch.Tensor = torch.linalg.solve_triangular(triangle, orthogonal.T @ samples, upper=True)
    else:
        fit = orthogonal @ torch.linalg.solve_triangular(triangle.T, samples, upper=False)
    return fit


def _gaussian_rows(count: float, columns: int, rng: np.random.Generator) -> Floats:
    """`count` standard Gaussian rows, over √count. Many are drawn up to a rotation, which least squares ignores."""
    if math.isinf(count):
        return np.eye(columns)
    many = count > columns
    rows = draw_triangular_factor(int(count), columns, rng) if many else rng.standard_normal((int(count), columns))
    return rows / math.sqrt(count)


def gaussian_student_loss(model: SparseModel, D: float, N: float, rng: np.random.Generator, device: str) -> float:
    """Draw D Gaussian samples and N features, train the minimum-norm student, and average its loss over the teacher.

    The first 4·min(N, D) + 64 coordinates are drawn as they are, and the others as equal ones with the same Σ λ_j and
    Σ λ_j². Those are turned so that the fewer of the samples and the features lie in min(N, D) of them.
    """
    fewer = int(min(N, D))
    if fewer >= model.M:
        return 0.0
    drawn = DRAWN_A_ROW * fewer + DRAWN_BESIDES
    drawn = int(model.M) if 2 * drawn >= model.M else drawn
    require_memory(48.0 * (drawn + fewer) ** 2, f"a student on dense data, with min(N, D) = {fewer}", "lower N or D")
    variance, few, unreached = model.variance(log_indices(drawn)), rng.standard_normal((fewer, drawn)), 0.0
    if variance[fewer] < SMALLEST_LOSS:
        raise ExperimentError("the loss falls below what float64 holds: use a smaller size, alpha1 or alpha2")
    if tail := model.variance_beyond(drawn):
        equals = max(1, round(tail**2 / model.variance_beyond(drawn, power=2)))
        turned = draw_triangular_factor(equals, fewer, rng).T
        few, variance = np.hstack([few, turned]), np.append(variance, np.full(turned.shape[1], tail / equals))
        unreached = tail * (1 - turned.shape[1] / equals)
    arrays = few, _gaussian_rows(max(N, D), len(variance), rng), np.sqrt(variance)
    fewer_rows, more_rows, deviation = (torch.as_tensor(array, device=require_device(device)) for array in arrays)
    # A student depends on the fewer of the two only through their span, and a basis keeps the solve well conditioned.
    basis = torch.linalg.qr((fewer_rows * deviation).T)[0].T
    identity = torch.eye(len(variance), dtype=basis.dtype, device=basis.device)
    if D <= N:
        fit = minimum_norm_fit(basis, more_rows)
        residual = deviation[:, None] * (more_rows.T @ fit - identity)
        noise = fit.square().sum()  # what the features of a coordinate that no sample reaches add to the prediction
    else:  # in whitened coordinates
        fit = minimum_norm_fit(more_rows, basis)
        residual = (basis.T @ fit - identity) * deviation
        noise = torch.linalg.pinv(more_rows @ basis.T).square().sum()  # coordinates with no feature are label noise
    return float(residual.square().sum() + unreached * (1 + noise / max(N, D)))
