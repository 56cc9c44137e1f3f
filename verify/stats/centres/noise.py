"""How noisy each size is, and how the noise is shared between sizes."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from slopecheck.verify.stats.centres.observations import MAX_GROUP_CELLS, Floats, Indices, Observations

ROUNDING = 1e-13
TREND_WEIGHT = 10.0
CORRELATION_Z = 3.0


@dataclass(frozen=True)
class Shared:
    """Noise that sizes share. Row g of `influence` is group g's part in the error at every size."""

    influence: Floats
    dof: float
    inferred: bool = False

    def error(self, weights: Floats) -> float:
        """The cluster-robust standard error of the sum of the centres times `weights`."""
        return float(np.linalg.norm(self.influence @ weights))


def steady_variance(position: Floats, variance: Floats, dof: Floats) -> Floats:
    """Raise variances that are low by luck towards the trend over sizes, and fill in those that are missing.

    High ones stay: under heavy tails a large variance marks the size whose mean an outlier has moved.
    """
    seen = (dof > 0) & (variance > ROUNDING**2)
    if not seen.any():
        return np.zeros(len(variance))
    half = dof[seen] / 2
    unbiased = np.log(variance[seen]) - special.digamma(half) + np.log(half)
    weights = special.polygamma(1, half) ** -0.5
    coefficients = np.polyfit(position[seen], unbiased, 1 if seen.sum() > 3 else 0, w=weights)
    trend = np.exp(np.polyval(coefficients, np.clip(position, position[seen][0], position[seen][-1])))
    own, own_dof = np.where(seen, variance, 0), np.where(seen, dof, 0)
    return np.asarray(np.maximum(own, (own_dof * own + TREND_WEIGHT * trend) / (own_dof + TREND_WEIGHT)))


def shared_noise(trials: Observations, influence: Floats) -> Shared | None:
    """The noise of the declared groups or, with none declared, of those that the order of the points betrays."""
    if trials.group_index is None:
        return _inferred(trials, influence)
    if trials.counts.min() < 2:
        return None
    table = _by_group(trials, trials.group_index, influence)
    return Shared(table, float(np.median(trials.counts)) - 1)


def _by_group(trials: Observations, groups: Indices, values: Floats) -> Floats:
    table = np.zeros((int(groups.max()) + 1, len(trials.sizes)))
    np.add.at(table, (groups, trials.size_index), values)
    return table


def _inferred(trials: Observations, influence: Floats) -> Shared | None:
    """Take the k-th trials of all sizes for one group, if they are clearly correlated from each size to the next."""
    counts = trials.counts
    count, sizes = int(counts[0]), len(counts)
    if count < 2 or sizes < 2 or (counts != count).any() or count * sizes > MAX_GROUP_CELLS:
        return None
    table = influence[np.argsort(trials.size_index, kind="stable")].reshape(sizes, count).T
    steps = np.diff(table, axis=0)
    sorted_by_value = count > 4 and ((steps >= 0).all() or (steps <= 0).all())
    unit = table / np.maximum(np.linalg.norm(table, axis=0), ROUNDING)
    z = np.sum(unit[:, 1:] * unit[:, :-1]) * np.sqrt((count - 1) / (sizes - 1))
    return Shared(table, count - 1.0, inferred=True) if z > CORRELATION_Z and not sorted_by_value else None
