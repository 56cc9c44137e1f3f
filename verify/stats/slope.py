"""Fit the exponent of y ~ x^slope, and judge a claim about it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import ArrayLike

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.stats.centres.observations import SizeFunction, read_observations
from slopecheck.verify.stats.centres.tails import has_heavy_tail
from slopecheck.verify.stats.curves.advice import Advice, advise
from slopecheck.verify.stats.curves.curve import log_curve, straight_line
from slopecheck.verify.stats.curves.power import Correction, Reading, floor_reading, read_curve, read_form, without_logs
from slopecheck.verify.stats.judgement import (
    INCONCLUSIVE,
    REFUTED,
    Interval,
    Verdict,
    explain,
    hull,
    implied_error,
    judge_interval,
    tolerance_band,
)

FLOOR_REASON = "The curve is also a law that could be the claimed one, on a constant that makes up most of y."
FLOOR_ADVICE = "If theory has such a constant, declare it with the correction 'floor'; if not, the claim is refuted."
TAIL_ADVICE = (
    "The trials have so heavy a tail that more of them narrow the interval slowly, or even widen it. If the law also "
    "holds for a typical trial, use the statistic 'median' or 'log-mean'."
)
LOG_ADVICE = (
    "A possible logarithm widens the interval. If theory has one, state its power; if theory has none, declare the "
    "correction 'no-log'."
)


@dataclass(frozen=True, kw_only=True)
class SlopeFit:
    """An exponent and its 99% interval.

    With no estimate, the interval is infinite, `problem` is "too-few-sizes", "on-a-bound" or "no-power-law", and the
    first note explains it. `straight_line` is the slope of the naive log-log fit, for comparison.
    `undeclared_log_power` is q, where the data shows a factor (log(x/x0))^q that was not declared.
    """

    estimate: float | None
    interval: Interval
    standard_error: float | None
    straight_line: float | None
    trials: int = 1
    problem: str = ""
    notes: tuple[str, ...] = ()
    undeclared_log_power: float | None = None


@dataclass(frozen=True, kw_only=True)
class SlopeVerdict(Verdict):
    """A verdict on an exponent. Its further fields are as in SlopeFit."""

    straight_line: float | None = None
    problem: str = ""
    undeclared_log_power: float | None = None


def fit_slope(
    x: ArrayLike,
    y: ArrayLike,
    *,
    errors: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    statistic: str = "mean",
    correction: Correction = "unknown",
    shape: SizeFunction | None = None,
    log_power: float = 0.0,
) -> SlopeFit:
    """The exponent of y ~ x^slope, with a 99% interval. The options are those of `check_slope`.

    >>> sizes = [2**k for k in range(2, 15)]
    >>> fit = fit_slope(sizes, [x**-1.5 * (1 + 4 * x**-0.6) for x in sizes])
    >>> round(fit.estimate, 2), round(fit.straight_line, 2)
    (-1.5, -1.61)
    """
    trials, form = read_observations(x, y, errors, groups, statistic), read_form(correction)
    reading = read_curve(log_curve(trials, shape, log_power), None, form)
    return SlopeFit(
        estimate=reading.estimate,
        interval=reading.interval,
        standard_error=implied_error(reading.interval),
        straight_line=straight_line(trials),
        trials=reading.curve.trials,
        problem=reading.problem,
        notes=(reading.trouble, *reading.notes) if reading.problem else reading.notes,
        undeclared_log_power=_log_power(reading),
    )


def check_slope(
    x: ArrayLike,
    y: ArrayLike,
    slope: float,
    tolerance: float = 0.05,
    *,
    absolute: bool = False,
    errors: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    statistic: str = "mean",
    correction: Correction = "unknown",
    shape: SizeFunction | None = None,
    log_power: float = 0.0,
) -> SlopeVerdict:
    """Judge the claim y ~ x^slope. Points with the same x are trials.

    tolerance:  relative to the slope, or in its units if `absolute`.
    errors:     the standard error of each y.
    groups:     a label for each point; points with one label share a seed or a run.
    statistic:  which centre of the trials obeys the law: "mean", "median" or "log-mean".
    correction: "unknown" (a correction at small sizes, a floor or cutoff at large ones, a logarithm), "no-log" (the
                same with no logarithm), "none", "floor" (y = law + constant), or the orders ω of terms b·x^-ω.
    shape:      the known ratio of the exact value to the asymptote, as a function of x.
    log_power:  q in a known factor (log x)^q.

    >>> sizes = [2**k for k in range(2, 15)]
    >>> values = [x**-1.5 * (1 + 4 * x**-0.6) for x in sizes]
    >>> check_slope(sizes, values, slope=-1.5).status, check_slope(sizes, values, slope=-1.61).status
    ('supported', 'refuted')
    """
    low, high = tolerance_band(slope, tolerance, absolute=absolute)
    if not absolute and tolerance >= 1:
        raise InputError(f"a tolerance of {tolerance} is {tolerance:.0%} of the slope: write 0.05 for 5%")
    trials, form = read_observations(x, y, errors, groups, statistic), read_form(correction)
    reading = read_curve(log_curve(trials, shape, log_power), None, form)
    judged = judge_reading(reading, "slope", float(slope), float(tolerance), absolute, (high - low) / 2, float)
    if judged["status"] == INCONCLUSIVE and has_heavy_tail(trials):
        judged["advice"] = f"{TAIL_ADVICE} {judged['advice']}".strip()
    return SlopeVerdict(
        **judged, straight_line=straight_line(trials), problem=reading.problem, undeclared_log_power=_log_power(reading)
    )


def _log_power(reading: Reading) -> float | None:
    return reading.logarithm.power if reading.logarithm else None


def judge_reading(
    reading: Reading,
    name: str,
    predicted: float,
    tolerance: float,
    absolute: bool,
    margin: float,
    convert: Callable[[float], float],
) -> dict[str, Any]:
    """The fields of a verdict. `convert` takes the fit's units to the claim's; `margin` is in the fit's."""

    def judge(interval: Interval) -> tuple[Interval, str]:
        interval = (convert(interval[0]), convert(interval[1]))
        return interval, judge_interval(interval, predicted, tolerance, absolute=absolute)

    interval, status = judge(reading.interval)
    reason = reading.trouble or explain(name, interval, predicted, tolerance, absolute)
    advice = advise(reading, margin) if status == INCONCLUSIVE else Advice("")
    if status == INCONCLUSIVE and (
        reading.logarithm or ((plain := without_logs(reading)) and judge(plain)[1] != INCONCLUSIVE)
    ):
        advice = replace(advice, text=f"{LOG_ADVICE} {advice.text}")
    if status == REFUTED and (other := floor_reading(reading)) and judge(other)[1] != REFUTED:
        interval, status = judge(hull(reading.interval, other))
        reason, advice = FLOOR_REASON, Advice(FLOOR_ADVICE)
    return {
        "status": status,
        "predicted": predicted,
        "estimate": None if reading.estimate is None else convert(reading.estimate),
        "interval": interval,
        "tolerance": tolerance,
        "absolute": absolute,
        "reason": reason,
        "advice": advice.text,
        "standard_error": implied_error(interval),
        "trials_needed": advice.trials,
        "sizes_needed": advice.sizes,
        "notes": reading.notes,
    }
