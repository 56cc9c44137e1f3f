"""From trials to a log-log curve with a model of its noise."""

from dataclasses import dataclass, replace

import numpy as np

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.stats.centres.noise import ROUNDING, Shared, shared_noise, steady_variance
from slopecheck.verify.stats.centres.observations import (
    Floats,
    Indices,
    Observations,
    SizeFunction,
    evaluate,
    require_positive_sizes,
)
from slopecheck.verify.stats.centres.pooling import merge_repeats, pool_sizes, rescale
from slopecheck.verify.stats.centres.summary import Centres, centres
from slopecheck.verify.stats.judgement import finite_number

MIN_SIZES = 3
MIN_EVENTS = 5
FEWEST_COUNTED = 30  # counts that reach zero have an entry of at most this many events


@dataclass(frozen=True)
class Curve:
    """m = log(centre) at t = log(size).

    `variance` is that of m, less what groups share, with `dof` degrees of freedom. Where the data holds no measure
    of its noise, both are zero. `one_run` marks sizes that share a run which has no repeat to be compared with.
    `log_power` is that of the declared logarithm, which m no longer holds.
    """

    t: Floats
    m: Floats
    variance: Floats
    dof: float
    trials: int = 1
    shared: Shared | None = None
    one_run: bool = False
    dropped: int = 0
    log_power: float = 0.0

    @property
    def span(self) -> float:
        return float(self.t[-1] - self.t[0])

    def window(self, start: int, stop: int) -> "Curve":
        part = slice(start, stop)
        shared = self.shared and replace(self.shared, influence=self.shared.influence[:, part])
        return replace(self, t=self.t[part], m=self.m[part], variance=self.variance[part], shared=shared)


def straight_line(trials: Observations) -> float | None:
    """The slope of the plain least-squares line through the log centres."""
    value = centres(trials).value
    t, m = np.log(trials.sizes[value > 0]), np.log(value[value > 0])
    if len(t) < 2 or t[0] == t[-1]:
        return None
    return float((t - t.mean()) @ m / np.sum((t - t.mean()) ** 2))


def remove_known_factors(trials: Observations, shape: SizeFunction | None, log_power: float) -> Observations:
    """Divide by shape(x) and by (log x)^log_power."""
    require_positive_sizes(trials)
    factor = np.ones(len(trials.sizes))
    if shape is not None:
        factor = evaluate(shape, trials.sizes, "shape")
        if factor.min() <= 0:
            size = trials.sizes[factor.argmin()]
            raise InputError(f"shape({size:g}) is {factor.min():g}: give the positive ratio exact value / asymptote")
    if finite_number(log_power, "log_power"):
        if trials.sizes[0] <= 1:
            raise InputError(f"log x is not positive at x = {trials.sizes[0]:g}: with log_power, keep only x > 1")
        if abs(log_power) > 20:
            raise InputError(f"log_power is {log_power:g}: give the power of log x, between -20 and 20")
        factor = factor * np.log(trials.sizes) ** float(log_power)
    return rescale(trials, 1 / factor[trials.size_index])


def log_curve(trials: Observations, shape: SizeFunction | None = None, log_power: float = 0.0) -> Curve:
    """The curve over the longest run of sizes whose centre is clearly positive."""
    events = _events(trials)
    trials = remove_known_factors(trials, shape, log_power)
    pooled = pool_sizes(trials)
    run = _longest_run(_usable(pooled, events))
    repeats = int(np.median(trials.counts))
    dropped = len(pooled.sizes) - len(run)
    if len(run) < MIN_SIZES:
        return Curve(np.log(pooled.sizes[run]), np.zeros(len(run)), np.zeros(len(run)), 0, repeats, dropped=dropped)
    kept = merge_repeats(_keep_sizes(pooled, run))
    curve = _with_noise(kept, centres(kept))
    if events is not None and curve.dof == 0 and _is_bent(curve):
        curve = replace(curve, variance=1 / pooled.total(events)[run], dof=np.inf)
    return replace(curve, trials=min(repeats, curve.trials), dropped=dropped, log_power=float(log_power))


