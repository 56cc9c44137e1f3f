"""99% intervals from two bootstraps. Each covers for the other's weakness, so an interval is the hull of the two.

Drawing rows again allows noise that varies from run to run, but is too narrow on few rows. Drawing residuals again, at
a scale that is itself drawn as in Student's t, is right on few rows, but takes the noise to be the same in all.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from slopecheck.verify.fitting.descent import descend
from slopecheck.verify.fitting.outliers import robust_scale
from slopecheck.verify.fitting.problem import Problem
from slopecheck.verify.fitting.sensitivity import Sensitivity
from slopecheck.verify.stats.centres.summary import t_quantile
from slopecheck.verify.stats.judgement import Interval, miss_rate
from slopecheck.verify.tables.program import Floats

MOST_RUNS = 2000  # on more, the fit is linearised and nothing is refitted
RUNS_PER_PARAMETER = 6  # on fewer, a redraw of the rows too often cannot fix the law


@dataclass(frozen=True)
class Draws:
    """Refitted parameters, one array a bootstrap. Each one's interval is widened by its stretch."""

    method: str
    schemes: tuple[tuple[Floats, float], ...]

    def interval(self, estimate: float, quantity: Callable[[Floats], Floats], least: float = 0) -> Interval | None:
        return self.interval_of(estimate, [quantity(points) for points, _ in self.schemes], least)

    def interval_of(self, estimate: float, samples: list[Floats], least: float = 0) -> Interval | None:
        """From the quantity at each scheme's points. A point at which it has no value counts in both tails.

        `least` is the error of the arithmetic, which no interval can be narrower than.
        """
        least, half = max(least, 1e-10 * abs(estimate)), miss_rate() / 2
        ends = [estimate - least, estimate + least]
        with np.errstate(all="ignore"):
            for values, (_, stretch) in zip(samples, self.schemes, strict=True):
                for tail, missing in ((half, -np.inf), (1 - half, np.inf)):
                    ordered = np.sort(np.where(np.isnan(values), missing, values))
                    # Weibull's quantile. A plot's band takes hundreds, and np.quantile is slow to start.
                    end = np.interp(tail * (len(ordered) + 1) - 1, np.arange(len(ordered)), ordered)
                    # Away from zero, a stretch by ratio would be the larger; towards it, the smaller.
                    by_ratio = 0 < end * np.sign(estimate) < abs(estimate) and np.nanmin(values * estimate) > 0
                    ends.append(
                        estimate * (end / estimate) ** stretch if by_ratio else estimate + (end - estimate) * stretch
                    )
        return (float(min(ends)), float(max(ends))) if self.schemes and np.isfinite(ends).all() else None


def _stretch(count: int, spare: int) -> float:
    """Percentiles lack the allowance that Student's t makes for a spread estimated from few."""
    return float(t_quantile(spare) / t_quantile(np.inf) * np.sqrt(count / spare))


def fresh_noise(problem: Problem, found: Sensitivity, shape: Any, random: np.random.Generator) -> Floats:
    """Residuals drawn again with random signs. The fewer they are, the more they are smoothed towards a normal."""
    residuals, spare = found.residuals, found.spare
    if problem.is_robust:  # which passes through one run a parameter
        pool = np.sort(np.abs(residuals))[found.rank :]
    else:
        pool = np.abs(residuals) / np.sqrt(np.maximum(1 - found.leverage, 1e-6))
    blur = 3 / np.sqrt(spare) * robust_scale(pool)
    noise = random.choice(pool, shape) * random.choice([-1, 1], shape) + blur * random.normal(size=shape)
    scale = np.sqrt(residuals @ residuals / spare / max(np.mean(pool**2) + blur**2, 1e-300))
    return np.asarray(noise * scale * np.sqrt(spare / random.chisquare(spare, (shape[0], 1))))


def _refit(problem: Problem, minima: Floats, targets: Any = None, weights: Any = None) -> Floats:
    """Each resample starts from the minimum that suits it best."""
    curves = problem.law.values(minima)
    costs = [problem.cost(problem.residuals(curve[None], targets), weights) for curve in curves]
    return descend(problem, minima[np.argmin(costs, axis=0)], 60, 1e-6, targets, weights).points


def _linearised(problem: Problem, point: Floats, found: Sensitivity, labels: Any, count: int, random: Any) -> Draws:
    """Normal draws with the sandwich covariance. Huber's curvature is taken from the tenth of runs nearest the law."""
    sizes, jacobian = np.abs(found.residuals), found.jacobian / found.lengths[:, None]
    stiffness: Any = 1.0
    if problem.is_robust:
        band = max(problem.delta, float(np.quantile(sizes, 0.1)))
        stiffness = (sizes <= band) * problem.delta / band
    inverse = np.linalg.pinv((jacobian * stiffness) @ jacobian.T, rtol=1e-14, hermitian=True)
    scores = np.stack([np.bincount(labels, row * problem.influence(found.residuals)) for row in jacobian])
    root = np.linalg.qr((inverse @ scores).T, mode="r")
    points = np.clip(
        point + random.normal(size=(10 * count, len(root))) @ root / found.lengths, problem.low, problem.high
    )
    return Draws("linearised bootstrap", ((points, _stretch(scores.shape[1], scores.shape[1] - 1)),))


def bootstrap(
    problem: Problem, minima: Floats, found: Sensitivity, groups: Any, resamples: int, random: np.random.Generator
) -> Draws:
    """`found` is the sensitivity at the first of the minima. Rows of one group are drawn together."""
    runs, count = len(problem.y), resamples // 2
    if runs < 2 or not (found.spare and resamples):
        return Draws("none", ())
    labels = np.arange(runs) if groups is None else groups
    if runs > MOST_RUNS:
        return _linearised(problem, minima[0], found, labels, count, random)
    fitted = problem.target + found.residuals
    by_residuals = _refit(problem, minima, fitted + fresh_noise(problem, found, (count, runs), random))
    if groups is None and runs < RUNS_PER_PARAMETER * found.rank:
        own = found.residuals / np.maximum(1 - found.leverage, 0.05)
        by_rows, stretch = _refit(problem, minima, fitted + own * random.normal(size=(count, runs))), 1.0
        method = "residual and wild bootstraps"
    else:
        units = int(labels.max()) + 1
        counts = random.multinomial(units, np.full(units, 1 / units), count).astype(float)
        by_rows = _refit(problem, minima, weights=counts[:, labels])
        stretch = _stretch(units, min(units - 1, found.spare))
        method = f"residual and {'row' if groups is None else 'group'} bootstraps"
    return Draws(f"{method}, {2 * count} resamples", ((by_residuals, 1.0), (by_rows, stretch)))
