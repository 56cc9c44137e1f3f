"""Experiments that really iterate gradient descent on small sparse samples."""

import math
from collections.abc import Mapping
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from slopecheck.numerics.general.resources import require_device
from slopecheck.numerics.sparse.model import Floats, SparseModel
from slopecheck.numerics.sparse.optimiser import descend, diverges, training_loss
from slopecheck.numerics.sparse.sampler import layout_of
from slopecheck.numerics.sparse.spikes import log_spike_index, whole_index

WIDTH = 64  # of the student, and the length to which spectra are padded
SEARCH_STEPS, SEARCH_GRID, SEARCH_ROUNDS = 1000, 24, 3
BELOW, ABOVE = 0.9, 1.1  # times the critical step that the search found
CHECKPOINTS = tuple(2**k for k in range(13))
RATE_WINDOW = (1e-5, 1e-10)  # relative distances from the solution
NULL = 1e-12  # a singular value this far below the largest is zero
RUNS = 48  # samples in one trial, trained side by side
RUN_STEPS = 1024


def draw_matrix(model: SparseModel, size: int, rng: np.random.Generator, log_spike: float | None = None) -> Floats:
    """X/√D on the seen coordinates. With `log_spike`, that coordinate is switched on in the first row."""
    entries = layout_of(model, size).draw_entries(size, rng)
    rows, log_index, signs = entries.rows, entries.log_index, entries.signs
    if log_spike is not None and not ((rows == 0) & (log_index == log_spike)).any():
        rows, log_index, signs = np.append(rows, 0), np.append(log_index, log_spike), np.append(signs, 1.0)
    columns = np.unique(log_index, return_inverse=True)[1]
    values = signs * np.exp(model.log_amplitude(log_index)) / math.sqrt(size)
    matrix = np.zeros((size, columns.max() + 1))
    matrix[rows, columns] = values
    return matrix


def draw_spike(model: SparseModel, size: int, limit: float, rng: np.random.Generator) -> float:
    """log j of a coordinate whose square is over `limit` times D. Such j fall off as in the model, up to M."""
    first = log_spike_index(model, size, limit)
    span = max(0.0, math.log(model.M) - first)
    position = first - math.log1p(rng.random() * math.expm1(-model.alpha1 * span)) / model.alpha1
    return float(whole_index(np.array(position)))


def critical_steps(features: Tensor, targets: Tensor, momenta: Tensor) -> Tensor:
    """For each momentum, the step at which runs begin to diverge. It is found by running them, with no spectrum."""
    low, high = (torch.full_like(momenta, end) / features.square().sum() for end in (0.25, 4.0 * WIDTH))
    shares = torch.linspace(0, 1, SEARCH_GRID, dtype=momenta.dtype, device=momenta.device)
    for _ in range(SEARCH_ROUNDS):
        grid = low[:, None] * (high / low)[:, None] ** shares
        failed = diverges(features, targets, grid.flatten(), SEARCH_STEPS, momenta.repeat_interleave(SEARCH_GRID))
        first = failed.view_as(grid).int().argmax(1, keepdim=True).clamp(min=1)
        low, high = grid.gather(1, first - 1)[:, 0], grid.gather(1, first)[:, 0]
    return (low * high).sqrt()


def _decay_rate(distances: Floats) -> float:
    """The fall of log distance a step, between its last times above each end of the window. 0 if it never left."""
    start, end = (int(np.flatnonzero(np.append(1.0, distances) > level)[-1]) for level in RATE_WINDOW)
    if not 0 < start < end < len(distances):
        return 0.0
    return float(np.log(distances[start - 1] / distances[end - 1]) / (end - start))


