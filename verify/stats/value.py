"""Judge a claim about the centre of one set of trials."""

import math

import numpy as np
from numpy.typing import ArrayLike

from slopecheck.verify.stats.centres.limits import limits
from slopecheck.verify.stats.centres.observations import Observations, read_numbers, read_observations
from slopecheck.verify.stats.centres.pooling import merge_repeats
from slopecheck.verify.stats.curves.advice import GOAL, NEAR_EDGE, ask_for_trials, rescaled_trials
from slopecheck.verify.stats.judgement import (
    INCONCLUSIVE,
    Interval,
    Verdict,
    explain,
    implied_error,
    judge_interval,
    miss_rate,
    tolerance_band,
)


def check_value(
    values: ArrayLike,
    predicted: float,
    tolerance: float = 0.05,
    *,
    absolute: bool = False,
    errors: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    statistic: str = "mean",
) -> Verdict:
    """Judge the claim that the trials' mean, median or geometric mean is `predicted`.

    One value says nothing of its own noise: pass errors=0 if it is exact.

    >>> check_value([1.99, 2.01, 2.02, 1.98, 2.0], 2).status, check_value([2.3], 2, errors=0).status
    ('supported', 'refuted')
    """
    trials = one_size(values, errors, groups, statistic)
    estimate, interval = centre_interval(trials, miss_rate())
    name = "geometric mean" if statistic == "log-mean" else statistic
    return check_interval(name, estimate, interval, predicted, tolerance, absolute, len(trials.y))


def one_size(values: ArrayLike, errors: ArrayLike | None, groups: ArrayLike | None, statistic: str) -> Observations:
    numbers = read_numbers([values] if np.isscalar(values) else values, "values")
    return merge_repeats(read_observations(np.ones(len(numbers)), numbers, errors, groups, statistic))


def centre_interval(trials: Observations, miss: float) -> tuple[float, Interval]:
    found = limits(trials, miss)
    centre = float(found.centre[0])
    return centre, (centre - float(found.below[0]), centre + float(found.above[0]))


def check_interval(
    name: str,
    estimate: float | None,
    interval: Interval,
    predicted: float,
    tolerance: float,
    absolute: bool,
    trials: int,
) -> Verdict:
    """Judge an estimate of `name` by its 99% interval, which narrows as one over the root of the `trials`."""
    low, high = tolerance_band(predicted, tolerance, absolute=absolute)
    predicted, tolerance = float(predicted), float(tolerance)
    status = judge_interval(interval, predicted, tolerance, absolute=absolute)
    reason, needed, advice = explain(name, interval, predicted, tolerance, absolute), None, ""
    if estimate is None:
        reason, advice = f"The {name} has no estimate, as one of its fits has none.", "See that fit's notes."
    elif status == INCONCLUSIVE:
        reach = max(estimate - interval[0], interval[1] - estimate)
        needed = rescaled_trials(trials, reach, GOAL * (high - low) / 2)
        advice = ask_for_trials(f"Run {needed:,} trials: that should settle it, {NEAR_EDGE}.")
        if math.isinf(reach):
            more = ask_for_trials(f", or run {needed:,} trials")
            advice = f"One value does not show its noise: give its error, 0 if it is exact{more}."
    return Verdict(
        status=status,
        predicted=predicted,
        estimate=estimate,
        interval=interval,
        tolerance=tolerance,
        absolute=absolute,
        reason=reason,
        advice=advice,
        standard_error=implied_error(interval),
        trials_needed=needed,
    )
