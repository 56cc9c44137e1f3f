"""The least value of a function of positive variables under inequalities, sought in their logarithms.

One variable is surveyed and then zoomed in on. Several go to the ellipsoid method, which needs no smoothness, and
bounds how much lower a function can still go if it is convex in the logarithms, as sums of powers are.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from slopecheck.theory.general.arithmetic.brackets import crossings
from slopecheck.theory.general.arithmetic.equations import log_grid
from slopecheck.theory.general.arithmetic.intervals import Array, LogInterval, hull, within
from slopecheck.theory.general.arithmetic.outcomes import Imprecise

CANDIDATES = 3
RESTARTS = 8
_STEP = 1e-3  # of the finite differences, as a share of the ellipsoid
_FALLING = "has a minimum that cannot be found: it may be out of reach, or not attained"
_INFEASIBLE = "has a minimum whose constraints hold nowhere that was tried"


@dataclass(frozen=True)
class Problem:
    """Each function takes logarithms, with the variables on the last axis. `margins` must not be negative.

    `landmarks` are places, for each variable, where a part of the objective changes sign and a narrow dip may lie.
    """

    objective: Callable[[Array], LogInterval]
    margins: Sequence[Callable[[Array], LogInterval]]
    landmarks: Sequence[Array]
    reach: float
    costly: bool


@dataclass(frozen=True)
class Minimum:
    """The value, and bounds on the logarithm of each variable there."""

    value: LogInterval
    low: Array
    high: Array


def least(problem: Problem) -> Minimum:
    return _on_a_line(problem) if len(problem.landmarks) == 1 else _in_space(problem)


def _lowest(found: Sequence[Minimum]) -> Minimum:
    best = reduce(lambda best, other: other if (other.value - best.value).sign < 0 else best, found)
    tied = [other for other in found if (other.value - best.value).sign == 0]
    return Minimum(best.value, np.min([m.low for m in tied], axis=0), np.max([m.high for m in tied], axis=0))


@dataclass(frozen=True)
class _Sample:
    """Values along a line, with bounds ordered as they are. `upper` is infinite unless the constraints surely hold."""

    grid: Array
    values: LogInterval
    lower: Array
    upper: Array
    excluded: Array


def _sample(problem: Problem, grid: Array) -> _Sample:
    margins = [margin(grid[:, None]) for margin in problem.margins]
    excluded = np.any([np.zeros(len(grid), bool), *(margin.sign < 0 for margin in margins)], axis=0)
    sure = np.all([~excluded, *((margin.sign > 0) & (margin.high > -np.inf) for margin in margins)], axis=0)
    values = LogInterval(np.zeros(len(grid)), *np.full((2, len(grid)), np.nan))
    if not excluded.all():
        values[~excluded] = problem.objective(grid[~excluded, None])
    known = ~np.isnan(values.high)
    if np.all(values.sign[known] >= 0):  # Logarithms keep the range, where the signs allow them.
        lower, upper = values.low, values.high
    else:
        unit = np.max(values.high[known & (values.sign < 0)])
        lower, upper = LogInterval(values.sign, values.low - unit, values.high - unit).bounds()
    return _Sample(grid, values, np.where(known, lower, np.inf), np.where(known & sure, upper, np.inf), excluded)


def _on_a_line(problem: Problem) -> Minimum:
    for reach in (problem.reach, 1e3 * problem.reach):
        grid = np.union1d(log_grid(reach, 49 if problem.costly else 801), problem.landmarks[0])
        for margin in () if problem.costly else problem.margins:
            borders = crossings(lambda u, margin=margin: margin(u[..., None]), grid, 4, 1e-10)  # type: ignore[misc]
            grid = np.union1d(grid, np.outer(1 + abs(borders), [-1e-9, 1e-9]) + borders[:, None])
        seen = _sample(problem, grid)
        if seen.excluded.all():
            raise Imprecise(_INFEASIBLE)
        found = [_zoom(problem, seen, dip) for dip in _dips(seen)[:CANDIDATES]]
        if found and grid[0] < (best := _lowest(found)).low[0] and best.high[0] < grid[-1]:
            return best
    raise Imprecise(_FALLING)


def _dips(seen: _Sample) -> Array:
    """The lowest point, and then the others that are surely lower than what lies on each side: a plateau has none."""
    upper, lower = np.pad(seen.upper, 1, constant_values=np.inf), np.pad(seen.lower, 2, constant_values=np.inf)
    rims = np.minimum(np.maximum(lower[:-4], lower[1:-3]), np.maximum(lower[3:-1], lower[4:]))
    dips = (seen.upper <= np.minimum(upper[:-2], upper[2:])) & (seen.upper < rims)
    dips[np.argmin(seen.upper)] = np.isfinite(seen.upper).any()
    return np.flatnonzero(dips)[np.argsort(seen.upper[dips])]


def _zoom(problem: Problem, seen: _Sample, best: int) -> Minimum:
    """Close in on one dip until rounding hides where in it the minimum lies."""
    points = 13 if problem.costly else 129
    for level in range(24):
        higher, last = np.flatnonzero(seen.lower > seen.upper[best]), len(seen.grid) - 1
        left, right = max(higher[higher < best], default=0), min(higher[higher > best], default=last)
        if (level and right - left > points / 2) or seen.grid[right] - seen.grid[left] < 1e-13:
            break
        closer = _sample(problem, np.union1d(np.linspace(seen.grid[left], seen.grid[right], points), seen.grid[best]))
        if not np.isfinite(closer.upper).any():
            break
        seen, best = closer, int(np.argmin(closer.upper))
    # Between neighbours the function can fall by no more than it rises to the higher of them.
    near = [i for i in range(max(best - 1, 0), min(best + 2, len(seen.grid))) if not seen.excluded[i]]
    rise = np.max(abs(seen.values[near] - seen.values[best]).high)
    value = hull(seen.values[best], seen.values[np.argmin(seen.lower)])
    return Minimum(value + within(rise + 1), seen.grid[:1], seen.grid[-1:])


def _in_space(problem: Problem) -> Minimum:
    """A coarse search from several starts, and then a fine one from each distinct place that may be the lowest."""
    count = len(problem.landmarks)
    radii = np.array([problem.reach] if problem.costly else [problem.reach, problem.reach / 7, 12.0, 3.0])
    starts = np.sin(np.outer(1 + np.arange(len(radii)), 1 + np.arange(count)) * 2.4) * 1.5
    if not problem.costly and any(map(len, problem.landmarks)):
        starts = np.vstack([starts, _best_of_a_scatter(problem)])
        radii = np.append(radii, np.full(len(starts) - len(radii), 0.1))
    coarse = sorted(
        _ellipsoids(problem, starts, radii, 0.02), key=lambda m: (m.value.sign, m.value.sign * m.value.middle)
    )
    if not coarse:
        raise Imprecise(_INFEASIBLE)
    found = [_polished(problem, coarse[0])]
    for other in coarse[1 : 2 * CANDIDATES]:
        if (other.value - _lowest(found).value).sign <= 0 and all(
            np.any((other.high < m.low) | (other.low > m.high)) for m in found
        ):
            found.append(_polished(problem, other))
    return _lowest(found)


def _best_of_a_scatter(problem: Problem) -> Array:
    source = np.random.default_rng(0)
    pools = [np.concatenate([np.repeat(own, 40 // max(len(own), 1)), log_grid(8, 40)]) for own in problem.landmarks]
    points = np.unique(np.column_stack([source.choice(pool, 4096) for pool in pools]), axis=0)
    allowed = np.all([np.full(len(points), True), *(margin(points).sign > 0 for margin in problem.margins)], axis=0)
    heights = np.where(allowed, problem.objective(points).bounds()[1], np.nan)
    best: list[Array] = []
    while len(best) < CANDIDATES and not np.isnan(heights).all():
        best.append(points[np.nanargmin(heights)])
        heights[np.max(abs(points - best[-1]), axis=1) < 0.5] = np.nan
    return np.reshape(best, (-1, len(pools)))


def _polished(problem: Problem, best: Minimum) -> Minimum:
    """Searches round the best place so far, until one ends well inside its box."""
    radius = float(np.clip(np.max(best.high - best.low), 0.05, 2))
    for attempt in range(RESTARTS):
        start = (best.low + best.high) / 2
        found = _ellipsoids(problem, start[None], np.array([radius]), 1e-12)
        if not found or (found[0].value - best.value).sign > 0:  # It left the dip for a shallower one.
            radius /= 8
            continue
        settled, best = (
            attempt and (found[0].value - best.value).sign == 0 and best.value.relative_width < 1e-6,
            found[0],
        )
        at_wall = (best.low < start - 0.99 * radius) | (best.high > start + 0.99 * radius)
        if settled or not at_wall.any():  # A variable that reaches the wall and changes nothing may be anywhere.
            return Minimum(best.value, np.where(at_wall, -np.inf, best.low), np.where(at_wall, np.inf, best.high))
        radius *= 4
    raise Imprecise(_FALLING)


def _slopes(values: LogInterval) -> tuple[Array, Array]:
    """From the centre and a step each way along each axis: the relative change along those axes, and its noise."""
    scaled, radii = values.scaled(
        np.where(values.sign[:, :1] == 0, np.max(values.high, 1, keepdims=True), values.high[:, :1])
    )
    alike = np.all(values.sign * values.sign[:, :1] > 0, axis=1, keepdims=True)
    levels = np.where(alike, values.sign * values.middle, scaled)
    ahead, behind = np.split(levels[:, 1:], 2, axis=1)
    return (ahead - behind) / (2 * _STEP), radii[:, 0] / _STEP


def _ellipsoids(problem: Problem, starts: Array, radii: Array, tolerance: float) -> list[Minimum]:
    """The minima in boxes round the starts. An ellipsoid is its centre plus `axes` times the unit ball."""
    m, found = len(problem.landmarks), list[Minimum]()
    centres, axes = starts.copy(), np.sqrt(m) * radii[:, None, None] * np.eye(m)
    stencil = _STEP * np.concatenate([np.zeros((1, m)), np.eye(m), -np.eye(m)])
    for _ in range(160 * m * (m + 1)):
        rows, widths = np.arange(len(centres)), np.linalg.norm(axes, axis=2)
        points = centres[:, None] + stencil @ axes.transpose(0, 2, 1)
        values = problem.objective(points)
        cuts, noise = _slopes(values)
        gaps, feasible = np.linalg.norm(cuts, axis=1), np.ones(len(rows), bool)
        for margin in problem.margins:
            if (broken := feasible & ((slack := margin(points)).sign[:, 0] <= 0)).any():
                cuts[broken], feasible = -_slopes(slack)[0][broken], feasible & ~broken
        # The box is kept to by shallow cuts, which also stop an axis that nothing depends on from growing.
        overhangs = (abs(centres - starts) - radii[:, None]) / widths
        wall = np.argmax(overhangs, axis=1)
        outside = overhangs[rows, wall] > 0
        lost = ~(np.linalg.norm(cuts, axis=1) < np.inf)  # It has no value here, so go back towards the start.
        cuts[lost] = np.einsum("ki,kij->kj", centres - starts, axes)[lost]
        longest = np.argmax(widths, axis=1)
        overlong = widths[rows, longest] > 2.5 * m * radii
        wall = np.where(overlong & ~outside, longest, wall)
        walled = outside | overlong
        cuts[walled] = (np.where((centres - starts)[rows, wall] < 0, -1, 1)[:, None] * axes[rows, wall])[walled]
        depths = np.where(walled, np.minimum(overhangs[rows, wall], 0), 0)
        tiny = widths.max(axis=1) < 1e-11 * (1 + abs(centres).max(axis=1))
        done = feasible & ~outside & ~lost & ((gaps < tolerance + noise / 3) | tiny)
        for row in np.flatnonzero(done):
            value = values[row, 0] + within(values.high[row, 0] + np.log(2 * gaps[row] + noise[row]))
            found.append(Minimum(value, centres[row] - 2 * widths[row], centres[row] + 2 * widths[row]))
        going = ~done & (np.linalg.norm(cuts, axis=1) > 0) & (widths.max(axis=1) > 1e-14)
        if not going.any():
            break
        starts, radii = starts[going], radii[going]
        centres, axes = _cut(centres[going], axes[going], cuts[going], depths[going, None])
    return found


def _cut(centres: Array, axes: Array, cuts: Array, depths: Array) -> tuple[Array, Array]:
    """The least ellipsoids that hold what is left where the cut, in the unit ball, is below -depth."""
    m = centres.shape[1]
    normals = cuts / np.linalg.norm(cuts, axis=1, keepdims=True)
    towards = np.einsum("kij,kj->ki", axes, normals)
    across, along = m * np.sqrt((1 - depths**2) / (m * m - 1)), m * (1 - depths) / (m + 1)
    axes = across[:, None] * axes + ((along - across) * towards)[:, :, None] * normals[:, None]
    return centres - (1 + m * depths) / (m + 1) * towards, axes
