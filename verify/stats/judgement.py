"""The one rule that turns an interval into a verdict."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from html import escape
from statistics import NormalDist
from typing import Any

from slopecheck.verify.core.errors import InputError

SUPPORTED, REFUTED, INCONCLUSIVE = "supported", "refuted", "inconclusive"
LEVEL = 0.99
Interval = tuple[float, float]
EVERYTHING: Interval = (-math.inf, math.inf)

_SHARING = ContextVar("verdicts that share one error rate", default=1.0)


@contextmanager
def simultaneous(count: float) -> Iterator[None]:
    """Give each test inside 1/count of its error rate, so that `count` verdicts together keep the rate of one.

    It is a context, and no argument, because it must reach the checks that a user's own `decide` calls.
    """
    token = _SHARING.set(_SHARING.get() * count)
    try:
        yield
    finally:
        _SHARING.reset(token)


def miss_rate(alone: float = 1 - LEVEL) -> float:
    """The chance of an error that is left to a test which would have the chance `alone` by itself."""
    return alone / _SHARING.get()


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """A status, with the 99% interval behind it and, if it is inconclusive, what would settle it."""

    status: str
    predicted: float
    estimate: float | None
    interval: Interval
    tolerance: float
    reason: str
    absolute: bool = False
    advice: str = ""
    standard_error: float | None = None
    trials_needed: int | None = None
    sizes_needed: Interval | None = None
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join(filter(None, (f"{self.status}:", self.reason, self.advice, *self.notes)))

    def _repr_html_(self) -> str:
        rows = {
            "status": self.status,
            "predicted": f"{self.predicted:.5g}",
            "estimate": "none" if self.estimate is None else f"{self.estimate:.5g}",
            "99% interval": show_interval(self.interval),
            "tolerance": show_tolerance(self.tolerance, self.absolute),
            "reason": self.reason,
            "advice": self.advice,
            "notes": " ".join(self.notes),
        }
        cell = '<tr><th style="text-align:left">{}</th><td style="text-align:left">{}</td></tr>'
        return f"<table>{''.join(cell.format(name, escape(text)) for name, text in rows.items() if text)}</table>"


def finite_number(value: Any, name: str) -> float:
    """`value` as a float. Takes anything that converts, such as a Fraction or a SymPy number, but no text."""
    try:
        number = math.nan if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{name} is {value!r:.40}: give one finite number")
    return number


def tolerance_band(predicted: float, tolerance: float, *, absolute: bool = False) -> Interval:
    """The values that count as agreeing with `predicted`."""
    predicted, tolerance = finite_number(predicted, "the predicted value"), finite_number(tolerance, "tolerance")
    if tolerance <= 0:
        raise InputError(f"tolerance is {tolerance:g}: give a positive one, such as 0.05 for 5%")
    if predicted == 0 and not absolute:
        raise InputError("a relative tolerance around 0 is empty: give an absolute tolerance (absolute=True)")
    margin = tolerance if absolute else tolerance * abs(predicted)
    return predicted - margin, predicted + margin


def judge_interval(interval: Interval | None, predicted: float, tolerance: float, *, absolute: bool = False) -> str:
    """Supported if the interval lies inside the tolerance, refuted if wholly outside it, else inconclusive.

    >>> [judge_interval(interval, 2, 0.05) for interval in [(1.95, 2.02), (2.0, 2.2), (2.15, 2.2)]]
    ['supported', 'inconclusive', 'refuted']
    """
    band_low, band_high = tolerance_band(predicted, tolerance, absolute=absolute)
    low, high = EVERYTHING if interval is None else interval
    if band_low <= low and high <= band_high:
        return SUPPORTED
    return REFUTED if high < band_low or low > band_high else INCONCLUSIVE


def explain(name: str, interval: Interval, predicted: float, tolerance: float, absolute: bool) -> str:
    """The sentence that says how the interval of `name` lies against the tolerance."""
    status = judge_interval(interval, predicted, tolerance, absolute=absolute)
    relation = {SUPPORTED: "inside", REFUTED: "wholly outside", INCONCLUSIVE: "partly inside and partly outside"}
    return (
        f"The 99% interval of the {name}, {show_interval(interval)}, lies {relation[status]} "
        f"{predicted:.5g} ± {show_tolerance(tolerance, absolute)}."
    )


def show_interval(interval: Interval) -> str:
    return f"[{interval[0]:.5g}, {interval[1]:.5g}]"


def show_tolerance(tolerance: float, absolute: bool) -> str:
    return f"{tolerance:.3g}" if absolute else f"{100 * tolerance:.3g}%"


def hull(*intervals: Interval) -> Interval:
    return float(min(low for low, _ in intervals)), float(max(high for _, high in intervals))


def implied_error(interval: Interval) -> float | None:
    """The standard error of a normal estimate with this 99% interval, so finite-size error is included."""
    width = interval[1] - interval[0]
    return width / 2 / NormalDist().inv_cdf(1 - miss_rate() / 2) if math.isfinite(width) else None
