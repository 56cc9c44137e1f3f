"""How often `explore` names the true form, on curves that share no code with its fit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from slopecheck.verify.calibration.families import correction, normal
from slopecheck.verify.calibration.rates import generator
from slopecheck.verify.stats.centres.observations import Floats, read_observations
from slopecheck.verify.stats.curves.curve import log_curve
from slopecheck.verify.stats.form import read_shape

Truth = Callable[[Generator, Floats, float], Floats]


def _floor(rng: Generator, x: Floats, slope: float) -> Floats:
    """The constant equals the law somewhere in the upper half of the range."""
    return np.asarray(x**slope + (x[-1] * (x[0] / x[-1]) ** rng.uniform(0, 0.5)) ** slope)


def _broken(rng: Generator, x: Floats, slope: float) -> Floats:
    """In the middle 40% of the range the slope grows or shrinks by a factor of 1.5 to 3, at once or smoothly."""
    at, change = (
        x[0] * (x[-1] / x[0]) ** rng.uniform(0.3, 0.7),
        slope * (rng.uniform(1.5, 3) ** rng.choice([-1, 1]) - 1),
    )
    sharpness = rng.choice([2, 30])
    return np.asarray(x**slope * (1 + (x / at) ** sharpness) ** (change / sharpness))


def _exponential(rng: Generator, x: Floats, slope: float) -> Floats:
    """It falls by e^3 to e^30 over the range."""
    return np.asarray(np.exp(-rng.uniform(3, 30) * x / x[-1]))


# The name of a row, to the form that is true and the curve.
TRUTHS: dict[str, tuple[str, Truth]] = {
    "power": ("power", lambda rng, x, slope: x**slope),
    "power, corrected": ("power", lambda rng, x, slope: x**slope * correction(rng, x, slope)(x)),
    "power-log": ("power-log", lambda rng, x, slope: x**slope * np.log(x) ** rng.choice([-1, 1, 2])),
    "power-log, another unit": (
        "power-log",
        lambda rng, x, slope: x**slope * (rng.uniform(1, 4) + np.log(x / x[0])) ** rng.choice([-1, 1, 2]),
    ),
    "floor": ("floor", _floor),
    "floor, corrected": ("floor", lambda rng, x, slope: _floor(rng, x, slope) * correction(rng, x, slope)(x)),
    "broken": ("broken", _broken),
    "exponential": ("exponential", _exponential),
}


@dataclass(frozen=True)
class FormRates:
    """Shares of the curves, of the four other forms, and of the local slopes whose interval holds the truth."""

    truth: str
    trials: int
    named: float
    excluded: float
    others_excluded: float
    slopes_covered: float


def form_rates(truth: str, trials: int, curves: int, seed: int) -> FormRates:
    """Curves over 12 to 16 doublings, with exponents from -2 to -0.3 and 2% to 6% noise."""
    rng, (form, law), rows = generator(seed, f"form: {truth}, {trials}"), TRUTHS[truth], []
    for _ in range(curves):
        x = 2.0 ** (rng.integers(2, 7) + np.arange(rng.integers(13, 18)))
        mean = law(rng, x, -rng.uniform(0.3, 2))
        y = normal(rng, mean, trials, rng.uniform(0.02, 0.06))
        shape = read_shape(log_curve(read_observations(np.tile(x, trials), y.ravel(), None, None, "mean")))
        fits = {each.name: each.fits for each in shape.forms}
        covered = np.abs(shape.slopes - np.diff(np.log2(mean))) <= shape.reach
        rows.append((shape.forms[0].name == form, not fits.pop(form), 1 - np.mean([*fits.values()]), covered.mean()))
    return FormRates(truth, trials, *np.mean(rows, axis=0).tolist())
