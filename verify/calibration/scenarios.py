"""Data with known truth for the verdicts that are not about one exponent, and curves that are no power law."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from slopecheck.verify.calibration import families
from slopecheck.verify.calibration.families import Family, Noise, correction, correlated, heavy_tails, normal, skewed
from slopecheck.verify.stats.agreement import FAILS, HOLDS, UNDECIDED, check_agreement
from slopecheck.verify.stats.centres.observations import Floats
from slopecheck.verify.stats.collapse import check_collapse
from slopecheck.verify.stats.difference import check_difference
from slopecheck.verify.stats.judgement import INCONCLUSIVE, REFUTED, SUPPORTED, judge_interval
from slopecheck.verify.stats.location import check_location
from slopecheck.verify.stats.ordering import check_ordering
from slopecheck.verify.stats.prefactor import check_prefactor
from slopecheck.verify.stats.slope import fit_slope
from slopecheck.verify.stats.value import check_value

# Returns the status of a true claim and that of a wrong one.
Scenario = Callable[[Generator], tuple[str, str]]
AS_VERDICT = {HOLDS: SUPPORTED, UNDECIDED: INCONCLUSIVE, FAILS: REFUTED}
TRIALS = 24


def _off_by(rng: Generator, share: float) -> float:
    return float(1 + share * rng.choice([-1, 1]))


def _level(rng: Generator) -> float:
    return rng.uniform(0.02, 0.06)


def _exponential_trials(rng: Generator, mean: Floats, trials: int, level: float) -> Floats:
    return rng.exponential(mean, (trials, len(mean)))


def _rare_events(rng: Generator, mean: Floats, trials: int, level: float) -> Floats:
    return (rng.random((trials, len(mean))) < mean).astype(float)


def prefactor(rng: Generator, family: Family, known_shape: bool = False) -> tuple[str, str]:
    """Tolerance 10%; wrong by 25%."""
    sample = family.draw(rng)
    arguments = family.measure(rng, sample) | (families.known_shape(sample) if known_shape else {})
    verdict = check_prefactor(slope=sample.slope, prefactor=sample.prefactor, tolerance=0.1, **arguments)
    return verdict.status, judge_interval(verdict.interval, sample.prefactor * _off_by(rng, 0.25), 0.1)


def difference(rng: Generator) -> tuple[str, str]:
    """Absolute tolerance 0.05; wrong by 0.1."""
    family = Family("", (correction,))
    samples = family.draw(rng), family.draw(rng)
    first, second = (fit_slope(**family.measure(rng, sample)) for sample in samples)
    truth = samples[0].slope - samples[1].slope
    claims = truth, truth + _off_by(rng, 0.1) - 1
    true, wrong = (check_difference(first, second, claim, 0.05, absolute=True).status for claim in claims)
    return true, wrong


def agreement(
    rng: Generator, noise: Noise, trials: int = TRIALS, kind: str = "exact", grouped: bool = False
) -> tuple[str, str]:
    """Eight sizes; tolerance 5%; the wrong theory is off by 25%. A bound is met exactly, its hardest case."""
    sizes = 2.0 ** np.arange(3, 11)
    order, b = rng.uniform(0.5, 1.5), rng.uniform(-0.3, 1) * (kind == "approximation")
    w = (sizes / sizes[0]) ** -order
    y = noise(rng, 0.3 * (sizes / 8) ** -0.7 * (1 + b * w + rng.uniform(-1, 1) * (b * w) ** 2), trials, _level(rng))
    options: dict[str, Any] = {"kind": kind, "order": order if kind == "approximation" else None}
    options["groups"] = np.repeat(np.arange(trials), len(sizes)) if grouped else None

    def status(factor: float) -> str:
        x = np.tile(sizes, trials)
        found = check_agreement(x, y.ravel(), lambda size: factor * 0.3 * (size / 8) ** -0.7, 0.05, **options)
        return AS_VERDICT[found.status]

    return status(1), status(1.25 if kind == "lower-bound" else _off_by(rng, 0.25))


def value(rng: Generator, noise: Noise, trials: int, statistic: str = "mean") -> tuple[str, str]:
    """Tolerance 5%; wrong by 10%."""
    y = noise(rng, np.array([0.1]), trials, _level(rng)).ravel()
    verdict = check_value(y, 0.1, 0.05, statistic=statistic)
    return verdict.status, judge_interval(verdict.interval, 0.1 * _off_by(rng, 0.1), 0.05)


def location(rng: Generator, cusp: bool) -> tuple[str, str]:
    """A lopsided peak, on 40 sizes 3.6% apart; tolerance 15%; wrong by 30%."""
    sizes, peak = np.geomspace(50, 200, 40), rng.uniform(80, 125)
    u = np.log(sizes / peak)
    mean = np.exp(-np.where(u < 0, 1, 2) * (np.abs(u) if cusp else 8 * u**2))
    y = normal(rng, mean, TRIALS, _level(rng))
    verdict = check_location(np.tile(sizes, TRIALS), y.ravel(), peak, 0.15)
    return verdict.status, judge_interval(verdict.interval, peak * _off_by(rng, 0.3), 0.15)


def ordering(rng: Generator, noise: Noise, step: float, paired: bool = False) -> tuple[str, str]:
    """Four groups. In the wrong claim two of them are equal, its hardest case, so it is rarely refuted."""
    true, wrong = (
        check_ordering(noise(rng, (1 + step) ** np.array(ranks, float), TRIALS, _level(rng)).T, paired=paired).status
        for ranks in ([0, 1, 2, 3], [0, 1, 1, 2])
    )
    return true, wrong


def collapse(rng: Generator) -> tuple[str, str]:
    """Three curves on staggered grids; tolerance 5%; in the wrong claim one curve is off by 10%."""
    x = np.concatenate([np.geomspace(0.1, 10, 15) * rng.uniform(0.7, 1.4) for _ in range(3)])
    curves = np.repeat(np.arange(3), 15)
    y = normal(rng, x / (1 + x**2), TRIALS, rng.uniform(0.01, 0.04))
    true, wrong = (
        check_collapse(np.tile(x, TRIALS), (y * factor ** (curves == 0)).ravel(), np.tile(curves, TRIALS), 0.05).status
        for factor in (1, _off_by(rng, 0.1))
    )
    return true, wrong


SCENARIOS: dict[str, Scenario] = {
    "prefactor, correction": partial(prefactor, family=Family("", (correction,))),
    "prefactor, both": partial(prefactor, family=Family("", families.BOTH)),
    "prefactor, known shape": partial(prefactor, family=Family("", families.BOTH), known_shape=True),
    "prefactor, known shape, skewed": partial(prefactor, family=Family("", noise=skewed), known_shape=True),
    "difference of slopes": difference,
    "value": partial(value, noise=normal, trials=TRIALS),
    "value, 2,000 skewed trials": partial(value, noise=skewed, trials=2000),
    "value, 24 skewed trials": partial(value, noise=skewed, trials=TRIALS),
    "value, median of Cauchy": partial(value, noise=families.no_mean, trials=100, statistic="median"),
    "value, 100 yes/no trials": partial(value, noise=_rare_events, trials=100),
    "location, cusp": partial(location, cusp=True),
    "location, smooth peak": partial(location, cusp=False),
    "ordering, steps of 6%": partial(ordering, noise=normal, step=0.06),
    "ordering, paired, steps of 6%": partial(ordering, noise=correlated, step=0.06, paired=True),
    "ordering, skewed, steps of 200%": partial(ordering, noise=skewed, step=2),
    "collapse": collapse,
}
AGREEMENTS: dict[str, Scenario] = {
    "exact": partial(agreement, noise=normal),
    "exact, 3 trials": partial(agreement, noise=normal, trials=3),
    "exact, heavy tails": partial(agreement, noise=heavy_tails),
    "exact, lognormal trials": partial(agreement, noise=skewed),
    "exact, 200 lognormal trials": partial(agreement, noise=skewed, trials=200),
    "exact, 8 exponential trials": partial(agreement, noise=_exponential_trials, trials=8),
    "exact, 500 yes/no trials": partial(agreement, noise=_rare_events, trials=500),
    "exact, correlated": partial(agreement, noise=correlated, grouped=True),
    "lower bound, lognormal trials": partial(agreement, noise=skewed, kind="lower-bound"),
    "approximation": partial(agreement, noise=normal, kind="approximation"),
    "approximation, lognormal trials": partial(agreement, noise=skewed, kind="approximation"),
    "approximation, noise-free": partial(agreement, noise=families.noise_free, trials=1, kind="approximation"),
}


def _exponential(rng: Generator, t: Floats) -> Floats:
    return np.asarray(rng.choice([-1, 1]) * rng.uniform(2, 30) * np.exp(t - t[-1]))


def _stretched(rng: Generator, t: Floats) -> Floats:
    return np.asarray(-rng.uniform(5, 30) * np.exp(rng.uniform(0.3, 0.7) * (t - t[-1])))


def _broken(rng: Generator, t: Floats) -> Floats:
    change = rng.choice([-1, 1]) * rng.uniform(0.3, 1)
    return np.asarray(-rng.uniform(1.3, 3) * t + change * np.maximum(t - rng.uniform(0.3, 0.7) * t[-1], 0))


def _peak(rng: Generator, t: Floats) -> Floats:
    u = t - rng.uniform(0.3, 0.7) * t[-1]
    return np.asarray(-np.logaddexp(-rng.uniform(0.3, 2) * u, rng.uniform(0.3, 2) * u))


def _bump(rng: Generator, t: Floats) -> Floats:
    u = (t - rng.uniform(0.3, 0.7) * t[-1]) / rng.uniform(0.4, 1)
    return np.asarray(-rng.uniform(0.7, 3) * t + rng.uniform(0.5, 2.5) * np.exp(-(u**2)))


def _parabola(rng: Generator, t: Floats) -> Floats:
    return -rng.uniform(0.7, 3) * t - rng.uniform(0.05, 0.3) * t**2


# log y as a function of t = log(x / smallest size).
NO_POWER_LAWS: dict[str, Callable[[Generator, Floats], Floats]] = {
    "exponential": _exponential,
    "stretched exponential": _stretched,
    "broken law": _broken,
    "peak": _peak,
    "bump on a law": _bump,
    "parabola in log-log": _parabola,
}
