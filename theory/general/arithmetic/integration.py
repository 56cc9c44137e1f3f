"""Batches of integrals from 0 and of sums from 1, finite or endless.

No acceleration method is used on a tail that keeps its sign, since those take the early terms for the whole story.
The terms of Σ j^-s (1 - j^-s)^D are all but zero up to j = D^(1/s). An oscillating tail is faded out instead.
"""

from collections.abc import Iterator, Set
from dataclasses import replace
from itertools import pairwise

import numpy as np

from slopecheck.theory.general.arithmetic.extrapolation import aitken
from slopecheck.theory.general.arithmetic.intervals import NARROW, ZERO, Array, LogInterval, choose, unknown, within
from slopecheck.theory.general.arithmetic.outcomes import Failures, Undefined
from slopecheck.theory.general.arithmetic.quadrature import FEWEST_TERMS, along
from slopecheck.theory.general.arithmetic.survey import OUTER, THOROUGH, Integrand, window
from slopecheck.theory.general.formulas.functions import WAVES

HEAD = 96  # terms that are always added one by one
MOST_TERMS = 70_000
INTEGRAL_WINDOWS = (64, 128, 256, 512, 1024, 2048, 4096)
SUM_WINDOWS = (256, 512, 1024, 2048, 4096, 8192, 16_384, 32_768, 65_536)


def integrals(integrand: Integrand, end: LogInterval | None, variable: str) -> tuple[LogInterval, Failures]:
    """From 0 to each end, or with None to the infinity on the integrand's side."""
    count = len(integrand.side)
    below = np.full(count, -np.inf)
    if end is not None:
        usable = (end.relative_width < 1e-6) & (abs(end.high) < 1e11)
        top = np.where(usable, end.middle, 0.0)
        found, diverges = along(replace(integrand, side=np.where(end.sign < 0, -1.0, 1.0)), below, top, below)
        found = LogInterval(found.sign * end.sign, found.low, found.high) + _past_end(integrand, end, top, found)
        found = choose(usable, found, choose(end.high == -np.inf, ZERO, unknown()))
        return found, _divergent(diverges & usable)
    found, diverges, waving = unknown(count), np.zeros(count, bool), np.zeros(count, bool)
    if _oscillates(integrand, variable):
        near, far = (_densities(integrand, u) for u in (np.arange(-10, 10, 0.25), np.geomspace(10, 600, 100)))
        waving = ~(np.max(far.high, axis=1) < np.max(near.low, axis=1) - THOROUGH.depth)
    if len(calm := np.flatnonzero(~waving)):
        found[calm], diverges[calm] = along(integrand.only(calm), below[calm], -below[calm], below[calm])
    for row in np.flatnonzero(waving):
        unit = _wavelength(one := integrand.only(np.array([row])), variable)
        found[row] = _settled(one, _faded_integrals(one, unit), unit * INTEGRAL_WINDOWS[-1], unit * 0.37)
    return found, _divergent(diverges)


