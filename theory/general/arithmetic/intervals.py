"""Interval arithmetic on arrays, in logarithms.

A number is kept as a sign and two bounds on the logarithm of its size. That reaches exp(±1e300) at the speed of
float64, and keeps 1 - (1 - p)^D accurate at p = 1e-200. Every result is widened to cover its rounding, so digits
that are lost show as a wide interval. NaN marks a value that is undefined or unknown.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from scipy import special

Array: TypeAlias = Any  # a float64 array, or one float64

EPS = 5e-16
TINY, HUGE = 1e-300, 1e300
LIBRARY_ERROR = 4e-15  # allowed to the functions of NumPy and SciPy
NARROW = 1e-3  # a function that is not monotonic is bounded by its values at the ends of an interval this short


@dataclass(frozen=True)
class Wide:
    """exp(low) ≤ |x| ≤ exp(high). A sign of 0 is not known."""

    sign: Array
    low: Array
    high: Array

    @staticmethod
    def of_logs(sign: Array, low: Array, high: Array) -> "Wide":
        low = np.minimum(low, HUGE)
        return Wide(sign, low * (1 - EPS * np.sign(low)) - TINY, high * (1 + EPS * np.sign(high)) + TINY)

    @staticmethod
    def between(least: Array, most: Array) -> "Wide":
        sign = np.where(least > 0, 1.0, np.where(most < 0, -1.0, 0.0))
        first, second = np.abs(least), np.abs(most)
        smallest = np.where(sign == 0, 0.0, np.minimum(np.minimum(first, second), 1e308))
        return Wide.of_logs(sign, np.log(smallest), np.log(np.maximum(first, second)))

    @staticmethod
    def of(value: Array) -> "Wide":
        return Wide.between(value, value)

    @staticmethod
    def exp_of(logarithm: Array) -> "Wide":
        return Wide.of_logs(np.ones_like(logarithm), logarithm, logarithm)

    def bounds(self) -> tuple[Array, Array]:
        """The least and the greatest value, as plain floats."""
        small = np.exp(np.minimum(self.low, 700)) * (1 - EPS)
        large = np.exp(np.maximum(self.high, -700)) * (1 + EPS)
        return np.where(self.sign > 0, small, -large), np.where(self.sign < 0, -small, large)

    def scaled(self, log_unit: float) -> tuple[Array, Array]:
        """The middle and the half-width, in units of exp(log_unit)."""
        large = np.exp(self.high - log_unit)
        small = np.where(self.sign == 0, -large, np.exp(self.low - log_unit))
        return self.sign * (large + small) / 2, (large - small) / 2

    def spread(self, shape: tuple[int, ...]) -> "Wide":
        return Wide(*(np.broadcast_to(part, shape) for part in (self.sign, self.low, self.high)))

    def __getitem__(self, index: Any) -> "Wide":
        return Wide(self.sign[index], self.low[index], self.high[index])

    def __neg__(self) -> "Wide":
        return Wide(-self.sign, self.low, self.high)

    def __abs__(self) -> "Wide":
        return Wide(np.where(self.low > -np.inf, 1.0, np.abs(self.sign)), self.low, self.high)

    def __mul__(self, other: "Wide") -> "Wide":
        return Wide.of_logs(self.sign * other.sign, self.low + other.low, self.high + other.high)

    def __truediv__(self, other: "Wide") -> "Wide":
        return self * reciprocal(other)

    def __sub__(self, other: "Wide") -> "Wide":
        return self + -other

    def __add__(self, other: "Wide") -> "Wide":
        agreement = self.sign * other.sign
        low, high = np.logaddexp(self.low, other.low), np.logaddexp(self.high, other.high)
        if np.all(agreement > 0):
            return Wide.of_logs(self.sign * agreement, low, high)
        gap = np.maximum(_log_less(self.low, other.high), _log_less(other.low, self.high))
        span = np.maximum(_log_less(self.high, other.low), _log_less(other.high, self.low))
        sign = np.where((agreement > 0) | (self.low > other.high), self.sign, (other.low > self.high) * other.sign)
        return Wide.of_logs(sign, np.where(agreement > 0, low, gap), np.where(agreement < 0, span, high))


ZERO = Wide(np.float64(0), np.float64(-np.inf), np.float64(-np.inf))
ONE, HALF = Wide.exp_of(np.float64(0)), Wide.exp_of(np.log(0.5))


def _log_less(first: Array, second: Array) -> Array:
    """log(exp(first) - exp(second)), or -∞ where that is not positive."""
    gap = second - first
    return np.where(
        first <= second, -np.inf, first + np.where(gap > -1, np.log(-np.expm1(gap)), np.log1p(-np.exp(gap)))
    )


def choose(condition: Array, yes: Wide, no: Wide) -> Wide:
    pairs = (yes.sign, no.sign), (yes.low, no.low), (yes.high, no.high)
    return Wide(*(np.where(condition, *pair) for pair in pairs))


def reciprocal(x: Wide) -> Wide:
    return Wide(x.sign, np.minimum(-x.high, HUGE), -x.low)


def exp(x: Wide) -> Wide:
    least, most = x.bounds()
    return Wide.of_logs(np.ones_like(least), least, np.maximum(most, -HUGE))


def log(x: Wide) -> Wide:
    return Wide.between(x.low, np.where(x.sign < 0, np.nan, np.maximum(x.high, -HUGE)))


def power(base: Wide, exponent: Wide) -> Wide:
    least, most = exponent.bounds()
    corners = [end * logarithm for end in (least, most) for logarithm in (base.low, base.high)]
    low, high = reduce(np.minimum, corners), np.maximum(reduce(np.maximum, corners), -HUGE)
    size = choose(exponent.high == -np.inf, ONE, Wide.of_logs(np.ones_like(low), low, high))
    if np.all(base.sign > 0):
        return size
    known, whole = most - least < NARROW, np.floor(most)
    parity = np.where(known, 1 - 2 * (whole % 2), 0.0)
    sign = np.where((base.sign > 0) | (exponent.high == -np.inf), 1.0, -base.sign * parity)
    return Wide(sign, size.low, np.where((base.sign < 0) & known & (whole < least), np.nan, size.high))


def larger(x: Wide, y: Wide) -> Wide:
    order, same = (x - y).sign, x.sign == y.sign
    either = Wide(same * x.sign, np.minimum(x.low, y.low), np.maximum(x.high, y.high))
    return choose(order > 0, x, choose(order < 0, y, either))


def gamma(x: Wide) -> Wide:
    least, most = x.bounds()
    ends = special.gammaln(least), special.gammaln(most)
    low, high = np.minimum(*ends), np.maximum(*ends)
    pole = (least <= 0) & (np.floor(np.minimum(most, 0)) >= least)
    low = np.where((most - least < NARROW) | (least > 2), low, np.where(least > 0, -0.13, -np.inf))
    high = np.where(pole | ((least < 0) & (most - least >= NARROW)), np.inf, high)
    low, high = (end * (1 + side * EPS * np.sign(end)) + side * LIBRARY_ERROR for end, side in ((low, -1), (high, 1)))
    return Wide.of_logs(np.where(pole, 0.0, special.gammasgn(least)), low, high)


def erfc(x: Wide) -> Wide:
    high, low = (special.log_ndtr(-np.sqrt(2) * end) + np.log(2) for end in x.bounds())
    slack = LIBRARY_ERROR * (1 + np.minimum(np.abs(high), HUGE))
    return Wide.of_logs(np.ones_like(low), low - slack, np.maximum(high, -HUGE) + slack)


def _from_ends(
    function: Callable[[Array], Array], *, monotonic: bool = True, most: float = np.inf, odd: bool = False
) -> Callable[[Wide], Wide]:
    """A function of plain floats, on intervals. One that is `odd` here is x (1 + O(x²)), and |f| ≤ `most`."""

    def bounded(x: Wide) -> Wide:
        ends = x.bounds()
        first, second = function(ends[0]), function(ends[1])
        low, high = np.minimum(first, second), np.maximum(first, second)
        slack = LIBRARY_ERROR * np.maximum(np.abs(low), np.abs(high))
        if not monotonic:
            width = ends[1] - ends[0]
            slack = slack + width**2
            low, high = np.where(width < NARROW, low, -most), np.where(width < NARROW, high, most)
            slack = np.where(width < NARROW, slack, 0.0)
        slack = np.minimum(slack, HUGE)
        found = Wide.between(np.minimum(low - slack, HUGE), high + slack)
        return choose(x.high < -20, x, found) if odd else found

    return bounded


def _hurwitz(s: Wide, start: Wide = ONE) -> Wide:
    """Each term falls as its base grows, and is monotonic in s, so the corners bound it closely."""
    corners = [special.zeta(np.minimum(power, HUGE), end) for power in s.bounds() for end in start.bounds()]
    return Wide.between(reduce(np.minimum, corners) * (1 - 1e-14), reduce(np.maximum, corners) * (1 + 1e-14) + TINY)


def _lambert(x: Array) -> Array:
    value = special.lambertw(x)
    return np.where(value.imag == 0, value.real, np.nan)


_sin = _from_ends(np.sin, monotonic=False, most=1, odd=True)
_cos = _from_ends(np.cos, monotonic=False, most=1)
_digamma = _from_ends(lambda x: np.where(x > 0, special.digamma(x), np.nan))
_ceil = _from_ends(np.ceil)

FUNCTIONS: dict[str, Callable[..., Wide]] = {
    "+": lambda *terms: reduce(Wide.__add__, terms),
    "*": lambda *factors: reduce(Wide.__mul__, factors),
    "^": power,
    "negative": Wide.__neg__,
    "reciprocal": reciprocal,
    "abs": Wide.__abs__,
    "exp": exp,
    "log": lambda x, base=None: log(x) if base is None else log(x) / log(base),
    "log2": lambda x: log(x) / log(Wide.of(2.0)),
    "log10": lambda x: log(x) / log(Wide.of(10.0)),
    "log1p": lambda x: choose(x.high < -40, x, log(ONE + x)),
    "expm1": lambda x: choose(x.high < -40, x, exp(x) - ONE),
    "sqrt": lambda x: Wide(np.abs(x.sign), x.low / 2, np.where(x.sign < 0, np.nan, x.high / 2)),
    "sign": lambda x: Wide.between(np.where(x.sign > 0, 1.0, -1.0), np.where(x.sign < 0, -1.0, 1.0)),
    "floor": lambda x: choose(x.low > 40, x, -_ceil(-x)),
    "ceil": lambda x: choose(x.low > 40, x, _ceil(x)),
    "max": lambda *values: reduce(larger, values),
    "min": lambda *values: -reduce(larger, (-value for value in values)),
    "sin": _sin,
    "cos": _cos,
    "tan": lambda x: _sin(x) / _cos(x),
    "cot": lambda x: _cos(x) / _sin(x),
    "asin": _from_ends(np.arcsin, odd=True),
    "acos": _from_ends(np.arccos),
    "atan": _from_ends(np.arctan, odd=True),
    "sinh": lambda x: choose(x.high < -20, x, (exp(x) - exp(-x)) * HALF),
    "cosh": lambda x: (exp(x) + exp(-x)) * HALF,
    "tanh": _from_ends(np.tanh, odd=True),
    "asinh": _from_ends(np.arcsinh, odd=True),
    "acosh": _from_ends(np.arccosh),
    "atanh": _from_ends(np.arctanh, odd=True),
    "gamma": gamma,
    "factorial": lambda x: gamma(x + ONE),
    "loggamma": lambda x: log(gamma(x)),
    "beta": lambda x, y: gamma(x) * gamma(y) / gamma(x + y),
    "binomial": lambda n, k: gamma(n + ONE) / gamma(k + ONE) / gamma(n - k + ONE),
    "digamma": lambda x: choose(x.low > 40, log(x), _digamma(x)),
    "harmonic": lambda x: FUNCTIONS["digamma"](x + ONE) + Wide.between(0.5772156649015328, 0.577215664901533),
    "erf": _from_ends(special.erf),
    "erfc": erfc,
    "zeta": _hurwitz,
    "lambertw": _from_ends(_lambert),
}