@torch.inference_mode()
def stability(
    D: int, seed: int, *, model: SparseModel, momenta: Mapping[str, float], spike: float | None, device: str = "cpu"
) -> dict[str, float | list[float]]:
    """Train a linear student of 64 random features on D ≤ 64 samples, with each named momentum.

    With `spike`, the sample holds an entry whose square is over that times D. Distances are from the minimum-norm
    solution, relative to its norm, and `shares` splits its squared norm among the eigenvectors.
    """
    rng = np.random.default_rng(seed)
    data = draw_matrix(model, D, rng, None if spike is None else draw_spike(model, D, spike, rng))
    embedding = rng.standard_normal((data.shape[1], WIDTH)) / math.sqrt(WIDTH)
    features = torch.as_tensor(data @ embedding, device=require_device(device))
    targets = torch.as_tensor(data @ rng.standard_normal((data.shape[1], 1)), device=features.device)
    left, values, right = torch.linalg.svd(features, full_matrices=False)
    kept = values > NULL * values[0]
    parts = left[:, kept].T @ targets / values[kept, None]
    solution, padding = right[kept].T @ parts, [0.0] * (WIDTH - len(parts))

    betas = features.new_tensor(list(momenta.values()))
    # Descent stays in the span of the rows, so the search may run in any basis of that.
    turned = torch.linalg.qr(features.T, mode="r").R.T
    critical = critical_steps(turned, targets, betas)
    path = torch.stack(list(islice(descend(features, targets, BELOW * critical, betas), CHECKPOINTS[-1])))
    distances = (torch.linalg.vector_norm(path - solution, dim=1) / solution.norm()).cpu().numpy()
    above = diverges(turned, targets, ABOVE * critical, SEARCH_STEPS, betas)
    found: dict[str, float | list[float]] = {
        "eigenvalues": values[kept].square().tolist() + padding,
        "shares": (parts[:, 0].square() / parts.square().sum()).tolist() + padding,
    }
    for k, name in enumerate(momenta):
        found[f"{name} critical step"] = float(critical[k])
        found[f"{name} step"] = BELOW * float(critical[k])
        found[f"{name} distances"] = distances[np.array(CHECKPOINTS) - 1, k].tolist()
        found[f"{name} rate"] = _decay_rate(distances[:, k])
        found[f"{name} diverges above"] = float(above[k])
    return found


def _batch(model: SparseModel, size: int, limit: float, spiked: int, seed: int, device: str) -> tuple[Tensor, Tensor]:
    """Features and targets at N = ∞, where the features are X itself. The first `spiked` samples get a spike."""
    rng = np.random.default_rng(seed)
    spikes = [draw_spike(model, size, limit, rng) if run < spiked else None for run in range(RUNS)]
    matrices = [draw_matrix(model, size, rng, log_spike) for log_spike in spikes]
    # Descent stays in the span of the rows, and the teacher is isotropic, so a rotation into that span is free.
    matrices = [np.linalg.qr(each.T).R.T if each.shape[1] > size else each for each in matrices]
    width = max(each.shape[1] for each in matrices)
    padded = np.zeros((RUNS, size, width))
    for place, each in zip(padded, matrices, strict=True):
        place[:, : each.shape[1]] = each
    features = torch.as_tensor(padded, device=require_device(device))
    return features, features @ torch.as_tensor(rng.standard_normal((RUNS, width, 1)), device=features.device)


@torch.inference_mode()
def outcomes(
    D: int, seed: int, *, model: SparseModel, step: float, spike: float, device: str = "cpu"
) -> dict[str, list[float]]:
    """λ_max of some samples, most with a spike, and whether fixed-step descent diverges on each."""
    features, targets = _batch(model, D, spike, 3 * RUNS // 4, seed, device)
    return {
        "largest eigenvalue": torch.linalg.svdvals(features)[:, 0].square().tolist(),
        "diverges": diverges(features, targets, features.new_tensor([step]), 2 * RUN_STEPS)[:, 0].double().tolist(),
    }


@torch.inference_mode()
def clipped_runs(
    clip: float, seed: int, *, model: SparseModel, D: int, step: float, spike: float, device: str = "cpu"
) -> dict[str, list[float]]:
    """Descent with and without clipping, on samples with a spike. The `history` is the first sample's."""
    features, targets = _batch(model, D, spike, RUNS, seed, device)
    eigenvalues = torch.linalg.svdvals(features).square()
    found = {
        "largest eigenvalue": eigenvalues[:, 0].tolist(),
        "large eigenvalues": (eigenvalues > spike).sum(1).double().tolist(),
        "first loss": (targets.square().sum((1, 2)) / 2).tolist(),
    }
    for name, norm in (("clipped", clip), ("plain", None)):
        run = descend(features, targets, features.new_tensor([step]), clip=norm)
        losses = training_loss(features, targets, torch.stack(list(islice(run, RUN_STEPS)))[..., 0].permute(1, 2, 0))
        found[f"{name} highest loss"] = losses.amax(1).tolist()
        found[f"{name} last loss"] = losses[:, -2:].amax(1).tolist()
        found[f"{name} history"] = losses[0, : RUN_STEPS // 8].tolist()
    return found
