"""Curves with a known exponent, on which the error rates are measured. They share no code with the fit."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from slopecheck.verify.stats.centres.observations import Floats

Factor = Callable[[Floats], Floats]
Bend = Callable[[Generator, Floats, float], Factor]
Noise = Callable[[Generator, Floats, int, float], Floats]


def correction(rng: Generator, sizes: Floats, slope: float) -> Factor:
    """1 + b·x^-ω, with ω from 0.4 to 1.5, and from -60% to +300% at the smallest size."""
    order, b = rng.uniform(0.4, 1.5), rng.uniform(-0.6, 3)
    return lambda x: 1 + b * (x / sizes[0]) ** -order


def slow_correction(rng: Generator, sizes: Floats, slope: float) -> Factor:
    """The hardest corner of `correction`: ω from 0.4 to 0.5, and 200% to 300%."""
    order, b = rng.uniform(0.4, 0.5), rng.uniform(2, 3)
    return lambda x: 1 + b * (x / sizes[0]) ** -order


def floor_or_cutoff(rng: Generator, sizes: Floats, slope: float) -> Factor:
    """A constant that takes over, an exponential cutoff or a power cutoff: up to a factor of 3 at the largest size."""
    strength, rate, kind = rng.uniform(0.05, 2), rng.uniform(0.7, 2), rng.integers(3)
    if kind == 0:
        return lambda x: (1 + strength * (x / sizes[-1]) ** abs(slope)) ** -np.sign(slope)
    if kind == 1:
        return lambda x: (1 + strength) ** -(x / sizes[-1])
    return lambda x: 1 / (1 + strength * (x / sizes[-1]) ** rate)


def log_factor(rng: Generator, sizes: Floats, slope: float) -> Factor:
    power = rng.choice([-1, 1])
    return lambda x: np.log(x) ** power


def log_powers(rng: Generator, sizes: Floats, slope: float) -> Factor:
    power = rng.choice([-1, 1, 2])
    return lambda x: np.log(x) ** power


def any_log(rng: Generator, sizes: Floats, slope: float) -> Factor:
    """(log(x/x0))^q, with |q| from 0.3 to 2.5, and the smallest size from 2 to 20,000 times x0."""
    power, offset = rng.uniform(0.3, 2.5) * rng.choice([-1, 1, 1]), np.exp(rng.uniform(np.log(0.7), np.log(10)))
    return lambda x: (offset + np.log(x / sizes[0])) ** power


def shifted_log(rng: Generator, sizes: Floats, slope: float) -> Factor:
    """log(x/x0), with the smallest size from 2 to 100 times x0."""
    offset = rng.uniform(np.log(2), np.log(100))
    return lambda x: offset + np.log(x / sizes[0])


def normal(rng: Generator, mean: Floats, trials: int, level: float) -> Floats:
    return mean * (1 + level * rng.standard_normal((trials, len(mean))))


def heavy_tails(rng: Generator, mean: Floats, trials: int, level: float) -> Floats:
    """Student's t with 3 degrees of freedom."""
    return mean * (1 + level * rng.standard_t(3, (trials, len(mean))) / float(np.sqrt(3)))


def unequal(rng: Generator, mean: Floats, trials: int, level: float) -> Floats:
    """Noise that grows or shrinks ninefold over the range."""
    levels = level * np.geomspace(1 / 3, 3, len(mean)) ** rng.choice([-1, 1])
    return np.asarray(mean * (1 + levels * rng.standard_normal((trials, len(mean)))))


def skewed(rng: Generator, mean: Floats, trials: int, level: float) -> Floats:
    """Lognormal trials, with a spread of log y that changes over the range, between 0.3 and 1."""
    spread = np.linspace(rng.uniform(0.3, 1), rng.uniform(0.3, 1), len(mean))
    return mean * rng.lognormal(-(spread**2) / 2, spread, (trials, len(mean)))


def no_mean(rng: Generator, mean: Floats, trials: int, level: float) -> Floats:
    """Cauchy noise in log y, so `mean` is only the median."""
    return np.asarray(mean * np.exp(np.clip(level * rng.standard_cauchy((trials, len(mean))), -50, 50)))


def correlated(rng: Generator, mean: Floats, trials: int, level: float) -> Floats:
    """Each row is a seed, with its own offset, tilt and random walk."""
    offset, tilt = level * rng.standard_normal((2, trials, 1))
    walk = np.cumsum(level / 2 * rng.standard_normal((trials, len(mean))), axis=1)
    shared: Floats = 1 + offset + tilt * np.linspace(-2, 2, len(mean)) + walk
    return normal(rng, mean, trials, level / 2) * shared


def counts(rng: Generator, mean: Floats, trials: int, level: float) -> Floats:
    """Poisson counts, from 10,000 a trial at the rich end down to none."""
    return rng.poisson(1e4 * mean / mean.max(), (trials, len(mean))).astype(float)


def noise_free(rng: Generator, mean: Floats, trials: int, level: float) -> Floats:
    return np.tile(mean, (trials, 1))


