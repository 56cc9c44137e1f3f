"""Distances from the coordinate axes to a subspace, accurate even when they are tiny."""

import torch

SUBTRACTABLE = 1e-8  # of the total: a loss above this keeps about six digits when it is found by subtraction


def unexplained_shares(vectors: torch.Tensor) -> torch.Tensor:
    """1 - P_jj for each coordinate j, where P projects on the span of the independent columns of `vectors`.

    `vectors` is (..., coordinates, rank). For the heaviest coordinates 1 - P_jj is far below rounding error, so
    it is read off the part of e_j that the Householder reflections send outside the span, with no subtraction.
    That is accurate row by row when the rows are sorted by size.

    >>> unexplained_shares(torch.tensor([[1.0], [1e-20]], dtype=torch.float64)).tolist()[1]
    1.0
    """
    coordinates, rank = vectors.shape[-2:]
    order = vectors.abs().amax(-1).argsort(-1, descending=True)
    reflectors, scales = torch.geqrf(vectors.take_along_dim(order[..., None], -2))
    heaviest_axes = torch.eye(coordinates, rank, dtype=vectors.dtype, device=vectors.device).expand_as(vectors)
    outside = torch.ormqr(reflectors, scales, heaviest_axes, transpose=True)[..., rank:, :]
    basis = torch.linalg.householder_product(reflectors, scales)[..., rank:, :]
    shares = torch.cat([outside.square().sum(-2), (1 - basis.square().sum(-1)).clamp(min=0)], -1)
    return torch.empty_like(shares).scatter_(-1, order, shares)


def unexplained_variance(vectors: torch.Tensor, variance: torch.Tensor) -> torch.Tensor:
    """Σ_j variance_j (1 - P_jj). Where the result cannot be tiny, the normal equations give it in a third of the work.

    The rows of `vectors` must be of about the size √variance_j, up to one common factor.
    """
    total = variance.sum()
    if variance.sort().values[: -vectors.shape[-1]].sum() > SUBTRACTABLE * total:
        triangle, failed = torch.linalg.cholesky_ex(vectors.mT @ vectors)
        if not failed.any():
            basis = torch.linalg.solve_triangular(triangle, vectors.mT, upper=False)
            loss: torch.Tensor = total - basis.square_().sum(-2) @ variance
            return loss
    return unexplained_shares(vectors) @ variance
