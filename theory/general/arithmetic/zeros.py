"""Where a smooth factor of an integrand changes sign, so that the integral can be cut there."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import pairwise

SCANNED = 96
MOST_ZEROS = 8
HALVINGS = 70


def _places(low: float, high: float) -> list[float]:
    """Evenly over a finite range, and from 1e-4 to 1e4 away from the finite end of another, or from 0."""
    if math.isfinite(high - low):
        return [
            low + (high - low) * share for share in (1e-9, *((k + 0.47) / SCANNED for k in range(SCANNED)), 1 - 1e-9)
        ]
    origin = low if math.isfinite(low) else high if math.isfinite(high) else 0.0
    steps = [10 ** (8 * (k + 0.47) / SCANNED - 4) for k in range(SCANNED)]
    return sorted(x for step in steps for x in (origin - step, origin + step) if low < x < high)


def zeros_between(sign: Callable[[Fraction], int | None], low: float, high: float) -> list[Fraction]:
    """The changes of sign that a scan shows, each closer than float64 can tell. With too many, none."""
    signs = [(x, found) for x in map(Fraction, _places(low, high)) if (found := sign(x))]
    brackets = [(a, b, first) for (a, first), (b, second) in pairwise(signs) if first != second]
    return [] if len(brackets) > MOST_ZEROS else [x for bracket in brackets for x in _bisected(sign, *bracket)]


def _bisected(sign: Callable[[Fraction], int | None], low: Fraction, high: Fraction, first: int) -> Iterator[Fraction]:
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        if (there := sign(middle)) is None:
            return
        low, high = (middle, high) if there == first else (low, middle) if there else (middle, middle)
    yield (low + high) / 2
