"""Sums of any length: the terms near each end one by one, and the rest as an integral with Gregory's corrections.

No acceleration method is used, since those take the early terms for the whole story. The terms of
Σ j^-s (1 - j^-s)^D are all but zero up to j = D^(1/s).
"""

from collections.abc import Iterator

import numpy as np

from slopecheck.theory.general.arithmetic.intervals import HALF, NARROW, ONE, ZERO, Array, Wide
from slopecheck.theory.general.arithmetic.outcomes import Imprecise, Undefined
from slopecheck.theory.general.arithmetic.quadrature import (
    End,
    Integrand,
    Ray,
    along,
    relative_width,
    settled,
    window,
    with_error,
)

MOST_TERMS = 70_000
HEADS = (256, 32_768)
WINDOWS = (256, 1024, 4096, 16_384, 65_536)
# Σ_{j≥0} f(j) = ∫_0^∞ f + Σ_k GREGORY[k] Δ^k f(0)
GREGORY = (1 / 2, -1 / 12, 1 / 24, -19 / 720, 3 / 160, -863 / 60480, 275 / 24192)


def lattice_sum(term: Integrand, first: End, last: End) -> Wide:
    """Over the whole numbers from `first` to `last`. It is 0 if there are none."""
    if not isinstance(first, Wide):
        if first > 0 or (not isinstance(last, Wide) and last < 0):
            return ZERO
        if isinstance(last, Wide):
            return _endless(term, last, -1)
        return _endless(term, ZERO, 1) + _endless(term, -ONE, -1)
    if not isinstance(last, Wide):
        return _endless(term, first, 1) if last > 0 else ZERO
    start, stop = _whole(first, 1), _whole(last, -1)
    if start is not None and stop is not None:
        if stop - start < MOST_TERMS:
            return _total(term.value(Wide.of(np.arange(start, stop + 1)))) if stop >= start else ZERO
        first, last = Wide.of(start), Wide.of(stop)
    half = (last - first) * HALF
    if not (half.sign > 0 and relative_width(half) < 1e-6 and half.low > np.log(HEADS[-1])):
        raise Imprecise
    top = float(half.high + half.low) / 2
    return _from_end(term, first, 1, top) + _from_end(term, last, -1, top)


def _whole(end: Wide, direction: int) -> float | None:
    """The first whole number from an end inwards, if the end is known well enough to tell."""
    least, most = end.bounds()
    if not most - least < NARROW:
        return None
    return float(np.ceil(least) if direction > 0 else np.floor(most))


def _terms(term: Integrand, end: Wide, direction: int, count: int) -> Wide:
    steps, start = direction * np.arange(float(count)), _whole(end, direction)
    return term.value(end + Wide.of(steps) if start is None else Wide.of(start + steps))


def _total(terms: Wide, weights: Array = 1.0) -> Wide:
    log_unit = float(np.max(terms.high))
    if log_unit == -np.inf:
        return ZERO
    values, radii = terms.scaled(log_unit)
    rounding = radii + 4e-15 * np.abs(values)
    return with_error(np.sum(weights * values), np.sum(np.abs(weights) * rounding), log_unit)


def _endless(term: Integrand, end: Wide, direction: int) -> Wide:
    if not term.oscillates:
        try:
            return _from_end(term, end, direction, np.inf)
        except Imprecise:  # Terms such as x^j, with x < 0, have no value between the whole numbers.
            signs = _terms(term, end, direction, HEADS[0]).sign
            if not np.sum(signs[1:] * signs[:-1] < 0) > HEADS[0] / 4:
                raise
    far = term.value(Ray(term, end, direction).place(np.array([40.0, 50.0, 60.0])))
    if not term.extreme and far.low[0] > -100 and np.all(np.diff(far.low) > -1e-3) and far.low[2] < np.inf:
        raise Undefined("diverges")
    return settled(_faded(term, end, direction))


def _faded(term: Integrand, end: Wide, direction: int) -> Iterator[Wide]:
    """A window also sums 1 - 1 + 1 - ..., and hides what comes after it, so the terms must be seen to shrink."""
    beyond = term.value(Ray(term, end, direction).place(np.arange(30.0, 60.0))).high
    for scale in WINDOWS:
        terms = _terms(term, end, direction, 2 * scale)
        early, late = np.max(terms.high[:scale]), np.max(terms.high[scale:])
        if not (max(late, np.max(beyond)) < early - 0.01 or early == late == -np.inf):
            raise Imprecise
        yield _total(terms * window(np.arange(2 * scale) / scale))


def _from_end(term: Integrand, end: Wide, direction: int, top: float) -> Wide:
    """The terms from one end out to a distance exp(top). A kink or a sharp peak calls for a longer head."""
    start = _whole(end, direction)
    ray = Ray(term, end if start is None else Wide.of(start), direction)
    for head in HEADS:
        terms = _terms(term, end, direction, head + len(GREGORY))
        differences = [np.diff(np.eye(len(GREGORY)), order, axis=0)[0] for order in range(len(GREGORY))]
        weights = np.concatenate([np.ones(head), np.dot(GREGORY, differences)])
        doubt = _total(terms[head:], differences[-1]).high
        if start is None:  # The end need not be whole, so its term may not belong.
            doubt = np.logaddexp(doubt, terms.high[0])
        total = _total(terms, weights) + along(ray, top, np.log(head), lattice=True) + Wide(ZERO.sign, ZERO.low, doubt)
        if relative_width(total) < 1e-7 or start is None or top < np.inf:
            break
    return total
