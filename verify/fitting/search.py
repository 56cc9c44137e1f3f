"""The global search: no starting values are needed, and every minimum that rivals the best is kept.

Thousands of points are drawn over every sign and scale, with the linear parameters solved for at each. Descents start
from the best of them and from others at random. Later rounds redraw a few parameters of the minima found so far.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from slopecheck.verify.fitting.descent import Ends, batches, descend, polish, project
from slopecheck.verify.fitting.problem import Problem
from slopecheck.verify.tables.program import Floats

MOST_RUNS = 1000  # a larger table is searched on a sample of its rows, and the minima are then refined on all
MOST_ROUNDS = 8
MOST_MINIMA = 10
MOST_TWINS = 4
DRAWS_PER_PARAMETER = 600
STARTS_PER_PARAMETER = 20
SAME_CURVE = 0.02  # of the residuals' size


class NoValueError(ArithmeticError):
    """No parameters were found at which the law has a value in every row."""


@dataclass(frozen=True)
class Search:
    """Minima with distinct curves, best first. `twins` are other points that give the best curve."""

    minima: Ends
    twins: Floats


def _log_uniform(random: np.random.Generator, low: float, high: float, count: int) -> Floats:
    return np.exp(random.uniform(np.log(low), np.log(high), count))


def _draw_one(problem: Problem, index: int, count: int, random: np.random.Generator) -> Floats:
    """An exponent is of order one. Any other parameter may be that, of a column's scale or its inverse, or anything."""
    if index in problem.exponents:
        size = np.where(
            random.random(count) < 0.8, *(_log_uniform(random, a, b, count) for a, b in [(0.04, 2), (0.01, 30)])
        )
    else:
        table = np.abs(np.stack([*problem.columns.values(), problem.y]))
        cells = table[random.integers(len(table), size=count), random.integers(table.shape[1], size=count)]
        cells = np.where(cells > 0, cells, 1.0)
        near = cells * np.exp(random.normal(size=count) * random.choice([0.05, 1, 5], count))
        kinds = [_log_uniform(random, 0.1, 10, count), _log_uniform(random, 1e-3, 1e3, count), near, 1 / near]
        kinds.append(_log_uniform(random, 1e-20, 1e20, count))
        size = np.choose(random.choice(5, count, p=[0.25, 0.2, 0.3, 0.15, 0.1]), kinds)
    values = np.where(random.random(count) < 0.72, size, -size)
    low, high = problem.low[index], problem.high[index]
    if np.isfinite(low) and np.isfinite(high):
        inside = random.uniform(low, high, count)
    else:
        inside = low + size if np.isfinite(low) else high - size
    return np.where((low <= values) & (values <= high), values, inside)


def _draw(problem: Problem, count: int, random: np.random.Generator) -> Floats:
    return np.stack([_draw_one(problem, index, count, random) for index in range(problem.size)], axis=1)


def never_defined(problem: Problem, random: np.random.Generator) -> np.ndarray:
    """The runs at which the law has no value, at any of some hundreds of points."""
    points = _draw(problem, 300, random)
    parts = (problem.residuals(problem.law.values(points[part])) for part in batches(len(points), len(problem.y)))
    return np.asarray(~np.any([np.isfinite(residuals).any(axis=0) for residuals in parts], axis=0))


def screen(problem: Problem, points: Floats) -> tuple[Floats, Floats]:
    """The points with their linear parameters solved for, and their costs, less those at which the law has no value."""
    points = points.copy()
    points[:, problem.linear] = np.clip(0.0, problem.low, problem.high)[problem.linear]
    weights = (problem.y if problem.in_logs else np.ones(len(problem.y)))[None] ** -2.0
    costs = np.empty(len(points))
    for part in batches(len(points), len(problem.y)):
        points[part], values = project(problem, points[part], problem.y, weights)
        costs[part] = problem.cost(problem.residuals(values))
    return points[np.isfinite(costs)], costs[np.isfinite(costs)]


def _choose(points: Floats, costs: Floats, count: int, random: np.random.Generator) -> Floats:
    """The best of each of `count` groups, whose sizes run from a few to hundreds: a range from varied to greedy."""
    if len(points) <= count:
        return points
    cuts = np.cumsum(np.geomspace(1, 60, count))
    groups = np.split(random.permutation(len(points)), (len(points) * cuts[:-1] / cuts[-1]).astype(int))
    return points[[group[np.argmin(costs[group])] for group in groups if len(group)]]


