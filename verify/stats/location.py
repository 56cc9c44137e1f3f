"""Judge a claim about where a noisy curve has its peak or its minimum."""

import math

import numpy as np
from numpy.typing import ArrayLike

from slopecheck.verify.core.errors import InputError, unknown_name
from slopecheck.verify.stats.centres.limits import Limits, limits
from slopecheck.verify.stats.centres.observations import Floats, Observations, read_observations
from slopecheck.verify.stats.centres.pooling import merge_repeats
from slopecheck.verify.stats.curves.advice import GOAL, MODEST_MULTIPLE, Advice, ask_for_trials
from slopecheck.verify.stats.judgement import (
    INCONCLUSIVE,
    Interval,
    Verdict,
    explain,
    judge_interval,
    miss_rate,
    tolerance_band,
)

KINDS = ("peak", "minimum")
MAX_SIZES = 2000


def check_location(
    x: ArrayLike,
    y: ArrayLike,
    location: float,
    tolerance: float = 0.05,
    *,
    kind: str = "peak",
    absolute: bool = False,
    errors: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    statistic: str = "mean",
) -> Verdict:
    """Judge the claim that y has its peak (or minimum) at x = `location`.

    No shape is assumed, so a cusp or a lopsided peak is fine. The interval spans every size that no other clearly
    beats, and reaches to the next size on each side: it is never finer than the grid. At the range's edge it is open.

    >>> check_location(range(1, 41), [-abs(x - 20) for x in range(1, 41)], 20, 0.1, errors=0).interval
    (19.0, 21.0)
    """
    band = tolerance_band(location, tolerance, absolute=absolute)
    if kind not in KINDS:
        raise unknown_name("kind", str(kind), KINDS)
    trials = merge_repeats(read_observations(x, y, errors, groups, statistic))
    count = len(trials.sizes)
    if count > MAX_SIZES:
        raise InputError(f"x has {count:,} distinct values: round them to at most {MAX_SIZES:,}, to act as trials")
    # Only the truly best size must survive, and it faces count - 1 one-sided comparisons.
    found = limits(trials, min(2 * miss_rate() / max(count - 1, 1), miss_rate()))
    if kind == "minimum":
        found = Limits(-found.centre, found.above, found.below)
    interval, best = _bracket(trials.sizes, found), int(found.centre.argmax())
    status = judge_interval(interval, location, tolerance, absolute=absolute)
    advice = _advise(trials, found, interval, band) if status == INCONCLUSIVE else Advice("")
    return Verdict(
        status=status,
        predicted=float(location),
        estimate=float(trials.sizes[best]) if 0 < best < count - 1 else None,
        interval=interval,
        tolerance=float(tolerance),
        absolute=absolute,
        reason=explain(f"{kind}'s location", interval, float(location), float(tolerance), absolute),
        advice=advice.text,
        trials_needed=advice.trials,
        sizes_needed=advice.sizes,
    )


def _bracket(sizes: Floats, found: Limits) -> Interval:
    reach = np.hypot(found.above[:, None], found.below)
    standing = np.flatnonzero(~(found.centre - found.centre[:, None] > reach).any(axis=1))
    padded = np.concatenate([[-np.inf], sizes, [np.inf]])
    return float(padded[standing[0]]), float(padded[standing[-1] + 2])


def _advise(trials: Observations, found: Limits, interval: Interval, band: Interval) -> Advice:
    sizes, now = trials.sizes, int(np.median(trials.counts))
    margin = (band[1] - band[0]) / 2
    if np.isinf(found.above).all():
        more = ask_for_trials(", or run 8 trials")
        return Advice(f"So few single values do not show their noise: give errors, 0 if exact{more}.", 8)
    if not (sizes[0] < band[0] and band[1] < sizes[-1]) or found.centre.argmax() in (0, len(sizes) - 1):
        low, high = min(sizes[0], band[0] - margin), max(sizes[-1], band[1] + margin)
        low = sizes[0] / 2 if low <= 0 < sizes[0] else low
        text = f"Measure from x = {low:.4g} to {high:.4g}, and further until the curve has clearly turned."
        return Advice(text, sizes=(float(low), float(high)))
    # The sizes at the edges of the tolerance must be clearly beaten by the best one.
    best = int(found.centre.argmax())
    edges = sizes[best] + margin * np.array([-1, 1]) * (1 + GOAL) / 2
    drop = found.centre[best] - np.interp(edges, sizes, found.centre).max()
    reach = math.hypot(found.below[best], float(np.interp(edges, sizes, found.above).max()))
    multiple = min((reach / (GOAL * drop)) ** 2, MODEST_MULTIPLE**2) if drop > 0 else MODEST_MULTIPLE
    needed, step = math.ceil(now * max(multiple, 1)), margin / 4
    low, high = max(min(interval[0], band[0]), sizes[0]), min(max(interval[1], band[1]), sizes[-1])
    where = f"at every step of {step:.3g} from x = {low:.4g} to {high:.4g}"
    text = ask_for_trials(
        f"Run {needed:,} trials {where}, and judge again.", f"If the sizes are coarser, measure {where}."
    )
    return Advice(text, needed, (float(low), float(high)))
