"""The fit that allows for an unknown correction at small sizes and an unknown floor or cutoff at large ones."""

from dataclasses import dataclass, replace

import numpy as np

from slopecheck.verify.stats.centres.observations import Floats
from slopecheck.verify.stats.centres.summary import t_quantile
from slopecheck.verify.stats.curves.curve import Curve
from slopecheck.verify.stats.curves.departures import PLATEAU_RATE_WIDTH, Cells, end_cells, join
from slopecheck.verify.stats.curves.logarithms import Logarithm, shifted_logs, undeclared_logs
from slopecheck.verify.stats.curves.mixture import PairFits, fit_pairs, mixture_quantiles
from slopecheck.verify.stats.curves.model import (
    Fit,
    allow_for_correlation,
    end_terms,
    form_error,
    law_design,
    misfit_chance,
    residuals,
)
from slopecheck.verify.stats.judgement import miss_rate

SMALLEST_SCATTER = 1e-6
# Error bars are never trusted as more exact than an estimate from this many degrees of freedom.
MAX_NOISE_DOF = 60.0
EXTRA_SCATTER_LEVEL = 0.01
# The data shows a logarithm from this posterior probability up, which is a Bayes factor of 17.
LOG_SHOWN = 0.05


@dataclass(frozen=True)
class _Posterior:
    pairs: PairFits
    weights: Floats
    misfit: float


def fit_unknown(curve: Curve, slope: float | None, *, logs: bool = True) -> Fit:
    """The posterior median and interval of the target, over all departures and, with `logs`, all logarithms."""
    design, known = law_design(curve, slope)
    values, dof = curve.m - known, len(curve.t) - design.shape[1]
    small, large = end_cells(curve.t, curve.m, slope)
    small, factors = _with_logs(small, curve, slope) if logs else (small, [])
    first_log = len(small.centre) - len(factors)
    least = max(form_error(curve), SMALLEST_SCATTER)

    def posterior(scatter: float, noise_dof: float) -> _Posterior:
        pairs = fit_pairs(design, values, curve.variance + scatter**2, small, large)
        return _weigh(pairs, small, large, dof, noise_dof, tie=slope is None)

    scatter, noise_dof = least, min(curve.dof, MAX_NOISE_DOF)
    if noise_dof:
        found = posterior(scatter, noise_dof)
    if not noise_dof or misfit_chance(curve, found.misfit, dof) < EXTRA_SCATTER_LEVEL:
        scatter, noise_dof = max(_first_scatter(curve), least), 0
        found = posterior(scatter, 0)
        for _ in range(5):
            typical = float(np.median(curve.variance))
            better = np.sqrt(max((typical + scatter**2) * found.misfit / dof - typical, least**2))
            if 0.75 < better / scatter < 1.33:
                break
            scatter = float(better)
            found = posterior(scatter, 0)
    variance = curve.variance + scatter**2
    low, estimate, high = _quantiles(found, dof, noise_dof, at_least_one=bool(curve.dof) or scatter == least)
    log_chance = float(found.weights[first_log:].sum())
    start = first_log if log_chance > LOG_SHOWN else 0
    row, column = divmod(int(found.weights[start:].argmax()), len(large.centre))
    pair = start + row, column
    line, at_small, at_large = _best_curve(design, values, variance, small, large, pair)
    shares = {"small": found.weights[small.on_bound].sum(), "large": found.weights[:, large.on_bound].sum()}
    bound = max(shares, key=shares.__getitem__) if sum(shares.values()) > 0.5 else ""
    fit = Fit(estimate, (low, high), line + known, at_small, at_large, variance, scatter * (scatter > least), bound)
    fit = replace(fit, log_chance=log_chance, logarithm=factors[pair[0] - first_log] if start else None)
    flexible = [np.column_stack([design, end_terms(curve.t)])] if dof > 4 and curve.span > 4 else []
    return allow_for_correlation(fit, curve, [design, *flexible])


def _with_logs(small: Cells, curve: Curve, slope: float | None) -> tuple[Cells, list[Logarithm]]:
    """The undeclared logarithms come last. A prefactor allows for none, since a law with one has no prefactor."""
    if curve.log_power:
        small = join(small, shifted_logs(curve.t, curve.log_power))
    if slope is not None:
        return small, []
    cells, factors = undeclared_logs(curve.t)
    return join(small, cells), factors


def _first_scatter(curve: Curve) -> float:
    """A first guess at the scatter: what a polynomial leaves."""
    count = len(curve.t)
    degree = int(np.clip(count - 4, 1, 5))
    rough = residuals(np.vander((curve.t - curve.t.mean()) / curve.span, degree + 1), curve.m)
    return float(np.sqrt(rough @ rough / (count - degree - 1)))


def _weigh(pairs: PairFits, small: Cells, large: Cells, dof: int, noise_dof: float, *, tie: bool) -> _Posterior:
    """Prior times marginal likelihood, with the overall scale of the noise integrated out."""
    log_weight = small.log_weight[:, None] + large.log_weight - pairs.log_volume / 2
    log_weight -= (noise_dof + dof) / 2 * np.log(noise_dof + pairs.misfit)
    if tie:
        rows, columns = np.isfinite(small.level_slope), np.isfinite(large.level_slope)
        log_weight[rows] += _log_match(small.level_slope[rows, None], pairs.mean[rows], pairs.variance[rows])
        log_weight[:, columns] += _log_match(
            large.level_slope[columns], pairs.mean[:, columns], pairs.variance[:, columns]
        )
    weights = np.exp(np.maximum(log_weight - log_weight.max(), -60))
    weights /= weights.sum()
    return _Posterior(pairs, weights, float(1 / np.sum(weights / pairs.misfit)))


def _log_match(level_slope: Floats, mean: Floats, variance: Floats) -> Floats:
    """The log of the chance that the fitted slope is the one that a plateau's cell stands for."""
    width = (PLATEAU_RATE_WIDTH * level_slope) ** 2
    total = variance + width
    return np.asarray(np.log(0.55 * width / total) / 2 - (mean - level_slope) ** 2 / total / 2)


def _quantiles(found: _Posterior, dof: int, noise_dof: float, *, at_least_one: bool) -> list[float]:
    """Each pair's Student distribution is replaced by the normal one with the same outer quantiles."""
    keep = found.weights > 1e-7
    scale = (noise_dof + found.pairs.misfit[keep]) / (noise_dof + dof)
    stretch = t_quantile(noise_dof or dof) / t_quantile(np.inf)
    deviations = stretch * np.sqrt(found.pairs.variance[keep] * (np.maximum(scale, 1) if at_least_one else scale))
    levels = np.array([miss_rate() / 2, 0.5, 1 - miss_rate() / 2])
    return [float(each) for each in mixture_quantiles(found.weights[keep], found.pairs.mean[keep], deviations, levels)]


def _best_curve(
    design: Floats, values: Floats, variance: Floats, small: Cells, large: Cells, pair: tuple[int, int]
) -> tuple[Floats, Floats, Floats]:
    """The law and the two departures of one pair of cells."""
    i, j = pair
    own, other = small.directions[i].T, large.directions[j].T
    split, count, root = own.shape[1], own.shape[1] + other.shape[1], np.sqrt(variance)
    system = np.vstack([np.column_stack([own, other, design]) / root[:, None], np.eye(count, count + design.shape[1])])
    goal = np.append((values - small.centre[i] - large.centre[j]) / root, np.zeros(count))
    step = np.linalg.lstsq(system, goal)[0]
    return design @ step[count:], small.centre[i] + own @ step[:split], large.centre[j] + other @ step[split:count]
