"""A root at any precision, returned only once it is bracketed."""

from collections.abc import Callable

from slopecheck.theory.general.arithmetic.precision import Real
from slopecheck.theory.general.errors import TheoryError

_MAX_STEPS = 400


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
