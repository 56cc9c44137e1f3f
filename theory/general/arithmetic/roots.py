"""Roots and minima in one dimension, returned only once they are bracketed."""

from collections.abc import Callable

from slopecheck.theory.general.arithmetic.precision import Real
from slopecheck.theory.general.errors import TheoryError

_MAX_STEPS = 400
_GRID = 32
_GOLDEN = (3 - 5**0.5) / 2


def increasing_root(function: Callable[[Real], Real], guess: Real, slope: Real, width: Real, stride: Real = 8) -> Real:
    """A point within `width` of the root of an increasing function, by secants kept inside the bracket.

    The first step is at most `stride`, which then doubles.

    >>> round(increasing_root(lambda x: x**3 - 8, 1.0, 3.0, 1e-9), 6)
    2.0
    """
    below = above = previous = None
    x = guess
    for _ in range(_MAX_STEPS):
        value = function(x)
        below, above = (x, above) if value < 0 else (below, x)
        if previous is not None and (secant := (value - previous[1]) / (x - previous[0])) > 0:
            slope = secant
        stalled = previous is not None and abs(value) > abs(previous[1]) / 2
        previous = x, value
        # A step of at least width/2 crosses a root that has been reached, and so closes the bracket.
        x += (1 if value < 0 else -1) * min(max(abs(value / slope), width / 2), stride)
        stride *= 2
        if below is not None and above is not None:
            if above - below <= width:
                return min(max(previous[0] - value / slope, below), above)
            if stalled or not below < x < above:
                x = (below + above) / 2
    raise TheoryError("could not bracket the root of an implicit equation: try less extreme parameters")


def lowest_point(function: Callable[[Real], Real], low: Real, high: Real, width: Real) -> Real:
    """The lowest of the minima that a grid of 33 points shows, each refined by golden section.

    >>> round(lowest_point(lambda x: min((x + 2) ** 2 + 1, (x - 3) ** 2), -8.0, 8.0, 1e-6), 4)
    3.0
    """
    grid = [low + (high - low) * k / _GRID for k in range(_GRID + 1)]
    values = [function(x) for x in grid]
    neighbours = [(max(k - 1, 0), k, min(k + 1, _GRID)) for k in range(_GRID + 1)]
    dips = [(grid[i], grid[m]) for i, k, m in neighbours if values[k] <= min(values[i], values[m])]
    return min((_golden_section(function, *dip, width) for dip in dips), key=function)


def _golden_section(function: Callable[[Real], Real], near: Real, far: Real, width: Real) -> Real:
    best = near + _GOLDEN * (far - near)
    least = function(best)
    while abs(far - near) > width:
        probe = best + _GOLDEN * (far - best)
        if (value := function(probe)) < least:
            near, best, least = best, probe, value
        else:
            near, far = probe, near
    return best
