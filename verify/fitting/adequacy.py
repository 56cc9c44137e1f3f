"""Whether a law has the right form: patterns in its residuals, and its errors on runs that it was not fitted to."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.fitting.bootstrap import fresh_noise
from slopecheck.verify.fitting.descent import descend
from slopecheck.verify.fitting.extrapolation import MEAN_TO_DEVIATION, Extent, growth, smaller_runs, thinned
from slopecheck.verify.fitting.fitted import Fitted
from slopecheck.verify.fitting.outliers import robust_scale
from slopecheck.verify.fitting.problem import Problem
from slopecheck.verify.fitting.result import BackTest, FormTest
from slopecheck.verify.tables.program import Floats
from slopecheck.verify.tables.reduction import labels
from slopecheck.verify.tables.runs import Runs

LEVEL = 0.005  # of each of the two tests, so that a true law is doubted about one time in a hundred
SLIGHT = 1e-3  # of the range of y: precise data shows some pattern under any law
FLIPS = 1999
MOST_RUNS = 1000
MOST_SIZES = 4
REPLICAS = 40
SPLIT_LEVEL, MOST_LABELS, MOST_COLUMNS = 1e-3, 20, 200


def _basis(columns: Floats) -> Floats:
    """Orthonormal columns with the same span."""
    left, singular, _ = np.linalg.svd(columns, full_matrices=False)
    return np.asarray(left[:, singular > 1e-7])


def _steady(fitted: Fitted) -> Floats:
    """The residuals, clipped so that a diverged run is no pattern."""
    limit = 4 * robust_scale(fitted.found.residuals, fitted.found.rank)
    return np.clip(fitted.found.residuals, -limit, limit)


def form_test(fitted: Fitted, groups: np.ndarray | None, random: np.random.Generator) -> FormTest | None:
    """Do polynomials in the log sizes explain more of the residuals than they would with the signs drawn at random?

    Flipping the signs, of whole groups if there are any, keeps uneven noise as it is.
    """
    found, problem = fitted.found, fitted.problem
    rows = random.permutation(len(problem.y))[:MOST_RUNS]
    if found.spare < 5 or not problem.columns or np.abs(found.residuals).max() < 1e4 * problem.resolution:
        return None
    place = Extent(problem.columns).points[rows, :MOST_SIZES]
    place = (place - place.mean(axis=0)) / np.maximum(place.std(axis=0), 1e-300) * (np.ptp(place, axis=0) > 0)
    own = _basis((found.jacobian / found.lengths[:, None])[~found.at_bound][:, rows].T)
    added = own[:, :0]
    for degree in range(7):
        for powers in itertools.combinations_with_replacement(range(place.shape[1]), degree):
            term, known = place[:, powers].prod(axis=1, keepdims=True), np.hstack([own, added])
            new = (term - known @ (known.T @ term)) / max(np.linalg.norm(term), 1e-300)
            if np.linalg.norm(new) > 1e-4 and added.shape[1] < min(3 * place.shape[1], found.spare // 3):
                added = np.hstack([added, new / np.linalg.norm(new)])
    residuals = _steady(fitted)[rows]
    residuals = residuals - own @ (own.T @ residuals)
    if not added.size or not residuals.any():
        return None
    units = np.arange(len(rows)) if groups is None else groups[rows]
    trials = np.vstack([residuals, residuals * random.choice([-1.0, 1.0], (FLIPS, units.max() + 1))[:, units]])
    explained = np.sum((trials @ added) ** 2, axis=1)
    shares = explained / np.maximum(np.sum(trials**2, axis=1) - np.sum((trials @ own) ** 2, axis=1), 1e-300)
    p_value = float(np.mean(shares >= shares[0] * (1 - 1e-9)))
    misfit = float(np.sqrt(explained[0] / len(rows)))
    return FormTest(
        p_value=p_value, misfit=misfit, passed=p_value > LEVEL or misfit < SLIGHT * float(np.ptp(problem.target))
    )


@dataclass(frozen=True)
class BackTesting:
    """The back-tests of a law. `growth` is the error that each unit of distance added to what noise would give."""

    tests: tuple[BackTest, ...]
    error: float
    expected: float
    growth: float
    passed: bool


def back_tests(
    fitted: Fitted, direction: Floats, fewest: int, groups: np.ndarray | None, random: np.random.Generator
) -> BackTesting | None:
    """Fit the runs that come first along `direction`, and predict the rest. Then do so on tables that obey the law."""
    whole = Extent(fitted.problem.columns)
    rows = thinned(whole.points @ direction, random)
    problem, scale = fitted.problem.on_rows(rows), whole.points[rows] @ direction
    masks = smaller_runs(scale, fewest)
    if not masks or not fitted.found.spare:
        return None
    noise = fresh_noise(fitted.problem, fitted.found, (REPLICAS, len(scale)), random)
    if groups is not None:  # rows of one run err together
        noise = fitted.found.residuals[rows] * random.choice([-1, 1], (REPLICAS, groups.max() + 1))[:, groups[rows]]
    targets = np.vstack([problem.target, problem.target + fitted.found.residuals[rows] + noise])
    errors = [_held_out(problem, fitted.point, targets, mask) for mask in masks]
    extent = Extent(problem.columns)
    distances = [extent.distance(extent.points[~mask], mask) for mask in masks]
    name = whole.name(direction)
    tests = [BackTest.of(name, mask, d, e[0]) for mask, d, e in zip(masks, distances, errors, strict=True)]
    # A diverged run is not the law's fault, and it is no part of the replicas' noise.
    usual = np.abs(fitted.found.residuals[rows]) <= max(8 * robust_scale(fitted.found.residuals), problem.resolution)
    counted = np.concatenate([(usual | (usual.mean() < 0.9))[~mask] for mask in masks])
    pooled = np.hstack(errors)[:, counted | ~counted.any()]
    sizes = np.log(np.abs(pooled).mean(axis=1) + 1e4 * problem.resolution)
    limit = sizes[1:].mean() + special.ndtri(1 - LEVEL) * max(sizes[1:].std(), 0.05)
    expected = float(np.exp(np.median(sizes[1:])))
    rate = growth(pooled[0], np.concatenate(distances), MEAN_TO_DEVIATION * expected)
    return BackTesting(tuple(tests), float(np.exp(sizes[0])), expected, rate, bool(sizes[0] <= limit))


def _held_out(problem: Problem, start: Floats, targets: Floats, mask: np.ndarray) -> Floats:
    points = descend(problem.on_rows(mask), np.tile(start, (len(targets), 1)), 40, 1e-6, targets[:, mask]).points
    errors = problem.residuals(problem.law.values(points), targets)[:, ~mask]
    worst = np.ptp(problem.target) + np.abs(problem.target).max() * (not problem.in_logs)
    return np.asarray(np.clip(np.nan_to_num(errors, nan=worst), -worst, worst))


def splitting_columns(runs: Runs, residuals: Floats, used: set[str], sizes: list[Floats]) -> Iterator[str]:
    """A hint if an unused column with a few labels parts the residuals, by the test of Kruskal and Wallis."""
    table = runs.table
    position = {row: k for k, row in enumerate(table.rows)}
    chosen = slice(None, None, -(-len(residuals) // MOST_RUNS))
    sample, residuals = table.take([position[row] for row in runs.rows[chosen].tolist()]), residuals[chosen]
    found = []
    for name in [name for name in table.names if name not in used][:MOST_COLUMNS]:
        try:
            if not 2 <= len(set(sample.cells(name))) <= min(MOST_LABELS, len(residuals) // 3):
                continue
            index = np.unique(list(map(str, labels(sample, name))), return_inverse=True)[1]
        except InputError:  # a column that the law does not use need not be readable
            continue
        # A model's name only stands for its size.
        if index.max() and not any(_stands_for(index, size[chosen]) for size in sizes) and np.ptp(residuals):
            parts = [residuals[index == label] for label in range(index.max() + 1)]
            found.append((stats.kruskal(*parts).pvalue, name))
    if found and min(found)[0] * len(found) < SPLIT_LEVEL:
        name = min(found)[1]
        yield f"The column {name!r} splits the residuals, so its groups follow different laws: try --by {name!r}."


def _stands_for(index: np.ndarray, size: Floats) -> bool:
    """Whether the labels only cut the size into ranges."""
    spans = sorted((size[index == label].min(), size[index == label].max()) for label in range(index.max() + 1))
    return all(before[1] < after[0] for before, after in itertools.pairwise(spans))
