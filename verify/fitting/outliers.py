"""Runs that lie so far from the rest that they may have diverged. They are named, and never removed."""

import numpy as np
from numpy.typing import NDArray

from slopecheck.verify.tables.runs import Runs

Floats = NDArray[np.float64]

DEVIATIONS = 8  # robust standard deviations; real runs have heavier tails than a normal
SMALLEST_GAP = 0.1  # in the logarithm, so that precise data is not flagged for the curvature of its law
MOST_SIZES = 300
_NORMAL_MEDIAN = 0.6745


def robust_scale(residuals: Floats, parameters: int = 0) -> float:
    """The standard deviation, from the median residual. A robust fit passes through one point a parameter."""
    rest = np.sort(np.abs(residuals))[parameters:]
    return float(np.median(rest)) / _NORMAL_MEDIAN if len(rest) else np.inf


def far_out(residuals: Floats, parameters: int, smallest_gap: float = SMALLEST_GAP) -> NDArray[np.bool_]:
    return np.abs(residuals) > max(DEVIATIONS * robust_scale(residuals, parameters), smallest_gap)


def far_from_trend(x: Floats, y: Floats) -> NDArray[np.bool_]:
    """Runs far above the median at their size or, with under three trials there, far from a line through the sizes.

    The line is the repeated median in log-log, which no minority of sizes can move. A run that a smooth curve joins
    to the others is not far: a floor or a correction bends the law away from any line.

    >>> sizes = 2.0 ** np.arange(8)
    >>> np.flatnonzero(far_from_trend(sizes, np.where(sizes == 32, 9, 1 / sizes))).tolist()
    [5]
    """
    flagged, positive = np.zeros(len(y), dtype=bool), y > 0
    sizes, index, counts = np.unique(np.log(x[positive]), return_inverse=True, return_counts=True)
    logs = np.log(y[positive])
    if len(sizes) < 2:
        return flagged
    ordered, start = logs[np.lexsort((logs, index))], np.cumsum(counts) - counts
    medians = (ordered[start + (counts - 1) // 2] + ordered[start + counts // 2]) / 2
    few = slice(None, None, -(-len(sizes) // MOST_SIZES))
    rise, run = (np.subtract.outer(values[few], values[few]) for values in (medians, sizes))
    np.fill_diagonal(run, np.nan)
    slope = np.median(np.nanmedian(rise / run, axis=1))
    line = slope * sizes + np.median(medians - slope * sizes)
    residuals = logs - np.where(counts >= 3, medians, line)[index]
    exact = max(2, int(np.sum((counts >= 3) & (counts % 2 == 1))))
    far = far_out(residuals, exact) & ((residuals > 0) | (counts[index] < 3))
    on_curve = _joined(sizes, medians, np.bincount(index, ~far) > 0)
    flagged[positive] = far & ~(on_curve[index] & (np.abs(logs - medians[index]) < SMALLEST_GAP))
    return flagged


def _joined(t: Floats, m: Floats, trusted: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The points that a smooth curve, with no jump in it, joins to a trusted one. Lone spikes are stepped over."""
    kept = np.arange(len(t))
    for _ in range(3):
        piece = np.append(0, np.cumsum(_jumps(t[kept], m[kept])))
        reached = kept[np.isin(piece, piece[trusted[kept]])]
        kept = kept[trusted[kept] | (np.bincount(piece)[piece] > 1)]
    return np.isin(np.arange(len(t)), reached)


def _jumps(t: Floats, m: Floats) -> NDArray[np.bool_]:
    """The steps that fit no slope between those of the steps on each side. At an end, the bend is carried on."""
    run, rise = np.diff(t), np.diff(m)
    if len(run) < 3:
        return np.ones(len(run), dtype=bool)
    slopes = rise / run
    beside = np.concatenate([[3 * slopes[1] - 2 * slopes[2]], slopes, [3 * slopes[-2] - 2 * slopes[-3]]])
    low, high = np.sort([beside[:-2], beside[2:]], axis=0) * run
    bends = np.sort(np.abs(np.diff(slopes) * np.minimum(run[1:], run[:-1])))
    noise = robust_scale(bends[: max(1, len(bends) - 3)])  # One spike makes three bends, half of a short table's.
    return np.asarray(np.abs(rise - np.clip(rise, low, high)) > max(SMALLEST_GAP, DEVIATIONS / 2 * noise))


def describe_outliers(runs: Runs, flagged: NDArray[np.bool_], name: str, reference: str) -> list[str]:
    if not flagged.any():
        return []
    by_row = runs.values[name][flagged][np.argsort(runs.rows[flagged])]
    values = ", ".join(f"{value:.4g}" for value in by_row[:12])
    return [f"{name} is far from {reference} in {runs.listed(flagged)} ({values}). Kept: remove any run that diverged."]
