"""Average a linear fit over every pair of departures, each weighted by how well it explains the curve."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from slopecheck.verify.stats.centres.observations import Floats
from slopecheck.verify.stats.curves.departures import Cells

NEGLIGIBLE = 1e-6
BLOCK_ROWS = 64  # Keeps the working arrays in the processor's cache.


@dataclass(frozen=True)
class PairFits:
    """Entry [i, j] is the fit with small-end cell i and large-end cell j, their parameters integrated out.

    `misfit` is the chi-square, priors included; `log_volume` is the log determinant that charges for flexibility.
    """

    mean: Floats
    variance: Floats
    misfit: Floats
    log_volume: Floats


def target_weights(design: Floats, variance: Floats) -> Floats:
    """The weights of the points in the least-squares estimate of the first coefficient."""
    root = np.sqrt(variance)
    whitened = design / root[:, None]
    norms = np.maximum(np.linalg.norm(whitened, axis=0), 1e-300)
    return np.asarray(np.linalg.pinv(whitened / norms)[0] / norms[0] / root)


def fit_pairs(design: Floats, values: Floats, variance: Floats, small: Cells, large: Cells) -> PairFits:
    """Fit values = design · β + small departure + large departure + noise, and report on β[0].

    The design is projected out first. Gaussian elimination of the cells' parameters then runs on all pairs at once.
    """
    root = np.sqrt(variance)
    basis = np.linalg.qr(design / root[:, None])[0]
    project = (np.eye(len(root)) - basis @ basis.T) / root[:, None]
    target = target_weights(design, variance)
    left = _Side.of(small.directions, values - small.centre, project, target)
    right = _Side.of(large.directions, -large.centre, project, target)
    blocks = [
        _eliminate(_gram(left, right, slice(start, start + BLOCK_ROWS), (target**2) @ variance))
        for start in range(0, len(small.centre), BLOCK_ROWS)
    ]
    return PairFits(*map(np.concatenate, zip(*blocks, strict=True)))


@dataclass(frozen=True)
class _Side:
    """An end's directions and, last, its part of the residual: vectors[k, cell], their products, their targets."""

    vectors: Floats
    products: Floats
    targets: Floats

    @staticmethod
    def of(directions: Floats, residual: Floats, project: Floats, target: Floats) -> "_Side":
        raw = np.concatenate([directions.transpose(1, 0, 2), residual[None]])
        vectors = raw @ project
        products = np.einsum("jcn,kcn->jkc", vectors, vectors)
        products[:-1, :-1] += np.eye(len(raw) - 1)[:, :, None]  # The priors.
        return _Side(vectors, products, raw @ target)


def _gram(left: _Side, right: _Side, cells: slice, plain_variance: Floats) -> list[list[Floats]]:
    """The upper triangle of the Gram matrix of both ends' directions and the residual, bordered by the target."""
    own, targets, other = left.products[:, :, cells, None], left.targets[:, cells, None], right.products
    cross = left.vectors[:, None, cells] @ right.vectors.transpose(0, 2, 1)
    return [
        *([*own[j, j:-1], *cross[j, :-1], own[j, -1] + cross[j, -1], targets[j]] for j in range(len(own) - 1)),
        *([*other[k, k:-1], other[k, -1] + cross[-1, k], right.targets[k]] for k in range(len(other) - 1)),
        [own[-1, -1] + 2 * cross[-1, -1] + other[-1, -1], targets[-1] + right.targets[-1]],
        [-plain_variance],
    ]


def _eliminate(rows: list[list[Floats]]) -> tuple[Floats, Floats, Floats, Floats]:
    volume = np.ones((1, 1))
    while len(rows) > 2:
        (pivot, *top), *rows = rows
        pivot = np.maximum(pivot, 1)
        volume = volume * pivot
        for i, row in enumerate(rows):
            factor = top[i] / pivot
            rows[i] = [entry - factor * above for entry, above in zip(row, top[i:], strict=True)]
    (misfit, mean), (negative_variance,) = rows
    return mean, np.abs(negative_variance), np.maximum(misfit, 1e-12), np.log(volume)


def mixture_quantiles(weights: Floats, means: Floats, deviations: Floats, levels: Floats) -> Floats:
    """Quantiles of a mixture of normals, by Newton's method on the probit scale inside a shrinking bracket."""
    keep = weights > NEGLIGIBLE * weights.sum()
    weights, means, deviations = weights[keep] / weights[keep].sum(), means[keep], deviations[keep]
    goal = special.ndtri(levels)
    each = means + goal[:, None] * deviations
    low, high, point = each.min(axis=1), each.max(axis=1), each @ weights
    for _ in range(60):
        z = (point[:, None] - means) / deviations
        probit = special.ndtri(np.clip(special.ndtr(z) @ weights, 1e-15, 1 - 1e-15))
        done = np.abs(probit - goal) < 2e-3
        if done.all():
            break
        low, high = np.where(probit < goal, point, low), np.where(probit < goal, high, point)
        rate = np.exp(-(z**2) / 2) @ (weights / deviations) * np.exp(probit**2 / 2)
        newton = point - (probit - goal) / np.maximum(rate, 1e-100)
        point = np.where(done, point, np.where((low < newton) & (newton < high), newton, (low + high) / 2))
    return np.asarray(point)
