"""The error rates of `--settle`, which judges a growing design again and again."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from slopecheck.verify.calibration.families import FAMILIES, Family, Sample
from slopecheck.verify.calibration.rates import TOLERANCE, generator
from slopecheck.verify.stats.curves.advice import trials_by_option
from slopecheck.verify.stats.judgement import INCONCLUSIVE, REFUTED, SUPPORTED, simultaneous
from slopecheck.verify.stats.sequential import Design, sharing
from slopecheck.verify.stats.slope import check_slope

LOOKS = 10
MOST_TRIALS = 300_000
# More work cannot decide a curve that has left its law at the largest sizes, unless its shape is known.
_NAMES = (
    "correction",
    "heavy tails",
    "skewed trials",
    "6 to 8 doublings",
    "4 sizes, 3 trials",
    "known shape, skewed",
    "both",
)
SETTLED = tuple(family for family in FAMILIES if family.name in _NAMES)


@dataclass(frozen=True)
class SettleRates:
    """Of the claims, how many are decided at the first look and in the end, and how many wrongly."""

    family: str
    claims: int
    at_first: int
    decided: int
    wrongly: int


def _settled(family: Family, sample: Sample, claim: float, rng: Generator) -> tuple[str, int]:
    """The last verdict and its look. A trial costs its size, and each look keeps the trials of the one before."""
    options: dict[str, Any] = {**family.options, **family.declare(sample)}
    sizes = sample.sizes.tolist()
    design = Design(dict.fromkeys(sizes, family.trials), {size: size for size in sizes})
    design = design if "correction" in options else design.for_unknown_correction()
    values: dict[float, Any] = {}
    for look in range(1, LOOKS + 1):
        for size, count in design.trials.items():
            have = values.get(size, np.empty(0))
            more = family.noise(rng, sample.law(np.array([size])), count - len(have), sample.level)
            values[size] = np.append(have, more)
        with simultaneous(sharing(look)), trials_by_option():
            x = np.repeat(list(values), [len(each) for each in values.values()])
            status = check_slope(x, np.concatenate(list(values.values())), claim, TOLERANCE, **options).status
        if status != INCONCLUSIVE or (grown := design.grown(MOST_TRIALS)) == design:
            break
        design = grown
    return status, look


def settle_rates(family: Family, curves: int, seed: int) -> SettleRates:
    """Claims alternate between true and wrong by 10%."""
    rng, at_first, decided, wrongly = generator(seed, f"settle: {family.name}"), 0, 0, 0
    for index in range(curves):
        sample, factor = family.draw(rng), (1, 1.1, 1, 0.9)[index % 4]
        status, look = _settled(family, sample, sample.slope / factor, rng)
        at_first += status != INCONCLUSIVE and look == 1
        decided += status != INCONCLUSIVE
        wrongly += status == (REFUTED if factor == 1 else SUPPORTED)
    return SettleRates(family.name, curves, at_first, decided, wrongly)
