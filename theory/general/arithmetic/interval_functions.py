"""The table's functions on log-intervals. A function with no rule here is still served, more slowly, by its row."""

from collections.abc import Callable, Set
from functools import reduce
from itertools import product

import numpy as np
from flint import arb, ctx
from scipy import special

from slopecheck.theory.general.arithmetic.balls import from_logs, to_logs
from slopecheck.theory.general.arithmetic.intervals import (
    EPS,
    HALF,
    HUGE,
    NARROW,
    ONE,
    TINY,
    Array,
    LogInterval,
    choose,
    exp,
    hull,
    larger,
    log,
    power,
    reciprocal,
    unknown,
)
from slopecheck.theory.general.arithmetic.outcomes import Budget
from slopecheck.theory.general.formulas.functions import FUNCTIONS, Function

LIBRARY_ERROR = 4e-15  # allowed to the elementary functions of NumPy and SciPy
SPECIAL_ERROR = 1e-12  # and to the others


def on_intervals(kind: str, args: list[LogInterval], budget: Budget) -> LogInterval:
    value = _RULES[kind](*args) if kind in _RULES else _from_row(FUNCTIONS[kind], args, budget)
    if kind in _PARTIAL and np.isnan(value.high).any():
        value = choose(np.isnan(value.high), _from_row(FUNCTIONS[kind], args, budget), value)
    budget.spend(_COSTS.get(kind, 2.0) * max(len(args) - 1, 1) * (20 + 0.02 * np.size(value.high)))
    return value


def is_quick(kinds: Set[str]) -> bool:
    return all(kind in _RULES for kind in kinds if kind in FUNCTIONS)


def _from_row(row: Function, args: list[LogInterval], budget: Budget) -> LogInterval:
    """By the row's floats at the corners of narrow intervals, and by its balls where floats cannot hold the numbers."""
    shape = np.broadcast_shapes(*(np.shape(arg.high) for arg in args))
    args = [arg.spread(shape).reshape(-1) for arg in args]
    ends = [_whole_or_ends(arg) for arg in args]
    moderate = [(abs(x.high) < 600) | (x.high == -np.inf) for x in args]
    plain = np.all([*moderate, *(pair[-1] - pair[0] < 1e-7 for pair in ends)], axis=0)
    found = unknown(len(plain))
    budget.spend(30 * len(plain))
    if plain.any():
        corners = np.array([row.array(*corner) for corner in product(*([end[plain] for end in pair] for pair in ends))])
        size = np.max(abs(corners), axis=0)
        slack = np.where((size > 1e-290) & (size < HUGE), SPECIAL_ERROR * size + np.ptp(corners, axis=0), np.nan)
        found[plain] = LogInterval.between(corners[0] - 2 * slack, corners[0] + 2 * slack)
    with ctx.workprec(160):
        for index in np.flatnonzero(np.isnan(found.high) & ~np.isnan(sum(arg.high for arg in args))):
            budget.spend(150)
            found[index] = _by_balls(row, [arg[index] for arg in args])
    return found.reshape(*shape)


def _whole_or_ends(x: LogInterval) -> tuple[Array, ...]:
    """An order such as the 2 in J_2(-x) must stay whole."""
    least, most = x.bounds()
    whole = np.round(most)
    near = (least <= whole) & (whole <= most) & (most - least < 1e-12) & (whole != 0)
    return (whole,) if np.all(near | (x.high == -np.inf)) else (least, most)


def _by_balls(row: Function, args: list[LogInterval]) -> LogInterval:
    """flint's series can magnify the width of an argument vastly, so a narrow one is taken at its ends."""
    choices = []
    for x in args:
        ends, ball = _whole_or_ends(x), from_logs(x)
        narrow = x.sign and (ends[-1] - ends[0] < NARROW or (x.sign > 0 and x.low > 3 and not row.oscillates))
        choices.append([arb(float(ends[0]))] if len(ends) == 1 else [ball.lower(), ball.upper()] if narrow else [ball])
    return reduce(hull, (to_logs(row.ball(*corner)) for corner in product(*choices)))