def _mutate(problem: Problem, parents: Floats, count: int, random: np.random.Generator) -> Floats:
    points = parents[random.integers(len(parents), size=count)]
    nonlinear = max(1, problem.size - len(problem.linear))
    redrawn = random.random(points.shape) < min(0.6, 2 / nonlinear)
    shaken = points * np.exp(random.normal(size=points.shape) * random.choice([0.1, 0.5, 1.5], (count, 1)))
    fresh = np.where(random.random(points.shape) < 0.5, _draw(problem, count, random), shaken)
    return np.clip(np.where(redrawn, fresh, points), problem.low, problem.high)[redrawn.any(axis=1)]


def _same_curve(problem: Problem, residuals: Floats, others: Floats) -> np.ndarray:
    gaps = np.sqrt(np.mean((others - residuals) ** 2, axis=1))
    return np.asarray(gaps <= SAME_CURVE * np.mean(np.abs(residuals)) + 1e4 * problem.resolution)


def _distinct(problem: Problem, ends: Ends, most: int) -> Ends:
    """The lowest end of each curve, best first."""
    ends = ends.take(np.argsort(ends.costs, kind="stable")[: np.isfinite(ends.costs).sum()])
    residuals = problem.residuals(problem.law.values(ends.points))
    left = np.arange(len(residuals))
    chosen: list[int] = []
    while len(left) and len(chosen) < most:
        chosen.append(left[0])
        left = left[1:][~_same_curve(problem, residuals[left[0]], residuals[left[1:]])]
    return ends.take(chosen)


def competes(problem: Problem, costs: Floats, best: float) -> np.ndarray:
    """Whether a minimum lies in the best one's joint 99% confidence region, by the F test on the costs."""
    spare = max(1, len(problem.y) - problem.size)
    return np.asarray(
        costs <= best * (1 + problem.size / spare * special.fdtri(problem.size, spare, 0.99)) + problem.floor
    )


def _round(problem: Problem, candidates: Floats, count: int, random: np.random.Generator) -> Ends | None:
    """Every start gets a few steps, and those that are among the lowest get many more."""
    points, costs = screen(problem, candidates)
    if not len(points):
        return None
    ends = descend(problem, _choose(points, costs, count, random), 15, 1e-8)
    promising = (ends.costs <= np.quantile(ends.costs, 0.3, method="higher")) | (ends.costs < 1.2 * ends.costs.min())
    if not (going := promising & ~ends.converged).any():
        return ends
    return Ends.join([ends.take(~going), descend(problem, ends.points[going], 50, 1e-8)])


