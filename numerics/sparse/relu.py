"""Loss curves of a student with ReLU features, φ = ReLU(u x), on M coordinates.

One trial is a whole curve on nested features or samples, by two fits: minimum norm, and a fixed number of
Nesterov steps. Both act on the eigenvalues of one Gram matrix. The small sizes are the noisiest and the cheapest, so
with `groups`, a point of the curve is the geometric mean of up to that many students, on disjoint features or samples.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from slopecheck.numerics.general.resources import require_device, require_memory
from slopecheck.numerics.sparse import experiments
from slopecheck.numerics.sparse.model import Floats, Integers, SparseModel, log_indices
from slopecheck.numerics.sparse.optimiser import nesterov_gains

METHODS = ("minimum norm", "Nesterov")
MOMENTUM = 0.99
AXES, TEACHERS = 20, 12
TILT = 1.5  # coordinates added to a row of the importance sample, on average
ROWS_A_FEATURE = 64  # of the importance sample that stands for D = ∞
TEST_ROWS = 4096
KERNEL_TEST_ROWS = 1024  # fewer do, since a small training set is much the greater noise
DENSE_TEST_ROWS = 512
NULL = 1e-14  # an eigenvalue this far below the largest is rounding error

Curves = dict[str, list[float]]


@dataclass(frozen=True)
class Points:
    """Rows of data, dense or sparse, with weights under which a sum over them estimates a mean."""

    rows: Floats | csr_array
    weights: Floats


def draw_sparse_points(model: SparseModel, count: int, rng: np.random.Generator, tilt: float = 0.0) -> Points:
    """Samples in which a second clock, of rate t_j ∝ 1/j, also switches coordinates on. `tilt` is Σ t_j.

    A plain test set misses the rare coordinates that carry the loss. The weights are the exact likelihood ratios,
    and none is above exp(tilt).
    """
    log_index = log_indices(int(model.M))
    own = -np.log1p(-model.probability(log_index[1:]))  # the first coordinate is always on
    extra = np.exp(-log_index[1:])
    extra *= tilt / extra.sum()
    rung = np.repeat(np.arange(1, len(log_index)), rng.poisson(count * (own + extra)))
    keys = np.sort(np.concatenate([np.arange(count), rung * count + rng.integers(count, size=len(rung))]))
    keys = keys[np.diff(keys, prepend=-1) > 0]
    columns, rows = np.divmod(keys, count)
    log_odds = np.append(0.0, np.log(np.expm1(own) / np.expm1(own + extra)))
    values = rng.choice([-1.0, 1.0], len(keys)) * np.exp(model.log_amplitude(log_index))[columns]
    weights = np.exp(tilt + np.bincount(rows, log_odds[columns], count)) / count
    return Points(csr_array((values, (rows, columns)), shape=(count, len(log_index))), weights)


def draw_dense_points(model: SparseModel, count: int, rng: np.random.Generator) -> Points:
    deviation = np.sqrt(model.variance(log_indices(int(model.M))))
    return Points(rng.standard_normal((count, len(deviation))) * deviation, np.full(count, 1 / count))


def distinct_rows(rows: Floats | csr_array) -> tuple[Integers, Integers]:
    """Where each distinct row first appears, and which of those each row is."""
    if isinstance(rows, np.ndarray):
        return np.arange(len(rows)), np.arange(len(rows))
    fingerprint = rows.sign() @ np.random.default_rng(0).random(rows.shape[1])
    _, first, group = np.unique(fingerprint, return_index=True, return_inverse=True)
    return first, group


def merged(points: Points) -> Points:
    """Equal sparse rows as one, with their weights added. Frequent patterns repeat a great deal."""
    first, group = distinct_rows(points.rows)
    return Points(points.rows[first], np.bincount(group, points.weights).astype(np.float64))


def arc_cosine_kernel(left: Floats | csr_array, right: Floats | csr_array, device: str = "cpu") -> Tensor:
    """E ReLU(g·x) ReLU(g·x') over standard Gaussian g: ‖x‖‖x'‖ (sin θ + (π - θ) cos θ)/2π, at the angle θ.

    >>> arc_cosine_kernel(np.array([[2.0, 0.0]]), np.array([[1.0, 0.0], [-1.0, 0.0]])).tolist()
    [[1.0, 0.0]]
    """
    inverse_norms = [1 / np.sqrt((each * each).sum(axis=1)) for each in (left, right)]
    if not isinstance(right, np.ndarray):  # only the coordinates that it uses, as a dense matrix
        used = np.unique(right.indices)
        left = left if isinstance(left, np.ndarray) else left.tocsr()
        left, right = left[:, used], right[:, used].toarray()
    across, down = (_tensor(each, device) for each in inverse_norms)
    cosine = _tensor(left @ (right.T * inverse_norms[1]), device).mul_(across[:, None]).clamp_(-1, 1)
    sine = (1 - cosine).mul_(1 + cosine).sqrt_()
    return sine.addcmul_(cosine.neg().arccos_(), cosine).div_(2 * math.pi * across[:, None]).div_(down)


def _tensor(array: Floats, device: str) -> Tensor:
    return torch.as_tensor(array, device=require_device(device))


def fits(gram: Tensor, right: Tensor, doublings: int) -> Iterator[Tensor]:
    """Each method's θ for the loss ½θᵀGθ - θᵀr. Nesterov takes 2^doublings steps of 1/λ_max."""
    eigenvalues, vectors = torch.linalg.eigh(gram)
    largest = float(eigenvalues[-1])
    kept = eigenvalues > NULL * largest
    eigenvalues, vectors = eigenvalues[kept], vectors[:, kept]
    parts = vectors.T @ right
    for gains in (1 / eigenvalues, nesterov_gains(eigenvalues, 1 / largest, MOMENTUM, doublings)):
        yield vectors @ (gains[:, None] * parts)


def _curves(losses: Callable[[slice], Sequence[float]], sizes: Sequence[int], largest: int, groups: int) -> Curves:
    """`losses` gives each method's loss on one slice of the features or samples."""
    found = [
        np.log([losses(slice(k * size, (k + 1) * size)) for k in range(min(groups, largest // size))]).mean(0)
        for size in sizes
    ]
    return dict(zip(METHODS, np.exp(found).T.tolist(), strict=True))


def _weighted(points: Points, matrix: Floats, device: str) -> Tensor:
    return _tensor(np.sqrt(points.weights)[:, None] * (points.rows @ matrix), device)


def _draw_teachers(model: SparseModel, rng: np.random.Generator) -> Floats:
    """A sum of squares over them is a mean over w. The first coordinates, the noisiest, have one each."""
    teachers = np.eye(int(model.M), AXES + TEACHERS)
    teachers[AXES:, AXES:] = rng.standard_normal(teachers[AXES:, AXES:].shape) / math.sqrt(TEACHERS)
    return teachers


def sparse_width_curves(
    N: int,
    seed: int,
    *,
    model: SparseModel,
    sizes: Sequence[int],
    doublings: int,
    rows_a_feature: int = ROWS_A_FEATURE,
    groups: int = 1,
    device: str = "cpu",
) -> Curves:
    """The loss at each width up to N, with D = ∞: fitted on one importance sample, and tested on another."""
    require_memory(32.0 * N * (rows_a_feature * N + model.M), f"a ReLU student of N = {N}", "use a smaller N or M")
    rng = np.random.default_rng(seed)
    embedding, teachers = rng.standard_normal((int(model.M), N)), _draw_teachers(model, rng)
    train, test = (merged(draw_sparse_points(model, n, rng, TILT)) for n in (rows_a_feature * N, TEST_ROWS))
    features, test_features = (_weighted(points, embedding, device).relu_() for points in (train, test))
    gram, right = features.T @ features, features.T @ _weighted(train, teachers, device)
    truth = _weighted(test, teachers, device)

    def losses(own: slice) -> list[float]:
        found = fits(gram[own, own], right[own], doublings)
        return [float((test_features[:, own] @ fit - truth).square().sum()) for fit in found]

    return _curves(losses, sizes, N, groups)


def dense_width_curves(
    N: int, seed: int, *, model: SparseModel, sizes: Sequence[int], doublings: int, groups: int = 1, device: str = "cpu"
) -> Curves:
    """The same on Gaussian data, where no samples are needed: E φφᵀ is the arc-cosine kernel, and E φxᵀ is uΛ/2."""
    require_memory(48.0 * N * (N + model.M), f"a ReLU student of N = {N}", "use a smaller N or M")
    scaled = draw_dense_points(model, N, np.random.default_rng(seed)).rows
    variance = model.variance(log_indices(int(model.M)))
    gram, right = arc_cosine_kernel(scaled, scaled, device), _tensor(scaled * np.sqrt(variance) / 2, device)

    def losses(own: slice) -> list[float]:
        found = fits(gram[own, own], right[own], doublings)
        return [float(variance.sum() + float((fit * (gram[own, own] @ fit - 2 * right[own])).sum())) for fit in found]

    return _curves(losses, sizes, N, groups)


def data_curves(
    D: int,
    seed: int,
    *,
    model: SparseModel,
    sizes: Sequence[int],
    doublings: int,
    dense: bool,
    groups: int = 1,
    device: str = "cpu",
) -> Curves:
    """The loss at each number of samples up to D, with N = ∞: regression with the arc-cosine kernel."""
    require_memory(24.0 * D * (model.M if dense else 64), f"a sample of D = {D}", "use a smaller D or M")
    rng = np.random.default_rng(seed)
    teachers = _draw_teachers(model, rng)
    if dense:
        drawn, test = draw_dense_points(model, D, rng), draw_dense_points(model, DENSE_TEST_ROWS, rng)
    else:
        drawn, test = draw_sparse_points(model, D, rng), merged(draw_sparse_points(model, KERNEL_TEST_ROWS, rng, TILT))
    first, group = distinct_rows(drawn.rows)
    require_memory(64.0 * len(first) * (len(first) + KERNEL_TEST_ROWS), f"a kernel of D = {D}", "use a smaller D")
    rows, truth = drawn.rows[first], _weighted(test, teachers, device)
    kernel, labels = arc_cosine_kernel(rows, rows, device), _tensor(rows @ teachers, device)
    # The kernel is linear in the norm of each side, so weights may go into the rows.
    across = arc_cosine_kernel(test.rows * np.sqrt(test.weights)[:, None], rows, device).T.contiguous()

    def losses(samples: slice) -> list[float]:
        own, repeats = np.unique(group[samples], return_counts=True)
        roots = _tensor(np.sqrt(repeats / repeats.sum()), device)[:, None]
        found = fits(roots * kernel[own][:, own] * roots.T, roots * labels[own], doublings)
        reaching = across[own].T
        return [float((reaching @ (roots * fit) - truth).square().sum()) for fit in found]

    return _curves(losses, sizes, D, groups)


def linear_curve(
    largest: int, seed: int, *, model: SparseModel, sizes: Sequence[int], variable: str, device: str = "cpu"
) -> list[float]:
    """The control: the linear student's loss on sparse data at each N or each D, with the other infinite."""
    experiment = experiments.capacity_loss if variable == "N" else experiments.bayes_loss
    seeds = np.random.default_rng(seed).integers(2**63, size=len(sizes)).tolist()
    return [experiment(size, own, model=model, device=device) for size, own in zip(sizes, seeds, strict=True)]
