"""What every fit of a curve shares: its target, its result, and the allowance for correlated noise."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from slopecheck.verify.stats.centres.observations import Floats
from slopecheck.verify.stats.centres.summary import t_quantile
from slopecheck.verify.stats.curves.curve import Curve
from slopecheck.verify.stats.curves.logarithms import Logarithm
from slopecheck.verify.stats.curves.mixture import target_weights
from slopecheck.verify.stats.judgement import Interval, miss_rate

# No departure has exactly an assumed form: this share of the curve's bend always counts as noise.
FORM_ERROR = 0.01
# The prior odds that scatter which no trials explain is a random walk over the sizes, and not independent.
WALK_ODDS = 0.25


@dataclass(frozen=True)
class Fit:
    """An estimate of the slope or, where the slope was given, of the log of the prefactor.

    `small` and `large` are the fitted departures, and `line` the law, all in log y. `scatter` is the noise beyond the
    curve's own variance, and `variance` their sum. `bound` names the end, if any, whose departure sits on its bound.
    `log_chance` is the posterior probability of an undeclared logarithm. Where the data shows one, it is `logarithm`,
    and part of `small`.
    """

    estimate: float
    interval: Interval
    line: Floats
    small: Floats
    large: Floats
    variance: Floats
    scatter: float
    bound: str = ""
    log_chance: float = 0.0
    logarithm: Logarithm | None = None

    @property
    def fitted(self) -> Floats:
        return self.line + self.small + self.large


def law_design(curve: Curve, slope: float | None) -> tuple[Floats, Floats]:
    """The design of the bare law, with the target in its first column, and the part of m that is known."""
    ones = np.ones(len(curve.t))
    if slope is None:
        return np.column_stack([curve.t - curve.t.mean(), ones]), 0 * ones
    return ones[:, None], slope * curve.t


def end_terms(t: Floats) -> Floats:
    """A typical departure at each end, as two columns."""
    return np.column_stack([np.exp(-0.6 * (t - t[0])), np.exp(t - t[-1])])


def residuals(design: Floats, values: Floats, variance: Floats | None = None) -> Floats:
    """What least squares leaves of `values`."""
    root = np.ones(len(values)) if variance is None else np.sqrt(variance)
    basis = np.linalg.qr(design / root[:, None])[0]
    return np.asarray(values - root * (basis @ (basis.T @ (values / root))))


def form_error(curve: Curve) -> float:
    """The least scatter about a fitted form. It is doubled where no measured noise stands beside it."""
    bend = residuals(law_design(curve, None)[0], curve.m)
    return FORM_ERROR * float(np.std(bend)) * (1 if curve.dof else 2)


def misfit_chance(curve: Curve, misfit: float, dof: float) -> float:
    """The chance of so large a chi-square from the curve's own noise, allowing for what groups share."""
    effective = dof
    if curve.shared is not None:
        root = np.sqrt(curve.variance)
        basis = np.linalg.qr(law_design(curve, None)[0] / root[:, None])[0]
        rough = curve.shared.influence / root
        rough = rough - rough @ basis @ basis.T
        covariance = rough.T @ rough
        effective = min(dof, max(np.trace(covariance) ** 2 / max(np.sum(covariance**2), 1e-300), 1))
    return float(special.fdtrc(effective, min(curve.dof, 1e6), misfit / dof))


def allow_for_correlation(fit: Fit, curve: Curve, designs: list[Floats]) -> Fit:
    """Widen the interval by the noise that sizes share, which moves the target and leaves no misfit behind."""
    if curve.shared is None and not curve.one_run and not fit.scatter:
        return fit
    chance = 1.0 if curve.one_run else min(_walk_chance(curve, design) for design in designs) if fit.scatter else 0.0
    # A walk that mimics a departure is allowed for only where a walk is likelier than not.
    chances = [chance] + [chance * (chance > 0.5)] * (len(designs) - 1)
    excess = [
        _excess(fit, curve, target_weights(design, fit.variance), each)
        for design, each in zip(designs, chances, strict=True)
    ]
    extra = math.sqrt(max(0, *excess))
    below, above = fit.estimate - fit.interval[0], fit.interval[1] - fit.estimate
    return replace(fit, interval=(fit.estimate - math.hypot(below, extra), fit.estimate + math.hypot(above, extra)))


def _walk_chance(curve: Curve, design: Floats) -> float:
    """The posterior probability of a random walk against independent noise, by restricted likelihood."""
    t = curve.t - curve.t[0]
    directions, singular, _ = np.linalg.svd(np.column_stack([np.ones(len(t)), t, design]))
    contrasts = directions[:, np.sum(singular > 1e-10 * singular[0]) :]
    left = contrasts.T @ curve.m
    if len(left) < 2 or not left.any():
        return WALK_ODDS / (1 + WALK_ODDS)
    spectrum, axes = np.linalg.eigh(contrasts.T @ np.minimum.outer(t, t) @ contrasts)
    spectrum = np.maximum(spectrum, 1e-12)
    gain = len(left) * np.log((left @ left) / np.sum((left @ axes) ** 2 / spectrum)) - np.log(spectrum).sum()
    return float(special.expit(gain / 2 + math.log(WALK_ODDS)))


def _excess(fit: Fit, curve: Curve, weights: Floats, walk_chance: float) -> float:
    """What correlation adds to the squared half-width."""
    excess = 0.0
    if curve.shared is not None:
        independent = t_quantile(curve.dof or len(curve.t)) ** 2 * (weights**2 @ curve.variance)
        excess = float((t_quantile(curve.shared.dof) * curve.shared.error(weights)) ** 2 - independent)
    elif curve.one_run:  # Its error bars may all lean the worst way.
        leaning = (np.abs(weights) @ np.sqrt(curve.variance)) ** 2 - weights**2 @ curve.variance
        excess = float(t_quantile(np.inf) ** 2 * leaning)
    if walk_chance <= miss_rate():
        return excess
    steps = np.diff(curve.t)
    dof = max(len(steps) - 1, 1)
    walk_rate = np.sum(np.diff(curve.m - fit.fitted) ** 2 / steps) / dof
    walk = walk_rate * (steps @ np.cumsum(weights[::-1])[-2::-1] ** 2)
    return max(excess, float(t_quantile(dof, miss_rate() / walk_chance) ** 2 * walk))