def gamma(x: LogInterval) -> LogInterval:
    least, most = x.bounds()
    ends = special.gammaln(least), special.gammaln(most)
    low, high = np.minimum(*ends), np.maximum(*ends)
    pole = (least <= 0) & (np.floor(np.minimum(most, 0)) >= least)
    low = np.where((most - least < NARROW) | (least > 2), low, np.where(least > 0, -0.13, -np.inf))
    high = np.where(pole | ((least < 0) & (most - least >= NARROW)), np.inf, high)
    low, high = (end * (1 + side * EPS * np.sign(end)) + side * LIBRARY_ERROR for end, side in ((low, -1), (high, 1)))
    sign = np.where((least < 0) & (np.floor(least) % 2 == 1), -1.0, 1.0)  # gammasgn is wrong below -2³¹
    return LogInterval.of_logs(np.where(pole, 0.0, sign), low, high)


def erfc(x: LogInterval) -> LogInterval:
    high, low = (special.log_ndtr(-np.sqrt(2) * end) + np.log(2) for end in x.bounds())
    slack = LIBRARY_ERROR * (1 + np.minimum(np.abs(high), HUGE))
    return LogInterval.of_logs(np.ones_like(low), low - slack, np.maximum(high, -HUGE) + slack)


def _from_ends(
    function: Callable[[Array], Array], *, monotonic: bool = True, most: float = np.inf, odd: bool = False
) -> Callable[[LogInterval], LogInterval]:
    """A function of plain floats, on intervals. One that is `odd` here is x (1 + O(x²)), and |f| ≤ `most`."""

    def bounded(x: LogInterval) -> LogInterval:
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
        found = LogInterval.between(np.minimum(low - slack, HUGE), high + slack)
        return choose(x.high < -20, x, found) if odd else found

    return bounded


def _hurwitz(s: LogInterval, start: LogInterval = ONE) -> LogInterval:
    """Each term falls as its base grows, and is monotonic in s, so the corners bound it closely."""
    corners = [special.zeta(np.minimum(power, HUGE), end) for power in s.bounds() for end in start.bounds()]
    return LogInterval.between(
        reduce(np.minimum, corners) * (1 - 1e-14), reduce(np.maximum, corners) * (1 + 1e-14) + TINY
    )


def _lambert(x: Array) -> Array:
    value = special.lambertw(x)
    return np.where(value.imag == 0, value.real, np.nan)


_sin = _from_ends(np.sin, monotonic=False, most=1, odd=True)
_cos = _from_ends(np.cos, monotonic=False, most=1)
_digamma = _from_ends(lambda x: np.where(x > 0, special.digamma(x), np.nan))
_ceil = _from_ends(np.ceil)


def _heaviside(x: LogInterval) -> LogInterval:
    step = LogInterval.between(np.where(x.sign > 0, 1.0, 0.0), np.where(x.sign < 0, 0.0, 1.0))
    return choose(np.isnan(x.high), x, choose(x.high == -np.inf, HALF, step))


_PARTIAL = {"zeta", "digamma"}  # Their rules serve only part of the domain.
_COSTS = {
    "*": 0.6,
    "negative": 0.1,
    "reciprocal": 0.2,
    "exp": 1.2,
    "gamma": 6,
    "factorial": 8,
    "beta": 20,
    "binomial": 25,
}
_RULES: dict[str, Callable[..., LogInterval]] = {
    "heaviside": _heaviside,
    "+": lambda *terms: reduce(LogInterval.__add__, terms),
    "*": lambda *factors: reduce(LogInterval.__mul__, factors),
    "^": power,
    "negative": LogInterval.__neg__,
    "reciprocal": reciprocal,
    "abs": LogInterval.__abs__,
    "exp": exp,
    "log": lambda x, base=None: log(x) if base is None else log(x) / log(base),
    "log2": lambda x: log(x) / log(LogInterval.of(2.0)),
    "log10": lambda x: log(x) / log(LogInterval.of(10.0)),
    "log1p": lambda x: choose(x.high < -40, x, log(ONE + x)),
    "expm1": lambda x: choose(x.high < -40, x, exp(x) - ONE),
    "sqrt": lambda x: LogInterval(np.abs(x.sign), x.low / 2, np.where(x.sign < 0, np.nan, x.high / 2)),
    "sign": lambda x: LogInterval.between(np.where(x.sign > 0, 1.0, -1.0), np.where(x.sign < 0, -1.0, 1.0)),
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
    "harmonic": lambda x: _RULES["digamma"](x + ONE) + LogInterval.between(0.5772156649015328, 0.577215664901533),
    "erf": _from_ends(special.erf),
    "erfc": erfc,
    "zeta": _hurwitz,
    "lambertw": _from_ends(_lambert),
}
