"""Judge the difference of two exponents."""

import math

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.stats.judgement import EVERYTHING, Interval, Verdict
from slopecheck.verify.stats.slope import SlopeFit
from slopecheck.verify.stats.value import check_interval


def check_difference(
    first: SlopeFit, second: SlopeFit, predicted: float, tolerance: float = 0.05, *, absolute: bool = False
) -> Verdict:
    """Judge the claim first - second = predicted, for fits to independent data.

    Each side of the interval is the root sum of squares of the two sides that push that way, so a lopsided interval
    stays lopsided.
    """
    if not all(hasattr(fit, "estimate") and hasattr(fit, "interval") for fit in (first, second)):
        raise InputError("a difference is taken between two fits: give the results of fit_slope")
    estimate, interval = None, EVERYTHING
    if first.estimate is not None and second.estimate is not None:
        estimate = first.estimate - second.estimate
        interval = subtract(first.estimate, first.interval, second.estimate, second.interval)
    trials = max(getattr(fit, "trials", 1) for fit in (first, second))
    return check_interval("difference", estimate, interval, predicted, tolerance, absolute, trials)


def subtract(first: float, around_first: Interval, second: float, around_second: Interval) -> Interval:
    """The interval of first - second, for independent estimates."""
    below = math.hypot(first - around_first[0], around_second[1] - second)
    above = math.hypot(around_first[1] - first, second - around_second[0])
    return first - second - below, first - second + above
