"""Judge the constant in front of a power law."""

import math

from numpy.typing import ArrayLike

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.stats.centres.observations import SizeFunction, read_observations
from slopecheck.verify.stats.curves.curve import log_curve
from slopecheck.verify.stats.curves.power import Correction, read_curve, read_form
from slopecheck.verify.stats.judgement import Verdict, finite_number, tolerance_band
from slopecheck.verify.stats.slope import judge_reading

MAX_SLOPE = 1e3


def check_prefactor(
    x: ArrayLike,
    y: ArrayLike,
    slope: float,
    prefactor: float,
    tolerance: float = 0.05,
    *,
    absolute: bool = False,
    errors: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    statistic: str = "mean",
    correction: Correction = "unknown",
    shape: SizeFunction | None = None,
    log_power: float = 0.0,
) -> Verdict:
    """Judge the claim that y / x^slope tends to `prefactor`. The slope is taken as true; options as in `check_slope`.

    >>> sizes = [2**k for k in range(2, 15)]
    >>> check_prefactor(sizes, [3 / x * (1 + 2 / x) for x in sizes], slope=-1, prefactor=3).status
    'supported'
    """
    slope, prefactor = finite_number(slope, "slope"), finite_number(prefactor, "prefactor")
    if prefactor <= 0:
        raise InputError(f"prefactor is {prefactor:g}, but a power law is positive: negate both it and y")
    if abs(slope) > MAX_SLOPE:
        raise InputError(f"slope is {slope:g}: give an exponent between {-MAX_SLOPE:g} and {MAX_SLOPE:g}")
    margin = math.log(tolerance_band(prefactor, tolerance, absolute=absolute)[1] / prefactor)
    trials, form = read_observations(x, y, errors, groups, statistic), read_form(correction)
    reading = read_curve(log_curve(trials, shape, log_power), slope, form)
    return Verdict(**judge_reading(reading, "prefactor", prefactor, float(tolerance), absolute, margin, _exp))


def _exp(value: float) -> float:
    return math.exp(value) if value < 709 else math.inf
