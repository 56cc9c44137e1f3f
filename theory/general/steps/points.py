"""Where a step is tried: across its ranges and at their ends."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import islice, product

import numpy as np
from sympy import prime

from slopecheck.theory.general.arithmetic.intervals import Array
from slopecheck.theory.general.steps.statement import Point, Span

UNBOUNDED_DECADES = 3  # an endless range is tried from 1e-3 to 1e3 beyond its end
MODERATE = (1 / 3, 2 / 3)  # the shares of an endless range between which a step must be decided


def along_span(span: Span, share: Array) -> Array:
    """The value a share of the way along a range, in the logarithm where the range spans decades."""
    low, high = float(span.low), float(span.high)
    if math.isinf(low) and math.isinf(high):
        value = np.sinh((2 * share - 1) * math.asinh(10**UNBOUNDED_DECADES))
    elif math.isinf(high):
        value = low + max(abs(low), 1) * 10 ** (UNBOUNDED_DECADES * (2 * share - 1))
    elif math.isinf(low):
        value = high - max(abs(high), 1) * 10 ** (UNBOUNDED_DECADES * (1 - 2 * share))
    elif low > 0 and high > 50 * low:
        value = np.exp(math.log(low) + share * (math.log(high) - math.log(low)))
    else:
        value = low + share * (high - low)
    return np.round(value) if span.whole else value


def rounded(span: Span, value: float, digits: int = 15) -> Fraction:
    return inside(span, Fraction(f"{value:.{digits}g}"))


def inside(span: Span, value: Fraction) -> Fraction:
    return Fraction(min(max(round(value) if span.whole else value, span.low), span.high))


@lru_cache(maxsize=64)
def even_shares(count: int, dimensions: int) -> Array:
    """Points that fill the unit cube evenly: multiples of the roots of primes, modulo 1."""
    steps = np.sqrt([float(prime(index + 1)) for index in range(dimensions)])
    shares = (0.5 + np.arange(1, count + 1)[:, None] * steps) % 1
    shares.flags.writeable = False
    return shares


def middle_point(spans: Sequence[Span]) -> dict[str, Fraction]:
    return {span.name: rounded(span, along_span(span, 0.5), 6) if span.first is None else span.first for span in spans}


def ends_of(span: Span) -> list[Fraction]:
    pairs = (span.low, 0.0), (span.high, 1.0)
    return list(
        dict.fromkeys(rounded(span, along_span(span, share)) if math.isinf(x) else Fraction(x) for x, share in pairs)
    )


def landmark_points(spans: Sequence[Span]) -> Iterator[Point]:
    """The stated values, each end with the others held there, and the corners."""
    middle = middle_point(spans)
    yield middle
    yield from ({**middle, span.name: end} for span in spans for end in ends_of(span))
    for corner in islice(product(*map(ends_of, spans)), 16):
        yield {span.name: value for span, value in zip(spans, corner, strict=True)}


def spread_points(spans: Sequence[Span], count: int) -> Iterator[Point]:
    """Points with nothing special about them, to as few digits as keeps them so. Every other one is moderate."""
    for index, shares in enumerate(even_shares(count, len(spans))):
        point = {}
        for span, share in zip(spans, shares, strict=True):
            if index % 2 == 0 and math.isinf(span.high - span.low):
                share = MODERATE[0] + (MODERATE[1] - MODERATE[0]) * share
            value, step = along_span(span, share), abs(along_span(span, share + 1e-4) - along_span(span, share))
            digits = 17 if span.whole or not step else 1 + max(3, math.ceil(math.log10(1 + abs(value) / step)))
            point[span.name] = rounded(span, value, digits)
        yield point


def is_extreme(spans: Sequence[Span], point: Point) -> bool:
    """Whether it lies far out on an endless range, or very near that range's finite end."""
    endless = [span for span in spans if math.isinf(span.high - span.low)]
    return any(not along_span(s, MODERATE[0]) <= point[s.name] <= along_span(s, MODERATE[1]) for s in endless)
