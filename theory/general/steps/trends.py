"""What the logarithm of a ratio does in the long run, from its values at a few sizes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

from slopecheck.theory.general.arithmetic.extrapolation import aitken
from slopecheck.theory.general.arithmetic.precision import Real

MARGIN = 100  # numbers differ when they are this many times their error apart
SETTLED = 0.02  # a ratio that may still move by more than this could be at the top of a hump
WINDOW = 5  # the values that a trend is read from


class Reading(NamedTuple):
    """log |left/right| at the size exp(log_size), and the sign of left/right."""

    log_size: float
    value: Real
    error: Real
    sign: int


class Limit(NamedTuple):
    """It is likely within `doubt` of the value, and surely within `bound`."""

    value: Real
    doubt: Real
    bound: Real


@dataclass(frozen=True)
class Trend:
    """It `settles` at each of the `limits`, the sharpest first; or it `rises` or `falls` like `slope` times `scale`.

    One that `swings` stays between `low` and `high`. One that `sinks` goes down, but may not go far.
    """

    kind: Literal["settles", "rises", "falls", "sinks", "swings", "unknown"]
    limits: tuple[Limit, ...] = ()
    scale: Literal["", "n", "log n", "log log n"] = ""
    slope: float = 0.0
    low: Real = 0
    high: Real = 0
    sign: int = 1


def _steps(values: Sequence[Real]) -> list[Real]:
    return [later - earlier for earlier, later in pairwise(values)]


def oscillates(run: Sequence[Reading], turns: int = 2) -> bool:
    steps = [(later.value - first.value, 4 * (first.error + later.error) + 1e-25) for first, later in pairwise(run)]
    histories = [step > 0 for step, noise in steps if abs(step) > noise], [reading.sign for reading in run]
    return any(sum(earlier != later for earlier, later in pairwise(history)) >= turns for history in histories)


def trend_of(run: Sequence[Reading]) -> Trend:
    """From sizes that grow geometrically, or whose logarithms do."""
    run = run[-WINDOW:]
    if len(run) < WINDOW or len({reading.sign for reading in run[1:]}) > 1:
        return Trend("unknown")
    values, noise, sign = [r.value for r in run], 4 * max(r.error for r in run) + 1e-25, run[-1].sign
    if limits := _limits(values, noise):
        return Trend("settles", limits, sign=sign)
    steps = _steps(values)
    direction = 1 if steps[-1] > 0 else -1
    pace = _pace(run) if min(direction * step for step in steps) > MARGIN * noise else None
    # Moving towards 1, it may yet stop there, as (log n + 1e9)/log n does.
    if pace and direction * values[-1] > (0 if pace[0] == "log log n" else 1):
        return Trend("rises" if direction > 0 else "falls", scale=pace[0], slope=pace[1], sign=sign)
    slowing = all(later > earlier - noise for earlier, later in pairwise(steps[-2:])) and values[-1] < 0
    return Trend("sinks" if max(steps[1:]) < noise and (slowing or min(steps) < -0.01) else "unknown", sign=sign)


def _limits(values: Sequence[Real], noise: Real) -> tuple[Limit, ...]:
    """The last value, with what its steps can still add if they go on shrinking; and Aitken's, where they are regular.

    A ratio that is passing through 1 on its way to 0.999 is near 1 by the first, and not by the second.
    """
    steps = _steps(values)
    sizes = [abs(step) for step in steps]
    if max(sizes[-2:]) <= noise:
        return (Limit(values[-1], 4 * noise, MARGIN * noise),)
    shrinking = max(max(later - noise, 0) / (earlier + noise) for earlier, later in pairwise(sizes))
    if shrinking >= 0.9:
        return ()
    rest = (max(sizes[-1], shrinking * sizes[-2]) + noise) / (1 - shrinking)
    limits = [Limit(values[-1], 2 * rest + noise, 10 * rest + MARGIN * noise if rest < SETTLED else math.inf)]
    if min(sizes) > 3 * noise and len({step > 0 for step in steps}) == 1:
        guesses = [aitken(*values[start : start + 3]) for start in range(len(values) - 2)]
        earlier, later = (abs(step) for step in _steps(guesses))
        change, noise = max(later, earlier * shrinking), noise / (1 - shrinking) ** 2
        bound = MARGIN * (change + noise) if rest < 5 * SETTLED else math.inf
        limits.append(Limit(guesses[-1], 5 * change + noise, bound))
    return tuple(sorted(limits, key=lambda limit: limit.doubt)) if min(limit.doubt for limit in limits) < 0.1 else ()


def _pace(run: Sequence[Reading]) -> tuple[Literal["", "n", "log n", "log log n"], float] | None:
    """The scale of which the ratio is a power, and that power. The scale is "" if it is faster than any logarithm."""
    steps, logs = _steps([reading.value for reading in run]), [reading.log_size for reading in run]

    def slopes_and_bends(places: Sequence[float]) -> tuple[list[Real], list[float]]:
        slopes = [step / run for step, run in zip(steps, _steps(places), strict=True)]
        middles = [math.log((first + second) / 2) for first, second in pairwise(places)]
        changes = [math.log(min(later / earlier, 1e300)) for earlier, later in pairwise(slopes)]
        return slopes, [change / run for change, run in zip(changes, _steps(middles), strict=True)]

    slopes, bends = slopes_and_bends(logs)
    if min(bends) > -0.5:
        return ("n", float(slopes[-1])) if abs(bends[-1]) < 0.02 else ("", 0.0)
    for scale, allowed in (("log n", 0.2), ("log log n", 0.05)):
        if min(logs := [math.log(place) for place in logs]) <= 0:
            break
        slopes, bends = slopes_and_bends(logs)
        if -allowed < min(bends[-2:]) <= max(bends[-2:]) < 2 * allowed and abs(slopes[-1]) > 0.01:
            return "log n" if scale == "log n" else "log log n", float(slopes[-1])
    return None


def trend_of_bands(bands: Sequence[Sequence[Reading]]) -> Trend:
    """An oscillating ratio, from many sizes round each of three that lie far apart."""
    highs, lows = ([pick(r.value for r in band) for band in bands] for pick in (max, min))
    noise = MARGIN * max(r.error for r in bands[-1]) + 1e-23
    signs = {reading.sign for reading in bands[-1]}
    sign = signs.pop() if len(signs) == 1 else 0
    if min(_steps(highs)) > 0.7 and highs[-1] > 1:
        return Trend("rises", sign=sign)
    if max(_steps(highs)) < -0.7 and highs[-1] < -1:
        return Trend("falls", sign=sign)
    widths = [high - low for high, low in zip(highs, lows, strict=True)]
    if sign and all(later < earlier / 2 or later < noise for earlier, later in pairwise(widths)) and widths[-1] < 0.01:
        centre, before = (highs[-1] + lows[-1]) / 2, (highs[-2] + lows[-2]) / 2
        return Trend(
            "settles", (Limit(centre, widths[-1] + noise, 20 * (widths[-1] + abs(centre - before)) + noise),), sign=sign
        )
    reaches = [max(abs(high), abs(low)) for high, low in zip(highs, lows, strict=True)]
    steady = highs[-1] < max(highs[:-1]) + 0.15 * min(widths[-1], 1) + noise
    if steady and reaches[-1] > noise and (highs[-1] > min(highs[:-1]) - 0.1 * min(widths[-1], 1) - noise):
        return (
            Trend("swings", low=min(lows), high=max(highs), sign=sign)
            if widths[-1] > 0.8 * min(widths)
            else Trend("sinks")
        )
    return Trend("sinks" if steady else "unknown", sign=sign)
