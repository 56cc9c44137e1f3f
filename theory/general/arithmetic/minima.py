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
    """Each function takes logarithms, with the variables on the last axis. `margins` must not be negative."""

    objective: Callable[[Array], LogInterval]
    margins: Sequence[Callable[[Array], LogInterval]]
    variables: int
    reach: float
    costly: bool


@dataclass(frozen=True)
class Minimum:
    """The value, and bounds on the logarithm of each variable there."""

    value: LogInterval
    low: Array
    high: Array


def least(problem: Problem) -> Minimum:
    return _on_a_line(problem) if problem.variables == 1 else _in_space(problem)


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
        grid = log_grid(reach, 49 if problem.costly else 201)
        for margin in () if problem.costly else problem.margins:
            borders = crossings(lambda u, margin=margin: margin(u[..., None]), grid, 4)  # type: ignore[misc]
            grid = np.union1d(grid, np.outer(1 + abs(borders), [-1e-9, 1e-9]) + borders[:, None])
        seen = _sample(problem, grid)
        if seen.excluded.all():
            raise Imprecise(_INFEASIBLE)
        padded = np.concatenate([[np.inf], seen.upper, [np.inf]])
        dips = np.flatnonzero((seen.upper <= padded[:-2]) & (seen.upper <= padded[2:]) & np.isfinite(seen.upper))
        found = [_zoom(problem, seen, dip) for dip in dips[np.argsort(seen.upper[dips])][:CANDIDATES]]
        if found and grid[0] < (best := _lowest(found)).low[0] and best.high[0] < grid[-1]:
            return best
    raise Imprecise(_FALLING)


def _zoom(problem: Problem, seen: _Sample, best: int) -> Minimum:
    """Close in on one dip until rounding hides where in it the minimum lies."""
    points = 13 if problem.costly else 33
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
    value = reduce(hull, (seen.values[i] for i in np.flatnonzero(seen.lower <= seen.upper[best])))
    return Minimum(value + within(rise + 1), seen.grid[:1], seen.grid[-1:])


def _in_space(problem: Problem) -> Minimum:
    """A coarse search from several starts, and then fine ones from the best, until one ends well inside its box."""
    count = problem.variables
    radii = np.array([problem.reach] if problem.costly else [problem.reach, problem.reach / 7, 12.0, 3.0, 3.0])
    starts = np.sin(np.outer(1 + np.arange(len(radii)), 1 + np.arange(count)) * 2.4) * np.minimum(radii, 3)[:, None] / 2
    found = _ellipsoids(problem, starts, radii, 0.02)
    if not found:
        raise Imprecise(_INFEASIBLE)
    best, radius = min(found, key=lambda each: (each.value.sign, each.value.sign * each.value.middle)), 2.0
    for attempt in range(RESTARTS):
        start = (best.low + best.high) / 2
        if not (found := _ellipsoids(problem, start[None], np.array([radius]), 1e-12)):
            break
        settled, best = attempt and (found[0].value - best.value).sign == 0, found[0]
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
    m, found = problem.variables, list[Minimum]()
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
