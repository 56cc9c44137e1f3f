"""Samples that are drawn as a dense matrix: Gaussian ones, and sparse ones with many nonzeros, as for α1 < 0."""

import math

import numpy as np
import torch

from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.general.projection import unexplained_variance
from slopecheck.numerics.general.resources import require_device, require_memory
from slopecheck.numerics.general.wishart import draw_triangular_factor
from slopecheck.numerics.sparse.model import Floats, SparseModel, log_indices
from slopecheck.numerics.sparse.readout import Spectrum

FEWEST_ENTRIES = 50  # a row, on average; with these and M ≥ 2D, the rows are independent beyond all doubt
SMALLEST_LOSS = 1e-26  # a residual's entries are rounded at 1e-16, and the loss adds their squares


def bayes_loss_of_full_rows(D: int, seed: int, *, model: SparseModel, device: str = "cpu") -> float:
    """tr Λ(I - P), where P projects on the span of D samples."""
    require_memory(56.0 * D * model.M, f"D = {D} dense rows of M = {model.M:g}", "use a smaller D or M")
    log_index = log_indices(int(model.M))
    chance = model.probability(log_index)[:, None]
    if chance.sum() < FEWEST_ENTRIES or model.M < 2 * D:
        raise ExperimentError("these samples may be linearly dependent: lower alpha1 or raise M")
    coins = np.random.default_rng(seed).random((len(chance), D))
    signs = (coins < chance).view(np.int8) - 2 * (coins < chance / 2).view(np.int8)
    columns = signs * np.exp(model.log_amplitude(log_index))[:, None]
    variance = torch.as_tensor(model.variance(log_index), device=require_device(device))
    return float(unexplained_variance(torch.as_tensor(columns, device=variance.device), variance))


def minimum_norm_fit(samples: torch.Tensor, embedding: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """T and the mean of ‖θ‖² over w, where the minimum-norm readout θ of the features u x predicts (T w)·x.

    The labels are w·x. Rows are x and u, and `samples` is (sets, D, coordinates), with D at most the features.
    θ = Fᵀ(FFᵀ)⁻¹X w for F = X uᵀ. Cholesky's method keeps its digits, however much the rows differ in size.
    """
    mapped = torch.linalg.multi_dot([samples.flatten(0, 1), embedding.T, embedding]).view(samples.shape)
    dual = torch.cholesky_solve(samples, torch.linalg.cholesky(mapped @ samples.mT))
    return mapped.mT @ dual, (samples * dual).sum((1, 2))


def _gaussian_rows(count: float, columns: int, rng: np.random.Generator) -> Floats:
    """`count` standard Gaussian rows, over √count. Many are drawn up to a rotation, which least squares ignores."""
    if math.isinf(count):
        return np.eye(columns)
    many = count > columns
    rows = draw_triangular_factor(int(count), columns, rng) if many else rng.standard_normal((int(count), columns))
    return rows / math.sqrt(count)


def gaussian_student_loss(
    model: SparseModel, D: float, N: float, rng: np.random.Generator, device: str, draws: int = 1
) -> float:
    """Draw D Gaussian samples and N features, train the minimum-norm student, and average its loss over the teacher.

    A student depends on the fewer of the two only through their span, so they are drawn as a `Spectrum` draws them.
    The result is the mean over `draws` sets of those.
    """
    fewer = int(min(N, D))
    if fewer >= model.M:
        return 0.0
    require_memory(
        48.0 * min(5 * fewer + 64, model.M) ** 2, f"a dense student with min(N, D) = {fewer}", "lower N or D"
    )
    if model.variance(np.log([fewer + 1.0]))[0] < SMALLEST_LOSS:
        raise ExperimentError("the loss falls below what float64 holds: use a smaller size, alpha1 or alpha2")
    spectrum = Spectrum.of(model, fewer)
    arrays = spectrum.draw(draws, rng).mT, _gaussian_rows(max(N, D), len(spectrum.variance), rng), spectrum.variance
    few, many, variance = (torch.as_tensor(array, device=require_device(device)) for array in arrays)
    # With N < D, least squares in whitened coordinates is the transpose of this fit, and has the same loss.
    residual, norm = minimum_norm_fit(few * variance.sqrt(), many)
    residual.diagonal(0, 1, 2).sub_(1)
    # A coordinate that the fewer do not reach is lost, and its share of the others adds noise to the prediction.
    losses = residual.square_().sum(2) @ variance + spectrum.unreached * (1 + norm / max(N, D))
    return float(losses.mean())
