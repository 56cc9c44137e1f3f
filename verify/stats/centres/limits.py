"""Confidence limits of the centre at each size that keep their level on skewed trials and on rare events."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from slopecheck.verify.stats.centres.noise import TREND_WEIGHT, steady_variance
from slopecheck.verify.stats.centres.observations import Floats, Observations
from slopecheck.verify.stats.centres.summary import Centres, centres, t_quantile

ROUNDING_SHARE = 1e-12


@dataclass(frozen=True)
class Limits:
    """The centre at each size, and how far the truth may lie below it and above it."""

    centre: Floats
    below: Floats
    above: Floats


def skewed_reach(error: Floats | float, skew: ArrayLike, dof: ArrayLike, miss: float) -> tuple[Floats, Floats]:
    """How far below and above a mean the truth may lie. `skew` is the skewness of the mean itself.

    The long side inverts Hall's cubic transformation of the t statistic, T + skew·T²/3 + skew²·T³/27 + skew/6;
    the short side stays Student's.
    """
    quantile, a = t_quantile(dof, miss), np.maximum(np.abs(skew), 1e-6) / 3
    stretched = np.maximum((1 - np.cbrt(1 - 3 * a * (quantile + a / 2))) / a, quantile)
    right = np.asarray(skew) > 0
    return np.where(right, quantile, stretched) * error, np.where(right, stretched, quantile) * error


def limits(trials: Observations, miss: float) -> Limits:
    """Two-sided limits that each size's true centre breaks with probability `miss`."""
    found = borrow_strength(trials, centres(trials))
    unit = np.where(found.error > 0, found.error, np.inf)
    skew = trials.total((found.influence / unit[trials.size_index]) ** 3)
    if len(skew) > 1:
        # A sample that missed the long tail looks symmetric, so the other sizes speak for it.
        skew = np.where(np.abs(skew) > abs(skew.mean()), skew, skew.mean())
    below, above = skewed_reach(found.error, skew * (trials.statistic == "mean"), found.dof, miss)
    if trials.y.min() > 0:
        stretch = t_quantile(found.dof, miss) * found.error / found.value
        above = np.maximum(above, found.value * np.expm1(np.minimum(stretch, 200)))
        if trials.statistic == "log-mean":
            below = -found.value * np.expm1(-stretch)
    elif trials.statistic == "mean" and trials.errors is None and trials.y.min() == 0:
        low, high = _event_limits(trials, found.value, miss)
        below, above = (low, high) if _is_yes_or_no(trials.y) else (np.fmax(below, low), np.fmax(above, high))
    floor = ROUNDING_SHARE * np.abs(found.value)
    below, above = (np.where(np.isnan(side), np.inf, side) + floor for side in (below, above))
    return Limits(found.value, below, above)


def borrow_strength(trials: Observations, found: Centres) -> Centres:
    """Steady each size's error by those of the others or, with one value a size, estimate it from the roughness."""
    count = len(trials.sizes)
    if trials.errors is not None or count == 1:
        return found
    positive = found.value.min() > 0
    unit = found.value if positive else np.full(count, max(np.abs(trials.y).max(), 1e-300))
    if trials.counts.max() == 1:
        spread, dof = roughness(axis(trials.sizes), np.log(found.value) if positive else found.value / unit)
        return replace(found, error=spread * unit, dof=np.full(count, dof))
    variance = np.nan_to_num(found.error / unit) ** 2 * trials.counts
    variance = steady_variance(np.arange(count, dtype=float), variance, found.dof) / trials.counts
    dof = found.dof + np.minimum((found.dof.sum() - found.dof) / 3, TREND_WEIGHT) / 2
    return replace(found, error=np.sqrt(variance) * unit, dof=dof)


def axis(sizes: Floats) -> Floats:
    """log x, or x itself if it is not all positive."""
    return np.log(sizes) if sizes.min() > 0 else sizes


def roughness(t: Floats, values: Floats) -> tuple[float, float]:
    """The noise that third divided differences show, by their median so that one cusp does not count, and its dof."""
    if len(t) < 5:
        return np.nan, 1
    windows = np.lib.stride_tricks.sliding_window_view(t, 4)
    gaps = (windows[:, :, None] - windows[:, None, :]) / np.maximum(np.ptp(windows, axis=1), 1e-300)[:, None, None]
    weights = 1 / np.prod(np.where(gaps == 0, 1, gaps), axis=2)
    differences = np.sum(weights * np.lib.stride_tricks.sliding_window_view(values, 4), axis=1)
    spread = np.median(np.abs(differences) / np.linalg.norm(weights, axis=1)) / special.ndtri(0.75)
    return float(spread), max(len(windows) / 3, 1)


def _is_yes_or_no(y: Floats) -> bool:
    """Whether every event has one size, in whatever unit. A single event cannot show that."""
    events = y[y > 0]
    return len(events) != 1 and bool((events == y.max()).all())


def _event_limits(trials: Observations, mean: Floats, miss: float) -> tuple[Floats, Floats]:
    """Clopper-Pearson limits on the share of trials that are not zero, times the mean of those trials."""
    count, events = trials.counts, trials.total(trials.y > 0)
    low = np.where(events > 0, special.betaincinv(np.maximum(events, 1), count - events + 1, miss / 2), 0)
    high = np.where(events < count, special.betaincinv(events + 1, np.maximum(count - events, 1), 1 - miss / 2), 1)
    typical = trials.y[trials.y > 0].mean() if events.any() else 1.0
    size = np.where(events > 0, mean * count / np.maximum(events, 1), typical)
    if _is_yes_or_no(trials.y):
        return mean - low * typical, high * typical - mean
    return np.where(events < count, mean - low * size, 0), np.maximum(high * size - mean, 0)
