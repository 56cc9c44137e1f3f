"""Interval arithmetic on arrays, in logarithms.

A number is kept as a sign and two bounds on the logarithm of its size. That reaches exp(±1e300) at the speed of
float64, and keeps 1 - (1 - p)^D accurate at p = 1e-200. Every result is widened to cover its rounding, so digits
that are lost show as a wide interval. NaN marks a value that is undefined or unknown.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # a float64 array, or one float64

EPS = 5e-16
TINY, HUGE = 1e-300, 1e300
_PLUS = np.float64(1)
NARROW = 1e-3  # a function that is not monotonic is bounded by its values at the ends of an interval this short


@dataclass(slots=True)
class LogInterval:
    """exp(low) ≤ |x| ≤ exp(high). A sign of 0 is not known. Call `spread` before indexing: the parts broadcast."""

    sign: Array
    low: Array
    high: Array

    @staticmethod
    def of_logs(sign: Array, low: Array, high: Array) -> "LogInterval":
        if isinstance(low, float) and isinstance(high, float):  # NumPy is slow on single numbers.
            low = HUGE if low > HUGE else float(low)
            size = HUGE if high < -HUGE else abs(float(high))
            return LogInterval(sign, np.float64(low - (EPS * abs(low) + TINY)), np.float64(high + (EPS * size + TINY)))
        low = np.minimum(low, HUGE)
        below, above = abs(low), abs(np.maximum(high, -HUGE))
        below *= -EPS  # In place, since this is where most of the time goes.
        below -= TINY
        below += low
        above *= EPS
        above += TINY
        above += high
        return LogInterval(sign, below, above)

    @staticmethod
    def between(least: Array, most: Array) -> "LogInterval":
        sign = np.where(least > 0, 1.0, np.where(most < 0, -1.0, 0.0))
        first, second = np.abs(least), np.abs(most)
        smallest = np.where(sign == 0, 0.0, np.minimum(np.minimum(first, second), 1e308))
        return LogInterval.of_logs(sign, np.log(smallest), np.log(np.maximum(first, second)))

    @staticmethod
    def of(value: Array) -> "LogInterval":
        return LogInterval.between(value, value)

    @staticmethod
    def exp_of(logarithm: Array) -> "LogInterval":
        return LogInterval.of_logs(_PLUS, logarithm, logarithm)

    def bounds(self) -> tuple[Array, Array]:
        """The least and the greatest value, as plain floats."""
        small = np.exp(np.minimum(self.low, 700)) * (1 - EPS)
        large = np.exp(np.maximum(self.high, -700)) * (1 + EPS)
        return np.where(self.sign > 0, small, -large), np.where(self.sign < 0, -small, large)

    def scaled(self, log_unit: Array) -> tuple[Array, Array]:
        """The middle and the half-width, in units of exp(log_unit)."""
        large = np.exp(self.high - log_unit)
        small = np.where(self.sign == 0, -large, np.exp(self.low - log_unit))
        return self.sign * (large + small) / 2, (large - small) / 2

    @property
    def middle(self) -> Array:
        """The logarithm of its size."""
        return (self.low + self.high) / 2

    @property
    def relative_width(self) -> Array:
        return np.where(self.sign == 0, np.inf, self.high - self.low)

    def spread(self, shape: tuple[int, ...]) -> "LogInterval":
        return LogInterval(_spread(self.sign, shape), _spread(self.low, shape), _spread(self.high, shape))

    def reshape(self, *shape: int) -> "LogInterval":
        return LogInterval(*(np.reshape(part, shape) for part in (self.sign, self.low, self.high)))

    def __setitem__(self, index: Any, value: "LogInterval") -> None:
        self.sign[index], self.low[index], self.high[index] = value.sign, value.low, value.high

    def __getitem__(self, index: Any) -> "LogInterval":
        return LogInterval(self.sign[index], self.low[index], self.high[index])

    def __neg__(self) -> "LogInterval":
        return LogInterval(-self.sign, self.low, self.high)

    def __abs__(self) -> "LogInterval":
        return LogInterval(np.where(self.low > -np.inf, 1.0, np.abs(self.sign)), self.low, self.high)

    def __mul__(self, other: "LogInterval") -> "LogInterval":
        return LogInterval.of_logs(self.sign * other.sign, self.low + other.low, self.high + other.high)

    def __truediv__(self, other: "LogInterval") -> "LogInterval":
        return self * reciprocal(other)

    def __sub__(self, other: "LogInterval") -> "LogInterval":
        return self + -other

    def __add__(self, other: "LogInterval") -> "LogInterval":
        agreement = self.sign * other.sign
        lows = np.maximum(self.low, other.low), np.minimum(self.low, other.low)
        highs = np.maximum(self.high, other.high), np.minimum(self.high, other.high)
        if (agreement > 0).all():
            return LogInterval.of_logs(self.sign, _log_more(*lows), _log_more(*highs))
        sign = (self.low > other.high) * self.sign + (other.low > self.high) * other.sign
        low, high = _log_less(lows[0], highs[1]), _log_less(highs[0], lows[1])
        if (agreement < 0).all():
            return LogInterval.of_logs(sign, low, high)
        alike = agreement > 0
        low, high = np.where(alike, _log_more(*lows), low), np.where(agreement < 0, high, _log_more(*highs))
        return LogInterval.of_logs(np.where(alike, self.sign, sign), low, high)


ZERO = LogInterval(np.float64(0), np.float64(-np.inf), np.float64(-np.inf))
ONE, HALF = LogInterval.exp_of(np.float64(0)), LogInterval.exp_of(np.log(0.5))


def _spread(part: Array, shape: tuple[int, ...]) -> Array:
    if getattr(part, "shape", ()) == shape:
        return part
    filled = np.empty(shape)
    filled[...] = part
    return filled


def unknown(*shape: int) -> LogInterval:
    return LogInterval(np.zeros(shape), np.full(shape, np.nan), np.full(shape, np.nan))


def stacked(values: Sequence[LogInterval]) -> LogInterval:
    return LogInterval(*np.array([(x.sign, x.low, x.high) for x in values], float).T)


def within(log_size: Array) -> LogInterval:
    """Zero, give or take exp(log_size)."""
    return LogInterval(ZERO.sign, ZERO.low, log_size)


def _log_more(larger: Array, smaller: Array) -> Array:
    """log(exp(larger) + exp(smaller)), several times faster than NumPy's. What underflows is below TINY."""
    return larger + np.log1p(np.exp(np.fmax(smaller - larger, -700)))


