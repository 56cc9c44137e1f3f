"""Judge a claim that rescaled curves lie on one curve."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike

from slopecheck.verify.core.errors import InputError
from slopecheck.verify.stats.centres.limits import axis, limits
from slopecheck.verify.stats.centres.observations import Floats, Observations, read_observations
from slopecheck.verify.stats.curves.advice import GOAL, Advice, ask_for_trials, rescaled_trials
from slopecheck.verify.stats.judgement import (
    INCONCLUSIVE,
    REFUTED,
    SUPPORTED,
    Verdict,
    judge_interval,
    miss_rate,
    show_tolerance,
    tolerance_band,
)

MAX_CURVES = 50


@dataclass(frozen=True)
class _Line:
    """A curve on the axes on which it is compared, with the reach of its noise below and above."""

    t: Floats
    level: Floats
    below: Floats
    above: Floats


def check_collapse(
    x: ArrayLike,
    y: ArrayLike,
    curves: ArrayLike,
    tolerance: float = 0.05,
    *,
    absolute: bool = False,
    errors: ArrayLike | None = None,
    statistic: str = "mean",
) -> Verdict:
    """Judge the claim that no two curves differ by more than the tolerance where they overlap.

    x and y are already rescaled, and `curves` labels each point's curve. The estimate is the largest gap, as a share
    of the lower curve or, if `absolute`, in the units of y. Each point is compared with the other curves, interpolated
    on log axes where the values allow, and the interval includes the error of that.

    >>> x = [1, 2, 4, 8, 1.5, 3, 6, 12]
    >>> check_collapse(x, [size**-2 for size in x], list("aaaabbbb"), errors=0).status
    'supported'
    """
    tolerance_band(0, tolerance, absolute=True)
    points = read_observations(x, y, errors, curves, statistic)
    parts = _split(points)
    on_logs = bool(points.sizes[0] > 0)
    comparisons = sum(len(part.sizes) for part in parts) * (len(parts) - 1)
    # Every gap must be small, which needs no allowance for their number. Any gap may refute, which does.
    gap, noise, bend, joined = _gaps([_line(part, on_logs, absolute, miss_rate()) for part in parts])
    strict = _gaps([_line(part, on_logs, absolute, miss_rate() / comparisons) for part in parts])[1]
    low = float(np.max(gap - strict[0] - bend, initial=0))
    high = float(np.max(np.maximum(gap + noise[1], noise[0] - gap) + bend)) if joined else np.inf
    with np.errstate(over="ignore"):
        low, high, largest = (float(v if absolute else np.expm1(v)) for v in (low, high, np.max(gap, initial=0)))
    status = judge_interval((low, high), 0, tolerance, absolute=True)
    relation = {SUPPORTED: "within", REFUTED: "beyond", INCONCLUSIVE: "on both sides of"}[status]
    shown = [show_tolerance(value, absolute) for value in (low, high, float(tolerance))]
    advice = Advice("") if status != INCONCLUSIVE else _advise(parts, noise, bend, joined, float(tolerance))
    return Verdict(
        status=status,
        predicted=0.0,
        estimate=largest if len(gap) else None,
        interval=(low, high),
        tolerance=float(tolerance),
        absolute=True,
        reason=f"The 99% interval of the largest gap, {shown[0]} to {shown[1]}, lies {relation} {shown[2]}.",
        advice=advice.text,
        trials_needed=advice.trials,
    )


def _split(points: Observations) -> list[Observations]:
    labels = points.group_index
    count = 0 if labels is None else int(labels.max()) + 1
    if not 2 <= count <= MAX_CURVES:
        raise InputError(f"curves holds {count} distinct labels: a collapse takes from 2 to {MAX_CURVES} curves")
    x = points.sizes[points.size_index]
    return [
        read_observations(
            x[own], points.y[own], None if points.errors is None else points.errors[own], None, points.statistic
        )
        for own in (labels == label for label in range(count))
    ]


def _line(part: Observations, on_logs: bool, absolute: bool, miss: float) -> _Line:
    found, t = limits(part, miss), axis(part.sizes) if on_logs else part.sizes
    if absolute:
        return _Line(t, found.centre, found.below, found.above)
    if found.centre.min() <= 0:
        raise InputError(f"y is {found.centre.min():g} at some x, so gaps cannot be relative: pass absolute=True")
    below = -np.log(np.maximum(1 - found.below / found.centre, 1e-300))
    return _Line(t, np.log(found.centre), below, np.log1p(np.minimum(found.above / found.centre, 1e300)))


def _gaps(lines: list[_Line]) -> tuple[Floats, Floats, Floats, bool]:
    """For each point inside another curve's range: the gap, its reach (less, more), and the interpolation error.

    Last comes whether overlaps join all the curves.
    """
    columns, linked = [], np.eye(len(lines), dtype=bool)
    for (i, own), (j, other) in permutations(enumerate(lines), 2):
        inside = (own.t >= other.t[0] - 1e-9) & (own.t <= other.t[-1] + 1e-9)
        t = own.t[inside]
        linked[i, j] = linked[j, i] = linked[i, j] or len(t) > 1
        level, below, above = (
            np.interp(t, other.t, np.minimum(each, 1e300)) for each in (other.level, other.below, other.above)
        )
        bow, doubt = _bow(other, t)
        difference = own.level[inside] - level - bow
        reach = np.array([np.hypot(own.below[inside], above), np.hypot(own.above[inside], below)])
        reach = np.where(difference > 0, reach, reach[::-1])
        columns.append(np.vstack([np.abs(difference), reach, doubt]))
    table = np.hstack(columns)
    return table[0], table[1:3], table[3], bool(np.linalg.matrix_power(linked, len(lines)).all())


def _bow(line: _Line, t: Floats) -> tuple[Floats, Floats]:
    """What a chord between the neighbours a and b misses, -f''·(t - a)(b - t)/2, and a bound on the error of that."""
    if len(line.t) < 3:
        return 0 * t, np.where(np.abs(t[:, None] - line.t).min(axis=1) < 1e-9, 0, np.inf)
    curvature = np.pad(np.diff(np.diff(line.level) / np.diff(line.t)) * 2 / (line.t[2:] - line.t[:-2]), 1, mode="edge")
    left = np.clip(np.searchsorted(line.t, t) - 1, 0, len(line.t) - 2)
    at_a, at_b = curvature[left], curvature[left + 1]
    sag = np.abs((t - line.t[left]) * (line.t[left + 1] - t)) / 2
    outermost = (left == 0) | (left == len(line.t) - 2)
    doubt = np.abs(at_a - at_b) + np.where(outermost, 1, 0.25) * np.maximum(np.abs(at_a), np.abs(at_b))
    return -(at_a + at_b) / 2 * sag, doubt * sag


def _advise(parts: list[Observations], noise: Floats, bend: Floats, joined: bool, tolerance: float) -> Advice:
    if not joined:
        return Advice("The curves do not all overlap: measure each at two or more rescaled x that another covers.")
    trials = max(int(np.median(part.counts)) for part in parts)
    needed = rescaled_trials(trials, float(noise.max()), GOAL * tolerance)
    is_bent = bool(bend.max() >= GOAL * tolerance / 2)
    where = "with every curve at the same rescaled x" if is_bent else "at each x"
    text = f"Run {needed:,} trials {where}: that should settle it, unless a gap is near the tolerance."
    return Advice(ask_for_trials(text, f"Measure {where}." * is_bent), needed)