@dataclass(frozen=True)
class Sample:
    """One curve: `law` is the true centre of y at any size."""

    slope: float
    prefactor: float
    sizes: Floats
    level: float
    factor: Factor

    def law(self, x: Floats) -> Floats:
        return np.asarray(self.prefactor * x**self.slope * self.factor(x))


@dataclass(frozen=True)
class Family:
    """`declare` gives the options that tell the fit what is known about a curve."""

    name: str
    bends: tuple[Bend, ...] = ()
    noise: Noise = normal
    trials: int = 24
    doublings: tuple[int, int] = (12, 16)
    grouped: bool = False
    options: dict[str, Any] = field(default_factory=dict)
    declare: Callable[[Sample], dict[str, Any]] = lambda sample: {}
    exponents: tuple[float, float] = (0.2, 4)
    signs: tuple[int, ...] = (-1, 1)

    def draw(self, rng: Generator) -> Sample:
        """Exponents are uniform, and so is the noise of a trial, on 2% to 6%."""
        slope = float(rng.uniform(*self.exponents) * rng.choice(self.signs))
        sizes = 2.0 ** (rng.integers(2, 7) + np.arange(rng.integers(*self.doublings, endpoint=True) + 1))
        factors = [bend(rng, sizes, slope) for bend in self.bends]

        def factor(x: Floats) -> Floats:
            return np.asarray(np.prod([np.ones_like(x), *(each(x) for each in factors)], axis=0))

        return Sample(slope, float(rng.lognormal()), sizes, rng.uniform(0.02, 0.06), factor)

    def measure(
        self, rng: Generator, sample: Sample, sizes: Floats | None = None, trials: int | None = None
    ) -> dict[str, Any]:
        """The arguments of a fit to fresh trials of `sample`."""
        sizes, trials = sample.sizes if sizes is None else sizes, trials or self.trials
        y = self.noise(rng, sample.law(sizes), trials, sample.level)
        groups = np.repeat(np.arange(trials), len(sizes)) if self.grouped else None
        return {"x": np.tile(sizes, trials), "y": y.ravel(), "groups": groups, **self.options, **self.declare(sample)}


def known_shape(sample: Sample) -> dict[str, Any]:
    return {"shape": lambda size: sample.factor(np.array(size)), "correction": "none"}


def _order(sample: Sample) -> dict[str, Any]:
    first, second = sample.factor(sample.sizes[:2]) - 1
    return {"correction": float(np.log2(first / second))}


def _log_power(sample: Sample) -> dict[str, Any]:
    return {"log_power": float(np.log(sample.factor(np.array(np.e**np.e))))}


BOTH = (correction, floor_or_cutoff)
REQUIRED = (
    Family("pure power"),
    Family("correction", (correction,)),
    Family("floor or cutoff", (floor_or_cutoff,)),
    Family("both", BOTH),
    Family("heavy tails", (correction,), heavy_tails),
    Family("correlated", (correction,), correlated, grouped=True),
)
HARDER = (
    Family("correlated, undeclared", (correction,), correlated),
    Family("slow correction and floor", (slow_correction, floor_or_cutoff)),
    Family("unequal noise", BOTH, unequal),
    Family("skewed trials", (correction,), skewed),
    Family("no mean (median)", (correction,), no_mean, options={"statistic": "median"}),
    Family("counts with zeros", (correction,), counts),
    Family("one value a size", BOTH, trials=1),
    Family("one run", (correction,), correlated, trials=1, grouped=True),
    Family("noise-free", BOTH, noise_free, trials=1),
    Family("6 to 8 doublings", (correction,), doublings=(6, 8)),
    Family("4 sizes, 3 trials", (correction,), trials=3, doublings=(3, 3)),
    Family("4 sizes, 3 trials, both", BOTH, trials=3, doublings=(3, 3)),
)
DECLARED = (
    Family("known shape", BOTH, declare=known_shape),
    Family("known shape, skewed", BOTH, skewed, declare=known_shape),
    Family("known shape, correlated", BOTH, correlated, grouped=True, declare=known_shape),
    Family("known order", (correction,), declare=_order),
    Family("declared log", (log_factor,), declare=_log_power),
    Family("declared log, another unit", (shifted_log,), options={"log_power": 1}),
)
_SHALLOW: dict[str, Any] = {"exponents": (0.4, 2), "signs": (-1,)}
LOGARITHMS = (
    Family("undeclared log", (log_factor,)),
    Family("undeclared log, shallow", (log_powers,), **_SHALLOW),
    Family("undeclared log, any power and unit", (any_log,), **_SHALLOW),
)
LIMITS = (
    Family("undeclared log and correction", (log_powers, correction), **_SHALLOW),
    Family("undeclared log, one value a size", (log_powers,), trials=1, **_SHALLOW),
)
FAMILIES = REQUIRED + HARDER + DECLARED + LOGARITHMS + LIMITS
# The families that are often inconclusive, on which the advice is tried.
_OFTEN_INCONCLUSIVE = (
    "both",
    "skewed trials",
    "counts with zeros",
    "one value a size",
    "6 to 8 doublings",
    "4 sizes, 3 trials",
    "4 sizes, 3 trials, both",
    "known shape, skewed",
)
UNSETTLED = tuple(family for family in FAMILIES if family.name in _OFTEN_INCONCLUSIVE)
