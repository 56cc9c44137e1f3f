"""Population loss of the minimum-norm linear student, averaged over the teacher.

The embedding u has N(0, 1/N) entries. The part of u that the fit θ never touches is averaged too: a direction of
variance λ that the samples do not reach costs λ(1 + ‖θ‖²/N).
"""

import math

import numpy as np
import torch
from scipy.linalg.lapack import dpstrf
from scipy.sparse import csc_array

from slopecheck.numerics.general.projection import unexplained_shares
from slopecheck.numerics.general.resources import require_device, require_memory
from slopecheck.numerics.general.wishart import draw_inverse_trace
from slopecheck.numerics.sparse.model import Floats
from slopecheck.numerics.sparse.sampler import Sample
from slopecheck.numerics.sparse.span import SampleSpan, analyse_span


def draw_student_loss(sample: Sample, width: float, rng: np.random.Generator, device: str = "cpu") -> float:
    """The loss of a student of `width` fresh features, trained on this sample."""
    span = analyse_span(sample, device)
    if width >= span.rank:
        return draw_interpolating_loss(span, width, rng)
    require_memory(80.0 * sample.seen_count * width, f"a student of N = {width:g}", "use a smaller N or D")
    factor = torch.as_tensor(data_factor(sample, span.rank), device=require_device(device))
    embedding = rng.standard_normal((sample.seen_count, int(width))) / math.sqrt(width)
    return least_squares_loss(sample, factor, torch.as_tensor(embedding, device=factor.device))


def draw_interpolating_loss(span: SampleSpan, width: float, rng: np.random.Generator) -> float:
    """With N at least the rank, the student matches the teacher on the samples' span.

    There u is a Gaussian G/√N of `rank` columns, and the teacher's average of ‖θ‖²/N is tr (GᵀG)⁻¹.
    """
    noise = 0.0 if math.isinf(width) else draw_inverse_trace(width, span.rank, rng)
    return span.bayes_loss * (1 + noise)


def sign_matrix(sample: Sample) -> csc_array:
    order = np.argsort(sample.columns, kind="stable")
    starts = np.searchsorted(sample.columns[order], np.arange(sample.seen_count + 1))
    return csc_array((sample.signs[order], sample.rows[order], starts), shape=(sample.size, sample.seen_count))


def normal_equations_losses(
    gram: torch.Tensor, embeddings: torch.Tensor, variance: torch.Tensor, unseen: float
) -> torch.Tensor:
    """The loss with N below the rank, for each K×N embedding √N uᵀ of a batch. `gram` is XᵀX.

    Each embedding must be turned so that its first N rows are a triangle. Then only the sizes of its rows make the
    features' Gram matrix ill conditioned, and Cholesky's method keeps its digits.
    """
    mapped = embeddings.mT @ gram
    fit = torch.cholesky_solve(mapped, torch.linalg.cholesky(mapped @ embeddings))
    residual = embeddings @ fit
    residual.diagonal(0, 1, 2).sub_(1)
    return residual.square_().sum(2) @ variance + unseen * (1 + fit.square_().sum((1, 2)))


def data_factor(sample: Sample, rank: int) -> Floats:
    """A matrix R with RᵀR = XᵀX on the seen coordinates, and at most min(D, K) rows.

    Only the Gram matrix of the signs is factored. It is exact in float64 and well scaled, which XᵀX is not.
    """
    seen = sample.seen_count
    require_memory(40.0 * seen * min(seen, sample.size), f"least squares on {seen} coordinates", "use a smaller D or M")
    signs = sign_matrix(sample)
    if sample.size <= seen:
        factor = signs.toarray()
    else:
        triangle, pivots, _, _ = dpstrf((signs.T @ signs).toarray())
        factor = np.empty((rank, seen))
        factor[:, pivots - 1] = np.triu(triangle[:rank])
    return np.asarray(factor * np.exp(sample.log_amplitude))


def least_squares_loss(sample: Sample, factor: torch.Tensor, embedding: torch.Tensor) -> float:
    """The loss with N below the rank. `embedding` is uᵀ on the seen coordinates, K×N, and `factor` is R.

    The fit is θ = T w with T = (R uᵀ)⁺ R. Its loss on the seen coordinates is the best readout's, plus its
    distance from that readout: two sums of squares, so nothing cancels.
    """
    width = embedding.shape[1]
    features = factor @ embedding
    heavy_first = features.abs().amax(1).argsort(descending=True)
    orthogonal, triangle = torch.linalg.qr(features[heavy_first])
    fit = torch.linalg.solve_triangular(triangle, orthogonal.T @ factor[heavy_first], upper=True)
    variance = torch.as_tensor(sample.variance, device=factor.device)
    vectors = variance.sqrt()[:, None] * embedding
    basis, readout_triangle = torch.linalg.qr(vectors)
    distance = (readout_triangle @ fit - basis.T * variance.sqrt()).square().sum()
    seen_loss = float(variance @ unexplained_shares(vectors) + distance)
    return seen_loss + sample.unseen_variance * (1 + float(fit.square().sum()) / width)