def _explore(problem: Problem, random: np.random.Generator, effort: float, hints: Floats) -> Ends:
    nonlinear = problem.size - len(problem.linear)
    draws = max(50, int(effort * DRAWS_PER_PARAMETER * nonlinear))
    starts = max(4, int(effort * STARTS_PER_PARAMETER * nonlinear))
    found = [descend(problem, hints, 50, 1e-8)] if len(hints) else []
    best, quiet = np.inf, 0
    for _ in range(MOST_ROUNDS):
        candidates = [_draw(problem, draws, random)]
        if np.isfinite(best):
            parents = _distinct(problem, Ends.join(found), 8).points
            candidates = [candidates[0][: draws // 2], _mutate(problem, parents, draws // 8, random)]
        found += filter(None, (_round(problem, points, starts // len(candidates), random) for points in candidates))
        lowest = min((ends.costs.min() for ends in found), default=np.inf)
        quiet = 0 if lowest < best * (1 - 1e-5) - problem.floor else quiet + 1
        best = lowest
        # The more parameters, the more rounds must pass without a gain.
        if np.isfinite(best) and quiet >= 1 + nonlinear // 3:
            break
    if not np.isfinite(best):
        raise NoValueError
    return Ends.join(found)


def _around_rivals(problem: Problem, ends: Ends, random: np.random.Generator) -> Ends:
    """Where several minima compete, more are likely: start again near them and between them, with no screening."""
    leaders = _distinct(problem, ends.take(ends.converged | (ends.costs == ends.costs.min())), MOST_MINIMA)
    rivals = leaders.points[competes(problem, leaders.costs, leaders.costs[0])]
    if len(rivals) < 2:
        return ends
    first, second = rivals[random.integers(len(rivals), size=(2, 2 * STARTS_PER_PARAMETER))]
    starts = first + (second - first) * random.random((len(first), 1))
    starts *= np.exp(0.1 * random.normal(size=starts.shape))
    return Ends.join([ends, descend(problem, problem.confined(starts), 50, 1e-8)])


def _plainest(twins: Ends, best: float, floor: float) -> Floats:
    """Of points with one curve and cost, as when two terms swap, take one by a rule, not by the luck of the seed."""
    tied = twins.points[twins.costs <= best * (1 + 1e-7) + floor]
    spread = np.abs(np.log(np.abs(tied) + 1e-30)).sum(axis=1).round(1)
    return np.asarray(tied[np.lexsort((-tied[:, 0], spread, (tied < 0).sum(axis=1)))[0]])


def _through_zero(problem: Problem, points: Floats) -> Floats:
    """A parameter that moves by ratios cannot cross zero, and so stalls beside it. From zero itself it can."""
    _, residuals, jacobian = problem.linearise(points)
    effect = np.abs(points) * np.linalg.norm(jacobian, axis=2)
    stalled = (effect < 1e-3 * np.linalg.norm(residuals, axis=1, keepdims=True)) & (np.abs(points) < 1e-3)
    stalled[:, problem.linear] = False
    if not stalled.any():
        return points
    again = descend(problem, problem.confined(np.where(stalled, 0.0, points)), 100, 1e-13)
    lower = again.costs < problem.cost(residuals) * (1 - 1e-9)
    return np.where(lower[:, None], again.points, points)


def _one_basin(problem: Problem, ends: Ends) -> bool:
    """Whether no ridge parts the second of two ends from the first, which is no higher."""
    (first, second), share = ends.points, np.linspace(0, 1, 17)[1:-1, None]
    straight = first + (second - first) * share
    by_ratio = np.where(first * second > 0, first * np.abs(second / first) ** share, straight)
    level = ends.costs[1] * (1 + 1e-7) + problem.floor
    if any(problem.cost(problem.residuals(problem.law.values(path))).max() <= level for path in (straight, by_ratio)):
        return True
    if ends.costs[1] > ends.costs[0] * (1 + 1e-7) + problem.floor:
        return False
    # The floor of a flat valley may curve. Then a descent from halfway ends on it, at a third curve.
    middle = descend(problem, by_ratio[7:8], 60, 1e-12)
    curves = problem.residuals(problem.law.values(np.concatenate([middle.points, ends.points])))
    return bool(middle.costs[0] <= level and not _same_curve(problem, curves[0], curves[1:]).any())


def _apart(problem: Problem, minima: Ends) -> Ends:
    """One minimum of each basin: a flat stretch, as Huber's loss often has, is one minimum."""
    kept = [0]
    for index in range(1, len(minima.costs)):
        if not any(_one_basin(problem, minima.take([other, index])) for other in kept):
            kept.append(index)
    return minima.take(kept)


def _true_twins(problem: Problem, best: Floats, candidates: Floats) -> Floats:
    """The candidates furthest from the best point that still give its curve once they are refined on every row."""
    gaps = np.max(np.abs(candidates - best) / (np.abs(candidates) + np.abs(best) + 1e-300), axis=1)
    furthest = np.argsort(-gaps, kind="stable")[: min(MOST_TWINS, int(np.sum(gaps > 0.01)))]
    points = descend(problem, candidates[furthest], 60, 1e-12).points if len(furthest) else candidates[:0]
    points = np.concatenate([best[None], points])
    curves = problem.residuals(problem.law.values(points))
    return np.asarray(points[_same_curve(problem, curves[0], curves)])


def find_minima(
    problem: Problem, random: np.random.Generator, effort: float = 1.0, hints: Floats | None = None
) -> Search:
    """The best minimum, and those that compete with it. `effort` scales the numbers of draws and starts."""
    runs = len(problem.y)
    sample = problem if runs <= MOST_RUNS else problem.on_rows(random.permutation(runs)[:MOST_RUNS])
    with np.errstate(all="ignore"):
        ends = _explore(sample, random, effort, np.empty((0, problem.size)) if hints is None else hints)
        ends = _around_rivals(sample, ends, random)
        leaders = _distinct(sample, ends, 3 * MOST_MINIMA)
        leaders = leaders.take(competes(sample, leaders.costs, leaders.costs[0]))
        leaders = _distinct(sample, descend(sample, leaders.points, 300, 1e-13), 2 * MOST_MINIMA)
        curves = sample.residuals(sample.law.values(np.concatenate([leaders.points[:1], ends.points])))
        twins = Ends.join([leaders.take([0]), ends.take(_same_curve(sample, curves[0], curves[1:]))])
        leaders.points[0] = _plainest(twins, leaders.costs[0], sample.floor)
        leaders = leaders.take(leaders.converged | (np.arange(len(leaders.costs)) == 0))
        refined = descend(problem, _through_zero(sample, leaders.points), 100, 1e-14)
        if not np.isfinite(refined.costs).any():
            raise NoValueError
        minima = _distinct(problem, refined, MOST_MINIMA)
        minima = _apart(problem, minima.take(competes(problem, minima.costs, minima.costs[0])))
        points = np.stack([polish(problem, point) for point in minima.points])
        costs = problem.cost(problem.residuals(problem.law.values(points)))
        alike = _true_twins(problem, points[0], _true_twins(sample, leaders.points[0], twins.points)[1:])
    return Search(Ends(points, costs, minima.converged), alike)
