"""One trial of each experiment on the sparse model, as a function of a size and a seed."""

import math

import numpy as np

from slopecheck.numerics.general.errors import ExperimentError
from slopecheck.numerics.sparse.dense import gaussian_student_loss
from slopecheck.numerics.sparse.excess import estimate_excess
from slopecheck.numerics.sparse.model import SparseModel, require_size
from slopecheck.numerics.sparse.readout import draw_readout_loss
from slopecheck.numerics.sparse.sampler import draw_coverage, draw_sample, layout_of
from slopecheck.numerics.sparse.span import draw_span
from slopecheck.numerics.sparse.student import draw_interpolating_loss, draw_student_loss

EXCESS_DRAWS = 3
UNSEEN_DRAWS = 12


def seen_count(D: int, seed: int, *, model: SparseModel) -> float:
    """How many coordinates are nonzero in at least one of D samples."""
    return draw_coverage(model, D, np.random.default_rng(seed))[0]


def unseen_loss(D: int, seed: int, *, model: SparseModel) -> float:
    """The total variance of the coordinates that D samples never activate."""
    return draw_coverage(model, D, np.random.default_rng(seed))[1]


def bayes_loss(D: int, seed: int, *, model: SparseModel, device: str = "cpu") -> float:
    """The loss of the best possible learner on D samples."""
    return draw_span(model, D, np.random.default_rng(seed), device).bayes_loss


def bayes_gap(D: int, seed: int, *, model: SparseModel, device: str = "cpu") -> float:
    """The mean excess of the Bayes loss over the unseen loss, relative to the mean unseen loss.

    Each mean is estimated from several samples, which keeps the bias of their ratio far below its noise.
    """
    rng = np.random.default_rng(seed)
    excess = np.mean([estimate_excess(model, D, rng, device) for _ in range(EXCESS_DRAWS)])
    unseen = np.mean([draw_coverage(model, D, rng)[1] for _ in range(UNSEEN_DRAWS)])
    if not unseen:
        raise ExperimentError(f"D = {D} samples saw all M coordinates, so there is no unseen loss: use a larger M")
    return float(excess / unseen)


def capacity_loss(N: int, seed: int, *, model: SparseModel, device: str = "cpu") -> float:
    """The loss of the best readout of N random features."""
    return draw_readout_loss(model, N, np.random.default_rng(seed), device)


def mean_capacity_loss(N: int, seed: int, *, model: SparseModel, work: int, device: str = "cpu") -> float:
    """Its mean over work/N embeddings, or one. Small ones are drawn far more quickly side by side."""
    return draw_readout_loss(model, N, np.random.default_rng(seed), device, draws=max(1, work // N))


def student_loss(D: float, seed: int, *, N: float, model: SparseModel, device: str = "cpu") -> float:
    """The loss of the minimum-norm student with N features, trained on D sparse samples. One may be infinite."""
    _require_sizes(N, D)
    rng = np.random.default_rng(seed)
    if math.isinf(D):
        return draw_readout_loss(model, int(N), rng, device)
    # The seen count is a sum of coin tosses with mean under the bound, so it passes this once in e^50 trials.
    bound = layout_of(model, D).seen_bound
    if min(D, model.M, bound + 10 * math.sqrt(bound) + 35) <= N:
        return draw_interpolating_loss(draw_span(model, int(D), rng, device), N, rng)
    return draw_student_loss(draw_sample(model, int(D), rng), N, rng, device)


def dense_student_loss(D: float, seed: int, *, N: float, model: SparseModel, device: str = "cpu") -> float:
    """The same student on Gaussian data with the same variances."""
    _require_sizes(N, D)
    return gaussian_student_loss(model, D, N, np.random.default_rng(seed), device)


def mean_dense_student_loss(
    D: int, seed: int, *, N: float, model: SparseModel, work: int, device: str = "cpu"
) -> float:
    """Its mean over work/D sets of samples, or one. The students share their embedding."""
    _require_sizes(N, D)
    return gaussian_student_loss(model, D, N, np.random.default_rng(seed), device, draws=max(1, work // D))


def _require_sizes(N: float, D: float) -> None:
    require_size(N, "N", unlimited=True)
    require_size(D, "D", unlimited=True)
    if math.isinf(min(N, D)):
        raise ExperimentError("N and D are both infinite, which leaves no loss to measure: make one of them finite")
