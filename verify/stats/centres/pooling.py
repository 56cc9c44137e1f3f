"""Reduce many points to few: a group's repeats at one size to one trial, and crowded sizes to bins."""

from dataclasses import replace

import numpy as np

from slopecheck.verify.stats.centres.observations import Floats, Indices, Observations
from slopecheck.verify.stats.centres.summary import centres

MAX_SIZES = 40
BINS = 24


def merge_repeats(trials: Observations) -> Observations:
    """Points of one group at one size are not independent, so together they count as one trial."""
    if trials.group_index is None:
        return trials
    group_count = int(trials.group_index.max()) + 1
    cells, cell_index = np.unique(trials.size_index * group_count + trials.group_index, return_inverse=True)
    if len(cells) < len(trials.y):
        by_cell = Observations(cells.astype(float), cell_index, trials.y, None, None, trials.statistic)
        errors = None if trials.errors is None else by_cell.total(trials.errors) / by_cell.counts
        y = centres(by_cell).value
        trials = Observations(trials.sizes, cells // group_count, y, errors, cells % group_count, trials.statistic)
    return replace(trials, group_index=None) if len(cells) == group_count else trials


def rescale(trials: Observations, factor: Floats) -> Observations:
    """Multiply each point, and its error bar, by its entry of `factor`."""
    return replace(trials, y=trials.y * factor, errors=None if trials.errors is None else trials.errors * factor)


def pool_sizes(trials: Observations) -> Observations:
    """Past MAX_SIZES, slide each point along the local slope to the centre of its bin, where it is a trial."""
    if len(trials.sizes) <= MAX_SIZES:
        return trials
    t = np.log(trials.sizes)
    index = _bins(t)[trials.size_index]
    t = t[trials.size_index]
    centre = np.bincount(index, t) / np.bincount(index)
    pooled = replace(trials, sizes=np.exp(centre), size_index=index)
    level = centres(replace(pooled, errors=None, statistic="log-mean" if trials.y.min() > 0 else "mean")).value
    known = level > 0
    if known.sum() < 2:
        return pooled
    local_slope = np.interp(centre, centre[known], np.gradient(np.log(level[known]), centre[known]))
    return rescale(pooled, np.exp(local_slope[index] * (centre[index] - t)))


def _bins(t: Floats) -> Indices:
    """Bins of equal width in log size, numbered without gaps."""
    raw = np.minimum((BINS * (t - t[0]) / max(t[-1] - t[0], 1e-300)).astype(np.intp), BINS - 1)
    return np.unique(raw, return_inverse=True)[1]
