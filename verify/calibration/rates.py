"""Measure the error rates of slope verdicts on curves whose exponent is known, beside those of a straight line."""

import time
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from slopecheck.verify.calibration.families import Family, normal
from slopecheck.verify.calibration.scenarios import NO_POWER_LAWS, Scenario
from slopecheck.verify.stats.centres.summary import summarise, t_quantile
from slopecheck.verify.stats.judgement import EVERYTHING, INCONCLUSIVE, REFUTED, SUPPORTED, Interval, judge_interval
from slopecheck.verify.stats.slope import check_slope, fit_slope

TOLERANCE = 0.05
# Claims that are wrong by exactly 10%, of the truth or of the claim, in either direction.
WRONG_BY = (0.9, 1.1, 1 / 1.1, 1 / 0.9)
POWER_FROM = 0.7


@dataclass(frozen=True)
class Rates:
    """Shares of the curves. `true_supported` counts only exponents of size POWER_FROM or more, and is None if none."""

    true_refuted: float
    wrong_supported: float
    coverage: float
    true_supported: float | None


@dataclass(frozen=True)
class FamilyRates:
    family: str
    curves: int
    slopecheck: Rates
    straight_line: Rates
    no_estimate: float
    milliseconds: float


@dataclass(frozen=True)
class AdviceRates:
    """Of the inconclusive verdicts, how many came with a plan, and how following the plan on fresh data ended."""

    family: str
    inconclusive: int
    planned: int
    settled: int
    wrongly: int


@dataclass(frozen=True)
class StatusRates:
    """The share of each status, for a true claim and for a wrong one."""

    scenario: str
    true_claim: dict[str, float]
    wrong_claim: dict[str, float]


@dataclass(frozen=True)
class ShapeRates:
    """For curves that are no power law: the share given no estimate, and that which supports the straight line's."""

    shape: str
    trials: int
    recognised: float
    line_supported: float


def generator(seed: int, name: str) -> Generator:
    """A stream for each name, so that a family's curves do not depend on which others are run."""
    return np.random.default_rng([seed, zlib.crc32(name.encode())])


def calibrate(family: Family, curves: int, seed: int) -> FamilyRates:
    """Fit `curves` curves of the family, and judge the true claim and the wrong ones on each."""
    rng = generator(seed, family.name)
    slopes, ours, lines, seconds = [], [], [], 0.0
    for _ in range(curves):
        sample = family.draw(rng)
        arguments = family.measure(rng, sample)
        start = time.process_time()
        ours.append(fit_slope(**arguments).interval)
        seconds += time.process_time() - start
        lines.append(straight_line_interval(arguments))
        slopes.append(sample.slope)
    missing = float(np.mean([interval == EVERYTHING for interval in ours]))
    return FamilyRates(family.name, curves, rates(slopes, ours), rates(slopes, lines), missing, 1e3 * seconds / curves)


def rates(slopes: list[float], intervals: list[Interval]) -> Rates:
    """A curve counts as a wrong support if it supports any of the four wrong claims."""
    pairs = list(zip(slopes, intervals, strict=True))
    statuses = np.array([judge_interval(interval, slope, TOLERANCE) for slope, interval in pairs])
    wrong = [
        any(judge_interval(interval, factor * slope, TOLERANCE) == SUPPORTED for factor in WRONG_BY)
        for slope, interval in pairs
    ]
    steep = statuses[np.abs(slopes) >= POWER_FROM]
    return Rates(
        true_refuted=float(np.mean(statuses == REFUTED)),
        wrong_supported=float(np.mean(wrong)),
        coverage=float(np.mean([low <= slope <= high for slope, (low, high) in pairs])),
        true_supported=float(np.mean(steep == SUPPORTED)) if len(steep) else None,
    )


def straight_line_interval(arguments: dict[str, Any]) -> Interval:
    """The textbook 99% interval of least squares through the log centres."""
    summary = summarise(arguments["x"], arguments["y"], statistic=arguments.get("statistic", "mean"))
    t, m = np.log(summary.sizes[summary.centre > 0]), np.log(summary.centre[summary.centre > 0])
    if len(t) < 3:
        return EVERYTHING
    t, m = t - t.mean(), m - m.mean()
    slope = float(t @ m / (t @ t))
    reach = float(t_quantile(len(t) - 2) * np.sqrt(np.sum((m - slope * t) ** 2) / (len(t) - 2) / (t @ t)))
    return slope - reach, slope + reach


def follow_advice(family: Family, curves: int, seed: int, max_trials: int = 20_000) -> AdviceRates:
    """Claims alternate between true and wrong by 10%. Plans of over `max_trials` a size count as no plan."""
    rng = generator(seed, f"advice: {family.name}")
    inconclusive = planned = settled = wrongly = 0
    for index in range(curves):
        sample = family.draw(rng)
        claim = sample.slope / (1, 1.1, 1, 0.9)[index % 4]
        verdict = check_slope(slope=claim, tolerance=TOLERANCE, **family.measure(rng, sample))
        if verdict.status in (SUPPORTED, REFUTED):
            continue
        inconclusive += 1
        trials, span = verdict.trials_needed, verdict.sizes_needed
        if verdict.problem or not (trials or span) or (trials or 0) > max_trials:
            continue
        planned += 1
        sizes = None if span is None else span[0] * 2.0 ** np.arange(round(np.log2(span[1] / span[0])) + 1)
        status = judge_interval(fit_slope(**family.measure(rng, sample, sizes, trials)).interval, claim, TOLERANCE)
        settled += status in (SUPPORTED, REFUTED)
        wrongly += status == (REFUTED if claim == sample.slope else SUPPORTED)
    return AdviceRates(family.name, inconclusive, planned, settled, wrongly)


def run_scenario(name: str, scenario: Scenario, repeats: int, seed: int) -> StatusRates:
    rng = generator(seed, name)
    statuses = np.array([scenario(rng) for _ in range(repeats)])
    true, wrong = (
        {status: float(np.mean(column == status)) for status in (SUPPORTED, INCONCLUSIVE, REFUTED)}
        for column in statuses.T
    )
    return StatusRates(name, true, wrong)


def recognise(shape: str, trials: int, curves: int, seed: int) -> ShapeRates:
    """Curves over 12 doublings, with 2% to 6% noise."""
    rng, t = generator(seed, f"{shape}, {trials}"), np.log(2) * np.arange(13)
    recognised = supported = 0
    for _ in range(curves):
        y = normal(rng, np.exp(NO_POWER_LAWS[shape](rng, t)), trials, rng.uniform(0.02, 0.06))
        fit = fit_slope(np.tile(np.exp(t), trials), y.ravel())
        recognised += fit.estimate is None
        supported += judge_interval(fit.interval, fit.straight_line or 1, TOLERANCE) == SUPPORTED
    return ShapeRates(shape, trials, recognised / curves, supported / curves)
