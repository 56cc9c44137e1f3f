"""The centre of the trials at each size, and its standard error."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from slopecheck.verify.stats.centres.observations import Floats, Indices, Observations, read_observations
from slopecheck.verify.stats.judgement import miss_rate


@dataclass(frozen=True)
class Summary:
    """One entry a size. The standard error and the 99% limits are NaN where one trial came with no error bar."""

    sizes: Floats
    centre: Floats
    standard_error: Floats
    low: Floats
    high: Floats
    trials: Indices


@dataclass(frozen=True)
class Centres:
    """A statistic at each size. `influence` is each point's share of its error: its squares sum to the variance."""

    value: Floats
    error: Floats
    dof: Floats
    influence: Floats


def summarise(x: ArrayLike, y: ArrayLike, *, errors: ArrayLike | None = None, statistic: str = "mean") -> Summary:
    """The mean, median or geometric mean ("log-mean") of y at each distinct x.

    >>> summarise([1, 1, 2, 2], [1.0, 3.0, 4.0, 8.0]).standard_error.round(9).tolist()
    [1.0, 2.0]
    """
    trials = read_observations(x, y, errors, None, statistic)
    found = centres(trials)
    reach = t_quantile(found.dof) * found.error
    low, high = found.value - reach, found.value + reach
    if statistic == "log-mean":
        with np.errstate(over="ignore"):
            low, high = found.value * np.exp(-reach / found.value), found.value * np.exp(reach / found.value)
    return Summary(trials.sizes, found.value, found.error, low, high, trials.counts)


def t_quantile(dof: ArrayLike, miss: float | None = None) -> Floats:
    """The multiple of a standard error that is exceeded, on either side, with probability `miss`."""
    return np.asarray(-special.stdtrit(np.clip(dof, 0.5, 1e9), (miss_rate() if miss is None else miss) / 2))


def centres(trials: Observations) -> Centres:
    """The statistic at each size. Given error bars count where they exceed the scatter of the trials."""
    found = _medians(trials) if trials.statistic == "median" else _means(trials)
    if trials.errors is None:
        return found
    scale = _scale(trials, trials.errors)
    given = trials.errors / scale[trials.size_index]
    if trials.statistic == "log-mean":
        given = given * found.value[trials.size_index] / trials.y
    error = scale * np.sqrt(trials.total(given**2)) / trials.counts
    if trials.statistic == "median":
        error = error * np.where(trials.counts > 2, np.sqrt(np.pi / 2), 1)
    return Centres(found.value, np.fmax(error, found.error), np.full(len(error), np.inf), found.influence)


def _scale(trials: Observations, values: Floats) -> Floats:
    """The largest magnitude at each size, to divide by so that squares neither overflow nor vanish."""
    scale = np.zeros(len(trials.sizes))
    np.maximum.at(scale, trials.size_index, np.abs(values))
    return np.where(scale > 0, scale, 1.0)


def _means(trials: Observations) -> Centres:
    index, counts = trials.size_index, trials.counts
    in_logs = trials.statistic == "log-mean"
    scale = _scale(trials, trials.y)
    values = np.log(trials.y) if in_logs else trials.y / scale[index]
    mean = trials.total(values) / counts
    influence = (values - mean[index]) / np.sqrt(counts * np.maximum(counts - 1, 1))[index]
    error = np.where(counts > 1, np.sqrt(trials.total(influence**2)), np.nan)
    value, unit = (np.exp(mean), np.exp(mean)) if in_logs else (mean * scale, scale)
    return Centres(value, error * unit, counts.astype(float) - 1, influence * unit[index])


def _medians(trials: Observations) -> Centres:
    """The error is the width of the sign test's 95% interval over its width in standard normal units."""
    index, counts = trials.size_index, trials.counts
    ordered = trials.y[np.lexsort((trials.y, index))]
    start = np.cumsum(counts) - counts
    median = ordered[start + (counts - 1) // 2] / 2 + ordered[start + counts // 2] / 2
    rank = np.maximum(np.round((counts + 1) / 2 - np.sqrt(counts)).astype(np.intp), 1)
    width = ordered[start + counts - rank] - ordered[start + rank - 1]
    normal_width = -2 * special.ndtri((rank - 0.375) / (counts + 0.25))
    error = width / np.where(counts > 1, normal_width, np.nan) * np.sqrt(np.where(counts > 2, np.pi / 2, 1) / counts)
    signs = np.sign(trials.y - median[index])
    influence = signs * (np.nan_to_num(error) / np.sqrt(np.maximum(trials.total(signs**2), 1)))[index]
    return Centres(median, error, np.minimum(counts - 1.0, 2 * np.sqrt(counts)), influence)
