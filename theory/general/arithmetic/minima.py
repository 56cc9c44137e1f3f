"""The least value of a function of one positive variable, or of two under a constraint, by survey and zoom."""

from collections.abc import Callable

import numpy as np

from slopecheck.theory.general.arithmetic.intervals import Array, Wide
from slopecheck.theory.general.arithmetic.outcomes import Imprecise

SURVEY_POINTS = 201
ZOOM_POINTS = 33
CANDIDATES = 3


def least(value_at: Callable[[Array], Wide], reach: float) -> tuple[Wide, Wide]:
    """The minimum and its place, for a function of u = log x on |u| < reach."""
    grid = np.sinh(np.linspace(-1, 1, SURVEY_POINTS) * np.arcsinh(reach))
    lower, upper = _ordered(value_at(grid))
    padded = np.concatenate([[np.inf], upper, [np.inf]])
    dips = np.flatnonzero((upper <= padded[:-2]) & (upper <= padded[2:]) & np.isfinite(upper))
    found = [_zoom(value_at, grid, lower, upper, index) for index in dips[np.argsort(upper[dips])][:CANDIDATES]]
    if not found:
        raise Imprecise
    best = found[0]
    for other in found[1:]:
        best = other if (other[0] - best[0]).sign < 0 else best
    value, left, right = best
    if left <= grid[0] or right >= grid[-1]:  # It may go on falling.
        raise Imprecise
    tied = [other for other in found if (other[0] - value).sign == 0]
    left, right = min(left, *(other[1] for other in tied)), max(right, *(other[2] for other in tied))
    return value, Wide.of_logs(np.float64(1), np.float64(left), np.float64(right))


def _ordered(values: Wide) -> tuple[Array, Array]:
    """Bounds that are ordered as the values are. Logarithms keep the range, where the signs allow them."""
    known = ~np.isnan(values.high)
    ends = (values.low, values.high) if np.all(values.sign[known] >= 0) else values.bounds()
    return np.where(known, ends[0], np.inf), np.where(known, ends[1], np.inf)


def _zoom(
    value_at: Callable[[Array], Wide], grid: Array, lower: Array, upper: Array, best: int
) -> tuple[Wide, float, float]:
    """Close in on one dip until rounding hides where in it the minimum lies."""
    for _ in range(16):
        higher = np.flatnonzero(lower > upper[best])
        left, right = max(higher[higher < best], default=0), min(higher[higher > best], default=len(grid) - 1)
        if len(grid) == ZOOM_POINTS and right - left > ZOOM_POINTS / 2:
            break
        grid = np.linspace(grid[left], grid[right], ZOOM_POINTS)
        values = value_at(grid)
        lower, upper = _ordered(values)
        best = int(np.argmin(upper))
    # Between neighbours the function can fall by no more than it rises to the higher of them.
    rise = abs(values[max(best - 1, 0) : best + 2] - values[best])
    slack = Wide(np.float64(0), np.float64(-np.inf), np.max(rise.high) + 1)
    return values[best] + slack, grid[0], grid[-1]


def solve(excess: Callable[[Array], Array], shape: tuple[int, ...], reach: float) -> Wide:
    """exp(v) at the root of each of a batch of functions that are monotonic in v. It is NaN where there is none."""
    low, high = np.full(shape, -reach), np.full(shape, reach)
    at_low, at_high = excess(low), excess(high)
    rooted = at_low * at_high < 0
    root, slack = np.full(shape, np.nan), np.full(shape, np.nan)
    for attempt in range(140):
        # Powers are straight lines here, so a secant step lands at once. Bisection copes with the rest.
        secant = (low * at_high - high * at_low) / (at_high - at_low)
        middle = np.sinh((np.arcsinh(low) + np.arcsinh(high)) / 2)
        guess = np.where((attempt % 2 == 0) & np.isfinite(secant), secant, middle)
        margin = 4e-15 * (1 + np.abs(guess)) * 2 ** (attempt // 4)
        before, after = excess(guess - margin), excess(guess + margin)
        caught = np.isnan(root) & rooted & (before * after <= 0) & (before != after)
        root, slack = np.where(caught, guess, root), np.where(caught, 2 * margin, slack)
        if not np.any(rooted & np.isnan(root)):
            break
        above = after * at_low > 0
        low, at_low = np.where(above, guess + margin, low), np.where(above, after, at_low)
        high, at_high = np.where(above, high, guess - margin), np.where(above, at_high, before)
    return Wide(np.ones(shape), root - slack, root + slack)
