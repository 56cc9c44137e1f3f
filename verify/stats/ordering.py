"""Judge a claim that several quantities are in increasing order."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.stats.centres.observations import Observations
from slopecheck.verify.stats.centres.summary import t_quantile
from slopecheck.verify.stats.curves.advice import GOAL, ask_for_trials, rescaled_trials
from slopecheck.verify.stats.difference import subtract
from slopecheck.verify.stats.judgement import (
    EVERYTHING,
    INCONCLUSIVE,
    REFUTED,
    SUPPORTED,
    Interval,
    Verdict,
    miss_rate,
    show_interval,
)
from slopecheck.verify.stats.slope import SlopeFit, SlopeVerdict
from slopecheck.verify.stats.value import centre_interval, one_size

MAX_ITEMS = 50
Item = Observations | SlopeFit | SlopeVerdict


def check_ordering(items: Iterable[ArrayLike | SlopeFit], *, paired: bool = False, statistic: str = "mean") -> Verdict:
    """Judge the claim that the items, each a list of trials or a fitted slope, strictly increase.

    The estimate is the smallest step from an item to the next (of log y, for "log-mean"), and its interval allows for
    there being several. With `paired`, the k-th trials of all items share a seed.

    >>> check_ordering([[1.0, 5.0, 9.0], [2.0, 6.1, 10.05], [3.1, 7.1, 11.1]], paired=True).status
    'supported'
    """
    read = _read_items(items, paired, statistic)
    steps = [_step(read[i], read[i + 1], paired, miss_rate()) for i in range(len(read) - 1)]
    pairs = list(combinations(range(len(read)), 2))
    # Every step must clear zero, which needs no allowance for their number. Any pair may refute, which does.
    low = min(interval[0] for _, interval in steps)
    high, i, j = min(
        (_step(read[i], read[j], paired, miss_rate() / len(pairs))[1][1] / (j - i), i, j) for i, j in pairs
    )
    estimates = [estimate for estimate, _ in steps if estimate is not None]
    estimate = min(estimates) if len(estimates) == len(steps) else None
    opening = f"The 99% interval of the smallest step, {show_interval((low, high))},"
    status, reason, advice, needed = INCONCLUSIVE, f"{opening} holds zero.", "", None
    if high <= 0:
        status, reason = REFUTED, f"{opening} lies below zero: item {j + 1} is not above item {i + 1}."
    elif low > 0:
        status, reason = SUPPORTED, f"{opening} lies above zero."
    elif estimate is None:
        advice = "One of the fits has no estimate: see its notes."
    else:
        trials = max(len(each.y) if isinstance(each, Observations) else getattr(each, "trials", 1) for each in read)
        needed = max(
            rescaled_trials(trials, step - interval[0], GOAL * abs(step))
            for step, (_, interval) in zip(estimates, steps, strict=True)
            if interval[0] <= 0
        )
        advice = ask_for_trials(
            f"Run {needed:,} trials of each: that should settle it, if the steps are as large as they now seem."
        )
    return Verdict(
        status=status,
        predicted=0.0,
        estimate=estimate,
        interval=(min(low, high), high),
        tolerance=0.0,
        absolute=True,
        reason=reason,
        advice=advice,
        trials_needed=needed,
    )


def _read_items(items: Iterable[ArrayLike | SlopeFit], paired: bool, statistic: str) -> list[Item]:
    listed = list(items) if isinstance(items, Iterable) else []
    if not 2 <= len(listed) <= MAX_ITEMS:
        raise InputError(f"an ordering of {len(listed)} items: give from 2 to {MAX_ITEMS}, smallest first")
    read: list[Item] = []
    for item in listed:
        if isinstance(item, SlopeFit | SlopeVerdict):
            read.append(item)
        else:
            trials = one_size(item, None, None, statistic)
            read.append(one_size(np.log(trials.y), None, None, "mean") if statistic == "log-mean" else trials)
    lengths = {len(each.y) if isinstance(each, Observations) else 0 for each in read}
    if paired and (len(lengths) > 1 or 0 in lengths):
        raise InputError("paired items must be lists of equal length: give each item one trial a seed")
    return read


def _step(lower: Item, upper: Item, paired: bool, miss: float) -> tuple[float | None, Interval]:
    if paired and isinstance(lower, Observations) and isinstance(upper, Observations):
        return centre_interval(one_size(upper.y - lower.y, None, None, lower.statistic), miss)
    (first, around_first), (second, around_second) = _centre(upper, miss), _centre(lower, miss)
    if first is None or second is None:
        return None, EVERYTHING
    return first - second, subtract(first, around_first, second, around_second)


def _centre(item: Item, miss: float) -> tuple[float | None, Interval]:
    if isinstance(item, Observations):
        return centre_interval(item, miss)
    if item.estimate is None:
        return None, EVERYTHING
    stretch = float(t_quantile(20, miss) / t_quantile(20))
    low, high = (item.estimate + stretch * (end - item.estimate) for end in item.interval)
    return item.estimate, (low, high)