def sums(integrand: Integrand, end: LogInterval | None, variable: str) -> tuple[LogInterval, Failures]:
    """From 1 to each end, or with None for ever. An end between whole numbers continues the sum smoothly."""
    count = len(integrand.side)
    least, most = (np.full(count, np.inf),) * 2 if end is None else end.bounds()
    whole = (most - least < NARROW) & (np.floor(most) >= least)
    last = np.where(whole, np.floor(most), most)
    jagged = integrand.effort is not OUTER and _holds(integrand, variable, {"floor", "ceil", *WAVES})
    short = (last <= 0) | (whole & (last <= (MOST_TERMS if jagged else max(2 * HEAD, 2000 // count))))
    found, diverges = unknown(count), np.zeros(count, bool)
    long = np.flatnonzero(~short & (last > 3 * FEWEST_TERMS))
    if len(long) and not (end is None and _oscillates(integrand, variable)):
        found[long], diverges[long] = _long_sums(integrand.only(long), None if end is None else end[long], whole[long])
    # Terms such as x^j, with x < 0, have no value between the whole numbers.
    short |= whole & (last <= MOST_TERMS) & ~(found.relative_width < 1e-6)
    for block in np.array_split(rows := np.flatnonzero(short), 1 + int(np.sum(np.maximum(last[rows], 0)) / 2e5)):
        if len(block):
            found[block] = _added(integrand.only(block), last[block])
    if end is None:
        for row in np.flatnonzero(np.isnan(found.high) & ~diverges):
            found[row], diverges[row] = _alternating(integrand.only(np.array([row])), _oscillates(integrand, variable))
    return found, _divergent(diverges)


def _holds(integrand: Integrand, variable: str, kinds: Set[str]) -> bool:
    body = integrand.body
    return bool(body.kinds & kinds) and any(part.kind in kinds and variable in part.free for part in body.walk())


def _oscillates(integrand: Integrand, variable: str) -> bool:
    return _holds(integrand, variable, WAVES)


def _divergent(diverges: Array) -> Failures:
    return {int(row): Undefined("diverges") for row in np.flatnonzero(diverges)}


def _densities(integrand: Integrand, u: Array) -> LogInterval:
    count = len(integrand.side)
    return integrand.density(np.broadcast_to(u, (count, len(u))), np.arange(count))


def _past_end(integrand: Integrand, end: LogInterval, top: Array, found: LogInterval) -> LogInterval:
    """The error from an end that is itself uncertain."""
    there = replace(integrand, side=np.where(end.sign < 0, -1.0, 1.0)).density(top[:, None], np.arange(len(top)))
    return within(np.where(there.high[:, 0] < np.inf, there.high[:, 0], found.high + 10) + np.log(end.high - end.low))


def _terms(integrand: Integrand, count: int) -> LogInterval:
    rows = np.arange(len(integrand.side))
    return integrand.at(LogInterval.of(np.arange(1.0, count + 1)[None]), rows)(integrand.body).spread(
        (len(rows), count)
    )


def _total(terms: LogInterval) -> LogInterval:
    log_unit = np.max(terms.high, axis=1, initial=-np.inf)
    values, radii = terms.scaled(np.maximum(log_unit, -1e300)[:, None])
    value, error = np.sum(values, axis=1), np.sum(radii + 4e-15 * abs(values), axis=1)
    return LogInterval.between(value - error, value + error) * LogInterval.exp_of(log_unit)


def _added(integrand: Integrand, last: Array) -> LogInterval:
    count = int(max(last.max(), 0))
    return _total(choose(np.arange(count) < last[:, None], _terms(integrand, count), ZERO))


def _long_sums(integrand: Integrand, end: LogInterval | None, whole: Array) -> tuple[LogInterval, Array]:
    top, heads = np.full(len(whole), np.inf), np.full(len(whole), float(HEAD))
    if end is not None:
        last = np.where(whole, np.round(np.exp(end.middle)), np.exp(end.middle))
        usable = (end.relative_width < 1e-6) & (end.high < 1e11)
        top = np.where(usable, np.where(end.high < 40, np.log(last + 0.5), end.middle), 10.0)
        heads = np.where(usable, np.minimum(heads, np.floor(last) - FEWEST_TERMS), heads)
    head = _added(integrand, heads)
    rest, diverges = along(integrand, np.log(heads + 0.5), top, np.fmax(head.low, -np.inf), whole)
    if end is None:
        return head + rest, diverges
    return choose(usable, head + rest + choose(whole, ZERO, _past_end(integrand, end, top, rest)), unknown()), diverges


def _alternating(integrand: Integrand, oscillates: bool) -> tuple[LogInterval, bool]:
    signs = _terms(integrand, SUM_WINDOWS[0]).sign[0]
    if not (oscillates or np.sum(signs[1:] * signs[:-1] < 0) > len(signs) / 4):
        return unknown(), False
    far = integrand.part(integrand.body, np.array([[40.0, 50.0, 60.0]]), np.array([0]))[0]
    if not integrand.extreme[0] and far.low[0] > -100 and np.all(np.diff(far.low) > -1e-3) and far.low[2] < np.inf:
        return unknown(), True
    return _settled(integrand, _faded_sums(integrand), SUM_WINDOWS[-1], 1), False


def _faded_sums(integrand: Integrand) -> Iterator[LogInterval]:
    """A window also sums 1 - 1 + 1 - ..., and hides what comes after it, so the terms must be seen to shrink."""
    beyond = np.max(integrand.part(integrand.body, np.arange(30.0, 60.0)[None], np.array([0])).high)
    for scale in SUM_WINDOWS:
        terms = _terms(integrand, 2 * scale)
        early, late = np.max(terms.high[0, :scale]), np.max(terms.high[0, scale:])
        if max(late, beyond) < early - 0.01 or early == late == -np.inf:
            yield _total(terms * window(np.arange(1, 2 * scale + 1) / scale))[0]


def _wavelength(integrand: Integrand, variable: str) -> float:
    """The distance over which the slowest phase moves by 1, if the phases are straight lines; otherwise 1."""
    phases = [part.args[-1] for part in integrand.body.walk() if part.kind in WAVES and variable in part.free]
    at = integrand.parts(np.array([[100.0, 200.0]]), np.array([0]))
    own = [at(phase).middle[0] - [100, 200] for phase in phases if integrand.effort is not OUTER]
    return float(np.exp(-min((near for near, far in own if abs(near - far) < 1e-6), default=0)))


def _faded_integrals(integrand: Integrand, unit: float) -> Iterator[LogInterval]:
    envelope = integrand.part(integrand.body, np.array([[50.0, 100.0]]), np.array([0])).high[0]
    below = np.full(1, -np.inf)
    for scale in INTEGRAL_WINDOWS if envelope[1] < envelope[0] - 1 else ():
        yield along(replace(integrand, fade=unit * scale), below, np.full(1, np.log(2 * unit * scale)), below)[0][0]


def _settled(integrand: Integrand, values: Iterator[LogInterval], last: float, spacing: float) -> LogInterval:
    """The limit of values under windows that double up to `last`. A mean, as in sin²(x)/x², adds a geometric series."""
    seen: list[LogInterval] = []
    for value in values:
        if np.isnan(value.high) or (seen and value.relative_width > max(1e-6, 1e3 * seen[-1].relative_width)):
            break
        seen.append(value)
        if len(seen) > 2 and all((value - other).sign == 0 for other in seen[-3:-1]):
            return value + within((value - seen[-2]).high + 1)
    if len(seen) < 5:
        return unknown()
    log_unit = max(value.high for value in seen)
    numbers, radii = np.array([value.scaled(log_unit) for value in seen[-5:]]).T
    steps = np.diff(numbers)
    if not all(abs(later) < 0.85 * abs(earlier) for earlier, later in pairwise(steps)):
        return unknown()
    limit, error = numbers[-1], 6 * abs(steps[-1])
    if np.ptp(steps[1:] / steps[:-1]) < 0.02:
        limits = aitken(numbers[:-2], numbers[1:-1], numbers[2:])
        doubt = abs(limits[-1] - limit) * _straying(integrand, steps[-1] / steps[-2], last, spacing)
        limit, error = limits[-1], np.fmin(error, 6 * np.max(abs(np.diff(limits))) + doubt)
    error += 100 * np.max(radii[-3:])
    return LogInterval.between(limit - error, limit + error) * LogInterval.exp_of(log_unit)


def _straying(integrand: Integrand, ratio: float, last: float, spacing: float) -> float:
    """The share of an extrapolated tail that is in doubt, from how far its local means stray from the power law.

    cos(j/1e8)/j² looks like 1/j² under any window. `ratio` is what each doubling leaves of the tail.
    """
    doublings, steps = np.arange(0, 19, 2), np.arange(-1024, 1025)
    places = last * 2.0 ** doublings[:, None] + spacing * steps
    seen = integrand.at(LogInterval.of(places), np.zeros(len(places), int))(integrand.body).spread(places.shape)
    means = seen.scaled(np.max(seen.high[0]))[0] @ np.exp(-((steps / 200) ** 2) / 2) / (ratio / 2) ** doublings
    strays = np.append(np.fmin(abs(means[1:] / means[0] - 1), 3), 3)
    return float(2 * strays @ abs(ratio) ** doublings)