def _log_less(first: Array, second: Array) -> Array:
    """log(exp(first) - exp(second)), or -∞ where that is not positive."""
    gap = np.fmax(np.minimum(second - first, 0), -700)
    share = np.asarray(np.log1p(-np.exp(gap)))
    if (near := gap > -1).any():
        share[near] = np.log(-np.expm1(gap[near]))
    return first + share


def choose(condition: Array, yes: LogInterval, no: LogInterval) -> LogInterval:
    pairs = (yes.sign, no.sign), (yes.low, no.low), (yes.high, no.high)
    return LogInterval(*(np.where(condition, *pair) for pair in pairs))


def reciprocal(x: LogInterval) -> LogInterval:
    return LogInterval(x.sign, np.minimum(-x.high, HUGE), -x.low)


def exp(x: LogInterval) -> LogInterval:
    least, most = x.bounds()
    return LogInterval.of_logs(_PLUS, least, np.maximum(most, -HUGE))


def log(x: LogInterval) -> LogInterval:
    return LogInterval.between(x.low, np.where(x.sign < 0, np.nan, np.maximum(x.high, -HUGE)))


def power(base: LogInterval, exponent: LogInterval) -> LogInterval:
    least, most = exponent.bounds()
    corners = [end * logarithm for end in (least, most) for logarithm in (base.low, base.high)]
    low, high = reduce(np.minimum, corners), np.maximum(reduce(np.maximum, corners), -HUGE)
    size = LogInterval.of_logs(_PLUS, low, high)
    if (exponent.high == -np.inf).any():
        size = choose(exponent.high == -np.inf, ONE, size)
    if (base.sign > 0).all():
        return size
    known, whole = most - least < NARROW, np.floor(most)
    parity = np.where(known, 1 - 2 * (whole % 2), 0.0)
    sign = np.where((base.sign > 0) | (exponent.high == -np.inf), 1.0, -base.sign * parity)
    return LogInterval(sign, size.low, np.where((base.sign < 0) & known & (whole < least), np.nan, size.high))


def larger(x: LogInterval, y: LogInterval) -> LogInterval:
    if np.ndim(y.high) == 0 and y.high == -np.inf:
        return choose((x.sign < 0) & ~np.isnan(x.high), ZERO, x)
    order = (x - y).sign
    return choose(order > 0, x, choose(order < 0, y, hull(x, y)))


def hull(x: LogInterval, y: LogInterval) -> LogInterval:
    sign = (x.sign == y.sign) * x.sign
    return LogInterval(sign, np.where(sign == 0, -np.inf, np.minimum(x.low, y.low)), np.maximum(x.high, y.high))


def log_ratio(x: LogInterval, y: LogInterval) -> LogInterval:
    """A quantity with the sign of x - y: log(x/y) where both are positive, which is a straight line for powers."""
    positive = (x.sign > 0) & (y.sign > 0)
    ratio = log(x / y)
    return ratio if positive.all() else choose(positive, ratio, x - y)