def _events(trials: Observations) -> Floats | None:
    """The counts that y stands for, in whatever unit, if it falls to zero in equal steps.

    Whole numbers alone do not show that events were counted: a model's parameters are whole too.
    """
    y = trials.y
    if trials.statistic != "mean" or trials.errors is not None or y.min() != 0:
        return None
    if not y.any():
        return y
    levels = np.unique(y)[1:]
    for fewest in range(1, FEWEST_COUNTED + 1):
        counts = levels / levels[0] * fewest
        if counts[-1] < 1e12 and np.allclose(counts, np.round(counts), rtol=1e-14, atol=1e-6):
            return np.asarray(np.round(y / levels[0] * fewest))
    return None


def _is_bent(curve: Curve) -> bool:
    """Counts that lie exactly on a line come from a formula, not from counting."""
    return bool(np.ptp(np.diff(curve.m) / np.diff(curve.t)) > 1e-9)


def _usable(trials: Observations, events: Floats | None) -> Floats:
    found = centres(trials)
    clearly_negative = found.value < -5 * np.nan_to_num(found.error)
    if (found.value < 0).all() or (clearly_negative & (np.isnan(found.error) | (trials.counts > 4))).any():
        size, value = trials.sizes[found.value.argmin()], found.value.min()
        raise InputError(f"y is {value:g} at x = {size:g}, but a power law is positive: pass -y, or drop those sizes")
    usable = (found.value > 0) & np.append(True, np.diff(np.log(trials.sizes)) > 0)
    if trials.y.min() < 0:
        usable &= ~(found.value < 2 * found.error)
    elif trials.y.min() == 0 and (events is not None or trials.counts.max() > 1):
        seen = trials.total(trials.y > 0 if events is None else events)
        usable &= (seen >= MIN_EVENTS) | ((events is None) & (seen == trials.counts))
    return np.asarray(usable, float)


def _longest_run(flags: Floats) -> Indices:
    """Sizes beyond a gap are left out too: they are the ones that came out high by luck."""
    edges = np.diff(flags, prepend=0, append=0)
    starts, stops = np.flatnonzero(edges > 0), np.flatnonzero(edges < 0)
    if not len(starts):
        return starts
    longest = np.argmax(stops - starts)
    return np.arange(starts[longest], stops[longest])


def _keep_sizes(trials: Observations, run: Indices) -> Observations:
    keep = (trials.size_index >= run[0]) & (trials.size_index <= run[-1])
    return Observations(
        trials.sizes[run],
        trials.size_index[keep] - run[0],
        trials.y[keep],
        None if trials.errors is None else trials.errors[keep],
        None if trials.group_index is None else np.unique(trials.group_index[keep], return_inverse=True)[1],
        trials.statistic,
    )


def _with_noise(trials: Observations, found: Centres) -> Curve:
    t, m, counts = np.log(trials.sizes), np.log(found.value), trials.counts
    variance = np.nan_to_num(found.error / found.value) ** 2
    shared = shared_noise(trials, found.influence / found.value[trials.size_index])
    one_run = trials.group_index is not None and shared is None
    dof = np.inf
    if trials.errors is None:
        variance = steady_variance(t, variance * counts, found.dof) / counts
        dof = float(found.dof.sum()) / 2
    if variance.max() <= ROUNDING**2:
        return Curve(t, m, np.zeros(len(t)), 0, int(np.median(counts)), one_run=one_run)
    variance = np.maximum(variance, max(1e-8 * variance.max(), ROUNDING**2))
    if trials.statistic == "mean" and trials.errors is None and trials.y.min() > 0:
        m = m + np.minimum(variance, 1) / 2  # The log of a mean is low by half its variance.
    if shared is not None and trials.errors is None:
        variance = steady_variance(t, _unshared(t, variance, shared) * counts, found.dof) / counts
    return Curve(t, m, variance, dof if variance.any() else 0, int(np.median(counts)), shared, one_run)


def _unshared(t: Floats, variance: Floats, shared: Shared) -> Floats:
    """The variance that is left once each group's own offset and tilt are taken out."""
    root = np.sqrt(variance)
    basis = np.linalg.qr(np.column_stack([1 / root, (t - t.mean()) / root]))[0]
    whitened = shared.influence / root
    rough = whitened - whitened @ basis @ basis.T
    return np.asarray(variance * np.sum(rough**2, axis=0) / np.maximum(1 - np.sum(basis**2, axis=1), 0.05))
